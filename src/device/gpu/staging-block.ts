/** Host memory that GPUs copy from and to at full speed, once it is pinned. */
import { isMainThread } from "node:worker_threads";
import { atExit } from "../../base/thread.js";
import { viewMemory } from "../../native/pointers.js";
import { allocateAligned, freeAligned } from "../../native/system.js";
import type { GpuContext } from "./context.js";

const gpusInUse = new Set<GpuContext>();

/** Notes a GPU that may pin blocks, so that they can be unpinned again. */
export function noteGpuInUse(gpu: GpuContext): void {
  gpusInUse.add(gpu);
}

/**
 * Page-aligned memory that lasts as long as the calling thread. It is not JavaScript's, because
 * memory that is freed while pinned leaves the driver copying to pages that nobody sees.
 */
export function allocateStaging(byteLength: number): number {
  const address = allocateAligned(byteLength);
  if (isMainThread) return address;
  // An application's worker thread ends while the process goes on.
  atExit(() => {
    for (const gpu of gpusInUse) {
      gpu.attempt("synchronize");
      gpu.attempt("unpin", address);
    }
    freeAligned(address);
  });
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
