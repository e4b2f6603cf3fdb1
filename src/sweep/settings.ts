/** Checks the options of a sweep, and fills in their defaults. */
import { constants } from "node:fs";
import { access, realpath, stat } from "node:fs/promises";
import { delimiter, resolve } from "node:path";
import {
  checkChoice,
  checkInteger,
  checkPath,
  describeValue,
  invalidArgument,
} from "../base/arguments.js";
import { MillraceError, systemCall } from "../base/errors.js";
import type { Schedule, SweepOptions } from "./types.js";

export const SCHEDULES: readonly Schedule[] = ["dynamic", "static"];
const DEFAULT_STATE_DIR = ".millrace-sweep";

export interface Settings extends SweepOptions {
  /** Absolute, with symbolic links followed. */
  readonly cwd: string;
  /** Absolute. */
  readonly stateDir: string;
  readonly retries: number;
  readonly schedule: Schedule;
}

export async function settingsOf(options: SweepOptions): Promise<Settings> {
  checkSources(options);
  const { devices, timeout, lock, stateDir } = options;
  if (timeout !== undefined && !(typeof timeout === "number" && timeout > 0)) {
    throw invalidArgument(`timeout must be a positive number, not ${describeValue(timeout)}`);
  }
  if (devices !== undefined && !isFilledList(devices)) {
    throw invalidArgument(`devices must list at least one ordinal, not ${describeValue(devices)}`);
  }
  const cwd = await findFolder(checkPath(options.cwd ?? "."));
  return {
    ...options,
    cwd,
    devices: devices?.map((device) => checkInteger("a device", device)),
    lock: lock === undefined ? undefined : resolve(checkPath(lock)),
    stateDir:
      stateDir === undefined ? resolve(cwd, DEFAULT_STATE_DIR) : resolve(checkPath(stateDir)),
    retries: checkInteger("retries", options.retries ?? 0),
    schedule: checkChoice("schedule", options.schedule ?? "dynamic", SCHEDULES),
  };
}

export function notifier({ onEvent }: SweepOptions): (message: string) => void {
  return (message) => onEvent?.({ type: "notice", message });
}

function isFilledList(value: unknown): boolean {
  return Array.isArray(value) && value.length > 0;
}

function checkSources(options: SweepOptions | undefined): void {
  const { client, clientArguments = [], configs, jobs } = options ?? {};
  const hasClient = client !== undefined || isFilledList(configs);
  if (jobs !== undefined && hasClient) {
    throw invalidArgument("a sweep runs either jobs, or a client with configs, not both");
  }
  if (jobs === undefined && (client === undefined || !isFilledList(configs))) {
    throw invalidArgument("a sweep needs a client and at least one config, or else a file of jobs");
  }
  if (!Array.isArray(clientArguments) || clientArguments.some((item) => typeof item !== "string")) {
    throw invalidArgument(`clientArguments must be strings, not ${describeValue(clientArguments)}`);
  }
}

async function findFolder(path: string): Promise<string> {
  const action = `cannot run in ${path}`;
  const folder = await systemCall(action, realpath(path));
  if ((await systemCall(action, stat(folder))).isDirectory()) return folder;
  throw invalidArgument(`${action}: it is not a folder`);
}

/** The program's absolute path, found as the user's shell would, whatever folder it will run in. */
export async function findProgram(name: string): Promise<string> {
  const action = `cannot run the client ${checkPath(name)}`;
  if (name.includes("/")) return checkProgram(action, resolve(name));
  for (const folder of (process.env.PATH ?? "").split(delimiter)) {
    const found = await checkProgram(action, resolve(folder, name)).catch(() => undefined);
    if (found) return found;
  }
  throw new MillraceError(
    "NOT_FOUND",
    `${action}: it is not on PATH. Write ./${name} for a file in this folder, and pass the ` +
      "client's own arguments with --client-arg",
  );
}

async function checkProgram(action: string, path: string): Promise<string> {
  await systemCall(action, access(path, constants.X_OK));
  if ((await systemCall(action, stat(path))).isFile()) return path;
  throw invalidArgument(`${action}: it is not a file`);
}
