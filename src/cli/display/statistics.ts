/** Minimum, maximum, mean and NaN count, accumulated block by block. NaNs count for nothing else. */
import { type DType, viewAs } from "../../array/dtype.js";
import { numberWindows } from "./numbers.js";

export interface Statistics {
  /** Of all elements, NaNs included. */
  readonly count: number;
  readonly nanCount: number;
  /** These three are null if there is nothing but NaNs. */
  readonly min: number | bigint | null;
  readonly max: number | bigint | null;
  readonly mean: number | null;
}

interface Extremes {
  readonly min: number | bigint;
  readonly max: number | bigint;
}

export async function statisticsOf(
  dtype: DType,
  blocks: AsyncIterable<Uint8Array>,
): Promise<Statistics> {
  let [count, nanCount, sum] = [0, 0, 0];
  let extremes: Extremes = { min: Number.POSITIVE_INFINITY, max: Number.NEGATIVE_INFINITY };
  for await (const bytes of blocks) {
    const isWide = dtype === "int64" || dtype === "uint64";
    if (isWide) extremes = combine(extremes, exactExtremes(viewAs(dtype, bytes)));
    // Summing by window, then by block, keeps the rounding error of a long array small.
    let blockSum = 0;
    for (const window of numberWindows(dtype, bytes)) {
      const summary = summarize(window);
      count += window.length;
      nanCount += summary.nanCount;
      blockSum += summary.sum;
      if (!isWide) extremes = combine(extremes, summary);
    }
    sum += blockSum;
  }
  if (count === nanCount) return { count, nanCount, min: null, max: null, mean: null };
  return { count, nanCount, ...extremes, mean: sum / (count - nanCount) };
}

/** By comparison, because `Math.min` and `Math.max` take no BigInts. */
function combine(left: Extremes, right: Extremes): Extremes {
  const { min } = right.min < left.min ? right : left;
  const { max } = right.max > left.max ? right : left;
  return { min, max };
}

function summarize(numbers: Float64Array): Extremes & { sum: number; nanCount: number } {
  let min = Number.POSITIVE_INFINITY;
  let max = Number.NEGATIVE_INFINITY;
  let sum = 0;
  let nanCount = 0;
  for (let index = 0; index < numbers.length; index++) {
    const value = numbers[index];
    if (value < min) min = value;
    if (value > max) max = value;
    if (Number.isNaN(value)) nanCount += 1;
    else sum += value;
  }
  return { min, max, sum, nanCount };
}

/** A float64 cannot tell large 64-bit integers apart. */
function exactExtremes(integers: BigInt64Array | BigUint64Array): Extremes {
  let [lowest, highest] = [0, 0];
  for (let index = 1; index < integers.length; index++) {
    if (integers[index] < integers[lowest]) lowest = index;
    if (integers[index] > integers[highest]) highest = index;
  }
  return { min: integers[lowest], max: integers[highest] };
}
