/** Attributes, and datasets that are not numbers, on their way into HDF5 as JavaScript values. */
import { isUtf8 } from "node:buffer";
import { DTYPES, type DType, viewAs } from "../../array/dtype.js";
import { encodeElement, type Scalar } from "../../array/elements.js";
import { elementCount, type Shape, sameShape } from "../../array/shape.js";
import { MillraceError } from "../../base/errors.js";
import { isEnum } from "../any/items.js";
import { nest } from "../any/nest.js";
import { decodeText } from "../hdf5/metadata/cursor.js";
import { type PreparedValue, prepareValue } from "../hdf5/write/values.js";
import type { Conversion, Subject } from "./conversion.js";

export interface SourceValue {
  readonly dtype: DType | null;
  readonly type: string;
  readonly shape: Shape | null;
  /** Nested by `shape`, with strings in the form that `stringFormOf` gives. */
  readonly value: unknown;
}

const REFERENCE_TYPE = /\breference\b(?!:)/;
const STRING_TYPE = /^string(\(\d+\))?$/;

/** Plain strings are read as bytes, which alone show whether writing them as UTF-8 changes them. */
export function stringFormOf({ type }: { readonly type: string }): "bytes" | "text" {
  return STRING_TYPE.test(type) ? "bytes" : "text";
}

/** Gives undefined, and notes why, if the value cannot be written. */
export async function carryValue(
  conversion: Conversion,
  subject: Subject,
  source: SourceValue,
): Promise<PreparedValue | undefined> {
  if (REFERENCE_TYPE.test(source.type)) {
    conversion.leaveOut(subject, "its references would point to nothing in another file");
    return undefined;
  }
  const prepared = await attempt(conversion, subject, () => prepareValue(writableForm(source)));
  if (!prepared) return undefined;
  const change = changeOf(source, prepared);
  if (change) conversion.noteChange(subject, change);
  return prepared;
}

/** Runs a step that checks what it is given. If it refuses, the subject is left out. */
export async function attempt<Result>(
  conversion: Conversion,
  subject: Subject,
  step: () => Result | Promise<Result>,
): Promise<Result | undefined> {
  try {
    return await step();
  } catch (error) {
    const refusals = ["INVALID_ARGUMENT", "UNSUPPORTED", "LIMIT", "EXISTS"];
    if (!(error instanceof MillraceError) || !refusals.includes(error.code)) throw error;
    conversion.leaveOut(subject, error.message);
    return undefined;
  }
}

function writableForm(source: SourceValue): unknown {
  const { dtype, shape, value } = source;
  if (shape === null) return null;
  if (dtype) return typedValue(dtype, shape, value);
  return stringFormOf(source) === "bytes" ? nest(stringsOf(source).map(decodeText), shape) : value;
}

function stringsOf({ shape, value }: SourceValue): Uint8Array[] {
  return [value].flat(shape?.length ?? 0) as Uint8Array[];
}

function typedValue(dtype: DType, shape: Shape, nested: unknown): unknown {
  const { size } = DTYPES[dtype];
  const bytes = new Uint8Array(elementCount(shape) * size);
  for (const [index, value] of [nested].flat(shape.length).entries()) {
    bytes.set(encodeElement(dtype, value as Scalar), index * size);
  }
  return { dtype, shape, data: viewAs(dtype, bytes) };
}

function changeOf(source: SourceValue, prepared: PreparedValue): string | undefined {
  const { dtype, type, shape } = source;
  if (shape === null)
    return dtype === "float64" ? undefined : "it has no value, and loses its type";
  if (dtype) return isEnum(source) ? `its enum names are lost, and it is ${dtype}` : undefined;
  const keepsType = STRING_TYPE.test(type) && elementCount(shape) > 0;
  if (!keepsType || !sameShape(prepared.shape ?? [], shape)) {
    return `its type, ${type}, gives way to one that is inferred from its values`;
  }
  if (!stringsOf(source).every((bytes) => isUtf8(bytes))) {
    return "its text is recoded from Latin-1 to UTF-8";
  }
  return type === "string" ? undefined : "its strings of fixed length get a variable length";
}
