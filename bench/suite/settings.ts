/** What every process of a benchmark run knows. It travels to them in one environment variable. */
import { fileURLToPath } from "node:url";
import { alignUp, MIB } from "../../src/base/sizes.js";

export interface Settings {
  /** Holds the fixtures, which are kept, and the files that cases write, which are not. */
  readonly folder: string;
  /** A folder on tmpfs, the only place where cuFile takes files without udev. */
  readonly memoryFolder: string;
  readonly scale: number;
  /** A full name, such as "cuda:0" or "host". */
  readonly device: string;
  readonly python: string;
  readonly peers: boolean;
  /** Files are made and checked in pieces of this size, and are a whole number of them long. */
  readonly windowBytes: number;
  /** The data repeats after this many bytes: see pattern.ts. */
  readonly periodBytes: number;
}

export const SETTINGS_VARIABLE = "MILLRACE_BENCH_SETTINGS";
export const WORD_BYTES = 4;

/** Each period is the first prime number of words above its window. */
const LARGE_PATTERN = { windowBytes: 64 * MIB, periodBytes: 16_777_259 * WORD_BYTES };
const SMALL_PATTERN = { windowBytes: 4 * MIB, periodBytes: 1_048_583 * WORD_BYTES };
const SMALLEST_SCALE_OF_LARGE_PATTERN = 0.25;

export function patternSizes(scale: number): Pick<Settings, "windowBytes" | "periodBytes"> {
  return scale >= SMALLEST_SCALE_OF_LARGE_PATTERN ? LARGE_PATTERN : SMALL_PATTERN;
}

export function inheritedSettings(): Settings {
  const text = process.env[SETTINGS_VARIABLE];
  if (!text) throw new Error("this program is a part of the benchmark: start bench/run.js");
  return JSON.parse(text);
}

export function scaledBytes({ scale, windowBytes }: Settings, fullSize: number): number {
  return alignUp(Math.ceil(fullSize * scale), windowBytes);
}

/** A compiled program, by its path under bench/. */
export function programPath(name: string): string {
  return fileURLToPath(new URL(`../${name}.js`, import.meta.url));
}

/** A file that the build leaves where it is, by its path under bench/. */
export function sourcePath(name: string): string {
  return fileURLToPath(new URL(`../../../bench/${name}`, import.meta.url));
}
