/**
 * The calls that start from a file's path. The reader is imported on first use: opening a GPU
 * takes a new process longer than anything else, and loading and parsing can go on meanwhile.
 */

import { checkArray, type NDArray } from "../../array/ndarray.js";
import type { Shape } from "../../array/shape.js";
import { lazyModule } from "../../base/lazy-module.js";
import { runOperation } from "../../device/operation.js";
import { checkOptions, startDevice } from "../options.js";
import type { Batch, BatchOptions } from "./batches/batches.js";
import type { ReadOptions } from "./dataset.js";
import type { Hdf5File } from "./group.js";
import type { OpenOptions } from "./open-files.js";

const importGroup = lazyModule(() => import("./group.js"));
const importBatches = lazyModule(() => import("./batches/batches.js"));

export async function open(path: string, options: OpenOptions = {}): Promise<Hdf5File> {
  checkOptions(options);
  const { Hdf5File } = await importGroup();
  return Hdf5File.open(path, options);
}

/** Opens a file, reads one dataset or a selection of it, and closes the file. */
export function fromFile(
  path: string,
  name: string,
  options: OpenOptions & ReadOptions = {},
): Promise<NDArray> {
  return runOperation(options, (hold) => {
    if (options.into !== undefined) hold(checkArray("into", options.into));
    return async () => {
      startDevice(options);
      const file = await open(path, options);
      try {
        return await (await file.dataset(name)).readInTurn(options);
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
  checkOptions(options, "stream", "into");
  startDevice(options);
  const { batchesOf } = await importBatches();
  const file = await open(path, options);
  try {
    yield* batchesOf(await file.dataset(name), batchShape, options);
  } finally {
    await file.close();
  }
}
