/**
 * Streams a dataset in 4 x 4 batches and puts it together again, on any number of ranks:
 *
 *     node dist/examples/hdf5-batched-read.js [FILE]
 *     millrace run --ranks-per-node 3 dist/examples/hdf5-batched-read.js [FILE]
 */
import { rm } from "node:fs/promises";
import { arange, arrayEqual, empty, fromFileBatched, getRuntime, toFile } from "millrace/cluster";

// Every rank must name the same file, so this cannot be a random temporary name.
const path = process.argv[2] ?? "millrace-batched-read.h5";
const runtime = await getRuntime();

const original = await (await arange(100, { dtype: "float32" })).reshape([10, 10]);
await toFile(original, path, "data");
try {
  await runtime.fence();
  const assembled = await empty([10, 10], { dtype: "float32" });
  // Every rank sees every batch, and keeps the part that falls in its own rows.
  for await (const { chunk, offsets } of fromFileBatched(path, "data", [4, 4])) {
    await assembled.set(offsets, chunk);
  }
  if (!(await arrayEqual(original, assembled))) throw new Error("the batches do not add up");
  if (runtime.rank === 0) console.log("HDF5 BATCHED READ OK");
} finally {
  if (runtime.rank === 0) await rm(path, { force: true });
}
