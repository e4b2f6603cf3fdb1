/** A bar on standard error for a transfer. It appears only on a terminal. */
import { Presets, SingleBar } from "cli-progress";
import type { Progress } from "../base/progress.js";
import { formatBytes } from "../base/sizes.js";

export async function withProgressBar<Result>(
  label: string,
  work: (onProgress: (progress: Progress) => void) => Promise<Result>,
): Promise<Result> {
  const format = "{label} {bar} {percentage}% {moved}, {eta_formatted} left";
  const options = { format, stream: process.stderr, clearOnComplete: true, linewrap: true };
  const bar = new SingleBar(options, Presets.shades_classic);
  bar.start(1, 0, { label, moved: "" });
  try {
    return await work(({ bytes, totalBytes }) => {
      bar.setTotal(Math.max(totalBytes, 1));
      bar.update(bytes, { moved: `${formatBytes(bytes)} of ${formatBytes(totalBytes)}` });
    });
  } finally {
    bar.stop();
  }
}
