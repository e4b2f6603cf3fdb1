/** The one error type of the library, and its translation from system errors and across threads. */
import { getSystemErrorMap } from "node:util";

export type ErrorCode =
  | "NOT_FOUND"
  | "EXISTS"
  | "INVALID_ARGUMENT"
  | "DISPOSED"
  | "BAD_FORMAT"
  | "CHECKSUM"
  | "UNSUPPORTED"
  | "LIMIT"
  | "SHORT_READ"
  | "IO"
  | "DEVICE"
  | "OUT_OF_MEMORY"
  | "PEER_FAILED";

/** Every failure of the library. `code` is stable; the message is for people. */
export class MillraceError extends Error {
  override readonly name: string = "MillraceError";
  readonly code: ErrorCode;

  constructor(code: ErrorCode, message: string, options?: { cause?: unknown }) {
    super(message, options);
    this.code = code;
  }
}

const CODE_OF_SYSTEM_ERROR: Readonly<Record<string, ErrorCode>> = {
  ENOENT: "NOT_FOUND",
  ENOTDIR: "NOT_FOUND",
  EEXIST: "EXISTS",
  EISDIR: "INVALID_ARGUMENT",
  ENAMETOOLONG: "INVALID_ARGUMENT",
  ENOMEM: "OUT_OF_MEMORY",
  ERR_INVALID_ARG_VALUE: "INVALID_ARGUMENT",
  ERR_INVALID_ARG_TYPE: "INVALID_ARGUMENT",
};

export function messageOf(error: unknown): string {
  return error instanceof Error ? error.message : String(error);
}

/** The `code` that Node puts on its errors, such as `ENOENT`. */
export function systemCodeOf(error: unknown): string | undefined {
  const code = (error as { code?: unknown } | null | undefined)?.code;
  return typeof code === "string" ? code : undefined;
}

/** Wraps a failure of `node:fs` or libc. `action` reads like "cannot open data.h5". */
export function systemError(action: string, cause: unknown): MillraceError {
  if (cause instanceof MillraceError) return cause;
  const { errno } = (cause ?? {}) as { errno?: number };
  const known = errno === undefined ? undefined : getSystemErrorMap().get(errno);
  const reason = known ? `${known[1]} (${known[0]})` : messageOf(cause);
  const code = CODE_OF_SYSTEM_ERROR[systemCodeOf(cause) ?? ""] ?? "IO";
  return new MillraceError(code, `${action}: ${reason}`, { cause });
}

/** Like `systemError`, for a positive `errno` read after a libc call. */
export function errnoError(action: string, errno: number): MillraceError {
  const [code, description] = getSystemErrorMap().get(-errno) ?? ["UNKNOWN", `errno ${errno}`];
  const cause = Object.assign(new Error(`${code}: ${description}`), { code, errno: -errno });
  return systemError(action, cause);
}

/** Awaits a call of `node:fs`, and turns its failure into a `MillraceError`. */
export async function systemCall<Result>(action: string, call: Promise<Result>): Promise<Result> {
  try {
    return await call;
  } catch (error) {
    throw systemError(action, error);
  }
}

/** Puts `context` in front of a MillraceError's message. Other values, such as abort reasons, pass. */
export function withContext(context: string, error: unknown): unknown {
  if (!(error instanceof MillraceError)) return error;
  return new MillraceError(error.code, `${context}: ${error.message}`, {
    cause: error.cause ?? error,
  });
}

/** An error as plain data: structured cloning and JSON both drop an Error's own fields. */
export interface ErrorRecord {
  readonly code: ErrorCode;
  readonly message: string;
  readonly cause?: { readonly message: string; readonly code?: string };
}

export function recordError(error: unknown, fallback: ErrorCode = "IO"): ErrorRecord {
  const known = error instanceof MillraceError;
  const cause = known ? error.cause : error;
  return {
    code: known ? error.code : fallback,
    message: messageOf(error),
    cause: cause ? { message: messageOf(cause), code: systemCodeOf(cause) } : undefined,
  };
}

export function reviveError({ code, message, cause }: ErrorRecord): MillraceError {
  if (!cause) return new MillraceError(code, message);
  const revivedCause = Object.assign(new Error(cause.message), { code: cause.code });
  return new MillraceError(code, message, { cause: revivedCause });
}
