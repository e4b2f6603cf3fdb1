/**
 * The decimal digits of a float. JavaScript's own methods know only float64, and they round a tie
 * away from zero where NumPy rounds it to even.
 */
import type { DType } from "../../array/dtype.js";
import { decodeElement, encodeElement } from "../../array/elements.js";

/** The value `d.ddd` times 10 to the `exponent`. */
export interface Decimal {
  readonly digits: string;
  readonly exponent: number;
}

/** The most that `toExponential` gives: far more than it takes to tell a tie from a near one. */
const EXACT_PLACES = 100;
const FLOAT32_DIGITS = 9;

function parse(text: string): Decimal {
  const [mantissa, exponent] = text.split("e");
  return { digits: mantissa.replace(".", ""), exponent: Number(exponent) };
}

function decimalToNumber({ digits, exponent }: Decimal): number {
  return Number(`${digits}e${exponent - digits.length + 1}`);
}

/** The two numbers of `count` digits on either side of a magnitude, the nearer one first. */
function neighbours(magnitude: number, count: number): [Decimal, Decimal] {
  const { digits, exponent } = parse(magnitude.toExponential(EXACT_PLACES));
  const below = { digits: digits.slice(0, count), exponent };
  const raised = String(BigInt(below.digits) + 1n);
  const above = { digits: raised.slice(0, count), exponent: exponent + raised.length - count };
  const rest = digits.slice(count);
  const roundsUp = /^50*$/.test(rest) ? /[13579]$/.test(below.digits) : rest >= "5";
  return roundsUp ? [above, below] : [below, above];
}

export function roundToDigits(magnitude: number, count: number): Decimal {
  return neighbours(magnitude, count)[0];
}

/** The fewest digits that still identify a magnitude among the values of its float dtype. */
export function shortestDecimal(magnitude: number, dtype: DType): Decimal {
  const identifies = (decimal: Decimal): boolean =>
    decodeElement(dtype, encodeElement(dtype, decimalToNumber(decimal)), 0) === magnitude;
  for (let count = 1; dtype !== "float64" && count <= FLOAT32_DIGITS; count++) {
    const found = neighbours(magnitude, count).find(identifies);
    if (found) return found;
  }
  return parse(magnitude.toExponential());
}

/** The digits before and after the decimal point, without trailing zeros. */
export function splitAtPoint({ digits, exponent }: Decimal): [whole: string, fraction: string] {
  const padded = "0".repeat(Math.max(0, -exponent)) + digits.padEnd(exponent + 1, "0");
  const point = Math.max(0, exponent) + 1;
  return [padded.slice(0, point), padded.slice(point).replace(/0+$/, "")];
}
