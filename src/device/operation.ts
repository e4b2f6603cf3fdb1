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
  const { stream, signal } = options ?? {};
  if (stream !== undefined && typeof stream?.schedule !== "function") {
    const given = describeValue(stream);
    return Promise.reject(invalidArgument(`stream must come from createStream(), not ${given}`));
  }
  const releases: Release[] = [];
  const work = prepareWork(prepare, releases);
  const start = async (): Promise<Result> => {
    signal?.throwIfAborted();
    return work();
  };
  const finish = beginWork();
  const onSettled = (): void => {
    for (const release of releases) release();
    finish();
  };
  return stream ? stream.schedule(start, onSettled) : start().finally(onSettled);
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
  prepare: (hold: Hold) => () => Promise<Result>,
  releases: Release[],
): () => Promise<Result> {
  try {
    return prepare((resource) => {
      if (typeof resource?.hold !== "function") {
        throw invalidArgument(`expected a buffer or an array, not ${describeValue(resource)}`);
      }
      releases.push(resource.hold());
    });
  } catch (error) {
    return () => Promise.reject(error);
  }
}
