/** Seeded choices of rows. */
import { createCipheriv } from "node:crypto";
import { ROW_BYTES } from "./fixtures.js";

const KEY_BYTES = 16;

/** Row numbers below `rowCount`, which may repeat. Each seed gives its own. */
export function randomRows(count: number, rowCount: number, seed: number = 0): Float64Array {
  const key = Buffer.alloc(KEY_BYTES);
  key.writeUInt32LE(seed);
  const zeros = Buffer.alloc(count * Uint32Array.BYTES_PER_ELEMENT);
  const bits = createCipheriv("aes-128-ctr", key, Buffer.alloc(KEY_BYTES)).update(zeros);
  const word = (index: number): number => bits.readUInt32LE(index * Uint32Array.BYTES_PER_ELEMENT);
  return Float64Array.from({ length: count }, (_, index) => word(index) % rowCount);
}

/** The same as byte offsets, in data of `bytes`. */
export function randomOffsets(count: number, bytes: number, seed: number = 0): Float64Array {
  return randomRows(count, bytes / ROW_BYTES, seed).map((row) => row * ROW_BYTES);
}
