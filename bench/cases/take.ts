/** Random 4 KiB rows of an open dataset, in the order given, as a new array. */
import { writeFileSync } from "node:fs";
import { join } from "node:path";
import { open } from "millrace/hdf5";
import type { Case } from "../suite/case.js";
import { DATASET, ROW_BYTES } from "../suite/fixtures.js";
import { randomRows } from "../suite/random-rows.js";

export const take: Case = {
  name: "take",
  fixtures: ["contiguous.h5"],
  figures: [{ title: "take : h5py", ours: "ours", peer: "h5py", atLeast: 20 }],
  async run(bench) {
    const fixture = bench.fixture("contiguous.h5");
    const rows = randomRows(bench.count(100_000, 100), fixture.bytes / ROW_BYTES);
    const starts = rows.map((row) => row * ROW_BYTES);
    const pattern = await bench.pattern();
    const file = await open(fixture.path);
    const dataset = await file.dataset(DATASET);
    await bench.rate("ours", {
      bytes: rows.length * ROW_BYTES,
      parameters: { rows: rows.length },
      run: () => dataset.take(rows),
      async after(array, isLast) {
        await (isLast ? pattern.verifyRows(array.buffer, starts) : array.buffer.fill(0));
        array.dispose();
      },
    });
    await file.close();
    const rowsPath = join(bench.settings.folder, "rows.float64");
    writeFileSync(rowsPath, rows);
    await bench.pythonPeer("h5py", "take", { ...fixture, rowsPath, runs: 3 });
  },
};
