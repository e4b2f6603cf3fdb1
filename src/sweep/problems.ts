/** The problems of a config, counted and numbered as the client does it. */

import { MillraceError } from "../base/errors.js";
import { isOverdue, pace } from "../base/pacing.js";
import type { Config, Entry } from "./config.js";

export const MAX_PROBLEMS = 1_000_000;
const MAX_PASSES = 1_000_000;
/** The level of `use-bias` and `use-scaleAlphaVec` at which each factor dimension is a problem. */
const BOTH_DIMENSIONS = 3;
const EVERY_PROBLEM = -1;

export interface Problems {
  /** The index of the first problem of the config's own range. */
  readonly start: number;
  readonly count: number;
  /** How many times the client goes through its range. */
  readonly passes: number;
  /** The client writes one row a problem, when it ends, in place of a row for each pass. */
  readonly mergesPasses: boolean;
  sizeOf(index: number): readonly number[];
}

export async function problemsOf(config: Config): Promise<Problems> {
  const sizes: number[][] = [];
  for (const entry of config.list("problem-size")) {
    if (isOverdue()) await pace();
    sizes.push(parseSize(config, entry));
  }
  if (sizes.length === 0) throw noProblems(config, "it has no problem-size line");
  const variants = countVariants(config);
  const total = config.boolean("grouped-gemm") ? 1 : sizes.length * variants;
  return {
    ...ownRange(config, total),
    passes: countPasses(config),
    mergesPasses: config.boolean("csv-merge-same-problems"),
    sizeOf: (index) => sizes[index % sizes.length],
  };
}

/** The product of a size's numbers: half the flops of a GEMM, or the bytes of a transfer. */
export function volumeOf(size: readonly number[]): number {
  return size.reduce((product, extent) => product * extent, 1);
}

function parseSize(config: Config, entry: Entry): number[] {
  const size = entry.value.split(",").map((item) => (/^\d+$/.test(item) ? Number(item) : -1));
  const isValid = size.every((extent) => extent >= 0 && Number.isSafeInteger(extent));
  if (!isValid) throw config.badValue(entry, "whole numbers separated by commas");
  return size;
}

function lengthOf(config: Config, key: string): number {
  return Math.max(1, config.list(key).length);
}

function countVariants(config: Config): number {
  if (lengthOf(config, "gate-type-args") > 1) {
    throw new MillraceError(
      "UNSUPPORTED",
      `${config.path}: the way the client numbers problems with several gate-type-args is not ` +
        "known, so some could be missed; sweep one gate type a config",
    );
  }
  const bias = config.level("use-bias");
  const scale = config.level("use-scaleAlphaVec");
  if (bias !== 0 && scale !== 0 && bias !== scale) {
    throw noProblems(config, `use-bias (${bias}) and use-scaleAlphaVec (${scale}) differ`);
  }
  const hasFactors = bias === BOTH_DIMENSIONS || scale === BOTH_DIMENSIONS;
  const factors = hasFactors ? lengthOf(config, "factor-dim-args") : 1;
  return lengthOf(config, "activation-enum-args") * lengthOf(config, "bias-type-args") * factors;
}

function countPasses(config: Config): number {
  const benchmarks = config.integer("num-benchmarks", 1);
  if (benchmarks === 0) throw noProblems(config, "num-benchmarks is 0");
  const modes = lengthOf(config, "icache-flush-args") * lengthOf(config, "streamk-hybrid-mode");
  return withinLimit(config, benchmarks * modes, MAX_PASSES, "passes");
}

function ownRange(config: Config, total: number): { start: number; count: number } {
  const start = config.integer("problem-start-idx", 0);
  const requested = config.integer("num-problems", EVERY_PROBLEM, EVERY_PROBLEM);
  if (requested === 0) throw noProblems(config, "num-problems is 0");
  if (start >= total) {
    throw noProblems(config, `problem-start-idx is ${start}, but the last problem is ${total - 1}`);
  }
  const count = requested === EVERY_PROBLEM ? total - start : requested;
  if (start + count > total) {
    throw new MillraceError(
      "BAD_FORMAT",
      `${config.path}: problem-start-idx and num-problems ask for problems ${start} to ` +
        `${start + count - 1}, but the last problem is ${total - 1}`,
    );
  }
  return { start, count: withinLimit(config, count, MAX_PROBLEMS, "problems") };
}

function withinLimit(config: Config, value: number, limit: number, what: string): number {
  if (value <= limit) return value;
  throw new MillraceError("LIMIT", `${config.path} has ${value} ${what}; the limit is ${limit}`);
}

function noProblems(config: Config, cause: string): MillraceError {
  return new MillraceError("BAD_FORMAT", `${config.path} has no problems to run: ${cause}`);
}
