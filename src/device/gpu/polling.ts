/**
 * Waiting for the GPU on an event loop. Host callbacks are no option: they never fire after a
 * fault. A poll reports the fault instead.
 */
import { setImmediate as nextTurn, setTimeout as sleep } from "node:timers/promises";
import { GPU_STATUS } from "../../native/gpu-api.js";
import type { GpuContext } from "./context.js";

/** A small copy ends sooner than a turn of the event loop would. */
const SPIN_MILLISECONDS = 0.03;
/** Past this, the coarseness of timers no longer matters, and sleeping spares a core. */
const EAGER_MILLISECONDS = 4;

/** Calls `query`, which gives a driver status, until the work is done. */
export async function pollUntilDone(gpu: GpuContext, query: () => number): Promise<void> {
  const start = performance.now();
  let status = query();
  while (status === GPU_STATUS.notReady) {
    const waited = performance.now() - start;
    if (waited > EAGER_MILLISECONDS) await sleep(1);
    else if (waited > SPIN_MILLISECONDS) await nextTurn();
    status = query();
  }
  gpu.check(status, "work on the GPU");
}

export function pollStream(gpu: GpuContext, stream: number): Promise<void> {
  return pollUntilDone(gpu, () => gpu.attempt("streamQuery", stream));
}
