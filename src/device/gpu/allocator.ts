/** GPU memory. Freeing waits for the whole GPU, so it happens on the service thread. */
import { MillraceError } from "../../base/errors.js";
import { waitForZero } from "../../base/exit-gate.js";
import { formatBytes, GIB } from "../../base/sizes.js";
import type { Allocation, MemoryInfo } from "../backend.js";
import { Recycler } from "../recycler.js";
import type { GpuContext } from "./context.js";
import { callService } from "./service.js";

const RECYCLED_BYTES = 8 * GIB;
const FREE_PATIENCE_MILLISECONDS = 10_000;

export class GpuAllocator {
  readonly #gpu: GpuContext;
  readonly #recycler = new Recycler(RECYCLED_BYTES, (allocations) => this.#freeLater(allocations));
  readonly #pendingFrees = new Int32Array(new SharedArrayBuffer(Int32Array.BYTES_PER_ELEMENT));
  #lastFree: Promise<unknown> = Promise.resolve();

  constructor(gpu: GpuContext) {
    this.#gpu = gpu;
  }

  allocate(byteLength: number): Allocation {
    if (byteLength === 0) return { address: 0, byteLength };
    const allocation =
      this.#recycler.take(byteLength) ?? this.#tryFresh(byteLength) ?? this.#reclaim(byteLength);
    if (allocation) return allocation;
    const { free, total } = this.#readInfo();
    throw new MillraceError(
      "OUT_OF_MEMORY",
      `${this.#gpu.name}: cannot allocate ${formatBytes(byteLength)}; ${formatBytes(free)} of ` +
        `${formatBytes(total)} are free. Dispose arrays that are done with, or read in batches.`,
    );
  }

  free(allocation: Allocation): void {
    if (allocation.byteLength > 0) this.#recycler.give(allocation);
  }

  async memoryInfo(): Promise<MemoryInfo> {
    this.#recycler.flush();
    await this.#lastFree;
    return this.#readInfo();
  }

  #readInfo(): MemoryInfo {
    const [free, total] = [[0], [0]];
    this.#gpu.call("memoryInfo", free, total);
    return { free: free[0], total: total[0] };
  }

  #tryFresh(byteLength: number): Allocation | undefined {
    try {
      return { address: this.#gpu.allocate(byteLength), byteLength };
    } catch (error) {
      if (error instanceof MillraceError && error.code === "OUT_OF_MEMORY") return undefined;
      throw error;
    }
  }

  /** Memory that the caller has disposed must count as free, even at the price of blocking. */
  #reclaim(byteLength: number): Allocation | undefined {
    for (const { address } of this.#recycler.takeAll()) this.#gpu.release("free", address);
    waitForZero(this.#pendingFrees, 0, performance.now() + FREE_PATIENCE_MILLISECONDS);
    return this.#tryFresh(byteLength);
  }

  #freeLater(allocations: Allocation[]): void {
    const addresses = allocations.map((allocation) => allocation.address);
    for (const address of addresses) this.#gpu.leftovers.remove("free", address);
    Atomics.add(this.#pendingFrees, 0, 1);
    this.#lastFree = callService(this.#gpu, "free", addresses, this.#pendingFrees).catch(() =>
      Atomics.sub(this.#pendingFrees, 0, 1),
    );
  }
}
