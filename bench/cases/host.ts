/** The figures for a machine with no GPU: from a warm page cache into new host memory. */
import { fromFile } from "millrace/hdf5";
import type { Case } from "../suite/case.js";
import { DATASET, type FixtureName } from "../suite/fixtures.js";
import { programPath } from "../suite/settings.js";

interface HostCase {
  readonly name: string;
  /** By their titles. */
  readonly files: Readonly<Record<string, FixtureName>>;
  readonly targets: Readonly<Record<"h5py" | "h5wasm", number>>;
  readonly peerRuns: number;
}

function hostCase({ name, files, targets, peerRuns }: HostCase): Case {
  return {
    name,
    onHost: true,
    fixtures: Object.values(files),
    figures: Object.keys(files).flatMap((title) =>
      Object.entries(targets).map(([peer, atLeast]) => {
        return { title: `host ${title} : ${peer}`, ours: title, peer: `${peer} ${title}`, atLeast };
      }),
    ),
    async run(bench) {
      for (const [title, file] of Object.entries(files)) {
        const fixture = bench.fixture(file);
        await bench.readRate(title, fixture, () => fromFile(fixture.path, DATASET));
        const request = { ...fixture, runs: peerRuns };
        await bench.pythonPeer(`h5py ${title}`, "read_host", request);
        const parameters = [programPath("peers/h5wasm"), JSON.stringify(request)];
        await bench.peer(`h5wasm ${title}`, process.execPath, parameters);
      }
    },
  };
}

export const hostRead: Case = hostCase({
  name: "host-read",
  files: { read: "host-contiguous.h5" },
  targets: { h5py: 1, h5wasm: 4 },
  peerRuns: 5,
});

export const hostGzip: Case = hostCase({
  name: "host-gzip",
  files: { "gzip 1 MiB": "host-gzip-1m.h5", "gzip 64 KiB": "host-gzip-64k.h5" },
  targets: { h5py: 3.5, h5wasm: 4 },
  peerRuns: 3,
});
