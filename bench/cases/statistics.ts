/** The statistics example beside its two halves: reading alone, and computing alone. */
import type { NDArray } from "millrace";
import {
  computeStatistics,
  createAccumulator,
  readWithinBudget,
  type Statistics,
} from "../../examples/statistics.js";
import { MIB } from "../../src/base/sizes.js";
import type { Case } from "../suite/case.js";
import { DATASET } from "../suite/fixtures.js";

const BUDGET_BYTES = 384 * MIB;
const RUNS = 3;

export const statistics: Case = {
  name: "statistics",
  fixtures: ["gzip-1m.h5"],
  // These are rates, so 1.2 times the time is this share of the speed.
  figures: [{ title: "statistics : slower half", ours: "both", peer: "slower", atLeast: 1 / 1.2 }],
  async run(bench) {
    const [device, { path, bytes, ...fixture }] = [await bench.device(), bench.fixture("gzip-1m.h5")];
    const budget = Math.max(bench.bytes(BUDGET_BYTES), 3 * MIB);
    const settings = { bytes, runs: RUNS, parameters: { budget } };
    const batches = (): AsyncIterable<NDArray> => readWithinBudget(path, DATASET, device, budget);

    const resident: NDArray[] = [];
    for await (const batch of batches()) resident.push(await batch.to(device));
    const pattern = await bench.pattern(fixture.pattern);
    let offset = 0;
    for (const batch of resident) {
      await pattern.verify(batch.buffer, batch.byteLength, offset);
      offset += batch.byteLength;
    }

    let expected: Statistics | undefined;
    await bench.rate("computing", {
      ...settings,
      async run() {
        const accumulator = await createAccumulator(device);
        for (const batch of resident) await accumulator.add(batch);
        expected = await accumulator.finish();
      },
    });
    await bench.rate("reading", {
      ...settings,
      async run() {
        for await (const batch of batches()) batch.dispose();
      },
    });
    await bench.rate("both", {
      ...settings,
      run: () => computeStatistics(path, DATASET, device, budget),
      async after(found) {
        if (JSON.stringify(found) !== JSON.stringify(expected)) throw new Error("the results differ");
      },
    });
  },
};
