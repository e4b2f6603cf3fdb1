/**
 * How reading grows with the number of chunks: 100,000 against a million, for each kind of chunk
 * index. libhdf5 (as h5wasm) writes the files, and each is read by a new process.
 *
 *     node dist/bench/chunk-scaling.js
 */
import { execFileSync } from "node:child_process";
import { mkdtempSync, rmSync } from "node:fs";
import { tmpdir } from "node:os";
import { join } from "node:path";
import { fileURLToPath } from "node:url";
import { MIB } from "../src/base/sizes.js";
import { fromFile } from "../src/formats/hdf5/index.js";
import { getDevice } from "../src/index.js";

const CHUNK_COUNTS = [100_000, 1_000_000];
/** A chunk is one row. It is tiny, so that the index and the planning are what is measured. */
const ROW_LENGTH = 16;
const ROWS_A_WRITE = 10_000;
const ELEMENT_READS = 101;
const INDEXES = {
  "version 1 B-tree": { libver: "earliest", unlimitedAxes: 0 },
  "fixed array": { libver: "latest", unlimitedAxes: 0 },
  "extensible array": { libver: "latest", unlimitedAxes: 1 },
  "version 2 B-tree": { libver: "latest", unlimitedAxes: 2 },
} as const;

type IndexSettings = (typeof INDEXES)[keyof typeof INDEXES];

function counting(first: number, length: number): Int32Array {
  return new Int32Array(length).map((_, index) => first + index);
}

async function write(path: string, rows: number, settings: IndexSettings): Promise<void> {
  const { default: h5wasm } = await import("h5wasm/node");
  await h5wasm.ready;
  const file = new h5wasm.File(path, "w", { libver: [settings.libver, "latest"] });
  const dataset = file.create_dataset({
    name: "data",
    data: new Int32Array(0),
    shape: [0, ROW_LENGTH],
    maxshape: [rows, ROW_LENGTH].map((size, axis) => (axis < settings.unlimitedAxes ? null : size)),
    chunks: [1, ROW_LENGTH],
  });
  dataset.resize([rows, ROW_LENGTH]);
  for (let row = 0; row < rows; row += ROWS_A_WRITE) {
    const values = counting(row * ROW_LENGTH, ROWS_A_WRITE * ROW_LENGTH);
    dataset.write_slice([[row, row + ROWS_A_WRITE], []], values);
  }
  file.close();
}

/** Times a read from opening the file to closing it, and checks what it gave. */
async function timeRead(path: string, first: number, select?: number[]) {
  const device = await getDevice();
  const start = performance.now();
  const array = await fromFile(path, "data", { device, select });
  const milliseconds = performance.now() - start;
  const peakBytes = process.resourceUsage().maxRSS * 1024;
  const values = (await array.toTypedArray()) as Int32Array;
  if (!values.every((value, index) => value === first + index)) throw new Error("wrong values");
  array.dispose();
  return { milliseconds, peakBytes };
}

async function measure(path: string, rows: number): Promise<Record<string, number>> {
  const times: number[] = [];
  for (let read = 0; read < ELEMENT_READS; read++) {
    const row = Math.floor((rows * read) / ELEMENT_READS);
    times.push((await timeRead(path, row * ROW_LENGTH, [row, 0])).milliseconds);
  }
  const whole = await timeRead(path, 0);
  return {
    chunks: rows,
    "whole read (ms)": Math.round(whole.milliseconds),
    "peak memory (MiB)": Math.round(whole.peakBytes / MIB),
    "one element (ms)": Number(times.sort((a, b) => a - b)[times.length >> 1].toFixed(2)),
  };
}

async function compare(): Promise<void> {
  const folder = mkdtempSync(join(tmpdir(), "millrace-bench-"));
  const path = join(folder, "chunks.h5");
  const results = [];
  try {
    for (const [index, settings] of Object.entries(INDEXES)) {
      for (const rows of CHUNK_COUNTS) {
        await write(path, rows, settings);
        const parameters = [fileURLToPath(import.meta.url), path, String(rows)];
        const output = execFileSync(process.execPath, parameters, { encoding: "utf8" });
        results.push({ index, ...JSON.parse(output) });
      }
    }
  } finally {
    rmSync(folder, { recursive: true, force: true });
  }
  console.table(results);
}

const [measuredPath, measuredRows] = process.argv.slice(2);
if (measuredPath) console.log(JSON.stringify(await measure(measuredPath, Number(measuredRows))));
else await compare();
