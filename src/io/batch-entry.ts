/** One request of a batch, from its checking to its completion. */
import { checkChoice, describeValue, invalidArgument } from "../base/arguments.js";
import { MillraceError, messageOf } from "../base/errors.js";
import type { Release } from "../base/lifetime.js";
import type { Direction } from "../engine/plan-file.js";
import { type Endpoint, holdEndpoint, type Transferable } from "./endpoint.js";
import { DeviceFile } from "./file.js";
import { checkPosition } from "./ranges.js";
import type { Storage } from "./storage.js";

export interface BatchRequest<Tag = unknown> {
  readonly op: "read" | "write";
  readonly file: DeviceFile;
  readonly buffer: Transferable;
  readonly position?: number | bigint;
  /** Any value. It comes back in the completion. */
  readonly tag?: Tag;
  /** For a read: stop at the end of the file, rather than fail with `SHORT_READ`. */
  readonly allowShort?: boolean;
}

export interface Completion<Tag = unknown> {
  /** Of the request in the batch. */
  readonly index: number;
  readonly tag: Tag;
  readonly status: "complete" | "failed" | "canceled";
  readonly bytes: number;
  readonly error?: MillraceError;
}

export interface Entry {
  readonly index: number;
  readonly direction: Direction;
  readonly storage: Storage;
  readonly endpoint: Endpoint;
  readonly position: number;
  readonly allowShort: boolean | undefined;
  readonly releases: readonly Release[];
  /** The bytes that the engine has not yet reported on, one way or the other. */
  unreported: number;
  moved: number;
  error: MillraceError | undefined;
}

const DIRECTIONS = ["read", "write"] as const;

/** Checks a request, and holds its file and memory. */
export function admit(request: BatchRequest, index: number): Entry {
  const releases: Release[] = [];
  try {
    const direction = checkChoice("op", request?.op, DIRECTIONS);
    if (!(request.file instanceof DeviceFile)) {
      throw invalidArgument(`file must come from openFile, not ${describeValue(request.file)}`);
    }
    const { storage } = request.file;
    releases.push(storage.hold());
    storage.checkAllows(direction);
    const endpoint = holdEndpoint(request.buffer, (buffer) => releases.push(buffer.hold()));
    const position = checkPosition(request.position ?? 0, endpoint.byteLength);
    return {
      index,
      direction,
      storage,
      endpoint,
      position,
      allowShort: request.allowShort,
      releases,
      unreported: endpoint.byteLength,
      moved: 0,
      error: undefined,
    };
  } catch (error) {
    for (const release of releases) release();
    throw error;
  }
}

export function asMillraceError(error: unknown): MillraceError {
  if (error instanceof MillraceError) return error;
  return new MillraceError("IO", messageOf(error), { cause: error });
}
