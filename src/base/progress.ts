/** The options that every long operation shares. */

export interface Progress {
  /** Bytes of the caller's data that have been moved so far. */
  readonly bytes: number;
  readonly totalBytes: number;
}

export interface ProgressOptions {
  /** Stops the operation. It drains, then rejects with the signal's reason. */
  readonly signal?: AbortSignal;
  readonly onProgress?: (progress: Progress) => void;
}
