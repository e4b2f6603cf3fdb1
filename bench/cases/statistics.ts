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
  figures: [
    // On a GPU reading is the slower half. These are rates, so 1.2 times the time is this share.
    { title: "statistics : reading", ours: "both", peer: "reading", atLeast: 0.834 },
    { title: " computing alone", ours: "computing" },
  ],
  async run(bench) {
    const [device, { path, bytes, ...fixture }] = [
      await bench.device(),
      bench.fixture("gzip-1m.h5"),
    ];
    const budget = Math.max(bench.bytes(BUDGET_BYTES), 3 * MIB);
    const settings = { bytes, runs: RUNS, parameters: { budget } };
    const batches = (): AsyncIterable<NDArray> => readWithinBudget(path, DATASET, device, budget);

    const resident: NDArray[] = [];
    const pattern = await bench.pattern(fixture.pattern);
    let offset = 0;
    for await (const batch of batches()) {
      resident.push(await batch.to(device));
      await pattern.verify(batch.buffer, batch.byteLength, offset);
      offset += batch.byteLength;
    }

    let expected: Statistics | undefined;
    await bench.rate("computing", {
      ...settings,
      async run() {
        const accumulator = await createAccumulator(device);
        for (const batch of resident) await accumulator.add(batch);
        return accumulator.finish();
      },
      async after(found) {
        expected = found;
      },
    });
    await bench.rate("reading", {
      ...settings,
      async run() {
        let byteLength = 0;
        for await (const batch of batches()) byteLength += batch.byteLength;
        return byteLength;
      },
      async after(byteLength) {
        if (byteLength !== bytes) throw new Error(`the batches held ${byteLength} bytes`);
      },
    });
    await bench.rate("both", {
      ...settings,
      run: () => computeStatistics(path, DATASET, device, budget),
      async after(found) {
        if (JSON.stringify(found) !== JSON.stringify(expected))
          throw new Error("the results differ");
      },
    });
  },
};
