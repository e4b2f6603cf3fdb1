/** Host memory that GPUs copy from and to at full speed, once it is pinned. */
import { libc } from "../../native/libc.js";
import { viewMemory } from "../../native/pointers.js";
import { allocateAligned } from "../../native/system.js";
import { LastCall } from "../../native/thread-end.js";
import type { GpuContext } from "./context.js";

const gpusInUse = new Set<GpuContext>();
const blocks: number[] = [];

/** Notes a GPU that may pin blocks, so that they can be unpinned again. */
export function noteGpuInUse(gpu: GpuContext): void {
  gpusInUse.add(gpu);
  for (const address of blocks) gpu.leftovers.add("unpin", address);
}

/**
 * Page-aligned memory that lasts as long as the calling thread. It is not JavaScript's, because
 * memory that is freed while pinned leaves the driver copying to pages that nobody sees.
 */
export function allocateStaging(byteLength: number): number {
  const address = allocateAligned(byteLength);
  blocks.push(address);
  new LastCall(libc, "free").book(address);
  for (const gpu of gpusInUse) gpu.leftovers.add("unpin", address);
  return address;
}

export class StagingBlock {
  readonly address: number;
  readonly bytes: Uint8Array;
  readonly #pinnedFor = new Set<string>();

  constructor(address: number, byteLength: number) {
    this.address = address;
    this.bytes = viewMemory(address, byteLength);
  }

  pinFor(gpu: GpuContext): void {
    if (this.#pinnedFor.has(gpu.identity.kind)) return;
    gpu.pin(this.address, this.bytes.length);
    this.#pinnedFor.add(gpu.identity.kind);
  }
}
