/**
 * Looks up random rows of an embedding table that stays on disk, batch after batch, into one
 * array on the GPU.
 *
 * usage: embedding-lookup [FILE DATASET]
 * Without arguments it makes a table to work on.
 */
import { randomInt } from "node:crypto";
import { mkdtemp, rm } from "node:fs/promises";
import { tmpdir } from "node:os";
import { join } from "node:path";
import { arange, arrayEqual, empty, getDevice, type NDArray } from "millrace";
import { type Dataset, open, toFile } from "millrace/hdf5";

const SAMPLE_SHAPE = [16384, 256];
const BATCH_ROWS = 4096;
const BATCH_COUNT = 8;

/** Compares one row of a batch with the same row read on its own. */
async function spotCheck(table: Dataset, batch: NDArray, rows: readonly number[]): Promise<void> {
  const index = randomInt(rows.length);
  const found = await batch.slice([index]);
  const expected = await table.read({ select: [rows[index]], device: batch.device });
  if (!(await arrayEqual(found, expected))) throw new Error(`row ${rows[index]} differs`);
  found.dispose();
  expected.dispose();
}

async function lookUp(path: string, name: string): Promise<void> {
  const device = await getDevice();
  const file = await open(path);
  try {
    const table = await file.dataset(name);
    if (!table.dtype || !table.shape?.length) throw new Error(`${name} is not a table of numbers`);
    const [rowCount, ...rowShape] = table.shape;
    const batch = await empty([BATCH_ROWS, ...rowShape], { dtype: table.dtype, device });
    for (let step = 0; step < BATCH_COUNT; step++) {
      const rows = Array.from({ length: BATCH_ROWS }, () => randomInt(rowCount));
      const start = performance.now();
      await table.take(rows, { into: batch });
      const milliseconds = (performance.now() - start).toFixed(1);
      console.log(`batch ${step}: ${BATCH_ROWS} rows on ${device.name} in ${milliseconds} ms`);
      await spotCheck(table, batch, rows);
    }
    batch.dispose();
    console.log("EMBEDDING LOOKUP OK");
  } finally {
    await file.close();
  }
}

const [path, name] = process.argv.slice(2);
if (path) {
  await lookUp(path, name);
} else {
  const folder = await mkdtemp(join(tmpdir(), "millrace-"));
  try {
    const table = await arange(SAMPLE_SHAPE[0] * SAMPLE_SHAPE[1], { dtype: "float32" });
    await toFile(table.reshape(SAMPLE_SHAPE), join(folder, "table.h5"), "table", {
      durable: false,
    });
    table.dispose();
    await lookUp(join(folder, "table.h5"), "table");
  } finally {
    await rm(folder, { recursive: true });
  }
}
