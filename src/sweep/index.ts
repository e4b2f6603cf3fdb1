/** `millrace/sweep`: spreads a client's problems, or a list of commands, over the GPUs. */
export { runSweep } from "./run.js";
export type {
  DeviceUse,
  SweepEvent,
  SweepFailure,
  SweepOptions,
  SweepProgress,
  SweepRange,
  SweepReport,
  SweepResult,
} from "./types.js";
