/** `millrace/hdf5`: reads and writes HDF5 files. */
export { type FilterRegistration, registerFilter } from "../../codecs/registry.js";
export type { FilterDecoder } from "../../codecs/user-filter.js";
export type { Batch, BatchOptions } from "./batches/batches.js";
export type { Dataset, FilterInfo, ReadOptions, TakeOptions } from "./dataset.js";
export type { Group, Hdf5File, LinkInfo, Member, WalkEntry } from "./group.js";
export type { NamedDatatype } from "./object.js";
export type { OpenOptions } from "./open-files.js";
export { fromFile, fromFileBatched, open } from "./read.js";
export type { Attribute } from "./values/attributes.js";
export type { ValuesOptions } from "./values/dataset-values.js";
export type { DecodingOptions, Value } from "./values/decoder.js";
export { Reference, type RegionAxis } from "./values/reference.js";
