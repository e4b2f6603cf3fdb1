/** The copies that move a rectangular block from one dense array to another. */
import { type Box, simplifyBox } from "../device/box.js";
import { offsetOf, type Shape, stridesOf } from "./shape.js";

/** Where a block starts in one array, in bytes, and that array's strides. */
export interface BlockPlace {
  readonly offset: number;
  readonly strides: readonly number[];
}

/** The copy of a block of this shape from one array to another. */
export function blockBox(
  shape: Shape,
  itemSize: number,
  source: BlockPlace,
  target: BlockPlace,
): Box {
  return simplifyBox({
    sourceOffset: source.offset,
    targetOffset: target.offset,
    runLength: itemSize,
    axes: shape.map((count, axis) => ({
      count,
      sourceStride: source.strides[axis],
      targetStride: target.strides[axis],
    })),
  });
}

/** The copy of a dense block to `offsets` of a dense array that starts at byte `position`. */
export function insertionBox(
  block: { readonly shape: Shape; readonly offsets: readonly number[] },
  shape: Shape,
  itemSize: number,
  position: number = 0,
): Box {
  const strides = stridesOf(shape, itemSize);
  const source = { offset: 0, strides: stridesOf(block.shape, itemSize) };
  const target = { offset: position + offsetOf(block.offsets, strides), strides };
  return blockBox(block.shape, itemSize, source, target);
}
