// What happens to the file that is already there, and to its parts.
import assert from "node:assert/strict";
import * as fs from "node:fs";
import { basename, dirname, join } from "node:path";
import { test } from "node:test";
import { create, fromFile, remove, toFile } from "../../../../src/formats/hdf5/index.js";
import { assertSameBytes } from "../../../support/bytes.js";
import { projectRoot } from "../../../support/files.js";
import { start } from "../../../support/processes.js";
import { assertFileHolds, newPath, sample } from "./oracles.js";

const [first, second] = [await sample([9, 4]), await sample([7, 3], "int8", { seed: 2 })];

function filesBeside(path) {
  return fs.readdirSync(dirname(path)).sort();
}

async function assertReads(path, { bytes }, name = "data") {
  assertSameBytes(await (await fromFile(path, name, { device: "host" })).buffer.download(), bytes);
}

test("toFile makes folders, and replaces a file that holds only the same dataset", async () => {
  const path = newPath("new/folder/x.h5");
  await toFile(first.array, path, "a/data", { attrs: { old: 1 } });
  await toFile(second.array, path, "/a/data");
  assertFileHolds(path, { "a/data": second });
  assert.deepEqual(filesBeside(path), ["x.h5"]);
});

test("any other file needs overwrite, and is untouched without it", async () => {
  const withMore = (addMore) => async (path) => {
    const writer = await create(path);
    await writer.write("a/data", first.array);
    await addMore(writer);
    await writer.commit();
  };
  const makers = [
    (path) => fs.writeFileSync(path, "notes"),
    (path) => fs.writeFileSync(path, ""),
    (path) => toFile(first.array, path, "other"),
    (path) => toFile(first.array, path, "a"),
    (path) => toFile(first.array, path, "a/data/deeper"),
    withMore((writer) => writer.write("a/more", first.array)),
    withMore((writer) => writer.createGroup("more")),
    withMore((writer) => writer.setAttrs("/", { note: "keep" })),
  ];
  for (const make of makers) {
    const path = newPath();
    await make(path);
    const before = fs.readFileSync(path);
    const expected = { code: "EXISTS", message: /x\.h5.*overwrite: true/ };
    await assert.rejects(toFile(second.array, path, "a/data", { parts: 2 }), expected);
    await assert.rejects(create(path), expected);
    assertSameBytes(fs.readFileSync(path), before);
    assert.deepEqual(filesBeside(path), ["x.h5"]);
    await toFile(second.array, path, "a/data", { overwrite: true });
    await assertReads(path, second, "a/data");
  }
});

test("a file that appears during the write is not replaced", async () => {
  const path = newPath();
  const writer = await create(path);
  await writer.write("data", first.array, { parts: 2 });
  fs.writeFileSync(path, "notes");
  await assert.rejects(writer.commit(), { code: "EXISTS" });
  assert.deepEqual([filesBeside(path), fs.readFileSync(path, "utf8")], [["x.h5"], "notes"]);
});

test("a folder is no target", async () => {
  const folder = dirname(newPath());
  const writing = toFile(first.array, folder, "data", { overwrite: true });
  await assert.rejects(writing, { code: "INVALID_ARGUMENT" });
});

test("parts move with their folder, under any name", async () => {
  for (const name of ["x.h5", "100%b %%é.h5", "n".repeat(255)]) {
    const path = newPath(`before/${name}`);
    await toFile(first.array, path, "50%/data", { parts: 4 });
    assert.equal(filesBeside(path).length, 5);
    const moved = join(dirname(path), "../after", name);
    fs.renameSync(dirname(path), dirname(moved));
    assertFileHolds(moved, { "50%/data": first });
    await assertReads(moved, first, "50%/data");
    await remove(moved);
    assert.deepEqual(filesBeside(moved), []);
  }
});

test("a rewrite removes the old parts, and nothing else", async () => {
  const path = newPath();
  await toFile(first.array, path, "data", { parts: 3 });
  const part = filesBeside(path)[1];
  const others = [`${part}.backup`, "x.h5.0123456789ab.part0", "x.h5.part0", `y${part}`];
  for (const name of others) fs.writeFileSync(join(dirname(path), name), "mine");
  await toFile(second.array, path, "data", { parts: 100 });
  assertFileHolds(path, { data: second });
  assert.equal(filesBeside(path).length, others.length + 1 + second.shape[0]);
  await toFile(first.array, path, "data");
  assert.deepEqual(filesBeside(path), [...others, "x.h5"].sort());
});

test("a file that is renamed or copied costs no other file its parts", async () => {
  const path = newPath();
  const [previous, copy] = ["previous.h5", "copy.h5"].map((name) => join(dirname(path), name));
  await toFile(first.array, path, "data", { parts: 2 });
  fs.renameSync(path, previous);
  await toFile(second.array, path, "data", { parts: 2 });
  fs.copyFileSync(path, copy);
  await remove(copy);
  await assertReads(previous, first);
  await assertReads(path, second);
});

