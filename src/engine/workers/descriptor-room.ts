/**
 * Keeps the workers within a low `ulimit -n`. Each has four descriptors, and up to twenty more
 * while it starts, because Node reads the files of its modules side by side.
 */
import { setTimeout as sleep } from "node:timers/promises";
import { startingThreadCount } from "../../base/thread.js";
import { descriptorLimit } from "../../native/system.js";

/** Running workers then take an eighth of the limit, and starting ones as much again. */
const LIMIT_PER_WORKER = 32;
const LIMIT_PER_START = 160;
const POLL_MILLISECONDS = 2;

export function countWorkersWithDescriptors(): number {
  return Math.floor(descriptorLimit() / LIMIT_PER_WORKER);
}

/** Settles when one more worker may start. */
export async function roomToStart(): Promise<void> {
  const most = Math.max(1, Math.floor(descriptorLimit() / LIMIT_PER_START));
  while (startingThreadCount() >= most) await sleep(POLL_MILLISECONDS);
}
