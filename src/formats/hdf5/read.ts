/** The calls that start from a file's path. */
import type { NDArray } from "../../array/ndarray.js";
import type { Shape } from "../../array/shape.js";
import { runOperation } from "../../device/operation.js";
import { type DeviceLike, getDevice } from "../../device/registry.js";
import type { Batch, BatchOptions } from "./batches/batches.js";
import { deviceOf, type ReadOptions } from "./dataset.js";
import { Hdf5File } from "./group.js";
import { inContext } from "./object.js";
import { OpenFiles, type OpenOptions } from "./open-files.js";
import { rootOf } from "./paths.js";

export async function open(path: string, options: OpenOptions = {}): Promise<Hdf5File> {
  return new Hdf5File(rootOf(await OpenFiles.openFirst(path, options)), "/");
}

/** Opens a file, reads one dataset or a selection of it, and closes the file. */
export function fromFile(
  path: string,
  name: string,
  options: OpenOptions & ReadOptions = {},
): Promise<NDArray> {
  return runOperation(options, (hold) => {
    if (options.into !== undefined) hold(options.into);
    return async () => {
      startDevice(deviceOf(options));
      const file = await open(path, options);
      try {
        const dataset = await file.dataset(name);
        // `into` is held already, and may since have been disposed.
        const read = async () => dataset.prepareRead(options, () => undefined)();
        return await inContext(dataset.location, dataset.path, read, options.signal);
      } finally {
        await file.close();
      }
    };
  });
}

/** Reads a dataset in batches of `batchShape`, in row-major order, clipped at the edges. */
export async function* fromFileBatched(
  path: string,
  name: string,
  batchShape: Shape,
  options: OpenOptions & BatchOptions = {},
): AsyncGenerator<Batch, void> {
  startDevice(options.device);
  const { batchesOf } = await import("./batches/batches.js");
  const file = await open(path, options);
  try {
    yield* batchesOf(await file.dataset(name), batchShape, options);
  } finally {
    await file.close();
  }
}

/** Opening a GPU takes long, so it goes on while the file is parsed. The read reports a failure. */
function startDevice(device: DeviceLike | undefined): void {
  getDevice(device).catch(() => undefined);
}
