// Starts jobs under each MPI that is installed, on loopback and shared memory only.

import assert from "node:assert/strict";
import { spawnSync } from "node:child_process";
import { existsSync } from "node:fs";
import { basename, delimiter, join } from "node:path";
import { test } from "node:test";
import { fileURLToPath } from "node:url";
// Builds the stand-in GPU drivers once, and has every rank inherit them.
import { testDevices } from "../support/devices.js";
import { projectRoot, temporaryFolder } from "../support/files.js";
import { start } from "../support/processes.js";
import { buildStandIn, needsStandIns } from "../support/stand-ins.js";
import { skipUnless } from "../support/tools.js";

const PRELOAD = needsStandIns ? {} : { LD_PRELOAD: buildStandIn("loopback.cpp") };
const LOOPBACK = {
  openmpi: {
    ...PRELOAD,
    OMPI_MCA_pml: "ob1",
    OMPI_MCA_btl: "self,vader",
    OMPI_MCA_oob_tcp_if_include: "lo",
  },
  mpich: {
    ...PRELOAD,
    HYDRA_IFACE: "lo",
    UCX_TLS: "self,sm",
    FI_PROVIDER: "tcp",
    FI_TCP_IFACE: "lo",
  },
};
const FLAGS = {
  openmpi: ["--allow-run-as-root", "--oversubscribe", "--bind-to", "none"],
  mpich: [],
};

function familyOf(program) {
  const { stdout } = spawnSync(program, ["--version"], { encoding: "utf8" });
  if (/Open ?(MPI|RTE)/.test(stdout)) return "openmpi";
  return /HYDRA/.test(stdout) ? "mpich" : undefined;
}

function systemMpi(name, family) {
  const program = [`mpirun.${family}`, "mpirun"].find((each) => familyOf(each) === family);
  const skip = skipUnless(program, `${name} is not installed`);
  return { name, family, program, skip, env: LOOPBACK[family] };
}

/** An installation outside the system's folders, and its standard-ABI library if it has one. */
function mpisUnder(prefix) {
  const program = join(prefix, "bin", "mpirun");
  const family = familyOf(program);
  const own = { name: basename(prefix), family, program, skip: false, env: LOOPBACK[family] };
  const library = join(prefix, "lib", "libmpi_abi.so.1");
  if (!existsSync(library)) return [own];
  const env = { ...own.env, MILLRACE_MPI_LIBRARY: library };
  return [own, { ...own, name: `${own.name} with the standard ABI`, env }];
}

export const openMpi = systemMpi("Open MPI", "openmpi");
export const mpich = systemMpi("MPICH", "mpich");
export const systemMpis = [openMpi, mpich];
const prefixes = (process.env.MILLRACE_TEST_MPI_PREFIXES ?? "").split(delimiter).filter(Boolean);
export const allMpis = [...systemMpis, ...prefixes.flatMap(mpisUnder)];
/** A world of one, with no launcher. */
export const noMpi = { name: "no launcher", skip: false, env: {} };

/** Runs `node ...parameters` on `size` ranks. A job that hangs is stopped, and fails the test. */
export async function runJob(mpi, size, parameters, { env, ...options } = {}) {
  const launcher = mpi.program ? [mpi.program, ...FLAGS[mpi.family], "-n", String(size)] : [];
  const [program, ...rest] = [...launcher, process.execPath, ...parameters];
  const { child, finished } = start(program, rest, {
    cwd: projectRoot,
    env: { ...mpi.env, ...env },
    stdio: ["ignore", "pipe", "pipe"],
    // Unlike SIGKILL, this lets the launcher take its ranks with it.
    killSignal: "SIGTERM",
    ...options,
  });
  const result = await finished;
  assert.ok(!child.killed, `the job hung\n${result.stdout}${result.stderr}`);
  return result;
}

/** Runs module source, which can import "millrace/cluster", on `size` ranks. */
export function runSource(mpi, size, source, options) {
  return runJob(mpi, size, ["--input-type=module", "-e", source], options);
}

/** The JSON lines in a job's output. */
export function recordsIn(stdout) {
  return stdout
    .split(/\r?\n/)
    .filter((line) => line.startsWith("{"))
    .map((line) => JSON.parse(line));
}

/**
 * Declares a test that runs a program of `programs/` once, with a subtest for each of its
 * scenarios. `inspect` then gets the folder that the ranks shared, and the kinds of device tried.
 */
export function testScenarios(name, mpi, size, { inspect } = {}) {
  // GPU data reaches MPI through the host, so one MPI is enough to try every device.
  const env = mpi === openMpi ? {} : { MILLRACE_TEST_DEVICES: "host", MILLRACE_DEVICE: "host" };
  const path = fileURLToPath(new URL(`programs/${name}.js`, import.meta.url));
  test(`${name} on ${size} rank(s), ${mpi.name}`, { skip: mpi.skip }, async (context) => {
    const folder = temporaryFolder();
    const { status, stdout, stderr } = await runJob(mpi, size, [path, folder], { env });
    const records = recordsIn(stdout);
    for (const scenario of new Set(records.map((record) => record.scenario))) {
      await context.test(scenario, () => {
        const own = records.filter((record) => record.scenario === scenario);
        assert.deepEqual(
          own.filter((record) => record.error),
          [],
        );
        assert.equal(own.length, size);
      });
    }
    assert.equal(status, 0, stderr);
    assert.ok(records.length > 0, "the program ran no scenario");
    const kinds = mpi === openMpi ? (await testDevices()).map(({ kind }) => kind) : ["host"];
    await inspect?.(folder, context, [...new Set(kinds)]);
  });
}
