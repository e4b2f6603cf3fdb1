/** Reads that convert, unpack or reduce, beside the plain read of the same dataset. */
import { arrayEqual, type Dataset, type NDArray, open } from "millrace";
import { convertValues } from "../../src/array/compute/convert.js";
import { Reduction, type Statistic } from "../../src/array/compute/reduction.js";
import { buildArray } from "../../src/array/ndarray.js";
import { resultShapeOf } from "../../src/dataset/read/interpretation.js";
import type { ConversionOptions, DatasetReduceOptions } from "../../src/dataset/read/options.js";
import type { Bench, Trial } from "../suite/bench.js";
import type { Case } from "../suite/case.js";
import { DATASET, type Fixture } from "../suite/fixtures.js";

const FILES = { contiguous: "contiguous.h5", gzip: "gzip-1m.h5" } as const;
/** The fixtures hold float32, and have the attributes of packed int16. */
const PACKED = { as: "int16", unpack: true } as const;
const READS: Record<string, ConversionOptions> = {
  "to float16": { dtype: "float16" },
  "uint8 to float32": { as: "uint8", dtype: "float32" },
  unpack: PACKED,
};
const REDUCTIONS: Record<string, [Statistic[], DatasetReduceOptions]> = {
  "mean and std": [["mean", "std"], { as: "int32" }],
  "time mean": [["mean"], { ...PACKED, axis: 0, skipNaN: true }],
};
/** These are rates, so 1.15 times the time is this share. */
const LEAST_SHARE = 0.87;
const RUNS = 7;
/** Sums that are taken in another order differ in their last bits. */
const TOLERANCE = 1e-6;

export const conversion: Case = {
  name: "conversion",
  fixtures: Object.values(FILES),
  figures: Object.keys(FILES).flatMap((file) =>
    Object.keys({ ...READS, ...REDUCTIONS }).map((job) => ({
      title: `${file} ${job} : plain`,
      ours: `${file} ${job}`,
      peer: `${file} plain`,
      atLeast: LEAST_SHARE,
    })),
  ),
  async run(bench) {
    await bench.loadDecoder();
    for (const [title, name] of Object.entries(FILES))
      await measure(bench, title, bench.fixture(name));
  },
};

async function measure(bench: Bench, title: string, fixture: Fixture): Promise<void> {
  await using file = await open(fixture.path);
  const dataset = await file.dataset(DATASET);
  const { bytes } = fixture;
  const trials: Record<string, Trial<unknown>> = {
    [`${title} plain`]: bench.wholeRead(fixture, () => dataset.read()),
  };
  for (const [job, options] of Object.entries(READS)) {
    trials[`${title} ${job}`] = convertingRead(dataset, bytes, options);
  }
  for (const [job, [statistics, options]] of Object.entries(REDUCTIONS)) {
    trials[`${title} ${job}`] = reducingRead(dataset, bytes, statistics, options);
  }
  await bench.attempt(title, () => bench.ratesInTurns(trials, RUNS));
}

function convertingRead(
  dataset: Dataset,
  bytes: number,
  options: ConversionOptions,
): Trial<NDArray> {
  return {
    bytes,
    run: () => dataset.read(options),
    async after(result, isLast) {
      using found = result;
      if (!isLast) return;
      using expected = await convertWhole(dataset, options);
      const isSame = await arrayEqual(found.view("uint32"), expected.view("uint32"));
      if (!isSame) throw new Error("the values differ from those of one cast");
    },
  };
}

function reducingRead(
  dataset: Dataset,
  bytes: number,
  statistics: Statistic[],
  options: DatasetReduceOptions,
): Trial<NDArray[]> {
  return {
    bytes,
    run: () => dataset.reduce(statistics, options),
    async after(results, isLast) {
      if (!isLast) return;
      using whole = await convertWhole(dataset, options);
      using reduction = new Reduction(whole.device, whole, statistics, options);
      await reduction.add(whole, [0, 0]);
      for (const [at, expected] of (await reduction.finish()).entries()) {
        await checkClose(results[at], expected);
      }
    },
  };
}

/** Reads the stored values first, and then converts them all at once. */
async function convertWhole(dataset: Dataset, options: ConversionOptions): Promise<NDArray> {
  const interpretation = await dataset.interpretation(options);
  const { dtype, conversion } = interpretation;
  if (options.unpack && !conversion) throw new Error("the fixture is not packed: make it again");
  using stored = await dataset.read();
  const source = { buffer: stored.buffer, dtype: conversion?.from ?? dtype };
  return await buildArray(
    stored.device,
    resultShapeOf(interpretation, stored.shape),
    dtype,
    (buffer) => convertValues(source, { buffer, dtype }, conversion),
  );
}

async function checkClose(found: NDArray, expected: NDArray): Promise<void> {
  const [ours, wanted] = [await found.toTypedArray(), await expected.toTypedArray()];
  const isClose = (value: number, at: number): boolean =>
    Math.abs(Number(ours[at]) - value) <= TOLERANCE * Math.abs(value);
  if (!(wanted as Float64Array).every(isClose)) throw new Error("the statistics differ");
}
