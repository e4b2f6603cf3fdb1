/** Durations come from the monotonic clock, which setting the time of day does not move. */

/** `time` is a reading of `performance.now()`. */
export function secondsSince(time: number): number {
  return (performance.now() - time) / 1000;
}
