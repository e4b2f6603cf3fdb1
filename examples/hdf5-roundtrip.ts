/**
 * Writes an array to an HDF5 file and reads it back, on any number of ranks:
 *
 *     node dist/examples/hdf5-roundtrip.js [FILE]
 *     millrace run --ranks-per-node 3 dist/examples/hdf5-roundtrip.js [FILE]
 */
import { rm } from "node:fs/promises";
import { arange, arrayEqual, fromFile, getRuntime, toFile } from "millrace/cluster";

// Every rank must name the same file, so this cannot be a random temporary name.
const path = process.argv[2] ?? "millrace-roundtrip.h5";
const runtime = await getRuntime();

const written = await (await arange(64, { dtype: "float32" })).reshape([8, 8]);
// If this fails it leaves no new file, and a file that was there is not ours to remove.
await toFile(written, path, "/data");
try {
  await runtime.fence();
  const read = await fromFile(path, "/data");
  if (!(await arrayEqual(written, read))) throw new Error("the array came back changed");
  if (runtime.rank === 0) console.log("HDF5 ROUND TRIP OK");
} finally {
  // No rank reads any more: a collective call ends, or fails, only when all have done their part.
  if (runtime.rank === 0) await rm(path, { force: true });
}
