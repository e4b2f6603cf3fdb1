/** Keeps long work on the calling thread from holding up the event loop. */
// Imported rather than global: under a test's fake timers the slice would never end.
import { setImmediate } from "node:timers";

const SLICE_MILLISECONDS = 3;

let sliceStart: number | undefined;
/** In order of arrival, or a busy loop that always wakes first would starve the others. */
const waiters: (() => void)[] = [];

/** Whether this turn of the event loop has had its share of our work. */
export function isOverdue(): boolean {
  const now = performance.now();
  if (sliceStart !== undefined) return now - sliceStart > SLICE_MILLISECONDS;
  sliceStart = now;
  setImmediate(() => {
    sliceStart = undefined;
  });
  return false;
}

/** Await this between short steps. It lets the event loop run only when that is due. */
export async function pace(signal?: AbortSignal): Promise<void> {
  if (waiters.length > 0 || isOverdue()) {
    await new Promise<void>((resolve) => {
      if (waiters.push(resolve) === 1) setImmediate(wakeFirst);
    });
  }
  signal?.throwIfAborted();
}

function wakeFirst(): void {
  waiters.shift()?.();
  if (waiters.length > 0) setImmediate(wakeFirst);
}
