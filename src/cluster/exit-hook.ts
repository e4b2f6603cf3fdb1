/** The end of a rank's process: why it ends, and how a failure gets to the launcher. */
import { writeSync } from "node:fs";
import { inspect } from "node:util";
import { sleepUntil } from "./waiting.js";

export interface Exit {
  readonly status: number;
  /** The exception that ends the process, if one does. */
  readonly uncaught?: { readonly error: unknown };
}

/**
 * Ends this process, and with it the job. An exit status is not always enough: MPICH's launcher
 * overlooks that of a rank that has not spoken to it, or is the last on its machine.
 */
export type Ending = (status: number) => void;

export const EXIT_FAILURE = 1;
const STDERR = 2;
/** A launcher that aborts drops the output that it has not passed on yet. */
const OUTPUT_DELAY_MS = 100;

/** Calls `leave` as the process ends. If that gives an ending, it is the last thing to happen. */
export function onExit(leave: (exit: Exit) => Ending | undefined): void {
  let uncaught: Exit["uncaught"];
  process.on("uncaughtExceptionMonitor", (error) => {
    const isHandled =
      process.listenerCount("uncaughtException") > 0 ||
      process.hasUncaughtExceptionCaptureCallback();
    if (!isHandled) uncaught = { error };
  });
  process.on("exit", function listener(given: number): void {
    const status = Number(process.exitCode ?? given);
    const end = leave({ status, uncaught });
    if (!end) return;
    // Node will not get to its remaining listeners, nor to printing the exception.
    const listeners = process.listeners("exit");
    try {
      for (const later of listeners.slice(listeners.indexOf(listener) + 1)) later(status);
    } finally {
      if (uncaught) printLine(inspect(uncaught.error));
      sleepUntil(() => false, performance.now() + OUTPUT_DELAY_MS);
      end(Number(process.exitCode) || status || EXIT_FAILURE);
    }
  });
}

/** Says why at once, because the job may be gone before Node prints an uncaught exception. */
export function failJob(status: number, message: string | undefined): void {
  process.exitCode = status || EXIT_FAILURE;
  if (message) printLine(`millrace: ${message}`);
}

function printLine(text: string): void {
  try {
    writeSync(STDERR, `${text}\n`);
  } catch {
    // The launcher has closed the pipe, and the exit status is all that is left.
  }
}
