/** A rank's part of an `arange`, with the same bits that one process would compute. */
import { DTYPES, type DType } from "../array/dtype.js";
import { elementFormat } from "../array/element-format.js";
import { encodeElement, isNarrowFloat } from "../array/elements.js";
import { writeSequence } from "../array/makers.js";
import type { ProgressOptions } from "../base/progress.js";
import { KIB } from "../base/sizes.js";
import type { Sequence } from "../device/backend.js";
import type { DeviceBuffer } from "../device/buffer.js";
import { writeSequence as writeOnHost } from "../device/host/numbers.js";
import { forEachWindow } from "../device/windows.js";

const WINDOW_ELEMENTS = 16 * KIB;

/** Fills `buffer` with the elements from index `first` on. */
export function writeSequenceFrom(
  first: number,
  buffer: DeviceBuffer,
  dtype: DType,
  sequence: Sequence,
  options: ProgressOptions,
): Promise<void> {
  const { start, step } = sequence;
  // Starting later is exact for integers, but would round fractions differently.
  if (first === 0 || [start, step].every(Number.isSafeInteger)) {
    return writeSequence(buffer, dtype, { start: start + first * step, step }, options);
  }
  const { size } = DTYPES[dtype];
  return forEachWindow(buffer.byteLength, WINDOW_ELEMENTS * size, options, (offset, length) => {
    const bytes = new Uint8Array(length);
    fillOnHost(bytes, dtype, sequence, first + offset / size);
    return buffer.view(offset, length).upload(bytes);
  });
}

function fillOnHost(bytes: Uint8Array, dtype: DType, sequence: Sequence, first: number): void {
  if (!isNarrowFloat(dtype)) {
    writeOnHost(bytes, elementFormat(dtype), sequence, first);
    return;
  }
  const { size } = DTYPES[dtype];
  for (let index = 0; index * size < bytes.length; index++) {
    bytes.set(encodeElement(dtype, sequence.start + (first + index) * sequence.step), index * size);
  }
}
