/** `millrace/npy`: reads and writes NumPy's files of one array. */
export { type ArrayInfo, fromFile, type ReadOptions, readHeader } from "./read.js";
export { toFile, type WriteOptions } from "./write.js";
