/** The peak of host memory in a new process that reads a tenth of a dataset, and one that reads all. */
import { MIB } from "../../src/base/sizes.js";
import type { FirstRead } from "../programs/first-read.js";
import type { Case } from "../suite/case.js";
import { DATASET, ROW_BYTES } from "../suite/fixtures.js";

export const memory: Case = {
  name: "memory",
  fixtures: ["large.h5"],
  figures: [{ title: "host memory 10 : 1 GiB", ours: "whole", peer: "tenth", atMost: 1.05 }],
  async run(bench) {
    const fixture = bench.fixture("large.h5");
    const tenth = Math.round(fixture.bytes / ROW_BYTES / 10);
    for (const [name, rows] of Object.entries({ tenth, whole: undefined })) {
      const request = { fixture, dataset: DATASET, rows };
      const { peakResidentBytes, bytes } = await bench.program<FirstRead>("first-read", request);
      bench.record(name, {
        unit: "MiB",
        samples: [peakResidentBytes / MIB],
        parameters: { bytes },
      });
    }
  },
};
