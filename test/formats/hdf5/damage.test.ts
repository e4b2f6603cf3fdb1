import assert from "node:assert/strict";
import { readFileSync, writeFileSync } from "node:fs";
import { join } from "node:path";
import { test } from "node:test";
import { fromFile, open } from "../../../src/formats/hdf5/index.js";
import { seededBytes } from "../../support/bytes.js";
import { temporaryFolder } from "../../support/files.js";
import { assertFails, contentOf, withFile, writeCounting, writeWithH5wasm } from "./fixtures.js";

const folder = temporaryFolder();
let copies = 0;

/** A copy of a file, after `change` has altered its bytes or given others. */
function damaged(path, change) {
  const bytes = readFileSync(path);
  const result = change(bytes);
  const copy = join(folder, `damaged-${copies++}.h5`);
  writeFileSync(copy, result instanceof Uint8Array ? result : bytes);
  return copy;
}

function lengths(...values) {
  return Buffer.from(BigUint64Array.from(values, BigInt).buffer);
}

test("what is not a whole HDF5 file is refused, by name", async () => {
  const path = writeCounting([1000]);
  await assertFails(open(join(folder, "absent.h5")), "NOT_FOUND", /absent\.h5/);
  await assertFails(open(folder), "INVALID_ARGUMENT");
  for (const length of [0, 7, 5000]) {
    const other = damaged(path, () => seededBytes(length));
    await assertFails(open(other), "BAD_FORMAT", /damaged-\d+\.h5: it is not an HDF5 file/);
  }
  for (const length of [9, 40, 700, -1]) {
    const cut = damaged(path, (bytes) => bytes.subarray(0, length));
    await assertFails(open(cut), "BAD_FORMAT", /cut short/);
  }
  const future = damaged(path, (bytes) => bytes.writeUInt8(9, 8));
  await assertFails(open(future), "UNSUPPORTED", /version 9 of the superblock/);
});

test("a flipped bit in any checksummed structure is noticed", async () => {
  const write = (file) => {
    const data = new Int32Array(600);
    const settings = { data, shape: [30, 20], chunks: [1, 1] };
    file.create_dataset({ name: "fixed", ...settings });
    file.create_dataset({ name: "extensible", ...settings, maxshape: [null, 20] });
    file.create_dataset({ name: "tree", ...settings, maxshape: [null, null] });
    for (let number = 0; number < 60; number++) file.create_soft_link("/fixed", `link ${number}`);
  };
  const path = writeWithH5wasm(write, { libver: "latest" });
  const readAll = async (file) => {
    await file.keys();
    for (const name of ["fixed", "extensible", "tree"]) await (await file.dataset(name)).values();
  };
  await withFile(path, readAll);
  const signatures = "OHDR FRHP FHIB FHDB BTHD BTIN BTLF FAHD FADB EAHD EAIB EASB EADB".split(" ");
  for (const signature of ["\x1a\n", ...signatures]) {
    const copy = damaged(path, (bytes) => {
      assert.ok(bytes.includes(signature), signature);
      bytes[bytes.indexOf(signature) + 22] ^= 1;
    });
    await assertFails(withFile(copy, readAll), "CHECKSUM", /at address \d+/);
  }
});

test("a damaged object leaves the rest of the file readable", async () => {
  const write = (file) => {
    file.create_dataset({ name: "bad", data: new Int32Array(777) });
    file.create_dataset({ name: "good", data: Int32Array.of(5) });
  };
  const path = damaged(writeWithH5wasm(write), (bytes) =>
    lengths(2 ** 40, 2 ** 40).copy(bytes, bytes.indexOf(lengths(777, 777))),
  );
  await assertFails(fromFile(path, "bad"), "BAD_FORMAT", /'\/bad': its storage has 3108 of/);
  assert.deepEqual(await contentOf(await fromFile(path, "good")), Int32Array.of(5));
  await withFile(path, async (file) => {
    const outcomes = [];
    for await (const { error, object } of file.walk()) outcomes.push(error?.code ?? object.kind);
    assert.deepEqual(outcomes, ["BAD_FORMAT", "dataset"]);
  });
});

test("sizes that overflow meet a limit", async () => {
  const path = writeCounting([77, 99], { chunks: [7, 9] });
  const resized = (size) =>
    damaged(path, (bytes) =>
      lengths(size, size, size, size).copy(bytes, bytes.indexOf(lengths(77, 99, 77, 99))),
    );
  await assertFails(fromFile(resized(2 ** 60), "data"), "LIMIT", /2\^53/);
  await assertFails(fromFile(resized(2 ** 40), "data"), "LIMIT", /2\^53/);
  const corner = await fromFile(resized(2 ** 40), "data", { select: "1::549755813888, 2" });
  assert.deepEqual(await contentOf(corner), Int32Array.of(101, 0));
});

test("a chunk index with a cycle or out of order is refused", async () => {
  const path = writeCounting([300], { chunks: [1] });
  const [FIRST_KEY, KEY_SIZE] = [24, 24];
  const cycle = damaged(path, (bytes) => {
    const root = bytes.indexOf("TREE\x01\x01");
    lengths(root).copy(bytes, root + FIRST_KEY + KEY_SIZE);
  });
  await assertFails(fromFile(cycle, "data"), "BAD_FORMAT", /on level 1, below a node on level 1/);
  const disorder = damaged(path, (bytes) =>
    lengths(500).copy(bytes, bytes.indexOf("TREE\x01\x00") + FIRST_KEY + 8),
  );
  await assertFails(fromFile(disorder, "data"), "BAD_FORMAT", /out of order/);
  // Another leaf is sound, and is all that a read of its elements looks at.
  const last = await fromFile(disorder, "data", { select: "-1" });
  assert.deepEqual(await contentOf(last), Int32Array.of(299));
});

test("an unknown filter is named, and damaged chunks are an error", async () => {
  const path = writeCounting([500], { chunks: [100], compression: "gzip" });
  const unknown = damaged(path, (bytes) =>
    bytes.writeUInt16LE(32013, bytes.indexOf("deflate") - 8),
  );
  await assertFails(fromFile(unknown, "data"), "UNSUPPORTED", /'\/data': the zfp filter/);
  const garbled = damaged(path, (bytes) => bytes.fill(7, bytes.length - 40));
  await assertFails(fromFile(garbled, "data"), "BAD_FORMAT", /deflate/);
  const untouched = await fromFile(garbled, "data", { select: "398:400" });
  assert.deepEqual(await contentOf(untouched), Int32Array.of(398, 399));
});
