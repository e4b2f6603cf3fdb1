/** Waiting for other ranks by polling: closely at first, then ever more rarely. */
import { setImmediate, setTimeout } from "node:timers/promises";

/** Ranks that are in step answer within this time, which is less than the shortest timer. */
const EAGER_MS = 0.5;
/** A pause is this share of the time waited so far, so it adds little to any wait. */
const PAUSE_SHARE = 1 / 32;
const LONGEST_PAUSE_MS = 8;

function pauseAfter(waitedMs: number): number {
  return Math.min(LONGEST_PAUSE_MS, Math.ceil(waitedMs * PAUSE_SHARE));
}

export async function waitUntil(isDone: () => boolean, eagerMs: number = EAGER_MS): Promise<void> {
  const start = performance.now();
  while (!isDone()) {
    const waited = performance.now() - start;
    await (waited < eagerMs ? setImmediate() : setTimeout(pauseAfter(waited)));
  }
}

/** For a process that is exiting. Gives false if `deadline`, a `performance.now()`, comes first. */
export function sleepUntil(isDone: () => boolean, deadline: number): boolean {
  const start = performance.now();
  const neverSignalled = new Int32Array(new SharedArrayBuffer(Int32Array.BYTES_PER_ELEMENT));
  while (!isDone()) {
    if (performance.now() > deadline) return false;
    Atomics.wait(neverSignalled, 0, 0, pauseAfter(performance.now() - start));
  }
  return true;
}
