/** Reports the progress of several plans, in turn or at once, as that of one operation. */
import type { Progress, ProgressOptions } from "./progress.js";

export class Tally {
  readonly signal: AbortSignal | undefined;
  readonly #onProgress: ProgressOptions["onProgress"];
  readonly #totalBytes: number;
  #bytes = 0;

  constructor(totalBytes: number, { signal, onProgress }: ProgressOptions) {
    this.signal = signal;
    this.#onProgress = onProgress;
    this.#totalBytes = totalBytes;
  }

  count(bytes: number): void {
    this.#bytes += bytes;
    this.#onProgress?.({ bytes: this.#bytes, totalBytes: this.#totalBytes });
  }

  /** The options for one more plan, which moves `totalBytes` of the whole. */
  share(totalBytes: number): ProgressOptions & { totalBytes: number } {
    let counted = 0;
    const onProgress = ({ bytes }: Progress): void => {
      this.count(bytes - counted);
      counted = bytes;
    };
    return { totalBytes, signal: this.signal, onProgress: this.#onProgress && onProgress };
  }
}
