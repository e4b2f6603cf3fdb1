/** Reads an npy file, or only what its header says. */
import type { DType } from "../../array/dtype.js";
import type { NDArray } from "../../array/ndarray.js";
import { resolveSelection, type Selection } from "../../array/selection.js";
import type { Shape } from "../../array/shape.js";
import { runOperation } from "../../device/operation.js";
import { naming } from "../context.js";
import { type RawReadOptions, readRawArrays, startDevice } from "../raw-array.js";
import { arrayOf, openNpy } from "./npy-file.js";

export interface ReadOptions extends RawReadOptions {
  readonly select?: Selection;
}

export interface ArrayInfo {
  /** Null if no NDArray holds the elements. */
  readonly dtype: DType | null;
  readonly shape: Shape;
  readonly bigEndian: boolean;
  readonly fortranOrder: boolean;
}

/** The array, or a selection of it, in C order and little-endian however it is stored. */
export function fromFile(path: string, options: ReadOptions = {}): Promise<NDArray> {
  return runOperation(options, () => async () => {
    startDevice(options);
    const npy = await openNpy(path, options);
    try {
      const array = arrayOf(npy);
      const selection = naming(path, () => resolveSelection(options.select, array.shape));
      const [result] = await readRawArrays([{ array, selection }], options);
      return result;
    } finally {
      await npy.file.close();
    }
  });
}

export async function readHeader(path: string): Promise<ArrayInfo> {
  const { file, header } = await openNpy(path);
  await file.close();
  const { dtype, shape, bigEndian, fortranOrder } = header;
  return { dtype, shape, bigEndian, fortranOrder };
}
