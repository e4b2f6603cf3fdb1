/** Boxes in the form that the copy kernels of kernels/arrays.cu take. */
import { type Box, boxByteLength, sliceBox } from "../box.js";
import { widestUnit } from "../host/copy.js";

const KERNEL_AXES = 4;
const HEADER_FIELDS = 4;
const AXIS_FIELDS = 3;
const WIDEST_UNIT_BYTES = 16;

export const BOX_FIELDS: number = HEADER_FIELDS + KERNEL_AXES * AXIS_FIELDS;
export const BOX_BYTES: number = BOX_FIELDS * Float64Array.BYTES_PER_ELEMENT;

/** Parts with no more axes than the kernel has. The shortest axes are the ones unrolled. */
export function* kernelBoxes(box: Box): Generator<Box> {
  if (box.axes.length <= KERNEL_AXES) {
    yield box;
    return;
  }
  const counts = box.axes.map((axis) => axis.count);
  const shortest = counts.indexOf(Math.min(...counts));
  for (let index = 0; index < counts[shortest]; index++) {
    yield* kernelBoxes(sliceBox(box, shortest, index, 1));
  }
}

/** Writes row `row` of a table of boxes, and gives the number of units that the box copies. */
export function writeKernelBox(
  table: Float64Array,
  row: number,
  box: Box,
  source: number,
  target: number,
): number {
  const unit = widestUnit(source, target, box, WIDEST_UNIT_BYTES);
  let field = row * BOX_FIELDS;
  table[field++] = source + box.sourceOffset;
  table[field++] = target + box.targetOffset;
  table[field++] = unit;
  table[field++] = box.runLength / unit;
  for (let depth = 1; depth <= KERNEL_AXES; depth++) {
    const axis = box.axes.at(-depth);
    table[field++] = axis?.count ?? 1;
    table[field++] = axis?.sourceStride ?? 0;
    table[field++] = axis?.targetStride ?? 0;
  }
  return boxByteLength(box) / unit;
}
