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
    const offsets = coordinates.map((coordinate, axis) => coordinate * chunkShape[axis]);
    const block = { offsets, shape: chunkShape };
    return { coordinates, offsets, slabs: touching.map((slab) => clipSlab(slab, block) as Slab) };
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
      if (depth + 1 < sweptAxes.length) yield* sweep(depth + 1, touching);
      else yield describe(touching);
    }
  }

  return sweptAxes.length > 0 ? sweep(0, slabs) : [describe(slabs)];
}
