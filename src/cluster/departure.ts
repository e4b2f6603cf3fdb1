/**
 * How a rank leaves. Left to itself MPI can hang, or stop the other ranks and report success.
 *
 * An exiting rank keeps stating its departure in rounds. Ranks in a call get an error from that,
 * and once every rank states the same, all can end MPI. A failed rank waits only briefly: when it
 * exits with a status other than 0, the launcher stops the rest.
 */
import { writeSync } from "node:fs";
import { messageOf, systemCodeOf } from "../base/errors.js";
import type { Departure, Statement } from "./verdict.js";
import type { World } from "./world.js";

/** How long the other ranks have to learn of a failure, clean up and report it. */
const GRACE_MS = 3000;
const STDERR = 2;
const EXIT_FAILURE = 1;

export interface Exit {
  readonly status: number;
  /** The exception that ends the process, if one does. */
  readonly uncaught?: { readonly error: unknown };
  /** The collective call that is under way, if one is. */
  readonly call?: string;
}

export function depart(world: World, exit: Exit): void {
  let departure = describe(exit);
  let deadline = Number.POSITIVE_INFINITY;
  const fail = (reason: string): void => {
    departure = { ...departure, status: departure.status || EXIT_FAILURE };
    deadline = performance.now() + GRACE_MS;
    // Ranks that fail because another did must not hide its status from the launcher.
    const status = world.firstFailedStatus ?? departure.status;
    const isNews = world.size > 1 && systemCodeOf(exit.uncaught?.error) !== "PEER_FAILED";
    failJob(status, isNews ? `rank ${world.rank} ${reason}` : undefined);
  };
  if (departure.status !== 0) fail(departure.reason);

  for (;;) {
    const statements = world.meetBlocking({ call: "exit", departure }, deadline);
    if (statements?.every((statement) => statement.departure)) {
      world.communicator?.finalize();
      return;
    }
    const waiting = statements?.findIndex(isWaiting) ?? -1;
    if (departure.status === 0 && !statements) fail("has lost contact with the other ranks");
    if (departure.status === 0 && statements && waiting >= 0) {
      fail(`${departure.reason} while rank ${waiting} waits for it in ${statements[waiting].call}`);
    }
    if (!statements || performance.now() > deadline) return;
  }
}

function isWaiting(statement: Statement): boolean {
  return !statement.departure && !statement.isOptional;
}

function describe({ status, uncaught, call }: Exit): Departure {
  if (uncaught)
    return { status: status || EXIT_FAILURE, reason: `threw: ${messageOf(uncaught.error)}` };
  if (status !== 0) return { status, reason: `exited with status ${status}` };
  if (call) return { status: EXIT_FAILURE, reason: `exited in the middle of ${call}` };
  return { status, reason: "has exited" };
}

/** Node prints an uncaught exception only after the exit listeners, and the job may be gone by then. */
export function failJob(status: number, message: string | undefined): void {
  process.exitCode = status || EXIT_FAILURE;
  try {
    if (message) writeSync(STDERR, `millrace: ${message}\n`);
  } catch {
    // The launcher has closed the pipe, and the exit status is all that is left.
  }
}
