// The conformance tests that touch files, once more on each vendor's route.
import assert from "node:assert/strict";
import { describe, it } from "node:test";
import { fileURLToPath } from "node:url";
import { needsStandIns } from "../support/stand-ins.js";
import { GPU_OF_ROUTE, runWithStorage, storageEnvironment } from "../support/storage-stand-ins.js";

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
  describe(`conformance on the ${route} route`, { skip: needsStandIns, concurrency: 2 }, () => {
    for (const [name, counter] of Object.entries(SUITES)) {
      it(name, async () => {
        const program = fileURLToPath(new URL(`../${name}.test.js`, import.meta.url));
        const { status, stdout, stderr, counters } = await runWithStorage(
          ["--test-reporter=spec", program],
          {
            ...storageEnvironment(route, { habits }),
            MILLRACE_ROUTE: route,
            MILLRACE_TEST_DEVICES: `${GPU_OF_ROUTE[route]}:0`,
          },
        );
        assert.equal(status, 0, stdout + stderr);
        assert.ok(counters[counter] > 0);
      });
    }
  });
}
