/** The dataspace message, versions 1 and 2. */
import { formatShape, type Shape } from "../../../array/shape.js";
import { checkLimit } from "../limits.js";
import type { Cursor } from "../metadata/cursor.js";

export interface Dataspace {
  readonly shape: Shape;
  /** Infinity on an unlimited axis. */
  readonly maxShape: Shape;
}

const HAS_MAXIMUM = 0x01;
const NULL_DATASPACE = 2;

/** Gives null for a null dataspace, which has no elements and no shape. */
export function parseDataspace(message: Cursor): Dataspace | null {
  const version = message.version(1, 2);
  const rank = checkLimit("rank", message.uint(1));
  const flags = message.uint(1);
  if (version === 1) message.skip(5);
  else if (message.uint(1) === NULL_DATASPACE) return null;
  const shape = Object.freeze(message.list(rank, () => message.length()));
  if (!(flags & HAS_MAXIMUM)) return { shape, maxShape: shape };
  const maxShape = message.list(rank, () => parseMaximum(message));
  if (shape.some((size, axis) => size > maxShape[axis])) {
    throw message.damaged(`has shape ${formatShape(shape)} and maximum ${formatShape(maxShape)}`);
  }
  return { shape, maxShape: Object.freeze(maxShape) };
}

/** Some writers say "unlimited" with a vast number, which need not be exact. */
function parseMaximum(message: Cursor): number {
  const { lengthSize } = message.sizes;
  const maximum = message.uint(lengthSize);
  return maximum >= 256 ** Math.min(lengthSize, 8) - 1 ? Number.POSITIVE_INFINITY : maximum;
}
