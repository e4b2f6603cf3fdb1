import assert from "node:assert/strict";
import { readdirSync } from "node:fs";
import { join } from "node:path";
import { test } from "node:test";
import { projectRoot, temporaryFolder } from "../support/files.js";
import { needsPython, runPython } from "../support/tools.js";
import { mpich, noMpi, openMpi, runJob, runSource, systemMpis, testScenarios } from "./jobs.js";

const CHECK_WITH_H5PY = `
import glob, sys, h5py, numpy
paths = glob.glob(sys.argv[1] + "/*.h5")
for path in paths:
    with h5py.File(path) as file:
        values = file["a/data"][()]
        assert numpy.array_equal(values.ravel(), numpy.arange(values.size)), path
print(len(paths))`;

/** The layouts that programs/writing.ts writes from each kind of device. */
const FILE_COUNTS = { host: 30, cuda: 10, hip: 10 };

function inspect(folder, context, deviceKinds) {
  const count = deviceKinds.reduce((sum, kind) => sum + FILE_COUNTS[kind], 0);
  return context.test("h5py reads the files", { skip: needsPython(["h5py"]) }, () => {
    assert.equal(Number(runPython(["-c", CHECK_WITH_H5PY, join(folder, "written")])), count);
  });
}

for (const [mpi, size] of [
  [noMpi, 1],
  [openMpi, 3],
  [mpich, 4],
]) {
  testScenarios("writing", mpi, size, { inspect });
  testScenarios("reading", mpi, size);
}

for (const mpi of systemMpis) {
  test(`a rank that is killed while writing leaves the old file, ${mpi.name}`, {
    skip: mpi.skip,
  }, async () => {
    const env = { FILE: join(temporaryFolder(), "x.h5") };
    const start = `
      import { arange, arrayEqual, fromFile, getRuntime, toFile } from "millrace/cluster";
      const { rank } = await getRuntime();
      const [path, old] = [process.env.FILE, await arange(5)];`;
    const killed = await runSource(
      mpi,
      2,
      `${start}
      await toFile(old, path, "data");
      const onProgress = () => rank === 1 && process.kill(process.pid, "SIGKILL");
      await toFile(await arange(1000), path, "data", { parts: 2, onProgress });`,
      { env },
    );
    assert.notEqual(killed.status, 0);
    const next = await runSource(
      mpi,
      3,
      `${start}
      if (!(await arrayEqual(old, await fromFile(path, "data")))) process.exit(3);
      await toFile(old, path, "data");`,
      { env },
    );
    assert.equal(next.status, 0, next.stderr);
    assert.deepEqual(readdirSync(join(env.FILE, "..")), ["x.h5"]);
  });
}

const EXAMPLES = {
  "hdf5-roundtrip": "HDF5 ROUND TRIP OK",
  "hdf5-batched-read": "HDF5 BATCHED READ OK",
};
const WORLDS = [
  [noMpi, 1],
  [openMpi, 1],
  ...systemMpis.flatMap((mpi) => [
    [mpi, 2],
    [mpi, 3],
  ]),
];

for (const [example, line] of Object.entries(EXAMPLES)) {
  for (const [mpi, size] of WORLDS) {
    test(`${example} on ${size} rank(s), ${mpi.name}`, { skip: mpi.skip }, async () => {
      const cwd = temporaryFolder();
      const script = join(projectRoot, `dist/examples/${example}.js`);
      const { status, stdout, stderr } = await runJob(mpi, size, [script], { cwd });
      assert.deepEqual([status, stdout.trim(), readdirSync(cwd)], [0, line, []], stderr);
    });
  }
}
