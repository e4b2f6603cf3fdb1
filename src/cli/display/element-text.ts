/** Elements as text, the way NumPy prints them: those of one array share a notation and a width. */
import { inspect } from "node:util";
import { DTYPES, type DType } from "../../array/dtype.js";
import { decodeElement, encodeElement, type Scalar } from "../../array/elements.js";
import { printable } from "../terminal.js";
import { type Decimal, roundToDigits, shortestDecimal, splitAtPoint } from "./decimal.js";

type Complex = Extract<Scalar, object>;

const MAX_PLACES = 8;
/** An array takes scientific notation outside these bounds, and so does a scalar outside its own. */
const SMALLEST_POSITIONAL = 1e-4;
const WIDEST_POSITIONAL_RATIO = 1000;
const POSITIONAL_LIMITS: Partial<Record<DType, { array: number; scalar: number }>> = {
  float64: { array: 1e8, scalar: 1e16 },
  float32: { array: 1e6, scalar: 1e6 },
};
const NARROW_POSITIONAL_LIMITS = { array: 1e3, scalar: 1e3 };

/** The dtype of each half of a complex dtype. Any other is its own. */
function partDtype(dtype: DType): DType {
  if (dtype === "complex64") return "float32";
  return dtype === "complex128" ? "float64" : dtype;
}

/** The elements of an array. With a null dtype they are any JavaScript values. */
export function formatElements(values: readonly unknown[], dtype: DType | null): string[] {
  if (dtype === null) return values.map(formatOther);
  const { kind } = DTYPES[dtype];
  if (kind === "float") return formatFloats(values as number[], dtype, "");
  if (kind === "complex") return formatComplex(values as Complex[], partDtype(dtype));
  const texts = values.map((value) => formatScalar(value, dtype));
  return alignRight(texts, kind === "bool" ? "False".length : 0);
}

/** An element by itself, with every digit that it needs. */
export function formatScalar(value: unknown, dtype: DType | null): string {
  if (dtype === null) return formatOther(value);
  const { kind } = DTYPES[dtype];
  if (kind === "bool") return value ? "True" : "False";
  if (kind === "float") return formatLoneFloat(value as number, dtype, "");
  if (kind !== "complex") return String(value);
  const { re, im } = value as Complex;
  const parts = [
    formatLoneFloat(re, partDtype(dtype), ""),
    formatLoneFloat(im, partDtype(dtype), "+"),
  ];
  return `(${parts.map((part) => part.replace(/\.0$/, "")).join("")}j)`;
}

function formatOther(value: unknown): string {
  const oneLine = { breakLength: Number.POSITIVE_INFINITY, compact: true };
  return printable(inspect(value, { ...oneLine, depth: 4, maxArrayLength: 20 }));
}

function longest(texts: readonly string[]): number {
  return texts.reduce((length, text) => Math.max(length, text.length), 0);
}

function alignRight(texts: readonly string[], minimumWidth: number = 0): string[] {
  const width = Math.max(minimumWidth, longest(texts));
  return texts.map((text) => text.padStart(width));
}

function signOf(value: number, plus: string): string {
  return value < 0 || Object.is(value, -0) ? "-" : plus;
}

function formatNonFinite(value: number, plus: string): string {
  return signOf(value, plus) + (Number.isNaN(value) ? "nan" : "inf");
}

function formatExponent(exponent: number, width: number): string {
  return `e${exponent < 0 ? "-" : "+"}${String(Math.abs(exponent)).padStart(width, "0")}`;
}

function formatLoneFloat(value: number, dtype: DType, plus: string): string {
  if (!Number.isFinite(value)) return formatNonFinite(value, plus);
  const magnitude = Math.abs(value);
  const decimal = shortestDecimal(magnitude, dtype);
  const limit = (POSITIONAL_LIMITS[dtype] ?? NARROW_POSITIONAL_LIMITS).scalar;
  if (magnitude === 0 || (magnitude >= SMALLEST_POSITIONAL && magnitude < limit)) {
    const [whole, fraction] = splitAtPoint(decimal);
    return `${signOf(value, plus)}${whole}.${fraction || "0"}`;
  }
  const mantissa = splitAtPoint({ ...decimal, exponent: 0 })
    .filter(Boolean)
    .join(".");
  return signOf(value, plus) + mantissa + formatExponent(decimal.exponent, 2);
}

function formatComplex(values: readonly Complex[], dtype: DType): string[] {
  const reals = formatFloats(
    values.map(({ re }) => re),
    dtype,
    "",
  );
  const imaginaries = formatFloats(
    values.map(({ im }) => im),
    dtype,
    "+",
  );
  return reals.map((real, index) => real + imaginaries[index].replace(/ *$/, "j$&"));
}

function formatFloats(values: readonly number[], dtype: DType, plus: string): string[] {
  const magnitudes = values.filter(Number.isFinite).map(Math.abs);
  const notation = needsScientific(magnitudes, dtype) ? scientific : positional;
  const finiteTexts = notation(magnitudes, dtype);
  let next = 0;
  const texts = values.map((value) =>
    Number.isFinite(value)
      ? signOf(value, plus) + finiteTexts[next++]
      : formatNonFinite(value, plus),
  );
  return alignRight(texts);
}

function needsScientific(magnitudes: readonly number[], dtype: DType): boolean {
  const nonZero = magnitudes.filter((magnitude) => magnitude > 0);
  if (nonZero.length === 0) return false;
  const smallest = nonZero.reduce((left, right) => Math.min(left, right));
  const largest = nonZero.reduce((left, right) => Math.max(left, right));
  // NumPy compares in the array's own precision.
  const rounded = (value: number): number =>
    decodeElement(dtype, encodeElement(dtype, value), 0) as number;
  return (
    largest >= (POSITIONAL_LIMITS[dtype] ?? NARROW_POSITIONAL_LIMITS).array ||
    smallest < (rounded(SMALLEST_POSITIONAL) || SMALLEST_POSITIONAL) ||
    rounded(largest / smallest) > WIDEST_POSITIONAL_RATIO
  );
}

/** The shortest digits, or if those are more than `limit` allows, the magnitude rounded. */
function limitedDecimal(
  magnitude: number,
  dtype: DType,
  limit: (exponent: number) => number,
): Decimal {
  const shortest = shortestDecimal(magnitude, dtype);
  const count = limit(shortest.exponent);
  return shortest.digits.length > count ? roundToDigits(magnitude, count) : shortest;
}

function positional(magnitudes: readonly number[], dtype: DType): string[] {
  const parts = magnitudes.map((magnitude) =>
    splitAtPoint(limitedDecimal(magnitude, dtype, (exponent) => exponent + 1 + MAX_PLACES)),
  );
  const places = longest(parts.map(([, fraction]) => fraction));
  return parts.map(([whole, fraction]) => `${whole}.${fraction.padEnd(places)}`);
}

function scientific(magnitudes: readonly number[], dtype: DType): string[] {
  const decimals = magnitudes.map((magnitude) =>
    limitedDecimal(magnitude, dtype, () => 1 + MAX_PLACES),
  );
  const count = Math.max(1, longest(decimals.map(({ digits }) => digits.replace(/0+$/, ""))));
  const width = Math.max(2, longest(decimals.map(({ exponent }) => String(Math.abs(exponent)))));
  return decimals.map((decimal, index) => {
    const { digits, exponent } =
      decimal.digits.length === count ? decimal : roundToDigits(magnitudes[index], count);
    return `${digits[0]}.${digits.slice(1)}${formatExponent(exponent, width)}`;
  });
}
