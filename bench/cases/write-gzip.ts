/** Writing with gzip and shuffle. h5py is slow at it, so it gets less data; sizes compare on that. */
import { statSync } from "node:fs";
import { toFile } from "millrace/hdf5";
import { GIB, MIB } from "../../src/base/sizes.js";
import type { Case } from "../suite/case.js";
import { DATASET, GZIP_LEVEL, ROW_BYTES, ROW_LENGTH } from "../suite/fixtures.js";
import { checkOutput, freshOutput, makeSource, writeRate } from "../suite/writing.js";

const LAYOUT = {
  chunks: [MIB / ROW_BYTES, ROW_LENGTH],
  compression: "gzip",
  level: GZIP_LEVEL,
  shuffle: true,
} as const;

export const writeGzip: Case = {
  name: "write-gzip",
  fixtures: [],
  figures: [
    { title: "gzip write : h5py", ours: "ours", peer: "h5py", atLeast: 15 },
    { title: " its size : h5py's", ours: "size", peer: "h5py size", atMost: 1.05 },
  ],
  async run(bench) {
    const options = { ...LAYOUT, durable: false };
    const large = await makeSource(bench, "readings", bench.bytes(GIB));
    await writeRate(bench, "ours", large, options, 3);

    const bytes = bench.bytes(256 * MIB);
    const recordSize = (name: string, fileBytes: number): void =>
      bench.record(name, { unit: "MiB", samples: [fileBytes / MIB], parameters: { bytes } });
    const small = await makeSource(bench, "readings", bytes);
    const path = freshOutput(bench);
    await toFile(small.array, path, DATASET, options);
    recordSize("size", await checkOutput(bench, path, small));

    freshOutput(bench);
    await bench.pythonPeer("h5py", "write", { path, pattern: "readings", bytes, layout: LAYOUT });
    const written = statSync(path, { throwIfNoEntry: false });
    if (written) recordSize("h5py size", written.size);
    freshOutput(bench);
  },
};
