/** Lets long loops share the event loop. Awaiting what is already cached would never give it up. */
import { setImmediate } from "node:timers/promises";

const TURN_MS = 4;

let turnStart = performance.now();

export function isTurnOver(): boolean {
  return performance.now() - turnStart > TURN_MS;
}

export async function nextTurn(): Promise<void> {
  await setImmediate();
  turnStart = performance.now();
}
