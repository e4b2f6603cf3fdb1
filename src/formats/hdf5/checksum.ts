/** Bob Jenkins' lookup3 hash, with which HDF5 checksums its metadata and indexes names. */

const SEED = 0xdeadbeef;
const BLOCK_LENGTH = 12;
const lastBlock = new Uint8Array(BLOCK_LENGTH);

function rotate(word: number, bits: number): number {
  return (word << bits) | (word >>> (32 - bits));
}

function wordAt(bytes: Uint8Array, offset: number): number {
  return (
    bytes[offset] | (bytes[offset + 1] << 8) | (bytes[offset + 2] << 16) | (bytes[offset + 3] << 24)
  );
}

/** The hash of `bytes`, as an unsigned 32-bit number. */
export function lookup3(bytes: Uint8Array): number {
  let a = (SEED + bytes.length) | 0;
  let b = a;
  let c = a;
  if (bytes.length === 0) return c >>> 0;
  let offset = 0;
  for (; bytes.length - offset > BLOCK_LENGTH; offset += BLOCK_LENGTH) {
    a = (a + wordAt(bytes, offset)) | 0;
    b = (b + wordAt(bytes, offset + 4)) | 0;
    c = (c + wordAt(bytes, offset + 8)) | 0;
    a = (a - c) ^ rotate(c, 4);
    c = (c + b) | 0;
    b = (b - a) ^ rotate(a, 6);
    a = (a + c) | 0;
    c = (c - b) ^ rotate(b, 8);
    b = (b + a) | 0;
    a = (a - c) ^ rotate(c, 16);
    c = (c + b) | 0;
    b = (b - a) ^ rotate(a, 19);
    a = (a + c) | 0;
    c = (c - b) ^ rotate(b, 4);
    b = (b + a) | 0;
  }
  // Reading past the end of `bytes` would make the compiler give up the fast loop above.
  lastBlock.fill(0).set(bytes.subarray(offset));
  return finish(
    (a + wordAt(lastBlock, 0)) | 0,
    (b + wordAt(lastBlock, 4)) | 0,
    (c + wordAt(lastBlock, 8)) | 0,
  );
}

function finish(a: number, b: number, c: number): number {
  c = ((c ^ b) - rotate(b, 14)) | 0;
  a = ((a ^ c) - rotate(c, 11)) | 0;
  b = ((b ^ a) - rotate(a, 25)) | 0;
  c = ((c ^ b) - rotate(b, 16)) | 0;
  a = ((a ^ c) - rotate(c, 4)) | 0;
  b = ((b ^ a) - rotate(a, 14)) | 0;
  return ((c ^ b) - rotate(b, 24)) >>> 0;
}