test("parts lie beside the file that a link leads to, with its permissions", async () => {
  const [path, link] = [newPath(), newPath("link.h5")];
  await toFile(first.array, path, "data");
  fs.chmodSync(path, 0o600);
  fs.symlinkSync(path, link);
  await toFile(second.array, link, "data", { parts: 2 });
  const modes = filesBeside(path).map(
    (name) => fs.statSync(join(dirname(path), name)).mode & 0o777,
  );
  assert.deepEqual([modes, filesBeside(link)], [[0o600, 0o600, 0o600], [basename(link)]]);
  await assertReads(link, second);
});

test("writers of one path at once leave one whole file, and only its parts", async () => {
  const path = newPath();
  const slow = await create(path, { overwrite: true });
  await slow.write("data", second.array, { parts: 2 });
  await Promise.all([3, 3, 3, 3, 3].map((parts) => toFile(first.array, path, "data", { parts })));
  await assertReads(path, first);
  await slow.commit();
  await assertReads(path, second);
  assert.equal(filesBeside(path).length, 3);
});

test("an abort keeps the old file and its parts, and nothing of the new", async () => {
  const path = newPath();
  await toFile(first.array, path, "data", { parts: 2 });
  const before = filesBeside(path);
  for (const layout of [{}, { compression: "gzip" }, { parts: 3 }, { parts: 3, chunks: true }]) {
    const controller = new AbortController();
    const options = {
      ...layout,
      signal: controller.signal,
      onProgress: () => controller.abort("stop"),
    };
    await assert.rejects(
      toFile(second.array, path, "data", options),
      (reason) => reason === "stop",
    );
    assert.deepEqual(filesBeside(path), before);
    await assertReads(path, first);
  }
});

test("running out of room keeps the old file, and the next write works", async () => {
  const path = newPath();
  await toFile(first.array, path, "data", { parts: 2 });
  const before = filesBeside(path);
  const source = `
    import { zeros } from "millrace";
    import { toFile } from "millrace/hdf5";
    const array = await zeros([8, 2 ** 17], { device: "host" });
    for (const layout of [{}, { fletcher32: true }, { parts: 2 }, { parts: 2, chunks: true }]) {
      await toFile(array, process.argv[1], "data", layout).catch((e) => console.log(e.code, e.cause.code));
    }
    await toFile(array, process.argv[2], "data", { compression: "gzip" });`;
  const node = [process.execPath, "--input-type=module", "-e", source, path, newPath()];
  const limited = ["-c", 'ulimit -f 1024; exec "$@"', "sh", ...node];
  const { status, stdout, stderr } = await start("sh", limited, { cwd: projectRoot }).finished;
  assert.deepEqual([status, stdout], [0, "IO EFBIG\n".repeat(4)], stderr);
  assert.deepEqual(filesBeside(path), before);
  await assertReads(path, first);
});

test("removing a missing file is an error unless forced", async () => {
  for (const path of [newPath(), newPath("no/folder.h5")]) {
    await assert.rejects(remove(path), { code: "NOT_FOUND" });
    await remove(path, { force: true });
  }
});

test("remove leaves a file that is not HDF5", async () => {
  const path = newPath();
  fs.writeFileSync(path, "notes");
  await assert.rejects(remove(path, { force: true }), { code: "BAD_FORMAT" });
  assert.equal(fs.readFileSync(path, "utf8"), "notes");
});

test("remove takes the file that the system finds at a path, and no other", async () => {
  const path = newPath("far/x.h5");
  const folder = dirname(dirname(path));
  await toFile(first.array, path, "data", { parts: 2 });
  fs.mkdirSync(join(folder, "far/deep"));
  fs.symlinkSync("far/deep", join(folder, "link"));
  fs.writeFileSync(join(folder, "x.h5"), "notes");
  await remove(`${folder}/link/../x.h5`);
  assert.deepEqual(filesBeside(path), ["deep"]);
  await assert.rejects(remove(`${folder}/x.h5/`), { code: "INVALID_ARGUMENT" });
  await remove(`${folder}/x.h5/below`, { force: true });
  assert.equal(fs.readFileSync(join(folder, "x.h5"), "utf8"), "notes");
});

test("a name may be nested as deeply as the limit says, and no more", async () => {
  const [path, name] = [newPath(), "/g".repeat(1024)];
  await toFile(first.array, path, name);
  await toFile(second.array, path, name, { parts: 2 });
  await assertReads(path, second, name);
  await assert.rejects(toFile(first.array, newPath(), `${name}/g`), { code: "LIMIT" });
});

test("removing a link to a renamed file leaves that file its parts", async () => {
  const path = newPath();
  await toFile(first.array, path, "data", { parts: 2 });
  fs.renameSync(path, `${path}.kept`);
  fs.symlinkSync(`${path}.kept`, path);
  await remove(path);
  assert.equal(fs.existsSync(path), false);
  await assertReads(`${path}.kept`, first);
});
