/** Float32 with gzip and shuffle, from the file to the finished array, decoded on each side of the bus. */
import { fromFile } from "millrace/hdf5";
import { GIB } from "../../src/base/sizes.js";
import type { Case } from "../suite/case.js";
import { DATASET } from "../suite/fixtures.js";

const FILES = { "1 MiB": "gzip-1m.h5", "64 KiB": "gzip-64k.h5" } as const;

export const gzip: Case = {
  name: "gzip",
  fixtures: Object.values(FILES),
  figures: Object.keys(FILES).flatMap((size) => [
    { title: `gzip ${size} CPU : h5py`, ours: `cpu ${size}`, peer: `h5py ${size}`, atLeast: 30 },
    { title: `gzip ${size} GPU : h5py`, ours: `gpu ${size}`, peer: `h5py ${size}`, atLeast: 100 },
  ]),
  async run(bench) {
    for (const [size, name] of Object.entries(FILES)) {
      const fixture = bench.fixture(name);
      await bench.readRate(`cpu ${size}`, fixture, () => fromFile(fixture.path, DATASET), 3);
      // h5py takes seconds for each GiB, at a steady rate, so it reads only the first.
      const request = { ...fixture, bytes: bench.bytes(GIB), runs: 1 };
      await bench.pythonPeer(`h5py ${size}`, "read_pinned", request);
    }
    // Last, because a fault on the GPU spoils the rest of the process.
    for (const [size, name] of Object.entries(FILES)) {
      const fixture = bench.fixture(name);
      const read = () => fromFile(fixture.path, DATASET, { decode: "device" });
      if (bench.onGpu) await bench.readRate(`gpu ${size}`, fixture, read);
      else bench.skip(`gpu ${size}`, "the device is the host");
    }
  },
};
