/** `millrace/cluster`: one program on many ranks. Only these calls can wait for other ranks. */
export {
  type FromFileBatchedOptions,
  type FromFileOptions,
  fromFile,
  fromFileBatched,
} from "./hdf5/read.js";
export { toFile } from "./hdf5/write.js";
export { arange, arrayEqual, empty, fromLocal, fromTypedArray, full, zeros } from "./makers.js";
export { getRuntime, type Runtime } from "./runtime.js";
export { type GatherOptions, ShardedArray } from "./sharded-array.js";
