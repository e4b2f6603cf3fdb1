/** Elements of any dtype as float64, for arithmetic. Complex elements give their magnitudes. */
import { DTYPES, type DType, viewAs } from "../../array/dtype.js";
import { isNarrowFloat, type NarrowFloat, narrowFloatToNumber } from "../../array/elements.js";

/** Small enough to stay in the processor's cache. */
const WINDOW_LENGTH = 8192;
const tables = new Map<NarrowFloat, Float64Array>();

function tableOf(dtype: NarrowFloat): Float64Array {
  const length = 256 ** DTYPES[dtype].size;
  const table =
    tables.get(dtype) ??
    Float64Array.from({ length }, (_, bits) => narrowFloatToNumber(dtype, bits));
  tables.set(dtype, table);
  return table;
}

/** The numbers of `bytes`, a window at a time. Each window overwrites the one before. */
export function* numberWindows(dtype: DType, bytes: Uint8Array): Generator<Float64Array> {
  const { size } = DTYPES[dtype];
  const numbers = new Float64Array(WINDOW_LENGTH);
  for (let start = 0; start < bytes.length; start += WINDOW_LENGTH * size) {
    const part = bytes.subarray(start, start + WINDOW_LENGTH * size);
    const window = numbers.subarray(0, part.length / size);
    convert(dtype, part, window);
    yield window;
  }
}

function convert(dtype: DType, bytes: Uint8Array, numbers: Float64Array): void {
  const view = viewAs(dtype, bytes);
  if (view instanceof BigInt64Array || view instanceof BigUint64Array) {
    // By halves, because making a BigInt of each element is many times slower.
    const lows = viewAs("uint32", bytes);
    const highs = viewAs(dtype === "int64" ? "int32" : "uint32", bytes);
    for (let at = 0; at < numbers.length; at++)
      numbers[at] = highs[2 * at + 1] * 2 ** 32 + lows[2 * at];
  } else if (isNarrowFloat(dtype)) {
    const table = tableOf(dtype);
    for (let at = 0; at < numbers.length; at++) numbers[at] = table[view[at]];
  } else if (DTYPES[dtype].kind === "complex") {
    for (let at = 0; at < numbers.length; at++)
      numbers[at] = Math.hypot(view[2 * at], view[2 * at + 1]);
  } else if (dtype === "bool") {
    for (let at = 0; at < numbers.length; at++) numbers[at] = Math.min(view[at], 1);
  } else {
    numbers.set(view);
  }
}
