/**
 * Statistics of a float32 dataset that is larger than a memory budget. A kernel reduces each batch
 * while the next ones are read and decompressed.
 *
 * usage: statistics [FILE DATASET [BUDGET_MIB]]
 * Without arguments it makes a compressed dataset to work on.
 */
import { mkdtemp, realpath, rm } from "node:fs/promises";
import { tmpdir } from "node:os";
import { join } from "node:path";
import { fileURLToPath } from "node:url";
import { arange, type Device, fromTypedArray, getDevice, type NDArray } from "millrace";
import { create, fromFileBatched, open } from "millrace/hdf5";

const MIB = 2 ** 20;
const PREFETCH = 2;
const THREADS_PER_BLOCK = 256;
const BLOCKS = 512;
/** Count, sum, sum of squares, minimum and maximum. */
const NO_VALUES = [0, 0, 0, Number.POSITIVE_INFINITY, Number.NEGATIVE_INFINITY];

const KERNEL_SOURCE = `
extern "C" __global__ void accumulate(const float* values, long long length, double* partials) {
  const long long thread = blockIdx.x * blockDim.x + threadIdx.x;
  double* own = partials + ${NO_VALUES.length} * thread;
  double count = own[0], sum = own[1], squares = own[2], least = own[3], most = own[4];
  for (long long index = thread; index < length; index += gridDim.x * blockDim.x) {
    const double value = values[index];
    if (value != value) continue;
    count += 1; sum += value; squares += value * value;
    least = fmin(least, value); most = fmax(most, value);
  }
  own[0] = count; own[1] = sum; own[2] = squares; own[3] = least; own[4] = most;
}`;

export interface Statistics {
  /** Of the values that are not NaN. */
  readonly count: number;
  readonly mean: number;
  readonly deviation: number;
  readonly minimum: number;
  readonly maximum: number;
}

export interface Accumulator {
  add(batch: NDArray): Promise<void>;
  finish(): Promise<Statistics>;
}

function summarize(partials: Float64Array): Statistics {
  let [count, sum, squares, minimum, maximum] = NO_VALUES;
  for (let start = 0; start < partials.length; start += NO_VALUES.length) {
    count += partials[start];
    sum += partials[start + 1];
    squares += partials[start + 2];
    minimum = Math.min(minimum, partials[start + 3]);
    maximum = Math.max(maximum, partials[start + 4]);
  }
  const mean = sum / count;
  const deviation = Math.sqrt(Math.max(0, squares / count - mean * mean));
  return { count, mean, deviation, minimum, maximum };
}

/** Each GPU thread keeps partial results of its own, which only `finish` brings to the host. */
async function gpuAccumulator(device: Device): Promise<Accumulator> {
  const module = await device.compile(KERNEL_SOURCE);
  const kernel = module.kernel("accumulate");
  const initial = new Float64Array(BLOCKS * THREADS_PER_BLOCK * NO_VALUES.length);
  for (let start = 0; start < initial.length; start += NO_VALUES.length)
    initial.set(NO_VALUES, start);
  const partials = await fromTypedArray(initial, [initial.length], { device });
  const shape = { grid: BLOCKS, block: THREADS_PER_BLOCK };
  return {
    add: (batch) => kernel.launch([batch, { int64: batch.size }, partials], shape),
    async finish() {
      const statistics = summarize(await partials.toTypedArray());
      partials.dispose();
      module.dispose();
      return statistics;
    },
  };
}

function hostAccumulator(): Accumulator {
  const partial = Float64Array.from(NO_VALUES);
  return {
    async add(batch) {
      for (const value of (await batch.toTypedArray()) as Float32Array) {
        if (Number.isNaN(value)) continue;
        partial[0] += 1;
        partial[1] += value;
        partial[2] += value * value;
        partial[3] = Math.min(partial[3], value);
        partial[4] = Math.max(partial[4], value);
      }
    },
    finish: async () => summarize(partial),
  };
}

export async function createAccumulator(device: Device): Promise<Accumulator> {
  return device.kind === "host" ? hostAccumulator() : gpuAccumulator(device);
}

/** As many whole rows as let the batch in hand and those being read fit the budget. */
async function chooseBatchShape(path: string, name: string, budget: number): Promise<number[]> {
  const file = await open(path);
  try {
    const { shape, dtype, chunks } = await file.dataset(name);
    if (dtype !== "float32" || !shape?.length)
      throw new Error(`${name} is not an array of float32`);
    const row = shape.slice(1).map((size) => Math.max(size, 1));
    const rowBytes = row.reduce((bytes, size) => bytes * size, Float32Array.BYTES_PER_ELEMENT);
    const chunkRows = chunks?.[0] ?? 1;
    const chunksPerBatch = Math.floor(budget / (PREFETCH + 1) / (rowBytes * chunkRows));
    if (chunksPerBatch === 0) throw new Error(`the budget is too small for the rows of ${name}`);
    return [chunksPerBatch * chunkRows, ...row];
  } finally {
    await file.close();
  }
}

export async function* readWithinBudget(
  path: string,
  name: string,
  device: Device,
  budget: number,
): AsyncGenerator<NDArray> {
  const batchShape = await chooseBatchShape(path, name, budget);
  const options = { device, prefetch: PREFETCH };
  for await (const { chunk } of fromFileBatched(path, name, batchShape, options)) yield chunk;
}

export async function computeStatistics(
  path: string,
  name: string,
  device: Device,
  budget: number,
): Promise<Statistics> {
  const accumulator = await createAccumulator(device);
  for await (const batch of readWithinBudget(path, name, device, budget)) {
    await accumulator.add(batch);
  }
  return accumulator.finish();
}

/** Writes 32 MiB: the numbers below 2^20, eight times. */
async function writeSample(path: string): Promise<void> {
  const rows = (await arange(MIB, { dtype: "float32" })).reshape([-1, 1024]);
  const writer = await create(path, { durable: false });
  const options = { chunks: [64, 1024], compression: "gzip", shuffle: true } as const;
  for (let repeat = 0; repeat < 8; repeat++) await writer.append("samples", rows, options);
  await writer.commit();
  rows.dispose();
}

async function main([path, name, budgetMib = "1024"]: string[]): Promise<void> {
  const device = await getDevice();
  if (path) {
    console.log(await computeStatistics(path, name, device, Number(budgetMib) * MIB));
    return;
  }
  const folder = await mkdtemp(join(tmpdir(), "millrace-"));
  try {
    await writeSample(join(folder, "samples.h5"));
    console.log(`32 MiB through a budget of 8 MiB, on ${device.name}`);
    console.log(await computeStatistics(join(folder, "samples.h5"), "samples", device, 8 * MIB));
  } finally {
    await rm(folder, { recursive: true });
  }
}

// The benchmark imports this file.
if ((await realpath(process.argv[1])) === fileURLToPath(import.meta.url)) {
  await main(process.argv.slice(2));
}
