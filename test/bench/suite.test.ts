// The benchmark suite at a tiny scale: that it measures, checks bytes and survives failures.
import assert from "node:assert/strict";
import { closeSync, openSync, readFileSync, writeSync } from "node:fs";
import { join } from "node:path";
import { test } from "node:test";
import { CASES } from "../../bench/suite/catalog.js";
import { addMeasurements, verdictsOf } from "../../bench/suite/results.js";
import { projectRoot, temporaryFolder } from "../support/files.js";
import { runNode } from "../support/processes.js";
import { needsStandIns, standInEnvironment } from "../support/stand-ins.js";
import { ecosystemPython, needsProgram, needsPython, python } from "../support/tools.js";

const SCALE = "0.001";
const skip = needsPython(["h5py"]);
const folder = temporaryFolder();

async function runSuite(resultsName, parameters, env = {}) {
  const out = join(folder, resultsName);
  const places = ["--dir", folder, "--tmpfs", folder, "--out", out, "--python", python];
  const program = join(projectRoot, "dist/bench/run.js");
  const outcome = await runNode([program, ...places, "--scale", SCALE, ...parameters], { env });
  const results = JSON.parse(readFileSync(out, "utf8"));
  const measured = Object.fromEntries(results.measurements.map((each) => [each.key, each]));
  return { ...outcome, ...results, measured, out };
}

const needsHostPeers =
  needsPython(["h5py", "tensorstore", "fsspec", "aiohttp"], ecosystemPython) ||
  needsProgram("h5repack") ||
  needsProgram("curl");

test("without a GPU it measures the host beside its peers", { skip: needsHostPeers }, async () => {
  const parameters = ["--device=host", "--skip=host-cold", `--python=${ecosystemPython}`];
  const { status, stdout, stderr, figures, runs } = await runSuite("host.json", parameters);
  assert.equal(status, 0, stderr);
  const cases = CASES.filter(({ name, onHost }) => onHost && name !== "host-cold");
  const expected = cases.flatMap((each) => each.figures);
  assert.equal(figures.length, expected.length);
  for (const [index, { title, ours, peer }] of figures.entries()) {
    // Only what a read adds to the peak of memory can be nothing.
    const mayBeZero = ["memory", "growth"].includes(expected[index].ours) && peer === undefined;
    assert.ok((ours > 0 || (mayBeZero && ours === 0)) && stdout.includes(title), title);
    assert.equal(peer > 0, expected[index].peer !== undefined, title);
  }
  assert.match(runs[0].versions.h5py, /^\d/);
});

test("the GPU cases measure on a stand-in GPU", { skip: skip || needsStandIns }, async () => {
  const cases = [
    "contiguous",
    "small-reads",
    "gzip",
    "gzip-kinds",
    "decode-choice",
    "batches",
    "write",
  ];
  const parameters = ["--device=cuda", "--no-peers", ...cases];
  const { status, stderr, figures } = await runSuite("gpu.json", parameters, standInEnvironment());
  assert.equal(status, 0, stderr);
  assert.equal(figures.length, 36);
  for (const { title, ours } of figures) assert.ok(ours > 0, title);
});

test("a wrong byte fails its case on both sides, and only that one", { skip }, async () => {
  const first = await runSuite("merged.json", ["--device=host", "npy", "take"]);
  assert.equal(first.status, 0, first.stderr);

  const path = join(folder, `scale-${SCALE}`, "array.npy");
  const position = 5_000_001;
  const descriptor = openSync(path, "r+");
  writeSync(descriptor, Uint8Array.of(readFileSync(path)[position] ^ 1), 0, 1, position);
  closeSync(descriptor);
  const second = await runSuite("merged.json", ["--device=host", "npy", "streams"]);
  assert.equal(second.status, 1);
  assert.match(second.measured["npy/ours"].error, /wrong bytes/);
  assert.match(second.measured["npy/cupy/process"].error, /wrong bytes/);
  assert.equal(second.measured["npy/cupy"], undefined);
  assert.ok(second.measured["streams/ours"].value > 0);
  assert.deepEqual(second.measured["take/ours"], first.measured["take/ours"]);

  const chart = join(folder, "chart.svg");
  const drawn = await runNode([join(projectRoot, "dist/bench/chart.js"), second.out, chart]);
  assert.equal(drawn.status, 0, drawn.stderr);
  assert.match(readFileSync(chart, "utf8"), /Take random rows/);
  assert.doesNotMatch(readFileSync(chart, "utf8"), /Load \.npy/);
});

test("a figure keeps the ceiling of its own run when other cases are measured again", () => {
  const results = { runs: [], measurements: [] };
  const measure = (run, values) => {
    for (const [key, value] of Object.entries(values))
      addMeasurements(results, [{ key, value, run }]);
  };
  const shares = () =>
    verdictsOf(results, CASES)
      .filter(({ peerKey, ours }) => ours && peerKey === "ceiling/pinned copy")
      .map(({ ratio, acrossRuns }) => [ratio, acrossRuns]);
  measure("first", { "ceiling/pinned copy": 50, "contiguous/ours": 45, "streams/ours": 40 });
  measure("second", { "ceiling/pinned copy": 40, "streams/ours": 30 });
  assert.deepEqual(shares(), [
    [0.9, undefined],
    [0.75, undefined],
  ]);
  measure("third", { "ceiling/pinned copy": 20, "contiguous/ours": 10 });
  assert.deepEqual(shares(), [
    [0.5, undefined],
    [0.75, undefined],
  ]);
  assert.ok(results.measurements.every(({ run }) => run !== "first"));
});
