/** Keeps long work on the calling thread from holding up the event loop. */
// Imported rather than global: under a test's fake timers the slice would never end.
import { setImmediate } from "node:timers";
import { setImmediate as nextTurn } from "node:timers/promises";

const SLICE_MILLISECONDS = 3;

let sliceStart: number | undefined;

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
  while (isOverdue()) await nextTurn();
  signal?.throwIfAborted();
}
