import assert from "node:assert/strict";
import { test } from "node:test";
import { empty } from "../../../src/array/makers.js";
import { fromFileBatched } from "../../../src/formats/hdf5/index.js";
import { sha256 } from "../../support/bytes.js";
import { testDevices } from "../../support/devices.js";
import { temporaryFolder } from "../../support/files.js";
import { seededRandom } from "../../support/fuzz.js";
import { contentOf, needsH5py, runOracle, withDataset } from "./fixtures.js";

const seed = Number(process.env.MILLRACE_TEST_FUZZ_SEED ?? 0);
const count = Number(process.env.MILLRACE_TEST_FUZZ_RUNS ?? 160);
const cases = needsH5py ? [] : runOracle("random_datasets.py", [temporaryFolder(), seed, count]);

async function assertMatches(array, expected, label) {
  assert.deepEqual(array.shape, expected.shape, label);
  assert.equal(sha256(await contentOf(array)), expected.sha256, label);
}

async function readInBatches({ path, dtype }, { select, shape }, device, random) {
  const batchShape = shape.map((size) => Math.ceil((size + 1) / (1 + random(3))));
  const whole = await empty(shape, { dtype, device });
  for await (const batch of fromFileBatched(path, "data", batchShape, { device, select })) {
    await whole.set(batch.offsets, batch.chunk);
  }
  return whole;
}

for (const device of await testDevices()) {
  test(`random datasets read as in h5py on ${device.name}`, { skip: needsH5py }, async () => {
    const random = seededRandom(seed);
    assert.equal(cases.length, count);
    for (const entry of cases) {
      const { path, dtype, reads, take } = entry;
      await withDataset(path, "data", async (dataset) => {
        assert.equal(dataset.dtype, dtype, path);
        for (const read of reads) {
          const { select } = read;
          await assertMatches(await dataset.read({ device, select }), read, `${path}[${select}]`);
        }
        if (!take) return;
        await assertMatches(await dataset.take(take.rows, { device }), take, `rows of ${path}`);
      });
      const batched = await readInBatches(entry, reads[1], device, random);
      await assertMatches(batched, reads[1], `batches of ${path}`);
    }
  });
}
