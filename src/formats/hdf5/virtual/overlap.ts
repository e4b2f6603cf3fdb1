/** Whether the mappings of a virtual dataset can be read side by side. */
import { isOverdue, pace } from "../../../base/pacing.js";
import { endOf, type Indexes, type Lattice } from "./regions.js";

/** For each lattice. Past it, reading the mappings one after another is the quicker way. */
const MOST_COMPARISONS = 256;

/** Gives false if two lattices overlap, or if it is not cheap to show that none do. */
export async function areDisjoint(lattices: readonly Lattice[]): Promise<boolean> {
  if (lattices.length < 2) return true;
  if (lattices[0].length === 0) return false;
  const spreads = lattices[0].map((_, axis) => new Set(lattices.map((at) => at[axis].start)).size);
  const axis = spreads.indexOf(Math.max(...spreads));
  const sorted = lattices.toSorted((left, right) => left[axis].start - right[axis].start);
  let allowance = MOST_COMPARISONS * sorted.length;
  for (const [number, lattice] of sorted.entries()) {
    if (isOverdue()) await pace();
    const end = endOf(lattice[axis]);
    for (let later = number + 1; sorted[later]?.[axis].start < end; later++) {
      const mayOverlap = lattice.every((indexes, at) => mayShare(indexes, sorted[later][at]));
      if (mayOverlap || --allowance < 0) return false;
    }
  }
  return true;
}

function mayShare(left: Indexes, right: Indexes): boolean {
  if (endOf(left) <= right.start || endOf(right) <= left.start) return false;
  if (left.stride !== right.stride) return true;
  // Interleaved sources, as detectors write them, take turns within a common stride.
  const shift = (((right.start - left.start) % left.stride) + left.stride) % left.stride;
  return shift < left.block || shift + right.block > left.stride;
}
