/** Uncompressed chunks of 1 MiB: blocks of whole rows, and 512 x 512 tiles of a square. */
import { fromFile } from "millrace/hdf5";
import { type Case, CEILING } from "../suite/case.js";
import { DATASET } from "../suite/fixtures.js";

const FILES = { rows: "rows.h5", tiles: "tiles.h5" } as const;

export const chunks: Case = {
  name: "chunks",
  fixtures: Object.values(FILES),
  figures: Object.keys(FILES).map((kind) => {
    return { title: `chunks as ${kind} : ceiling`, ours: kind, peer: CEILING, atLeast: 0.7 };
  }),
  async run(bench) {
    for (const [kind, name] of Object.entries(FILES)) {
      const fixture = bench.fixture(name);
      await bench.readRate(kind, fixture, () => fromFile(fixture.path, DATASET));
    }
  },
};
