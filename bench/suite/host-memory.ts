/** This process's use of host memory. */
import { readFileSync } from "node:fs";
import { KIB } from "../../src/base/sizes.js";

/** `process.resourceUsage()` will not do: its peak starts at that of the parent process. */
export function peakResidentBytes(): number {
  return Number(/^VmHWM:\s*(\d+)/m.exec(readFileSync("/proc/self/status", "latin1"))?.[1]) * KIB;
}
