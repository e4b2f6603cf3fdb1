// Memory that JavaScript takes away during a transfer, and resources that a program forgets.
import assert from "node:assert/strict";
import { readdirSync, readFileSync, writeFileSync } from "node:fs";
import { join } from "node:path";
import { describe, test } from "node:test";
import { MIB } from "../../src/base/sizes.js";
import * as hdf5 from "../../src/formats/hdf5/index.js";
import { fromTypedArray, openFile, submitBatch } from "../../src/index.js";
import { assertSameBytes, seededBytes } from "../support/bytes.js";
import { temporaryFolder } from "../support/files.js";
import { collectGarbage, eventually, openPaths, trackLoans } from "./leaks.js";
import { devicesUnderTest } from "./operations.js";

/** More than the windows that are under way at once, so that there is a middle to interfere in. */
const LENGTH = 36 * MIB;
const bytes = seededBytes(LENGTH);
const source = join(temporaryFolder(), "source");
writeFileSync(source, bytes);

const warnings = [];
process.on("warning", (warning) => warnings.push(warning.message));

async function withFile(flags, use) {
  const file = await openFile(flags === "r" ? source : `${source}.copy`, flags);
  return use(file).finally(() => file.close());
}

async function inBatch(op, file, buffer, options) {
  const [{ error }] = await submitBatch([{ op, file, buffer, position: 0 }], options).results();
  if (error) throw error;
}

function newArray(options) {
  const array = new Uint8Array(new ArrayBuffer(LENGTH, options));
  array.set(bytes);
  return array;
}

const devices = await devicesUnderTest();
const TRANSFERS = {
  "file.read": (array, options) => withFile("r", (file) => file.read(array, 0, options)),
  "file.write": (array, options) => withFile("w", (file) => file.write(array, 0, options)),
  "file.gather": (array, options) =>
    withFile("r", (file) => file.gather(array, [0, LENGTH / 2], LENGTH / 2, options)),
  // A batch reports only whole requests, so this one is disturbed as soon as it has begun.
  "a batch": (array, { onProgress }) =>
    withFile("r", (file) => Promise.all([inBatch("read", file, array), onProgress()])),
  async upload(array, options) {
    const buffer = devices.at(-1).alloc(LENGTH);
    await buffer.upload(array, options).finally(() => buffer.dispose());
  },
};

describe("a typed array in mid-transfer", () => {
  for (const [name, transfer] of Object.entries(TRANSFERS)) {
    test(`is detached under ${name}: its new owner's bytes are left alone`, async () => {
      const array = newArray();
      let moved = null;
      const onProgress = () => {
        moved ??= structuredClone(array, { transfer: [array.buffer] }).fill(0);
      };
      await assert.rejects(transfer(array, { onProgress }), { code: "DISPOSED" });
      assertSameBytes(moved, new Uint8Array(LENGTH));
    });

    test(`shrinks under ${name}`, async () => {
      const array = newArray({ maxByteLength: LENGTH });
      const onProgress = () => array.buffer.resize(1);
      await assert.rejects(transfer(array, { onProgress }), { code: "DISPOSED" });
    });
  }

  test("grows: only its first length is filled", async () => {
    const array = new Uint8Array(new ArrayBuffer(LENGTH - MIB, { maxByteLength: LENGTH }));
    const count = await TRANSFERS["file.read"](array, {
      onProgress: () => array.buffer.resize(LENGTH),
    });
    assert.equal(count, LENGTH - MIB);
    assertSameBytes(array, Buffer.concat([bytes.subarray(0, count), Buffer.alloc(MIB)]));
  });

  test("is all that the program has let go of: it is not collected", async () => {
    const shared = () => {
      const array = new Uint8Array(new SharedArrayBuffer(LENGTH));
      array.set(bytes);
      return array;
    };
    const onDevice = (device) => () => fromTypedArray(bytes, [LENGTH], { device });
    for (const make of [newArray, shared, ...devices.map(onDevice)]) {
      const collecting = setInterval(collectGarbage, 20);
      await withFile("w", async (file) => file.write(await make(), 0)).finally(() =>
        clearInterval(collecting),
      );
      assertSameBytes(readFileSync(`${source}.copy`), bytes);
    }
  });
});

function afterCollection(check) {
  return eventually(() => {
    collectGarbage();
    check();
    // Node warns of a file that it has had to close itself, and later releases throw.
    assert.deepEqual(warnings, []);
  });
}

for (const device of devices) {
  describe(`what is forgotten on ${device}`, () => {
    test("buffers, arrays and streams are freed", async () => {
      const loans = trackLoans(device);
      await (async () => {
        const stream = device.createStream();
        await device.alloc(MIB).view(8).fill(1, { stream });
        device.allocMany([10, MIB]);
        (await fromTypedArray(bytes.subarray(0, 64), [64], { device })).reshape([8, 8]);
        assert.ok(loans.length > 0);
      })();
      await afterCollection(() => assert.equal(loans.length, 0));
    });

    test("a view keeps its memory", async () => {
      const view = device.alloc(2 * MIB).view(MIB);
      await view.upload(bytes.subarray(0, MIB));
      for (let turn = 0; turn < 3; turn++) {
        collectGarbage();
        await device.alloc(2 * MIB).fill(0);
      }
      assertSameBytes(await view.download(), bytes.subarray(0, MIB));
    });

    test("files, batch loops and writers are closed, and a draft is removed", async () => {
      const folder = temporaryFolder();
      const array = await fromTypedArray(bytes.subarray(0, 64), [8, 8], { device });
      const path = join(folder, "whole.h5");
      await hdf5.toFile(array, path, "data");
      await (async () => {
        await openFile(path);
        await (await hdf5.open(path)).dataset("data");
        await hdf5.fromFileBatched(path, "data", [1, 8], { device }).next();
        await (await hdf5.create(join(folder, "draft.h5"))).append("data", array);
        await (await hdf5.create(join(folder, "parts.h5"))).write("data", array, { parts: 2 });
      })();
      await afterCollection(() => {
        assert.deepEqual(openPaths(folder), []);
        assert.deepEqual(readdirSync(folder), ["whole.h5"]);
      });
    });
  });
}
