// What our threads must not do to the program around them.
import assert from "node:assert/strict";
import { writeFileSync } from "node:fs";
import { join } from "node:path";
import { test } from "node:test";
import { MIB } from "../../src/base/sizes.js";
import { seededBytes, sha256 } from "../support/bytes.js";
import "../support/devices.js";
import { projectRoot, temporaryFolder } from "../support/files.js";
import { runNode, runScript } from "../support/processes.js";

const folder = temporaryFolder();
const bytes = seededBytes(8 * MIB);
const path = join(folder, "data");
writeFileSync(path, bytes);

const COUNT_WORKERS = `
  let workers = 0;
  process.on("worker", () => workers++);
  process.on("exit", () => console.log(workers));`;
const LARGE_READ = `
  import { createHash } from "node:crypto";
  import { getDevice, openFile } from "millrace";
  const buffer = (await getDevice()).alloc(${bytes.length});
  await (await openFile(${JSON.stringify(path)})).read(buffer);
  console.log(createHash("sha256").update(await buffer.download()).digest("hex"));`;

test("workers keep the process alive while they work, and no longer", async () => {
  const { status, stdout } = await runScript(LARGE_READ);
  assert.equal(status, 0);
  assert.equal(stdout.trim(), sha256(bytes));
});

test("a pool that waits awake for batches takes each one, and lets the process end", async () => {
  const batches = `
    import { createHash } from "node:crypto";
    import { getDevice, openFile, submitBatch } from "millrace";
    const buffer = (await getDevice()).alloc(${bytes.length});
    const file = await openFile(${JSON.stringify(path)});
    for (let start = 0; start < buffer.byteLength; start += 128 * 4096) {
      const positions = Array.from({ length: 128 }, (_, index) => start + index * 4096);
      const read = (position) => ({ op: "read", file, position, buffer: buffer.view(position, 4096) });
      await submitBatch(positions.map(read)).results();
    }
    console.log(createHash("sha256").update(await buffer.download()).digest("hex"));`;
  const { status, stdout, stderr } = await runScript(batches, { env: { MILLRACE_THREADS: "8" } });
  assert.equal(status, 0, stderr);
  assert.equal(stdout.trim(), sha256(bytes));
});

test("small reads on the host start no worker, and a large one does", async () => {
  const small = `
    import { arange, openFile } from "millrace";
    import * as hdf5 from "millrace/hdf5";
    import * as npy from "millrace/npy";
    const [array, path] = [await arange(1000), ${JSON.stringify(join(folder, "small"))}];
    await hdf5.toFile(array, path, "data", { compression: "gzip", overwrite: true });
    await hdf5.fromFile(path, "data");
    await npy.toFile(array, path);
    await npy.fromFile(path);
    await (await openFile(path)).read(new Uint8Array(4096));`;
  const options = { env: { MILLRACE_DEVICE: "host" } };
  assert.equal((await runScript(COUNT_WORKERS + small, options)).stdout, "0\n");
  assert.match((await runScript(COUNT_WORKERS + LARGE_READ, options)).stdout, /\n[1-9]\d*\n$/);
});

for (const [title, threads, beforeRead] of [
  ["one of two workers", 2, ""],
  ["the only worker, started before the read,", 1, "startWorkers(1);"],
]) {
  test(`a read goes on if ${title} dies while it loads`, async () => {
    const pool = new URL("../../src/engine/workers/pool.js", import.meta.url);
    // The first worker loads for as long as the read takes to come, and then fails.
    const script = `
      import threads from "node:worker_threads";
      import { syncBuiltinESMExports } from "node:module";
      import { startWorkers } from "${pool}";
      let started = 0;
      threads.Worker = class extends threads.Worker {
        constructor(entry, options) {
          if (started++ > 0) super(entry, options);
          else super('require("worker_threads").parentPort.on("message", () => process.exit(1))',
            { ...options, eval: true });
        }
      };
      syncBuiltinESMExports();
      ${beforeRead}
      ${LARGE_READ}
      console.log(started);`;
    const env = { MILLRACE_DEVICE: "host", MILLRACE_THREADS: String(threads) };
    const { stdout, stderr } = await runScript(script, { env });
    assert.match(stdout, new RegExp(`^${sha256(bytes)}\n[23]\n$`), stderr);
  });
}

test("workers inherit neither the flags nor NODE_OPTIONS", async () => {
  const preload = join(folder, "main-only.cjs");
  writeFileSync(
    preload,
    'if (!require("worker_threads").isMainThread) throw new Error("inherited");',
  );
  const parameters = ["--require", preload, "--input-type=module", "-e", LARGE_READ];
  const env = { NODE_OPTIONS: `--import ${preload}` };
  const { stdout, stderr } = await runNode(parameters, { cwd: projectRoot, env });
  assert.equal(stdout.trim(), sha256(bytes), stderr);
});
