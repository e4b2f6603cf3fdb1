import assert from "node:assert/strict";
import { createCipheriv, createHash } from "node:crypto";

/** Incompressible bytes that are the same for the same seed. */
export function seededBytes(length, seed = 1) {
  const key = createHash("md5").update(String(seed)).digest();
  const cipher = createCipheriv("aes-128-ctr", key, Buffer.alloc(16));
  return new Uint8Array(cipher.update(Buffer.alloc(length)));
}

export function bytesOf(view) {
  return new Uint8Array(view.buffer, view.byteOffset, view.byteLength);
}

export function sha256(view) {
  return createHash("sha256").update(bytesOf(view)).digest("hex");
}

/** Compares two typed arrays byte for byte, and reports only the first difference. */
export function assertSameBytes(actual, expected, label = "bytes") {
  const [left, right] = [bytesOf(actual), bytesOf(expected)];
  assert.equal(left.length, right.length, `${label}: lengths differ`);
  if (Buffer.compare(left, right) === 0) return;
  const index = left.findIndex((byte, position) => byte !== right[position]);
  assert.fail(`${label}: byte ${index} is ${left[index]}, expected ${right[index]}`);
}

/** A copy with each group of `width` bytes reversed. */
export function swapped(bytes, width) {
  const copy = Buffer.from(bytes);
  if (width > 1) copy[`swap${8 * width}`]();
  return copy;
}
