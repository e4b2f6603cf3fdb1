/** Long work on the calling thread, done a window at a time so that the event loop keeps turning. */
import { pace } from "../base/pacing.js";
import type { ProgressOptions } from "../base/progress.js";

export async function forEachWindow(
  totalBytes: number,
  windowBytes: number,
  { signal, onProgress }: ProgressOptions,
  visit: (offset: number, length: number) => void | Promise<void>,
): Promise<void> {
  for (let offset = 0; offset < totalBytes; offset += windowBytes) {
    await pace(signal);
    const length = Math.min(windowBytes, totalBytes - offset);
    await visit(offset, length);
    onProgress?.({ bytes: offset + length, totalBytes });
  }
}
