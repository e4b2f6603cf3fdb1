/** The rules that every operation follows: when it starts, what it keeps alive, how it fails. */
import { describeValue, invalidArgument } from "../base/arguments.js";
import type { Release } from "../base/lifetime.js";
import type { ProgressOptions } from "../base/progress.js";
import type { Stream } from "./stream.js";

export interface OperationOptions extends ProgressOptions {
  /** Runs the operation in its turn on this stream. It then needs no `await`. */
  readonly stream?: Stream;
}

/** Something that an operation can keep alive: a buffer, an array or a file. */
export interface Holdable {
  /** @internal Fails with `DISPOSED` if it is too late. */
  hold(): Release;
}

export type Hold = (resource: Holdable) => void;

/**
 * `prepare` runs at once: it checks the arguments, holds what the operation uses, and gives the
 * work. The work runs now, or in its turn on the stream. Any failure, also of `prepare`, rejects
 * the promise and fails the stream.
 */
export function runOperation<Result>(
  options: OperationOptions | undefined,
  prepare: (hold: Hold) => () => Promise<Result>,
): Promise<Result> {
  const stream = isStream(options?.stream) ? options.stream : undefined;
  const releases: Release[] = [];
  const start = prepareWork(options, prepare, releases);
  const finish = beginWork();
  const onSettled = (): void => {
    for (const release of releases) release();
    finish();
  };
  return stream ? stream.schedule(start, onSettled) : start().finally(onSettled);
}

function isStream(value: Stream | undefined): value is Stream {
  return typeof value?.schedule === "function";
}

export function checkOperationOptions(options: OperationOptions = {}): OperationOptions {
  if (typeof options !== "object" || options === null) {
    throw invalidArgument(`options must be an object, not ${describeValue(options)}`);
  }
  const { stream, signal, onProgress } = options;
  if (stream !== undefined && !isStream(stream)) {
    throw invalidArgument(`stream must come from createStream(), not ${describeValue(stream)}`);
  }
  if (signal !== undefined && typeof signal?.throwIfAborted !== "function") {
    throw invalidArgument(`signal must be an AbortSignal, not ${describeValue(signal)}`);
  }
  if (onProgress !== undefined && typeof onProgress !== "function") {
    throw invalidArgument(`onProgress must be a function, not ${describeValue(onProgress)}`);
  }
  return options;
}

const unfinished = new Set<Promise<void>>();

function beginWork(): Release {
  let resolve: Release;
  const finished = new Promise<void>((resolveFinished) => {
    resolve = resolveFinished;
  });
  unfinished.add(finished);
  return () => {
    unfinished.delete(finished);
    resolve();
  };
}

/** Resolves when every operation that this thread has issued so far has settled. */
export async function pendingWork(): Promise<void> {
  await Promise.all(unfinished);
}

function prepareWork<Result>(
  options: OperationOptions | undefined,
  prepare: (hold: Hold) => () => Promise<Result>,
  releases: Release[],
): () => Promise<Result> {
  try {
    const { signal } = checkOperationOptions(options);
    const work = prepare((resource) => {
      if (typeof resource?.hold !== "function") {
        throw invalidArgument(`expected a buffer or an array, not ${describeValue(resource)}`);
      }
      releases.push(resource.hold());
    });
    return async () => {
      signal?.throwIfAborted();
      return work();
    };
  } catch (error) {
    return () => Promise.reject(error);
  }
}
