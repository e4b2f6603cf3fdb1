// Random strided copies, and a run-by-run model of them.
import fc from "fast-check";

/** Makes the copy of a box between two Uint8Arrays. */
export function modelCopy(source, target, { sourceOffset, targetOffset, runLength, axes }) {
  if (axes.length === 0) {
    target.set(source.subarray(sourceOffset, sourceOffset + runLength), targetOffset);
    return;
  }
  const [{ count, sourceStride, targetStride }, ...inner] = axes;
  for (let index = 0; index < count; index++) {
    modelCopy(source, target, {
      sourceOffset: sourceOffset + index * sourceStride,
      targetOffset: targetOffset + index * targetStride,
      runLength,
      axes: inner,
    });
  }
}

/** One side of a box whose runs do not overlap: its axes in any order, with gaps, either way up. */
function layOut(runLength, counts, { margin, axes }, unit) {
  const strides = [];
  let [offset, extent] = [margin * unit, runLength];
  const innermostFirst = [...counts.keys()].sort((a, b) => axes[a].depth - axes[b].depth || b - a);
  for (const axis of innermostFirst) {
    const stride = extent + axes[axis].gap * unit;
    const reach = stride * (counts[axis] - 1);
    strides[axis] = axes[axis].isReversed ? -stride : stride;
    if (axes[axis].isReversed) offset += reach;
    extent += reach;
  }
  return { offset, strides, length: extent + 2 * margin * unit };
}

const MAX_AXES = 4;
const MAX_SIDE_BYTES = 6 * 2 ** 20;

const side = fc.record({
  margin: fc.constantFrom(0, 1, 3, 16, 4093),
  axes: fc.array(
    fc.record({
      depth: fc.constantFrom(0, 0, 0, 1, 2),
      gap: fc.constantFrom(0, 0, 0, 1, 7, 64, 5000),
      isReversed: fc.constantFrom(false, false, true),
    }),
    { minLength: MAX_AXES, maxLength: MAX_AXES },
  ),
});

/** Gives `{ box, unit, sourceLength, targetLength }`, in which all is a multiple of `unit`. */
export const anyBox = fc
  .record({
    unit: fc.constantFrom(1, 2, 4, 8, 16),
    runUnits: fc.constantFrom(1, 1, 2, 3, 17, 300, 9000),
    counts: fc.array(fc.constantFrom(1, 2, 3, 7, 40), { maxLength: MAX_AXES }),
    sides: fc.tuple(side, side),
  })
  .map(({ unit, runUnits, counts, sides }) => {
    const runLength = unit * runUnits;
    const [source, target] = sides.map((each) => layOut(runLength, counts, each, unit));
    const axes = counts.map((count, axis) => ({
      count,
      sourceStride: source.strides[axis],
      targetStride: target.strides[axis],
    }));
    const box = { sourceOffset: source.offset, targetOffset: target.offset, runLength, axes };
    return { box, unit, sourceLength: source.length, targetLength: target.length };
  })
  .filter((each) => Math.max(each.sourceLength, each.targetLength) <= MAX_SIDE_BYTES);
