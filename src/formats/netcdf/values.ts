/** Attributes, fill values and characters as JavaScript values. */
import { decodeElement, encodeElement } from "../../array/elements.js";
import { MillraceError } from "../../base/errors.js";
import { listInTurns } from "../../base/in-turns.js";
import { pace } from "../../base/pacing.js";
import { swapBytes } from "../../codecs/conversion.js";
import { checkWithin } from "../../dataset/limits.js";
import { numberReader } from "../../dataset/read/read-values.js";
import {
  type Attribute,
  type DecodingOptions,
  FILL_ATTRIBUTE,
  VALUE_LIMITS,
  type ValueReader,
} from "../../dataset/values.js";
import { paddedString } from "../text.js";
import type { NcAttribute, Variable } from "./header.js";

type NetcdfDecoding = Required<DecodingOptions>;

export async function decodeAttributes(
  stored: readonly NcAttribute[],
  decoding: NetcdfDecoding,
): Promise<Attribute[]> {
  const numbers = stored.filter(({ type }) => type.dtype);
  const count = numbers.reduce((sum, { type, bytes }) => sum + bytes.length / type.size, 0);
  checkWithin(VALUE_LIMITS.values, count);
  const attributes: Attribute[] = [];
  for (const attribute of stored) {
    await pace();
    attributes.push(await decodeAttribute(attribute, decoding));
  }
  return attributes;
}

/** Every attribute is stored as a list. Tools show one of characters as text, and one number alone. */
async function decodeAttribute(
  attribute: NcAttribute,
  { strings }: NetcdfDecoding,
): Promise<Attribute> {
  const { name, bytes } = attribute;
  const { dtype, size } = attribute.type;
  if (!dtype) {
    const type = `string(${bytes.length})`;
    return { name, dtype, type, shape: [], value: paddedString(bytes, strings) };
  }
  const count = bytes.length / size;
  const values = await numberReader(dtype, count).decode(littleEndian(attribute));
  if (count === 1) return { name, dtype, type: dtype, shape: [], value: values[0] };
  return { name, dtype, type: dtype, shape: [count], value: values };
}

function littleEndian({ type, bytes }: NcAttribute): Uint8Array {
  const copy = new Uint8Array(bytes);
  swapBytes(copy, type.size);
  return copy;
}

/** Gives nothing for characters, or for a `_FillValue` that is no value of the variable's type. */
export function fillOf({ type, attributes }: Variable): Uint8Array | undefined {
  if (!type.dtype) return undefined;
  const given = attributes.find(({ name }) => name === FILL_ATTRIBUTE);
  if (!given) return encodeElement(type.dtype, type.defaultFill);
  if (!given.type.dtype || given.bytes.length !== given.type.size) return undefined;
  try {
    // Old writers let the attribute have a type of its own, such as a double for floats.
    return encodeElement(type.dtype, decodeElement(given.type.dtype, littleEndian(given), 0));
  } catch (error) {
    if (error instanceof MillraceError) return undefined;
    throw error;
  }
}

/** Each element of a `char` variable is a string of one byte, or an empty one for a zero. */
export async function characterReader(
  count: number,
  { strings }: NetcdfDecoding,
): Promise<ValueReader> {
  return {
    decode: (bytes, signal) =>
      listInTurns(count, (index) => {
        signal?.throwIfAborted();
        return paddedString(bytes.subarray(index, index + 1), strings);
      }),
  };
}
