/**
 * Loads an array onto an NVIDIA GPU and hands it, without a copy, to use-shared-array.py. There
 * CuPy doubles it and PyTorch adds 1, and the result is checked here.
 *
 * usage: share-with-python [PYTHON]
 */
import { spawn } from "node:child_process";
import { once } from "node:events";
import { mkdtemp, rm } from "node:fs/promises";
import { tmpdir } from "node:os";
import { join } from "node:path";
import { fileURLToPath } from "node:url";
import { arange, arrayEqual, getDevice } from "millrace";
import { fromFile, toFile } from "millrace/hdf5";

const SIDE = 1024;
const script = fileURLToPath(new URL("../../examples/use-shared-array.py", import.meta.url));
const device = await getDevice("cuda");
const options = { dtype: "float32", device } as const;

const folder = await mkdtemp(join(tmpdir(), "millrace-"));
try {
  const path = join(folder, "data.h5");
  await toFile((await arange(SIDE * SIDE, options)).reshape([SIDE, SIDE]), path, "data");
  const array = await fromFile(path, "data", { device });

  const handle = JSON.stringify(array.share());
  const python = spawn(process.argv[2] ?? "python3", [script, handle], { stdio: "inherit" });
  const [status] = await once(python, "exit");
  if (status !== 0) throw new Error(`Python failed with status ${status}`);

  const expected = await arange(2 * SIDE * SIDE, { ...options, start: 1, step: 2 });
  if (!(await arrayEqual(array, expected.reshape([SIDE, SIDE])))) {
    throw new Error("the array does not hold what Python computed");
  }
  console.log("SHARED WITH PYTHON OK");
} finally {
  await rm(folder, { recursive: true });
}
