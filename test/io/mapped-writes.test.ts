// Workers that find a new file's lock taken write through a mapping of it.
import assert from "node:assert/strict";
import { closeSync, openSync, readFileSync, statSync } from "node:fs";
import { it } from "node:test";
import { MIB } from "../../src/base/sizes.js";
import { contiguousBox } from "../../src/device/box.js";
import { writePlan } from "../../src/engine/run.js";
import { toFile } from "../../src/formats/npy/index.js";
import { empty } from "../../src/index.js";
import { Storage } from "../../src/io/storage.js";
import { writeThroughMapping } from "../../src/native/file-mappings.js";
import { addressOf } from "../../src/native/pointers.js";
import { assertSameBytes, seededBytes } from "../support/bytes.js";
import { bufferWith, fileWith, newPath, onEveryDevice } from "../support/conformance.js";

const STAGED = { route: "staged" };
const content = seededBytes(41 * MIB + 7);
const old = seededBytes(7 * MIB, 2);

function writeMapped(path, flags, length, position) {
  const descriptor = openSync(path, flags);
  try {
    return writeThroughMapping(descriptor, addressOf(content), length, position);
  } finally {
    closeSync(descriptor);
  }
}

function overwritten(length, position) {
  const image = Buffer.alloc(Math.max(old.length, position + length));
  image.set(old);
  image.set(content.subarray(0, length), position);
  return image;
}

it("a mapped write changes its own bytes alone, at any position", () => {
  for (const [length, position] of [
    [1, 0],
    [2 * MIB, 2 * MIB],
    [3 * MIB + 1, 2 * MIB - 1],
    [4097, old.length - 4097],
  ]) {
    const path = fileWith(old);
    assert.equal(writeMapped(path, "r+", length, position), true);
    assertSameBytes(readFileSync(path), overwritten(length, position));
  }
});

it("a mapped write that cannot be made says so, and the process lives", () => {
  assert.equal(writeMapped(fileWith(old), "r+", 2 * MIB, old.length - MIB), false);
  assert.equal(writeMapped(fileWith(old), "r", MIB, 0), false);
});

it("bytes that a file already had are never written through a mapping", async () => {
  await using file = await Storage.open(fileWith(old), "r+", STAGED);
  const { length } = content;
  const use = { direction: "write", start: 0, end: length, byteLength: length, pieceCount: 1 };
  assert.equal((await file.access(use)).writeTurn, undefined);
  assert.equal(await file.size(), old.length);
});

onEveryDevice("mapped writes", (device) => {
  /** Writes as if another worker held the lock throughout. */
  async function writeOutOfTurn(length, position) {
    const path = fileWith(old);
    await using storage = await Storage.open(path, "r+", STAGED);
    const writeTurn = new Int32Array(new SharedArrayBuffer(4)).fill(1);
    const access = async (use) => ({ ...(await storage.access(use)), writeTurn });
    const file = { path, access, retain: () => storage.retain() };
    using memory = await bufferWith(device, content.subarray(0, length));
    await writePlan([{ kind: "region", file, memory, box: contiguousBox(0, position, length) }]);
    assertSameBytes(readFileSync(path), overwritten(length, position));
  }

  it("put every byte in its place", () => writeOutOfTurn(6 * MIB + 3, 2049));

  it("give way to pwrite where they fail", () => writeOutOfTurn(20 * MIB, 5));

  it("leave a large new file exactly as long as its content", async () => {
    const path = newPath();
    using array = await empty([content.length], { dtype: "uint8", device });
    await array.buffer.upload(content);
    await toFile(array, path, { durable: false });
    const headerLength = 10 + readFileSync(path).readUInt16LE(8);
    assert.equal(statSync(path).size, headerLength + content.length);
    assertSameBytes(readFileSync(path).subarray(headerLength), content);
  });
});
