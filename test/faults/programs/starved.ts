// Runs every operation with only a few descriptors to spare, and then again with plenty: what fails
// the first time must not stay broken. Usage: starved.js FOLDER SPARE
import assert from "node:assert/strict";
import { closeSync, openSync } from "node:fs";
import { join } from "node:path";
import { fromTypedArray, getDevice } from "../../../src/index.js";
import { assertSameBytes } from "../../support/bytes.js";
import { COLUMNS, expectedOf, operationsOn, ROWS, sampleBytes } from "../operations.js";
import { assertNamesCause, labelled } from "../trial.js";

const [folder, spare] = process.argv.slice(2);

function takeAllDescriptors() {
  const taken = [];
  try {
    for (;;) taken.push(openSync("/dev/null"));
  } catch (error) {
    assert.equal(error.code, "EMFILE");
  }
  return taken;
}

async function starvedThenFed(label, work) {
  const taken = takeAllDescriptors();
  taken.splice(0, Number(spare)).forEach(closeSync);
  const [{ reason }] = await Promise.allSettled([work()]);
  taken.forEach(closeSync);
  return labelled(label, () => {
    if (reason) assertNamesCause(reason, /EMFILE|too many open files/i);
    return work();
  });
}

const device = await getDevice();
console.log(device.name);
const bytes = sampleBytes(ROWS, 1);
const array = await fromTypedArray(bytes, [ROWS, COLUMNS], { device });
for (const [name, operation] of operationsOn(device)) {
  const { source, run } = operation;
  const path = join(folder, source ?? name);
  // Node remembers a failed import for good, so the code is loaded first: also that of a rewrite.
  for (const _ of ["new", "again"]) await run({ bytes, array, device, path });
  const read = await starvedThenFed(name, () => run({ bytes, array, device, path }));
  if (source) assertSameBytes(read, expectedOf(operation, bytes), name);
}
