/**
 * Packed values, as the CF conventions describe them in attributes. Where the conventions leave
 * room, such as for the dtype of the result, the rules here are xarray's.
 */
import type { Unpacking } from "../../array/compute/convert.js";
import { DTYPES, type DType } from "../../array/dtype.js";
import { describeValue } from "../../base/arguments.js";
import { MillraceError } from "../../base/errors.js";
import { type Attribute, FILL_ATTRIBUTE } from "../values.js";

export interface Packing {
  /** The stored dtype, with the sign that `_Unsigned` gives it. */
  readonly source: DType;
  readonly dtype: DType;
  /** Absent if no value changes. */
  readonly unpacking?: Unpacking;
}

type Readable = Extract<Attribute, { readonly value: unknown }>;
type Precision = Unpacking["precision"];

interface Factor {
  readonly value: number;
  readonly dtype: DType;
}

/** A float32 holds every integer of up to this many bytes. */
const SMALL_INTEGER_BYTES = 2;

export function packingOf(stored: DType, attributes: readonly Attribute[]): Packing {
  const find = (name: string): Readable | undefined => {
    const attribute = attributes.find((each) => each.name === name);
    if (attribute?.error) throw attribute.error;
    return attribute;
  };
  const source = withSign(stored, itemsOf(find("_Unsigned")?.value)[0]);
  const fills = itemsOf(find(FILL_ATTRIBUTE)?.value);
  const marks = [
    ...(source === stored ? fills : fills.map((fill) => wrapped(fill, source))),
    ...itemsOf(find("missing_value")?.value),
  ];
  const [scale, offset] = [factorOf(find("scale_factor")), factorOf(find("add_offset"))];
  const isMasked = marks.some((mark) => !isNotANumber(mark));
  if (!isMasked && !scale && !offset) return { source, dtype: source };
  if (DTYPES[source].kind === "complex") {
    throw new MillraceError("UNSUPPORTED", "unpack takes real numbers, and these are complex");
  }

  // Floats keep their dtype if they are only masked, or if NaN is their only mark.
  const isScaled = scale !== undefined || offset !== undefined;
  const keepsDType = DTYPES[source].kind === "float" && (isMasked ? !isScaled : marks.length > 0);
  const dtype = keepsDType ? source : floatDTypeFor(source, scale, offset);
  const isDouble = [dtype, scale?.dtype, offset?.dtype].includes("float64");
  const precision = isDouble ? "float64" : "float32";
  const missing = marks.filter(isNumber).map(Number);
  return {
    source,
    dtype,
    unpacking: { precision, missing, scale: scale?.value, offset: offset?.value },
  };
}

function itemsOf(value: unknown): unknown[] {
  return [value ?? []].flat(Number.POSITIVE_INFINITY);
}

function isNumber(value: unknown): value is number | bigint {
  return typeof value === "number" || typeof value === "bigint";
}

function isNotANumber(value: unknown): boolean {
  return Number.isNaN((value as { re?: number }).re ?? value);
}

function withSign(stored: DType, unsigned: unknown): DType {
  const { kind } = DTYPES[stored];
  if (kind === "int" && unsigned === "true") return `u${stored}` as DType;
  return kind === "uint" && unsigned === "false" ? (stored.slice(1) as DType) : stored;
}

/** The integer of `dtype` that has the same bits. */
function wrapped(value: unknown, dtype: DType): unknown {
  if (typeof value !== "bigint" && !Number.isInteger(value)) return value;
  const { kind, size } = DTYPES[dtype];
  return (kind === "int" ? BigInt.asIntN : BigInt.asUintN)(8 * size, BigInt(value as number));
}

function factorOf(attribute: Readable | undefined): Factor | undefined {
  if (!attribute) return undefined;
  const [value, ...others] = itemsOf(attribute.value);
  if (isNumber(value) && others.length === 0) {
    return { value: Number(value), dtype: attribute.dtype ?? "float64" };
  }
  throw new MillraceError(
    "BAD_FORMAT",
    `cannot unpack it: ${attribute.name} is ${describeValue(attribute.value)}, not one number`,
  );
}

function floatDTypeFor(source: DType, scale?: Factor, offset?: Factor): Precision {
  const { kind, size } = DTYPES[source];
  if (!scale && !offset) return size <= SMALL_INTEGER_BYTES ? "float32" : "float64";
  if (scale?.dtype !== "float32") return "float64";
  if (!offset) return "float32";
  const isInteger32 = kind !== "float" && size === Int32Array.BYTES_PER_ELEMENT;
  return offset.dtype === "float32" && !isInteger32 ? "float32" : "float64";
}
