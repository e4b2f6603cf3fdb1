/** Whether this thread's leftovers are the process's problem. */
import { isMainThread, workerData } from "node:worker_threads";

/**
 * True in an application's worker thread, and in the threads that we start from one: the process
 * goes on after them. Everywhere else the system takes back what we hold.
 */
export const endsBeforeProcess: boolean = !isMainThread && !workerData?.millraceEndsWithProcess;
