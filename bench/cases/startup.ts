/** From the start of a new process until the dataset is on the GPU. */
import type { FirstRead, FirstReadRequest } from "../programs/first-read.js";
import type { Bench } from "../suite/bench.js";
import type { Case } from "../suite/case.js";
import { DATASET } from "../suite/fixtures.js";

const RUNS = 3;
const PHASES = ["node", "imports", "device", "read"] as const;

export const startup: Case = {
  name: "startup",
  fixtures: ["contiguous.h5"],
  figures: [
    { title: "new process to GPU", ours: "ours", atMost: 0.7 },
    ...PHASES.map((phase) => ({ title: ` one by one: ${phase}`, ours: phase })),
    { title: " GPU open elsewhere", ours: "gpu held" },
  ],
  async run(bench) {
    const request = { fixture: bench.fixture("contiguous.h5"), dataset: DATASET };
    await timeToArray(bench, "ours", request);
    await bench.attempt("phases", async () => {
      const { phases } = await bench.program<FirstRead>("first-read", {
        ...request,
        deviceFirst: true,
      });
      for (const phase of PHASES) bench.record(phase, { unit: "s", samples: [phases[phase]] });
    });
    // Without persistence mode, the first process to open a GPU also waits for it to wake.
    await bench.device();
    await timeToArray(bench, "gpu held", request);
  },
};

function timeToArray(bench: Bench, name: string, request: FirstReadRequest): Promise<void> {
  return bench.attempt(name, async () => {
    const samples: number[] = [];
    const phases: FirstRead["phases"][] = [];
    for (let run = 0; run < RUNS; run++) {
      const spawnedAt = Date.now();
      const record = await bench.program<FirstRead>("first-read", request);
      samples.push((record.finishedAt - spawnedAt) / 1000);
      phases.push(record.phases);
    }
    bench.record(name, {
      unit: "s",
      samples,
      parameters: { bytes: request.fixture.bytes, phases },
    });
  });
}
