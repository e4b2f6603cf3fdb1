/** A .npy file. */
import { fromFile } from "millrace/npy";
import type { Case } from "../suite/case.js";

export const npy: Case = {
  name: "npy",
  fixtures: ["array.npy"],
  figures: [{ title: "npy : cupy.load", ours: "ours", peer: "cupy", atLeast: 10 }],
  async run(bench) {
    const fixture = bench.fixture("array.npy");
    await bench.readRate("ours", fixture, () => fromFile(fixture.path));
    await bench.pythonPeer("cupy", "load_npy", { ...fixture, runs: 2 });
  },
};
