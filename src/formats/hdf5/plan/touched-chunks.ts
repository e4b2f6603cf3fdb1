/** Finds the chunks that slabs touch, in order, without ever listing them all. */
import type { Shape } from "../../../array/shape.js";
import { boundsOf, clipSlab, countBelow, lastIndexOf, type Slab } from "./slab.js";

export interface TouchedChunk {
  /** Counted in chunks. The array is reused for the next chunk. */
  readonly coordinates: readonly number[];
  /** Of the chunk's first element. */
  readonly offsets: readonly number[];
  /** The parts of the slabs that lie in the chunk. */
  readonly slabs: readonly Slab[];
}

/** Each chunk comes once, however many slabs share it. `axisOrder` runs from slowest to fastest. */
export function touchedChunks(
  slabs: readonly Slab[],
  chunkShape: Shape,
  axisOrder: readonly number[],
): Iterable<TouchedChunk> {
  const bounds = boundsOf(slabs);
  const coordinates = bounds.map(({ start }, axis) => Math.floor(start / chunkShape[axis]));
  // On the other axes every slab lies within one chunk, so their coordinates never change.
  const sweptAxes = axisOrder.filter(
    (axis) => lastIndexOf(bounds[axis]) >= (coordinates[axis] + 1) * chunkShape[axis],
  );

  function describe(touching: readonly Slab[]): TouchedChunk {
    const offsets = offsetsOf(coordinates, chunkShape);
    const block = { offsets, shape: chunkShape };
    return { coordinates, offsets, slabs: touching.map((slab) => clipSlab(slab, block) as Slab) };
  }

  /** `sweep` for a lone slab on the last axis, where most of the time of a large read is spent. */
  function* sweepAlone(axis: number, slab: Slab): Generator<TouchedChunk> {
    const [range, size] = [slab.axes[axis], chunkShape[axis]];
    for (let passed = 0; passed < range.count; ) {
      coordinates[axis] = Math.floor((range.start + passed * range.step) / size);
      passed = countBelow(range, (coordinates[axis] + 1) * size);
      const offsets = offsetsOf(coordinates, chunkShape);
      yield {
        coordinates,
        offsets,
        slabs: [clipSlab(slab, { offsets, shape: chunkShape }) as Slab],
      };
    }
  }

  function sweepFrom(depth: number, touching: readonly Slab[]): Iterable<TouchedChunk> {
    if (depth === sweptAxes.length) return [describe(touching)];
    const isAlone = touching.length === 1 && depth === sweptAxes.length - 1;
    return isAlone ? sweepAlone(sweptAxes[depth], touching[0]) : sweep(depth, touching);
  }

  /** Moves along one axis, from each chunk to the next that holds a wanted index. */
  function* sweep(depth: number, unsorted: readonly Slab[]): Generator<TouchedChunk> {
    const axis = sweptAxes[depth];
    const size = chunkShape[axis];
    const startOf = (slab: Slab | undefined) => slab?.axes[axis].start ?? Number.POSITIVE_INFINITY;
    const waiting = unsorted.toSorted((left, right) => startOf(right) - startOf(left));
    let started: Slab[] = [];
    for (let index = startOf(waiting.at(-1)); Number.isFinite(index); ) {
      coordinates[axis] = Math.floor(index / size);
      const low = coordinates[axis] * size;
      while (startOf(waiting.at(-1)) < low + size) started.push(waiting.pop() as Slab);
      const touching: Slab[] = [];
      const unfinished: Slab[] = [];
      index = startOf(waiting.at(-1));
      for (const slab of started) {
        const range = slab.axes[axis];
        const passed = countBelow(range, low + size);
        if (passed > countBelow(range, low)) touching.push(slab);
        if (passed === range.count) continue;
        unfinished.push(slab);
        index = Math.min(index, range.start + passed * range.step);
      }
      started = unfinished;
      yield* sweepFrom(depth + 1, touching);
    }
  }

  return sweepFrom(0, slabs);
}

function offsetsOf(coordinates: readonly number[], chunkShape: Shape): number[] {
  const offsets = new Array<number>(coordinates.length);
  for (let axis = 0; axis < offsets.length; axis++)
    offsets[axis] = coordinates[axis] * chunkShape[axis];
  return offsets;
}
