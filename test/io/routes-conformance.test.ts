// The conformance tests that touch files, once more on each vendor's route.
import assert from "node:assert/strict";
import { describe, it } from "node:test";
import { fileURLToPath } from "node:url";
import { needsStandIns } from "../support/stand-ins.js";
import {
  disk,
  GPU_OF_ROUTE,
  needsDisk,
  runWithStorage,
  storageEnvironment,
} from "../support/storage-stand-ins.js";

/** Each with the calls that must have carried some of its bytes. */
const SUITES = {
  "io/file": "blockingBytes",
  "io/rules": "blockingBytes",
  "io/gather": "blockingBytes",
  "io/batch": "batchBytes",
  "faults/bad-sector": "batchBytes",
  "device/stream": "streamBytes",
  "engine/plans": "blockingBytes",
  "engine/random-plans": "blockingBytes",
};

for (const [route, habits] of Object.entries({ cufile: "", hipfile: "short-counts" })) {
  describe(`conformance on the ${route} route`, {
    skip: needsStandIns || needsDisk,
    concurrency: 2,
  }, () => {
    for (const [name, counter] of Object.entries(SUITES)) {
      it(name, async () => {
        const program = fileURLToPath(new URL(`../${name}.test.js`, import.meta.url));
        const { status, stdout, stderr, counters } = await runWithStorage(
          ["--test-reporter=spec", program],
          {
            ...storageEnvironment(route, { habits }),
            MILLRACE_ROUTE: route,
            TMPDIR: disk,
            MILLRACE_TEST_DEVICES: `${GPU_OF_ROUTE[route]}:0`,
          },
        );
        assert.equal(status, 0, stdout + stderr);
        // That suite turns O_DIRECT off, and cuFile then gets no batch calls.
        const isStaging = route === "cufile" && name === "faults/bad-sector";
        assert.ok(counters[isStaging ? "blockingBytes" : counter] > 0);
      });
    }
  });
}
