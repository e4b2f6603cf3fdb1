/** The owner's end of a worker thread that keeps the process alive only while it has work. */
import { Worker } from "node:worker_threads";
import { checkAddressSpace } from "./address-space.js";
import { MillraceError, messageOf, systemCodeOf } from "./errors.js";
import { ExitGate } from "./exit-gate.js";
import type { Release } from "./lifetime.js";
import { MIB } from "./sizes.js";
import type { ThreadData } from "./thread-entry.js";
import { endsBeforeProcess } from "./thread-life.js";

const EXIT_PATIENCE_MILLISECONDS = 5000;
/** Our threads make only short-lived garbage. The default lets each grow by 48 MB. */
const YOUNG_GENERATION_MEGABYTES = 6;
/** Address space for compiled code, of which ours needs about 2 MB. The default is 512 MB. */
const CODE_RANGE_MEGABYTES = 16;
/**
 * What a thread maps: a malloc arena of 64 MiB, its stacks, its heap and its code. From version 14
 * (Node 25), V8 adds a table of 256 MiB and takes no less than 64 MiB for code.
 */
export const THREAD_ADDRESS_SPACE: number =
  (Number.parseInt(process.versions.v8, 10) >= 14 ? 432 : 128) * MIB;

export interface ThreadOptions<Reply> {
  readonly module: URL;
  readonly settings?: unknown;
  onMessage(reply: Reply): void;
  /** A thread that had not loaded its module has seen no request. */
  onDeath(error: MillraceError, hadLoaded: boolean): void;
}

const openGates = new Set<ExitGate>();
/** A cell for each thread, which it sets to 1 when it has loaded its module. */
const loadedCells = new Set<Int32Array>();
const exitCleanups: (() => void)[] = [];

process.on("exit", () => {
  for (const gate of openGates) gate.close();
  const deadline = performance.now() + EXIT_PATIENCE_MILLISECONDS;
  // Under a thread that is stuck in a call, leaking is the safe course.
  if (![...openGates].every((gate) => gate.waitUntilEmpty(deadline))) return;
  for (const cleanup of exitCleanups.toReversed()) {
    try {
      cleanup();
    } catch {
      // After a GPU fault every driver call fails, which must not change the exit status.
    }
  }
});

/** Runs `cleanup` at exit, once no thread of ours is in a native call. The latest runs first. */
export function atExit(cleanup: () => void): void {
  exitCleanups.push(cleanup);
}

export function startingThreadCount(): number {
  return [...loadedCells].filter((cell) => Atomics.load(cell, 0) === 0).length;
}

export class Thread<Request, Reply> {
  readonly #worker: Worker;
  #holders = 0;

  /** Fails with `OUT_OF_MEMORY` where a limit on address space leaves no room for the thread. */
  constructor({ module, settings, onMessage, onDeath }: ThreadOptions<Reply>) {
    // Threads that are still starting have yet to map their share.
    checkAddressSpace((startingThreadCount() + 1) * THREAD_ADDRESS_SPACE, "a worker thread");
    const gate = new ExitGate();
    const loadedCell = new Int32Array(new SharedArrayBuffer(Int32Array.BYTES_PER_ELEMENT));
    this.#worker = startWorker({
      module: module.href,
      gateCells: gate.cells,
      loadedCell,
      settings,
      millraceEndsWithProcess: !endsBeforeProcess,
    });
    openGates.add(gate);
    loadedCells.add(loadedCell);
    let cause: unknown;
    this.#worker.on("message", onMessage);
    this.#worker.on("error", (error) => {
      cause = error;
    });
    this.#worker.on("exit", (status) => {
      openGates.delete(gate);
      loadedCells.delete(loadedCell);
      const reason = cause ? messageOf(cause) : `it exited with status ${status}`;
      const code = systemCodeOf(cause)?.endsWith("OUT_OF_MEMORY") ? "OUT_OF_MEMORY" : "IO";
      const error = new MillraceError(code, `a worker thread died: ${reason}`, { cause });
      onDeath(error, Atomics.load(loadedCell, 0) === 1);
    });
    this.#worker.unref();
  }

  post(request: Request): void {
    this.#worker.postMessage(request);
  }

  /** Keeps the process alive until the release is called. */
  hold(): Release {
    if (this.#holders++ === 0) this.#worker.ref();
    return () => {
      if (--this.#holders === 0) this.#worker.unref();
    };
  }
}

function startWorker(workerData: ThreadData): Worker {
  // The application's flags and loaders are not for our threads: some of them cannot start there.
  const { NODE_OPTIONS: _, ...env } = process.env;
  const resourceLimits = {
    maxYoungGenerationSizeMb: YOUNG_GENERATION_MEGABYTES,
    codeRangeSizeMb: CODE_RANGE_MEGABYTES,
  };
  const entry = new URL("./thread-entry.js", import.meta.url);
  try {
    return new Worker(entry, { execArgv: [], env, resourceLimits, workerData });
  } catch (cause) {
    throw new MillraceError("IO", `cannot start a worker thread: ${messageOf(cause)}`, { cause });
  }
}
