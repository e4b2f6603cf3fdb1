import assert from "node:assert/strict";
import { linkSync, readFileSync } from "node:fs";
import { join } from "node:path";
import { describe, it } from "node:test";
import { KIB, MIB } from "../../src/base/sizes.js";
import { assertSameBytes } from "../support/bytes.js";
import { newPath, onEveryDevice, sampleFile } from "../support/conformance.js";
import { projectRoot, temporaryFolder } from "../support/files.js";
import { runNode } from "../support/processes.js";
import { needsStandIns } from "../support/stand-ins.js";
import {
  disk,
  needsDisk,
  runWithStorage,
  storageEnvironment,
} from "../support/storage-stand-ins.js";

const [roundTrip, batchRead] = ["multi-stream-roundtrip", "batch-read"].map((name) =>
  join(projectRoot, `dist/examples/${name}.js`),
);

async function assertEnds(running, status, pattern) {
  const result = await running;
  assert.equal(result.status, status, result.stderr);
  assert.match(status === 0 ? result.stdout : result.stderr, pattern);
  assert.doesNotMatch(result.stderr, /^\s+at /m);
  return result;
}

onEveryDevice("the examples", ({ name }) => {
  it("multi-stream-roundtrip makes an input and copies it", async () => {
    const [input, output] = [newPath(), newPath()];
    await assertEnds(runNode([roundTrip, input, output, name]), 0, /ROUND TRIP OK/);
    assertSameBytes(
      readFileSync(output),
      new Uint32Array(MIB).map((_, index) => index),
    );
  });

  it("batch-read prints each completion once", async () => {
    const { path } = sampleFile(MIB);
    const { stdout } = await assertEnds(runNode([batchRead, path, name, "200"]), 0, /READ OK/);
    assert.equal(new Set(stdout.match(/^block \d+: complete, 4096 bytes, verified$/gm)).size, 200);
  });
});

it("multi-stream-roundtrip copies an input of any size, and never overwrites it", async () => {
  const [{ path, content }, output, alias] = [sampleFile(5 * MIB + 7), newPath(), newPath()];
  await assertEnds(runNode([roundTrip, path, output]), 0, /ROUND TRIP OK/);
  assertSameBytes(readFileSync(output), content);
  linkSync(path, alias);
  await assertEnds(runNode([roundTrip, path, alias]), 1, /same file/);
  assertSameBytes(readFileSync(path), content);
});

it("the examples fail for a short file, a missing GPU and bad usage", async () => {
  const { path } = sampleFile(9 * KIB);
  const { stdout } = await assertEnds(runNode([batchRead, path, "3"]), 1, /only 2 of 3/);
  assert.match(stdout, /block 2: failed, 1024 bytes, .*too short/);
  await assertEnds(runNode([batchRead, path, "99", "1"]), 1, /no GPU 99/);
  await assertEnds(runNode([batchRead, path]), 2, /usage/);
  await assertEnds(runNode([roundTrip, path]), 2, /usage/);
});

describe("the examples on the cufile route", { skip: needsStandIns }, () => {
  const run = (parameters, habits) =>
    runWithStorage(parameters, {
      ...storageEnvironment("cufile", { habits }),
      MILLRACE_ROUTE: "cufile",
    });

  it("use the stream and batch calls on registered memory", { skip: needsDisk }, async () => {
    const path = join(temporaryFolder(disk), "input");
    const streams = await assertEnds(run([roundTrip, path, newPath(), "1"]), 0, /cuda:1.*cufile/);
    assert.deepEqual(
      [streams.counters.streamBytes, streams.counters.registeredBytes],
      [8 * MIB, 8 * MIB],
    );
    const { counters } = await assertEnds(run([batchRead, path, "0", "256"]), 0, /READ OK/);
    assert.deepEqual([counters.batchBytes, counters.registeredBytes], [MIB, MIB]);
  });

  it("notice wrong bytes", async () => {
    const path = newPath();
    await assertEnds(run([roundTrip, path, newPath()], "corrupt-reads"), 1, /hashes differ/);
    await assertEnds(run([batchRead, path, "2"], "corrupt-reads"), 1, /only 0 of 2/);
  });
});
