/**
 * Lets a process end while its threads are at work. Drivers crash when they are torn down under a
 * running call, so at exit the owner closes each thread's gate and waits for it to come out.
 */

const CLOSED = 0;
const INSIDE = 1;
const CELL_COUNT = 2;

export class ExitGate {
  readonly cells: Int32Array;

  /** The thread's end is made from the cells of the owner's end. */
  constructor(cells?: Int32Array) {
    const byteLength = CELL_COUNT * Int32Array.BYTES_PER_ELEMENT;
    this.cells = cells ?? new Int32Array(new SharedArrayBuffer(byteLength));
  }

  get closed(): boolean {
    return Atomics.load(this.cells, CLOSED) === 1;
  }

  /** In the thread: runs `work`, unless the process is ending. */
  async pass(work: () => unknown): Promise<void> {
    Atomics.add(this.cells, INSIDE, 1);
    try {
      if (!this.closed) await work();
    } finally {
      Atomics.sub(this.cells, INSIDE, 1);
      Atomics.notify(this.cells, INSIDE);
    }
  }

  close(): void {
    Atomics.store(this.cells, CLOSED, 1);
  }

  /** In the owner: blocks until the thread is outside, or until `deadline`. */
  waitUntilEmpty(deadline: number): boolean {
    return waitForZero(this.cells, INSIDE, deadline);
  }
}

/** Blocks until a shared counter is 0. `deadline` is on the clock of `performance.now()`. */
export function waitForZero(cells: Int32Array, index: number, deadline: number): boolean {
  for (;;) {
    const count = Atomics.load(cells, index);
    if (count === 0) return true;
    const remaining = deadline - performance.now();
    if (remaining <= 0) return false;
    Atomics.wait(cells, index, count, remaining);
  }
}
