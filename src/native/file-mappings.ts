/**
 * Reaching the page cache through a mapping. Only the kernel touches these mappings: where a full
 * disk or a shortened file would kill our own code with SIGBUS, it gives an error.
 */
import { alignDown, alignUp } from "../base/sizes.js";
import { libc } from "./libc.js";
import { HUGE_PAGE_SIZE, LARGEST_PAGE_SIZE, preferHugePages } from "./system.js";

const PROT_READ = 1;
const PROT_WRITE = 2;
const MAP_SHARED = 1;
const MAP_FAILED = -1;
const MADV_RANDOM = 1;
const RESIDENCY_SAMPLES = 32;

/** The share of a range that is in the page cache, by sampling, or `undefined` if unknown. */
export function cachedFraction(
  descriptor: number,
  position: number,
  length: number,
): number | undefined {
  const { mmap, munmap, mincore } = libc.require();
  const start = alignDown(position, LARGEST_PAGE_SIZE);
  const span = position + length - start;
  const mapping = mmap(0, span, PROT_READ, MAP_SHARED, descriptor, start);
  if (mapping === MAP_FAILED) return undefined;
  const residency = new Uint8Array(1);
  let cached = 0;
  for (let sample = 0; sample < RESIDENCY_SAMPLES; sample++) {
    const offset = Math.floor((span * (sample + 0.5)) / RESIDENCY_SAMPLES);
    const failed = mincore(mapping + alignDown(offset, LARGEST_PAGE_SIZE), 1, residency) !== 0;
    if (failed || residency[0] & 1) cached += 1;
  }
  munmap(mapping, span);
  return cached / RESIDENCY_SAMPLES;
}

/**
 * Writes without the file's lock, and says whether all bytes went. The range must already be inside
 * the file: the rest of its last page takes bytes, and drops them.
 */
export function writeThroughMapping(
  descriptor: number,
  address: number,
  length: number,
  position: number,
): boolean {
  const { mmap, munmap, madvise, process_vm_readv: copy } = libc.require();
  if (!copy) return false;
  const start = alignDown(position, HUGE_PAGE_SIZE);
  const span = alignUp(position + length, HUGE_PAGE_SIZE) - start;
  const mapping = mmap(0, span, PROT_READ | PROT_WRITE, MAP_SHARED, descriptor, start);
  if (mapping === MAP_FAILED) return false;
  preferHugePages(mapping, span);
  // Read-ahead would clear the pages of the next range, which is another thread's.
  madvise(mapping, span, MADV_RANDOM);
  const target = BigUint64Array.of(BigInt(mapping + position - start), BigInt(length));
  const source = BigUint64Array.of(BigInt(address), BigInt(length));
  const copied = copy(process.pid, target, 1, source, 1, 0);
  munmap(mapping, span);
  return copied === length;
}
