// The rules for options that hold across the formats and the cluster.
import assert from "node:assert/strict";
import { join } from "node:path";
import { test } from "node:test";
import { inspect } from "node:util";
import * as cluster from "../../src/cluster/index.js";
import * as hdf5 from "../../src/formats/hdf5/index.js";
import * as npy from "../../src/formats/npy/index.js";
import * as safetensors from "../../src/formats/safetensors/index.js";
import { arange, MillraceError, zeros } from "../../src/index.js";
import { testDevices } from "../support/devices.js";
import { temporaryFolder } from "../support/files.js";

const folder = temporaryFolder();
const [hdf5Path, npyPath, tensorsPath, newPath] = ["h5", "npy", "safetensors", "new"].map(
  (ending) => join(folder, `x.${ending}`),
);
const array = await arange(6, { dtype: "int32", device: "host" });
await hdf5.toFile(array, hdf5Path, "x");
await npy.toFile(array, npyPath);
await safetensors.toFile({ array }, tensorsPath);

async function withDataset(use) {
  await using file = await hdf5.open(hdf5Path);
  return await use(await file.dataset("x"));
}

async function withWriter(use) {
  await using writer = await hdf5.create(newPath);
  return await use(writer);
}

/** Each call, and the options of its siblings that it must refuse. */
const CALLS = {
  open: [(options) => hdf5.open(hdf5Path, options)],
  fromFile: [(options) => hdf5.fromFile(hdf5Path, "x", options)],
  batches: [
    (options) => hdf5.fromFileBatched(hdf5Path, "x", [2], options).next(),
    "stream",
    "into",
  ],
  read: [(options) => withDataset((dataset) => dataset.read(options))],
  take: [(options) => withDataset((dataset) => dataset.take([0], options)), "select"],
  values: [(options) => withDataset((dataset) => dataset.values(options)), "stream", "into"],
  attrs: [(options) => withDataset((dataset) => dataset.attrs(options))],
  create: [(options) => hdf5.create(newPath, options), "stream"],
  write: [(options) => withWriter((writer) => writer.write("x", array, options)), "stream"],
  append: [(options) => withWriter((writer) => writer.append("x", array, options)), "stream"],
  commit: [(options) => withWriter((writer) => writer.commit(options)), "stream"],
  remove: [(options) => hdf5.remove(hdf5Path, options)],
  npy: [(options) => npy.fromFile(npyPath, options)],
  safetensors: [(options) => safetensors.fromFile(tensorsPath, options), "into"],
  "cluster arange": [(options) => cluster.arange(2, options)],
  "cluster fromFile": [(options) => cluster.fromFile(hdf5Path, "x", options)],
  "cluster batches": [
    (options) => cluster.fromFileBatched(hdf5Path, "x", [2], options).next(),
    "stream",
    "into",
  ],
};

for (const [name, [call, ...refused]] of Object.entries(CALLS)) {
  test(`${name} refuses options that it would otherwise pass over`, async () => {
    const given = { stream: array.device.createStream(), into: array, select: "0" };
    const strays = refused.map((option) => ({ [option]: given[option] }));
    for (const options of [null, "w", 10, [0], { signal: 1 }, ...strays]) {
      await assert.rejects(call(options), { code: "INVALID_ARGUMENT" }, inspect(options));
    }
  });
}

test("an abort rejects with its very reason, also if that is one of our errors", async () => {
  const reason = new MillraceError("IO", "a failure elsewhere");
  for (const name of ["fromFile", "batches", "take", "write", "append", "commit", "npy"]) {
    const aborted = CALLS[name][0]({ signal: AbortSignal.abort(reason) });
    await assert.rejects(aborted, (error) => error === reason, name);
  }
});

test("a dataset's chunks can be passed on as they are, also if it has none", async () => {
  const chunks = await withDataset((dataset) => dataset.chunks);
  await hdf5.toFile(array, hdf5Path, "x", { chunks });
  assert.equal(await withDataset((dataset) => dataset.layout), "contiguous");
});

for (const device of await testDevices()) {
  test(`into is filled alike from HDF5 and npy, on ${device.name}`, async () => {
    for (const [read] of [CALLS.fromFile, CALLS.npy]) {
      const into = await zeros([3], { dtype: "int32", device });
      assert.equal(await read({ into, select: "::-2" }), into);
      await assert.rejects(read({ into }), { message: /into must be int32 of shape \[6\]/ });
      assert.deepEqual(await into.toTypedArray(), Int32Array.of(5, 3, 1));
      assert.equal(inspect(into), `NDArray<int32> [3] on ${device.name}`);
    }
  });
}
