/** How stored bytes differ from the bytes in memory. Plain data, so that it can cross threads. */

/** One stage of a pipeline, identified as in HDF5's filter registry. */
export interface Filter {
  readonly id: number;
  /** HDF5's "client data" values. */
  readonly parameters: readonly number[];
  /** For a filter that the user registered: the URL of the module that implements it. */
  readonly module?: string;
}

/** Reverses each group of `width` bytes: big-endian numbers, or the halves of complex ones. */
export interface ByteSwap {
  readonly kind: "byteswap";
  readonly width: number;
}

/** Widens integers of unusual width, offset or precision to little-endian ones of `size` bytes. */
export interface IntegerWidening {
  readonly kind: "integer";
  readonly storedSize: number;
  readonly size: number;
  readonly bigEndian: boolean;
  readonly signed: boolean;
  readonly bitOffset: number;
  readonly precision: number;
}

/** A change to each element on its own, which turns stored elements into ours. */
export type Conversion = ByteSwap | IntegerWidening;

export interface Coding {
  /** In the order in which the writer applied them. */
  readonly filters: readonly Filter[];
  /** Applied on reading, after the filters have been undone. */
  readonly conversion?: Conversion;
}
