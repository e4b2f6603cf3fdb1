// A user's program, which the tests compile and run against the installed package.
import { arange, arrayEqual, MillraceError, type NDArray } from "millrace";
import { getRuntime } from "millrace/cluster";
import * as hdf5 from "millrace/hdf5";
import * as npy from "millrace/npy";
import * as safetensors from "millrace/safetensors";
import { runSweep } from "millrace/sweep";

// Large enough for the workers, whose files are found by URL and so can be left out unnoticed.
using array: NDArray<"float32"> = await arange(1 << 20, { dtype: "float32" });
await hdf5.toFile(array, "a.h5", "data", { compression: "zstd" });
await npy.toFile(await hdf5.fromFile("a.h5", "data"), "a.npy");
await safetensors.toFile({ data: await npy.fromFile("a.npy") }, "a.safetensors");
const copy = (await safetensors.fromFile("a.safetensors")).get("data") as NDArray;

const values: Float32Array = await array.toTypedArray();
// @ts-expect-error The dtype decides the typed array.
export const wrong: Int32Array = values;

const missing = await npy.fromFile("missing").catch((error: unknown) => error);
console.log(
  await arrayEqual(array, copy),
  missing instanceof MillraceError && missing.code,
  typeof getRuntime,
  typeof runSweep,
);
