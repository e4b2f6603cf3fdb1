import { homedir } from "node:os";
import { join } from "node:path";

/** Where we keep what can be made again: compiled kernels, and cuFile's log. */
export function cacheFolder(): string {
  const { MILLRACE_CACHE_DIR, XDG_CACHE_HOME } = process.env;
  return MILLRACE_CACHE_DIR || join(XDG_CACHE_HOME || join(homedir(), ".cache"), "millrace");
}
