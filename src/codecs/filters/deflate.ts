/** Deflate in zlib's wrapping, which h5py calls gzip: through libdeflate, else `node:zlib`. */
import { deflateSync, inflateSync } from "node:zlib";
import { messageOf, systemCodeOf } from "../../base/errors.js";
import { KIB, MIB } from "../../base/sizes.js";
import { libdeflate } from "../../native/compression.js";
import { checkContext, damaged, deliver, tooLong } from "../codec.js";

const DEFAULT_LEVEL = 6;
const LIBDEFLATE_SUCCESS = 0;
const LIBDEFLATE_INSUFFICIENT_SPACE = 3;
/** `node:zlib` works in pieces of this size at most, and joins them if there are several. */
const LARGEST_PIECE = 16 * MIB;

// Each thread has its own copy of this module, and the calls are synchronous.
let decompressor: number | undefined;
const compressorOfLevel: number[] = [];

export function decode(input: Uint8Array, output: Uint8Array): Uint8Array {
  const native = libdeflate.find();
  if (!native) return inflateWithNode(input, output);
  decompressor ??= checkContext(native.allocateDecompressor(), "libdeflate");
  const length = [0];
  const status = native.decompress(
    decompressor,
    input,
    input.length,
    output,
    output.length,
    length,
  );
  if (status === LIBDEFLATE_INSUFFICIENT_SPACE) throw tooLong();
  if (status !== LIBDEFLATE_SUCCESS) throw damaged("the compressed data is damaged");
  return output.subarray(0, length[0]);
}

export function encode(
  input: Uint8Array,
  output: Uint8Array,
  [level = DEFAULT_LEVEL]: readonly number[],
): Uint8Array {
  const native = libdeflate.find();
  // Older versions of libdeflate have no level 0.
  if (!native || level === 0) return deflateSync(input, { level, chunkSize: pieceSize(input) });
  compressorOfLevel[level] ??= checkContext(native.allocateCompressor(level), "libdeflate");
  const compressor = compressorOfLevel[level];
  const length = native.compress(compressor, input, input.length, output, output.length);
  if (length === 0) throw tooLong();
  return output.subarray(0, length);
}

function inflateWithNode(input: Uint8Array, output: Uint8Array): Uint8Array {
  const options = { chunkSize: pieceSize(output), maxOutputLength: Math.max(output.length, 1) };
  let result: Uint8Array;
  try {
    result = inflateSync(input, options);
  } catch (error) {
    if (systemCodeOf(error) === "ERR_BUFFER_TOO_LARGE") throw tooLong();
    throw damaged(`the compressed data is damaged (${messageOf(error)})`, error);
  }
  return deliver(result, output);
}

function pieceSize(expected: Uint8Array): number {
  return Math.min(expected.length + KIB, LARGEST_PIECE);
}
