// Under `ulimit -v` a read gives the right bytes or OUT_OF_MEMORY, and the process never aborts.
import assert from "node:assert/strict";
import { createHash } from "node:crypto";
import { join } from "node:path";
import { before, describe, test } from "node:test";
import { GIB, KIB, MIB } from "../../src/base/sizes.js";
import { THREAD_ADDRESS_SPACE } from "../../src/base/thread.js";
import { projectRoot, temporaryFolder } from "../support/files.js";
import { runScript, start } from "../support/processes.js";
import { needsPython, pluginPython, runPython } from "../support/tools.js";

const WRITE_FILE = `
import sys, h5py, hdf5plugin, numpy
values = numpy.arange(2**22, dtype="<i4")
with h5py.File(sys.argv[1], "w") as file:
    for name, options in {
        "gzip": dict(compression="gzip", compression_opts=1, shuffle=True),
        "zstd": hdf5plugin.Zstd(),
        "blosc": hdf5plugin.Blosc(cname="zstd", clevel=1),
        "bitshuffle": hdf5plugin.Bitshuffle(),
        "lz4": hdf5plugin.LZ4(),
        "lzf": dict(compression="lzf", fletcher32=True),
        "szip": dict(compression="szip"),
        "scaleoffset": dict(scaleoffset=0),
    }.items():
        file.create_dataset(name, data=values, chunks=(2**16,), **options)
`;
const NAMES = ["gzip", "zstd", "blosc", "bitshuffle", "lz4", "lzf", "szip", "scaleoffset"];
const values = Int32Array.from({ length: 2 ** 22 }, (_, index) => index);
const DIGEST = createHash("sha256").update(values).digest("hex");
const NO_LIBRARIES = { MILLRACE_LIBZSTD: "/missing.so", MILLRACE_LIBDEFLATE: "/missing.so" };
/** A thread of libuv maps a malloc arena of 64 MiB when it first allocates. This makes each do so. */
const USE_EVERY_THREAD = `
  const { pbkdf2 } = await import("node:crypto");
  const work = () => new Promise((done) => pbkdf2("", "", 50_000, 8, "sha256", done));
  await Promise.all(Array.from({ length: 8 }, work));`;
const path = join(temporaryFolder(), "filters.h5");

const PRELUDE = `
  import { createHash } from "node:crypto";
  import { readFileSync } from "node:fs";
  import { fromFile, open } from "millrace/hdf5";
  import { checkAddressSpace, spareAddressSpace } from "./dist/src/base/address-space.js";
  import { poolSize } from "./dist/src/engine/workers/pool.js";
  const mapped = () => 1024 * /VmSize:\\s+(\\d+)/.exec(readFileSync("/proc/self/status", "utf8"))[1];
  async function read(name) {
    try {
      const array = await fromFile(${JSON.stringify(path)}, name, { device: "host" });
      const values = await array.toTypedArray();
      array.dispose();
      return createHash("sha256").update(values).digest("hex");
    } catch (error) {
      return error.code + ": " + error.message;
    }
  }
  await (await open(${JSON.stringify(path)})).close();
  ${USE_EVERY_THREAD}
  const print = (value) => console.log(JSON.stringify(value));`;

async function runLimited(limit, source, env) {
  const node = [process.execPath, "--input-type=module", "-e", PRELUDE + source];
  const limited = ["-c", `ulimit -v ${Math.floor(limit / KIB)} && exec "$@"`, "sh", ...node];
  const options = { cwd: projectRoot, env: { MILLRACE_THREADS: "16", ...env } };
  const { status, signal, stdout, stderr } = await start("sh", limited, options).finished;
  assert.deepEqual([status, signal], [0, null], stderr);
  return JSON.parse(stdout);
}

function readUnder(limit, names, env) {
  const source = `
    const results = [];
    for (const name of ${JSON.stringify(names)}) results.push(await read(name));
    print({ results, workers: poolSize() });`;
  return runLimited(limit, source, env);
}

describe("under a limit on address space", {
  skip: needsPython(["hdf5plugin"], pluginPython),
}, () => {
  /** What Node and the library map before any work, which differs much between Node's versions. */
  let baseline = 0;

  before(async () => {
    runPython(["-c", WRITE_FILE, path], { interpreter: pluginPython });
    baseline = Number((await runScript(`${PRELUDE} print(mapped());`)).stdout);
  });

  for (const [workers, stated] of [
    [2, 2e9],
    [16, 6e9],
  ]) {
    test(`${workers} workers read every filter`, async () => {
      const env = { MILLRACE_THREADS: String(workers) };
      const limit = baseline + 256 * MIB + 2 * workers * (THREAD_ADDRESS_SPACE + 10 * MIB);
      const outcome = await readUnder(
        process.version.startsWith("v20.") ? stated : limit,
        NAMES,
        env,
      );
      assert.deepEqual(outcome, { results: NAMES.map(() => DIGEST), workers });
    });
  }

  test("the pool is smaller where there is less room", async () => {
    const limit = baseline + 160 * MIB + 2 * THREAD_ADDRESS_SPACE;
    const outcome = await readUnder(limit, ["gzip"], NO_LIBRARIES);
    assert.deepEqual(outcome, { results: [DIGEST], workers: 1 });
  });

  test("room for no worker is OUT_OF_MEMORY", async () => {
    const source = `
      const hog = new ArrayBuffer(spareAddressSpace() - ${THREAD_ADDRESS_SPACE - 8 * MIB});
      print([await read("gzip"), hog.byteLength]);`;
    const [result] = await runLimited(baseline + GIB, source);
    assert.match(result, /^OUT_OF_MEMORY: .*\(ulimit -v\) leaves no room for a worker thread/);
  });

  test("a pool whose room was taken goes on with the workers that fit, and recovers", async () => {
    const source = `
      poolSize();
      let hog = new ArrayBuffer(spareAddressSpace() - ${64 * MIB});
      const results = [await read("gzip")];
      hog = undefined;
      checkAddressSpace(${2 * GIB}, "the test");
      hog = new ArrayBuffer(spareAddressSpace() - ${2 * THREAD_ADDRESS_SPACE});
      print([...results, await read("gzip"), hog.byteLength]);`;
    const [starved, later] = await runLimited(baseline + 3 * GIB, source);
    assert.match(starved, /^OUT_OF_MEMORY/);
    assert.equal(later, DIGEST);
  });

  test("zstd without libzstd names that library where WebAssembly does not fit", async () => {
    const { results } = await readUnder(6 * GIB, ["zstd", "blosc", "gzip"], NO_LIBRARIES);
    assert.match(results[0], /^OUT_OF_MEMORY: .*install libzstd1/);
    assert.match(results[1], /^OUT_OF_MEMORY: .*install libzstd1/);
    assert.equal(results[2], DIGEST);
  });

  test("zstd without libzstd works where WebAssembly fits", async () => {
    const env = { ...NO_LIBRARIES, MILLRACE_THREADS: "1" };
    assert.deepEqual((await readUnder(16 * GIB, ["zstd"], env)).results, [DIGEST]);
  });

  test("a generous limit is not spent on WebAssembly", async () => {
    const source = `print([await read("gzip"), mapped()]);`;
    const [digest, mapped] = await runLimited(64 * GIB, source, { MILLRACE_THREADS: "2" });
    assert.equal(digest, DIGEST);
    assert.ok(mapped < baseline + 2 * GIB, `${mapped} bytes are mapped`);
  });
});
