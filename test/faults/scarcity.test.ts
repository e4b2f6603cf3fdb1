// A system that lacks something: descriptors at first use, or O_DIRECT where we chose it ourselves.
import assert from "node:assert/strict";
import { closeSync, fsyncSync, openSync, writeFileSync } from "node:fs";
import { join } from "node:path";
import { describe, test } from "node:test";
import { fileURLToPath } from "node:url";
import { MIB } from "../../src/base/sizes.js";
import { getDevice, openFile } from "../../src/index.js";
import { evictFromCache } from "../../src/native/system.js";
import { assertSameBytes, seededBytes } from "../support/bytes.js";
import { hasRealGpu } from "../support/devices.js";
import { temporaryFolder } from "../support/files.js";
import { start } from "../support/processes.js";
import { needsStandIns } from "../support/stand-ins.js";
import { devicesUnderTest } from "./operations.js";
import { EFFECTS, FOR_EVER, withSeam } from "./seam.js";

const seam = withSeam();

for (const spare of [0, 5]) {
  const skip = hasRealGpu && "a real driver that starts without descriptors stays broken";
  test(`nothing stays broken after a first use with ${spare} descriptors`, { skip }, async () => {
    const program = fileURLToPath(new URL("./programs/starved.js", import.meta.url));
    const command = [process.execPath, program, temporaryFolder(), String(spare)];
    const limited = ["-c", 'ulimit -n 256 && exec "$@"', "sh", ...command];
    const { status, stdout, stderr } = await start("sh", limited).finished;
    assert.equal(status, 0, stderr);
    assert.equal(stdout.trim(), (await getDevice()).name);
  });
}

const bytes = seededBytes(9 * MIB + 5);

function writeUncached(path) {
  const descriptor = openSync(path, "w");
  writeFileSync(descriptor, bytes);
  fsyncSync(descriptor);
  evictFromCache(descriptor);
  closeSync(descriptor);
}

for (const device of await devicesUnderTest()) {
  describe(`direct: "auto" on ${device}`, { skip: needsStandIns }, () => {
    const REFUSALS = [
      ["direct open", "EINVAL"],
      ["direct open", "EMFILE"],
      ["direct read", "EINVAL"],
      ["direct read", "short"],
    ];
    for (const [kind, effect] of REFUSALS) {
      test(`goes on through the cache after ${effect} at ${kind}`, async (context) => {
        const path = join(temporaryFolder(), "cold");
        writeUncached(path);
        seam.watch(path);
        seam.arm(kind, 0, FOR_EVER, EFFECTS[effect]);
        const [file, buffer] = [await openFile(path), device.alloc(bytes.length)];
        await file.read(buffer);
        await file.close();
        assertSameBytes(await buffer.download(), bytes);
        if (seam.count("hit") === 0) context.skip("this file system keeps every page in memory");
      });
    }
  });
}
