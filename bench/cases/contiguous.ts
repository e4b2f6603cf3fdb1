/** A contiguous dataset that h5py wrote, from a warm page cache, with default settings. */
import { fromFile } from "millrace/hdf5";
import { type Case, CEILING } from "../suite/case.js";
import { DATASET } from "../suite/fixtures.js";

export const contiguous: Case = {
  name: "contiguous",
  fixtures: ["contiguous.h5"],
  figures: [
    { title: "HDF5 read : ceiling", ours: "ours", peer: CEILING, atLeast: 0.9 },
    { title: "HDF5 read : h5py pinned", ours: "ours", peer: "h5py", atLeast: 10 },
  ],
  async run(bench) {
    const fixture = bench.fixture("contiguous.h5");
    await bench.readRate("ours", fixture, () => fromFile(fixture.path, DATASET));
    await bench.pythonPeer("h5py", "read_pinned", { ...fixture, runs: 3 });
  },
};
