/** The elements that a mapping selects in a virtual dataset or in its source. */
import {
  byteLengthOf,
  elementCount,
  type Shape,
  sameShape,
  stridesOf,
} from "../../../array/shape.js";
import { blocksOf } from "../../blocks.js";
import { checkLimit } from "../limits.js";
import {
  type Hyperslab,
  interval,
  type Pattern,
  type StoredSelection,
} from "../messages/dataspace-selection.js";
import { badFormat } from "../metadata/cursor.js";

/** `length` indexes of one axis, in blocks `stride` apart. The last block may be short. */
export interface Indexes {
  readonly start: number;
  readonly stride: number;
  readonly block: number;
  readonly length: number;
}

/** Every combination of the indexes of each axis. */
export type Lattice = readonly Indexes[];

export interface Region {
  readonly lattices: readonly Lattice[];
  /** Set for points, which are taken as listed and not in C order. */
  readonly keepsOrder: boolean;
}

/** Neighbours on the last axis. `first` counts elements in C order. */
export interface Run {
  readonly first: number;
  readonly length: number;
}

/** Blocks that touch become blocks of one index, so that they are handled as one range. */
export function indexesOf(
  pattern: Pattern,
  length: number = pattern.count * pattern.block,
): Indexes {
  const { start, stride, block } = pattern;
  const isDense = stride === block || length <= block;
  return isDense ? { start, stride: 1, block: 1, length } : { start, stride, block, length };
}

export function indexAt({ start, stride, block }: Indexes, ordinal: number): number {
  return start + Math.floor(ordinal / block) * stride + (ordinal % block);
}

/** Just past the last index, or 0 if there is none. */
export function endOf(indexes: Indexes): number {
  return indexes.length === 0 ? 0 : indexAt(indexes, indexes.length - 1) + 1;
}

export function lengthsOf(lattice: Lattice): Shape {
  return lattice.map(({ length }) => length);
}

export function sizeOf({ lattices }: Region): number {
  return lattices.reduce((sum, lattice) => sum + elementCount(lengthsOf(lattice)), 0);
}

/** The smallest shape that holds both a region and `shape`. */
export function enclosingShape({ lattices }: Region, shape: Shape): Shape {
  return shape.map((size, axis) =>
    lattices.reduce((end, lattice) => Math.max(end, endOf(lattice[axis])), size),
  );
}

export function fitsIn(region: Region, shape: Shape): boolean {
  return sameShape(enclosingShape(region, shape), shape);
}

export function latticeRegion(lattice: Lattice): Region {
  return { lattices: elementCount(lengthsOf(lattice)) > 0 ? [lattice] : [], keepsOrder: false };
}

export function checkRank(rank: number, shape: Shape): void {
  if (rank === shape.length) return;
  throw badFormat(`a mapping selects on ${rank} axes in a dataset that has ${shape.length}`);
}

/** For a selection with no unlimited axis. */
export function regionOf(selection: StoredSelection, shape: Shape): Region {
  if (selection.kind === "all") {
    return latticeRegion(shape.map((size) => indexesOf(interval(0, size))));
  }
  const { kind, parts } = selection;
  if (parts.length > 0) checkRank(parts[0].length, shape);
  const latticeOf = (part: Hyperslab) => part.map((pattern) => indexesOf(pattern));
  const whole = parts.length === 1 ? parts[0] : kind === "hyperslabs" && asOneHyperslab(parts);
  const region = whole
    ? latticeRegion(latticeOf(whole))
    : { lattices: parts.map(latticeOf), keepsOrder: kind === "points" };
  if (!region.lattices.every((lattice) => lattice.map(endOf).every(Number.isSafeInteger))) {
    throw badFormat("a mapping has a selection with no end where it needs one");
  }
  return region;
}

/** The oldest encoding lists the blocks of even a regular hyperslab one by one, in C order. */
function asOneHyperslab(blocks: readonly Hyperslab[]): Hyperslab | undefined {
  if (blocks.length === 0) return undefined;
  const patterns = blocks[0].map(({ start, block }, axis) => {
    const starts = [...new Set(blocks.map((part) => part[axis].start))];
    return { start, block, count: starts.length, stride: (starts[1] ?? start + block) - start };
  });
  const counts = patterns.map(({ count }) => count);
  const strides = stridesOf(counts, 1);
  const isInPlace = (part: Hyperslab, number: number) =>
    patterns.every(({ start, stride, count, block }, axis) => {
      const expected = start + (Math.floor(number / strides[axis]) % count) * stride;
      return stride >= block && part[axis].start === expected && part[axis].block === block;
    });
  return elementCount(counts) === blocks.length && blocks.every(isInPlace) ? patterns : undefined;
}

/** A region of a dataset with at least one axis, in the order in which a mapping pairs elements. */
export function runsOf({ lattices, keepsOrder }: Region, shape: Shape): Iterable<Run> {
  let runCount = 0;
  for (const lattice of lattices) {
    const { stride, block, length } = lattice[lattice.length - 1];
    const runsARow = stride === 1 ? 1 : Math.ceil(length / block);
    runCount += elementCount(lengthsOf(lattice.slice(0, -1))) * runsARow;
  }
  checkLimit("selectionRuns", runCount);
  // Runs are numbered in C order, which must be exact.
  byteLengthOf(shape, 1);
  if (lattices.length === 1) return latticeRuns(lattices[0], shape);
  const runs = lattices.flatMap((lattice) => [...latticeRuns(lattice, shape)]);
  return keepsOrder ? runs : runs.sort((left, right) => left.first - right.first);
}

function* latticeRuns(lattice: Lattice, shape: Shape): Generator<Run> {
  const strides = stridesOf(shape, 1);
  const last = lattice.length - 1;
  const { stride, block, length } = lattice[last];
  const runShape = lattice.map((_, axis) => (axis < last ? 1 : stride === 1 ? length : block));
  for (const run of blocksOf(lengthsOf(lattice), runShape)) {
    const first = run.offsets.reduce(
      (sum, ordinal, axis) => sum + indexAt(lattice[axis], ordinal) * strides[axis],
      0,
    );
    yield { first, length: run.shape[last] };
  }
}
