/** The problems that wait to be run, and the cutting of a range out of them. */
import type { Span } from "./work.js";

export class Backlog {
  /** For each problem, the longest range that may hold it; 0 if it is not waiting. */
  readonly #limits: Uint32Array;

  constructor(total: number) {
    this.#limits = new Uint32Array(total);
  }

  add(position: number, rangeLimit: number): void {
    this.#limits[position] = rangeLimit;
  }

  remove({ start, count }: Span): void {
    this.#limits.fill(0, start, start + count);
  }

  /** The runs of consecutive waiting problems, in order, clipped to `within`. */
  runs(within: Span = { start: 0, count: this.#limits.length }): Span[] {
    const runs: Span[] = [];
    const end = within.start + within.count;
    for (let position = within.start; position < end; position++) {
      const start = position;
      while (position < end && this.#limits[position] > 0) position++;
      if (position > start) runs.push({ start, count: position - start });
    }
    return runs;
  }

  /** The longest range that the problems of `span` allow. */
  limitOf({ start, count }: Span): number {
    return this.#limits.subarray(start, start + count).reduce((a, b) => Math.min(a, b));
  }

  /** Grows a range from `seed`, inside `run`, toward the costlier neighbour, while it `fits`. */
  grow(run: Span, seed: number, costs: Float64Array, fits: (span: Span) => boolean): Span {
    let span: Span = { start: seed, count: 1 };
    let limit = this.#limits[seed];
    while (span.count < run.count) {
      const before = span.start - 1;
      const after = span.start + span.count;
      const isAtEnd = after === run.start + run.count;
      const next =
        isAtEnd || (before >= run.start && costs[before] > costs[after]) ? before : after;
      const wider = { start: Math.min(span.start, next), count: span.count + 1 };
      limit = Math.min(limit, this.#limits[next]);
      if (wider.count > limit || !fits(wider)) break;
      span = wider;
    }
    return span;
  }
}
