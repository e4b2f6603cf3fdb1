/**
 * The entries of a B-tree node, in one flat list of numbers. Nodes stay in a cache for a while, and
 * an object for each entry would cost the collector more than the parsing does.
 */
import type { ChunkRecord, Coordinates } from "./chunk-index.js";

/** One without a record only divides its neighbours. */
export interface Entry {
  readonly key: Coordinates;
  readonly record: ChunkRecord | null;
}

const RECORD_FIELDS = 3;
const NO_RECORD: ChunkRecord = { address: -1, storedLength: 0, filterMask: 0 };

export function compareKeys(left: Coordinates, right: Coordinates, leftStart: number = 0): number {
  for (let axis = 0; axis < right.length; axis++) {
    if (left[leftStart + axis] !== right[axis]) return left[leftStart + axis] - right[axis];
  }
  return 0;
}

export class Entries {
  length = 0;
  isSorted = true;
  readonly #rank: number;
  readonly #fields: number[] = [];

  constructor(rank: number) {
    this.#rank = rank;
  }

  push(key: Coordinates, record: ChunkRecord | null): void {
    if (this.length > 0 && !(this.compare(this.length - 1, key) < 0)) this.isSorted = false;
    for (const coordinate of key) this.#fields.push(coordinate);
    const { address, storedLength, filterMask } = record ?? NO_RECORD;
    this.#fields.push(address, storedLength, filterMask);
    this.length += 1;
  }

  compare(index: number, coordinates: Coordinates): number {
    return compareKeys(this.#fields, coordinates, this.#startOf(index));
  }

  /** How many entries sort before `coordinates` or equal them. */
  countUpTo(coordinates: Coordinates): number {
    let low = 0;
    for (let high = this.length; low < high; ) {
      const middle = (low + high) >>> 1;
      if (this.compare(middle, coordinates) <= 0) low = middle + 1;
      else high = middle;
    }
    return low;
  }

  record(index: number): ChunkRecord | null {
    const start = this.#startOf(index) + this.#rank;
    const address = this.#fields[start];
    if (address === NO_RECORD.address) return null;
    return { address, storedLength: this.#fields[start + 1], filterMask: this.#fields[start + 2] };
  }

  at(index: number): Entry | undefined {
    if (index < 0 || index >= this.length) return undefined;
    const start = this.#startOf(index);
    return { key: this.#fields.slice(start, start + this.#rank), record: this.record(index) };
  }

  #startOf(index: number): number {
    return index * (this.#rank + RECORD_FIELDS);
  }
}
