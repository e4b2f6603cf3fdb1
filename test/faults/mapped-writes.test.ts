// Faults under files so large that workers write them through mappings.
import assert from "node:assert/strict";
import { existsSync, readFileSync, statfsSync } from "node:fs";
import { release } from "node:os";
import { describe, test } from "node:test";
import { temporaryFolder } from "../support/files.js";
import { needsStandIns } from "../support/stand-ins.js";
import { eventually } from "./leaks.js";
import { devicesUnderTest, WRITERS } from "./operations.js";
import { EFFECTS, FOR_EVER, withSeam } from "./seam.js";
import { assertNamesCause, labelled, Trial } from "./trial.js";

const seam = withSeam();
process.env.MILLRACE_THREADS = "4";

/** A little over 32 MiB. */
const ROWS = 33_001;
const EXT4_MAGIC = 0xef53;
const HUGE_PAGE_SETTING = "/sys/kernel/mm/transparent_hugepage/enabled";
const MAPPING_WRITERS = ["hdf5.toFile, contiguous", "npy.toFile", "safetensors.toFile"];

/** The rule that the manual gives. Elsewhere the same writes must succeed without a mapping. */
const systemMaps =
  statfsSync(temporaryFolder()).type === EXT4_MAGIC &&
  release().localeCompare("6.18", "en", { numeric: true }) >= 0 &&
  existsSync(HUGE_PAGE_SETTING) &&
  !readFileSync(HUGE_PAGE_SETTING, "utf8").includes("[never]");

const everyMapping = (effect) => ["mapped write", 0, FOR_EVER, EFFECTS[effect]];

/** Each rule is a kind of call, how many to let through, how many to hit, and the effect. */
const FAULTS = [
  { name: "no fault", rules: [] },
  { name: "a sandbox forbids the call", rules: [everyMapping("EPERM")] },
  { name: "the copies stop half way", rules: [everyMapping("short")] },
  {
    name: "the file cannot be extended",
    rules: [["reserve", 1, FOR_EVER, EFFECTS.EOPNOTSUPP]],
    preventsMapping: true,
  },
  {
    name: "the disk is full",
    rules: [everyMapping("EFAULT"), ["write", 2, FOR_EVER, EFFECTS.ENOSPC]],
    cause: /^IO .*ENOSPC/,
  },
  { name: "the pages never reach the disk", rules: [["sync", 0, 1, EFFECTS.EIO]], cause: /EIO/ },
];

/** Holds back the worker that has the file's lock, so that the others are sure to find it taken. */
function watch(trial, expectsMapping) {
  seam.watch(trial.folder);
  if (expectsMapping) seam.arm("large transfer", 0, 1, EFFECTS.overtaken);
}

async function inject(trial, { rules, cause, preventsMapping }) {
  const expectsMapping = systemMaps && !preventsMapping;
  let mappedWrites = 0;
  const arm = () => {
    watch(trial, expectsMapping);
    for (const rule of rules) seam.arm(...rule);
  };
  const disarm = () => {
    mappedWrites = seam.count("mapped write");
    seam.watch("");
  };
  const judge = cause && ((error) => assertNamesCause(error, cause));
  assert.equal(await trial.run({ arm, disarm, judge }), !cause, "whether the write succeeded");
  assert.equal(mappedWrites > 0, expectsMapping, "whether it used a mapping");
}

/** The first `pwrite` stalls until after the abort, so the write cannot finish before it. */
async function abortAmidWrites(trial) {
  const controller = new AbortController();
  let aborting = Promise.resolve();
  const arm = () => {
    seam.watch(trial.folder);
    seam.arm("large transfer", 0, 1, EFFECTS.stall);
    const awaited = systemMaps ? "mapped write" : "large transfer";
    aborting = eventually(() => assert.ok(seam.count(awaited) > 0)).finally(() => {
      controller.abort();
      seam.watch("");
    });
  };
  const judge = (error) => assert.equal(error, controller.signal.reason);
  const fault = { arm, disarm: () => aborting, judge };
  assert.equal(await trial.run(fault, { signal: controller.signal }), false);
}

for (const device of await devicesUnderTest()) {
  describe(`faults under mapped writes, on ${device}`, { skip: needsStandIns }, () => {
    for (const name of MAPPING_WRITERS) {
      test(name, async () => {
        const trial = await Trial.begin(WRITERS[name], device, ROWS);
        await labelled("an abort", () => abortAmidWrites(trial));
        for (const fault of FAULTS) await labelled(fault.name, () => inject(trial, fault));
        await trial.run();
        trial.dispose();
      });
    }
  });
}
