/** Which rank holds which rows. It depends only on the shape and the number of ranks. */
import { byteLengthOf, type Shape } from "../array/shape.js";

/** From `start` up to, but not including, `end`. */
export interface Span {
  readonly start: number;
  readonly end: number;
}

export function lengthOf({ start, end }: Span): number {
  return end - start;
}

/** What two spans have in common, which may be an empty span. */
export function overlap(left: Span, right: Span): Span {
  const start = Math.max(left.start, right.start);
  return { start, end: Math.max(start, Math.min(left.end, right.end)) };
}

/** Spans of these lengths, end to end from 0. */
export function consecutiveSpans(lengths: readonly number[]): Span[] {
  let end = 0;
  return lengths.map((length) => {
    end += length;
    return { start: end - length, end };
  });
}

/** One of `shares` consecutive shares of `count` things. The first few are longer by one. */
export function shareOf(count: number, index: number, shares: number): Span {
  const remainder = count % shares;
  const shortest = (count - remainder) / shares;
  const startOf = (share: number): number => share * shortest + Math.min(share, remainder);
  return { start: startOf(index), end: startOf(index + 1) };
}

/** The rows of every rank. A scalar counts as one row, which is rank 0's to send or write. */
export function rowsByRank(shape: Shape, size: number): Span[] {
  return Array.from({ length: size }, (_, rank) => shareOf(shape[0] ?? 1, rank, size));
}

/** The shape of some rows. Every rank holds the whole of a scalar. */
export function shapeOfRows(shape: Shape, rows: Span): Shape {
  return shape.length === 0 ? shape : [lengthOf(rows), ...shape.slice(1)];
}

/** Where some rows lie in the whole array's bytes. */
export function bytesOfRows(shape: Shape, itemSize: number, rows: Span): Span {
  const rowLength = lengthOf(rows) === 0 ? 0 : byteLengthOf(shape.slice(1), itemSize);
  return { start: rows.start * rowLength, end: rows.end * rowLength };
}
