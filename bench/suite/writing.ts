/** What the cases that write have in common. */
import { mkdirSync, readdirSync, rmSync, statSync } from "node:fs";
import { join } from "node:path";
import { empty, type NDArray } from "millrace";
import { type ToFileOptions, toFile } from "millrace/hdf5";
import type { Bench } from "./bench.js";
import { DATASET, type PatternName, ROW_BYTES, ROW_LENGTH } from "./fixtures.js";

export interface Source {
  readonly array: NDArray;
  readonly pattern: PatternName;
}

export async function makeSource(bench: Bench, name: PatternName, bytes: number): Promise<Source> {
  const array = await empty([bytes / ROW_BYTES, ROW_LENGTH], { dtype: "float32" });
  await (await bench.pattern(name)).fill(array.buffer);
  return { array, pattern: name };
}

function outputFolder(bench: Bench): string {
  return join(bench.settings.folder, "output");
}

/**
 * Empties the folder for written files, and gives a path in it. Deleting a file drops its dirty
 * pages, so the disk does not spend the next measurement writing them.
 */
export function freshOutput(bench: Bench): string {
  const folder = outputFolder(bench);
  rmSync(folder, { recursive: true, force: true });
  mkdirSync(folder);
  return join(folder, "written.h5");
}

/** Has h5py read the file back, and gives the size of all that was written. */
export async function checkOutput(bench: Bench, path: string, source: Source): Promise<number> {
  const { pattern, array } = source;
  await bench.python("check_written.py", { path, pattern, bytes: array.byteLength });
  const folder = outputFolder(bench);
  return readdirSync(folder).reduce((sum, name) => sum + statSync(join(folder, name)).size, 0);
}

export async function writeRate(
  bench: Bench,
  name: string,
  source: Source,
  options: ToFileOptions,
  runs: number,
): Promise<void> {
  const path = freshOutput(bench);
  await bench.rate(name, {
    bytes: source.array.byteLength,
    runs,
    parameters: { ...options },
    run: () => toFile(source.array, path, DATASET, options),
    async after(_, isLast) {
      if (isLast) await checkOutput(bench, path, source);
      freshOutput(bench);
    },
  });
  freshOutput(bench);
}
