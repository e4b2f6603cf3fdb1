/** Writes an npy file. */
import { checkArray, type NDArray } from "../../array/ndarray.js";
import { checkPath } from "../../base/arguments.js";
import { runOperation } from "../../device/operation.js";
import { naming } from "../context.js";
import { type RawWriteOptions, writeWholeArrays } from "../raw-file.js";
import { encodeHeader } from "./header.js";

export interface WriteOptions extends RawWriteOptions {}

/** Replaces `path` atomically. The name is used as it is: no `.npy` is added. */
export function toFile(array: NDArray, path: string, options: WriteOptions = {}): Promise<void> {
  return runOperation(options, (hold) => {
    const header = naming(`cannot write ${checkPath(path)}`, () => {
      hold(checkArray("the array", array));
      return encodeHeader(array.dtype, array.shape);
    });
    return () => writeWholeArrays(path, header, [{ array, position: header.length }], options);
  });
}
