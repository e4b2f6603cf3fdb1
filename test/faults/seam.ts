// The controls of test/stand-ins/system-faults.cpp, which has to be there when a process starts.
import { spawnSync } from "node:child_process";
import { constants } from "node:os";
import { Library } from "../../src/native/library.js";
import { buildStandIn, needsStandIns } from "../support/stand-ins.js";

export const EFFECTS = { ...constants.errno, short: -1, truncate: -2, stall: -3, overtaken: -4 };
export const FOR_EVER = 2 ** 40;

export const seam = new Library({
  title: "the fault seam",
  files: [null],
  install: "preload it",
  prototypes: {
    watch: "void faultsWatch(const char *)",
    arm: "void faultsArm(const char *, long, long, int)",
    spoil: "void faultsSpoil(long)",
    count: "long faultsCount(const char *)",
  },
});

export function seamEnvironment() {
  // With io_uring, libuv's file calls would not pass through libc.
  const flags = ["-U_FORTIFY_SOURCE"];
  return { LD_PRELOAD: buildStandIn("system-faults.cpp", flags), UV_USE_IO_URING: "0" };
}

/** Gives the controls. A process that lacks the seam runs again with it, and ends with that run. */
export function withSeam() {
  if (needsStandIns) return undefined;
  if (process.env.LD_PRELOAD?.includes("system-faults")) return seam.require();
  const parameters = [...process.execArgv, ...process.argv.slice(1)];
  const env = { ...process.env, ...seamEnvironment() };
  process.exit(spawnSync(process.execPath, parameters, { env, stdio: "inherit" }).status ?? 1);
}
