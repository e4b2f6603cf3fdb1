/**
 * Keeps freed memory for a moment, in case the same size is wanted again. A loop over batches then
 * allocates nothing, where it would wait for the whole GPU, or fault in fresh pages, at every turn.
 */
import { GIB } from "../base/sizes.js";
import type { Allocation } from "./backend.js";

const KEEP_MILLISECONDS = 200;
const MAX_KEPT_BYTES = GIB;
const MAX_SIZES = 64;

export class Recycler {
  readonly #release: (allocations: Allocation[]) => void;
  readonly #bySize = new Map<number, Allocation[]>();
  #keptBytes = 0;
  #timer: NodeJS.Timeout | undefined;

  constructor(release: (allocations: Allocation[]) => void) {
    this.#release = release;
  }

  take(byteLength: number): Allocation | undefined {
    const allocation = this.#bySize.get(byteLength)?.pop();
    if (allocation) this.#keptBytes -= byteLength;
    return allocation;
  }

  give(allocation: Allocation): void {
    const { byteLength } = allocation;
    if (allocation.exported || byteLength > MAX_KEPT_BYTES) {
      this.#release([allocation]);
      return;
    }
    if (this.#keptBytes + byteLength > MAX_KEPT_BYTES || this.#bySize.size >= MAX_SIZES)
      this.flush();
    const sameSize = this.#bySize.get(byteLength) ?? [];
    sameSize.push(allocation);
    this.#bySize.set(byteLength, sameSize);
    this.#keptBytes += byteLength;
    this.#timer ??= setTimeout(() => this.flush(), KEEP_MILLISECONDS).unref();
    this.#timer.refresh();
  }

  flush(): void {
    const allocations = this.takeAll();
    if (allocations.length > 0) this.#release(allocations);
  }

  takeAll(): Allocation[] {
    const allocations = [...this.#bySize.values()].flat();
    this.#bySize.clear();
    this.#keptBytes = 0;
    clearTimeout(this.#timer);
    this.#timer = undefined;
    return allocations;
  }
}
