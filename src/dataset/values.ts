/** Elements and attributes as JavaScript values. */
import type { DType } from "../array/dtype.js";
import type { Scalar } from "../array/elements.js";
import type { Selection } from "../array/selection.js";
import type { Shape } from "../array/shape.js";
import { checkChoice } from "../base/arguments.js";
import type { MillraceError } from "../base/errors.js";
import type { OptionNames } from "../base/known-names.js";
import type { ProgressOptions } from "../base/progress.js";
import { GIB } from "../base/sizes.js";
import type { PlanContext } from "./layout/layout.js";

/** On one axis: `count` blocks of `block` indexes, `stride` apart. */
export interface RegionAxis {
  readonly start: number;
  readonly stride: number;
  readonly count: number;
  readonly block: number;
}

/** A value that points to an object of its file, which `group.get` opens. */
export interface ObjectReference {
  /** Equal for references to the same object of a file. */
  readonly address: number;
  /** If it points to part of a dataset: the hyperslabs that make up the part. */
  readonly region?: readonly (readonly RegionAxis[])[];
  /** If it points to an attribute of the object: its name. */
  readonly attribute?: string;
}

export type Value =
  Scalar | string | Uint8Array | ObjectReference | null | Value[] | { [member: string]: Value };

export type Attribute =
  | {
      readonly name: string;
      /** Null if it is not numeric. */
      readonly dtype: DType | null;
      /** A description for people. */
      readonly type: string;
      /** Null for HDF5's null dataspace, whose value is null. */
      readonly shape: Shape | null;
      readonly value: Value;
      readonly error?: undefined;
    }
  | { readonly name: string; readonly error: MillraceError };

/** By the CF conventions, this attribute holds the value that marks missing data. */
export const FILL_ATTRIBUTE = "_FillValue";

export interface DecodingOptions {
  /** `"bytes"` gives each string as a Uint8Array less its padding. The default is `"text"`. */
  readonly strings?: "text" | "bytes";
  /** `"names"` gives the name of each enum value that has one. The default is `"numbers"`. */
  readonly enums?: "numbers" | "names";
}

export interface ValuesOptions extends DecodingOptions, ProgressOptions {
  readonly select?: Selection;
}

/** Serves one call of `values`, for a type whose elements are more than plain numbers. */
export interface ValueReader extends Pick<PlanContext, "onSource"> {
  /** `bytes` are the elements as the layout delivered them, in C order. */
  decode(bytes: Uint8Array, signal?: AbortSignal): Promise<Value[]>;
}

export const DECODING_OPTIONS: OptionNames<DecodingOptions> = { strings: true, enums: true };

export const VALUE_LIMITS = {
  values: { most: 2 ** 24, of: "JavaScript values from one call" },
  valueBytes: { most: GIB, of: "bytes decoded to JavaScript values by one call" },
} as const;

export function checkDecoding({
  strings = "text",
  enums = "numbers",
}: DecodingOptions): Required<DecodingOptions> {
  return {
    strings: checkChoice("strings", strings, ["text", "bytes"]),
    enums: checkChoice("enums", enums, ["numbers", "names"]),
  };
}

/** Whether the numbers of a dataset or an attribute have names. */
export function isEnum({ type }: { readonly type: string }): boolean {
  return type.startsWith("enum of ");
}
