/**
 * Modules that load on first use. Node remembers a failed import for good, so one that would run
 * out of descriptors must not even start: the feature would stay broken after they were back.
 */
import { readdirSync, readFileSync } from "node:fs";
import { constants } from "node:os";
import { errnoError, systemCall, systemCodeOf } from "./errors.js";

/** Node reads the files of a module's imports side by side. */
const NEEDED_DESCRIPTORS = 48;
const ACTION = "cannot load a part of millrace";

function spareDescriptors(): number {
  try {
    const limit = /^Max open files +(\d+)/m.exec(readFileSync("/proc/self/limits", "latin1"));
    return Number(limit?.[1] ?? Number.POSITIVE_INFINITY) - readdirSync("/proc/self/fd").length;
  } catch (error) {
    return systemCodeOf(error) === "EMFILE" ? 0 : Number.POSITIVE_INFINITY;
  }
}

/** `load` is a plain `() => import(...)`. */
export function lazyModule<Module>(load: () => Promise<Module>): () => Promise<Module> {
  let loading: Promise<Module> | undefined;
  return async () => {
    if (!loading && spareDescriptors() < NEEDED_DESCRIPTORS) {
      throw errnoError(ACTION, constants.errno.EMFILE);
    }
    loading ??= systemCall(ACTION, load());
    return loading;
  };
}
