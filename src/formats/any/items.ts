/**
 * What `ls`, `show` and `convert` see of a file in any format: groups, datasets and attributes.
 * It is the part of the HDF5 interface that they use, so HDF5's own objects need no adapter.
 */
import type { DType } from "../../array/dtype.js";
import type { NDArray } from "../../array/ndarray.js";
import type { Selection } from "../../array/selection.js";
import type { Shape } from "../../array/shape.js";
import type { DeviceLike } from "../../device/registry.js";
import type {
  Attribute,
  DecodingOptions,
  FilterInfo,
  Value,
  ValuesOptions,
  WalkEntry,
} from "../hdf5/index.js";

export const FORMATS = ["hdf5", "npy", "safetensors"] as const;
export type Format = (typeof FORMATS)[number];

export interface Container {
  readonly format: Format;
  readonly path: string;
  /** In words, the bytes of the file that belong to no object, such as MATLAB's header. */
  readonly foreignBytes?: string;
  /** Without a name: the root group, or the one array of an npy file. */
  get(name?: string): Promise<Item>;
  close(): Promise<void>;
}

export type Item = GroupItem | DatasetItem | DatatypeItem;

interface Attributed {
  /** As `get` takes it. A root group's is "/". */
  readonly path: string;
  attributes(options?: DecodingOptions): Promise<Attribute[]>;
}

export interface GroupItem extends Attributed {
  readonly kind: "group";
  /** Everything below it, depth first. */
  walk(): AsyncIterable<Entry>;
}

export interface Entry extends Omit<WalkEntry, "object"> {
  readonly object?: Item;
}

export interface DatatypeItem extends Attributed {
  readonly kind: "datatype";
  readonly type: string;
}

export interface DatasetItem extends Attributed {
  readonly kind: "dataset";
  /** Null if no NDArray holds the elements. */
  readonly dtype: DType | null;
  /** A description for people. */
  readonly type: string;
  /** Null for HDF5's null dataspace. */
  readonly shape: Shape | null;
  readonly maxShape: Shape | null;
  readonly byteLength: number;
  readonly layout: string;
  readonly chunks: Shape | null;
  readonly filters: readonly FilterInfo[];
  /** Like `chunks`, for data without any: a block that costs as much to read in part as in whole. */
  readonly grain?: Shape;
  /** Of HDF5: `fillValue` is the element that unwritten data reads as. */
  readonly stored?: { readonly facts: { readonly fillValue: Uint8Array } };
  storedByteLength(): Promise<number>;
  read(options: ItemReadOptions): Promise<NDArray>;
  values(options?: ValuesOptions): Promise<Value[]>;
}

export interface ItemReadOptions {
  readonly device: DeviceLike;
  readonly select?: Selection;
  readonly signal?: AbortSignal;
}

export function isEnum({ type }: { readonly type: string }): boolean {
  return type.startsWith("enum of ");
}
