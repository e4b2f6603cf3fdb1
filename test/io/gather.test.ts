import assert from "node:assert/strict";
import { renameSync } from "node:fs";
import { it } from "node:test";
import fc from "fast-check";
import { GIB, KIB, MIB } from "../../src/base/sizes.js";
import { openFile } from "../../src/index.js";
import { assertSameBytes, seededBytes } from "../support/bytes.js";
import {
  assertFails,
  checkProperty,
  fileWith,
  guardedMemory,
  newPath,
  onEveryDevice,
  sampleFile,
} from "../support/conformance.js";

const { path, content } = sampleFile(8 * MIB + 11);

function packed(positions, length) {
  return Buffer.concat(
    Array.from(positions, (at) => content.subarray(Number(at), Number(at) + length)),
  );
}

function scattered(count, length) {
  const words = new Uint32Array(seededBytes(4 * count).buffer);
  return Float64Array.from(words, (word) => word % (content.length - length + 1));
}

/** Each range repeats, overlaps, adjoins, nearly adjoins, precedes or is far from the one before. */
const anyWalk = fc.constantFrom(1, 7, 512, 4096, 5000, 70_001).chain((length) => {
  const moves = [0, 1, length, length, length + 1, length + 4096, length + 4097, -length, 999_983];
  return fc.array(fc.constantFrom(...moves), { maxLength: 60, size: "max" }).map((steps) => {
    const room = content.length - length + 1;
    let position = 0;
    const positions = steps.map((step) => {
      position = (position + step + room) % room;
      return position;
    });
    return { length, positions };
  });
});

it("gather fills a typed array whose windows cut ranges", async () => {
  await using file = await openFile(path);
  for (const [count, length] of [
    [1700, 10_007],
    [3, 7 * MIB],
  ]) {
    const [positions, target] = [scattered(count, length), new Uint8Array(count * length)];
    assert.equal(await file.gather(target, positions, length), target.length);
    assertSameBytes(target, packed(positions, length));
  }
});

onEveryDevice("gather", (device) => {
  async function assertGathers(file, positions, length) {
    const { memory, check } = await guardedMemory(device, positions.length * length + 3, 1);
    assert.equal(await file.gather(memory, positions, length), positions.length * length);
    await check(packed(positions, length));
  }

  it("packs repeats, overlaps and neighbours, buffered or direct", async () => {
    await using buffered = await openFile(path, "r", { direct: false });
    await using direct = await openFile(path, "r", { direct: true }).catch(() => openFile(path));
    await checkProperty(
      fc.tuple(anyWalk, fc.boolean()),
      ([{ positions, length }, isDirect]) =>
        assertGathers(isDirect ? direct : buffered, positions, length),
      40,
    );
  });

  it("packs more ranges than a segment holds", async () => {
    await using file = await openFile(path, "r", { direct: false });
    await assertGathers(file, scattered(7000, 24), 24);
  });

  it("packs a list that is long enough for the largest groups", async () => {
    await using buffered = await openFile(path, "r", { direct: false });
    await assertGathers(buffered, scattered(20_000, 100), 100);
    await assertGathers(buffered, scattered(20_000, 100).sort(), 100);
  });

  it("reads the file that it opened, whatever its path has come to name", async () => {
    const name = fileWith(content);
    await using file = await openFile(name);
    renameSync(fileWith(new Uint8Array(content.length)), name);
    await assertGathers(file, scattered(3000, 512), 512);
  });

  it("names the range that the file is too short for", async () => {
    await using file = await openFile(path, "r", { direct: false });
    for (const count of [5, 3000]) {
      using target = device.alloc(count * 10);
      const last = content.length - 4;
      const positions = scattered(count, 10).with(count - 2, last);
      const message = new RegExp(`10 bytes were wanted at position ${last}, and only 4 are`);
      await assertFails(file.gather(target, positions, 10), "SHORT_READ", message);
    }
  });

  it("packs ranges that are longer than a piece or a block", async () => {
    await using file = await openFile(path);
    for (const length of [MIB, MIB + 1, 5 * MIB]) {
      await assertGathers(file, [content.length - length, 1, 1], length);
    }
  });

  it("takes any list of positions, and nothing", async () => {
    await using file = await openFile(path);
    await assertGathers(file, Uint32Array.of(9, 3), 2);
    await assertGathers(file, BigInt64Array.of(9n, 3n), 2);
    await assertGathers(file, [], 2);
    await assertGathers(file, [1, 2], 0);
  });

  it("reaches positions past 4 GiB, and has copied the list when it returns", async () => {
    await using file = await openFile(newPath(), "w+");
    const positions = [5 * GIB + 1, 1, 4 * GIB - 2];
    for (const [index, at] of positions.entries()) await file.write(packed([4 * index], 4), at);
    const { memory, check } = await guardedMemory(device, 12);
    const gathering = file.gather(memory, positions, 4);
    positions.fill(0);
    await gathering;
    await check(content.subarray(0, 12));
  });

  it("refuses bad ranges", async () => {
    await using file = await openFile(path);
    const { memory, check } = await guardedMemory(device, 8 * KIB);
    for (const positions of [[0, -1], [0.5], [Number.NaN], ["1"], 5, undefined, [0, 1, 2]]) {
      await assertFails(file.gather(memory, positions, 4 * KIB), "INVALID_ARGUMENT");
    }
    await assertFails(file.gather(memory, [0], -1), "INVALID_ARGUMENT", /length/);
    await check([]);
    using target = device.alloc(20);
    await assertFails(file.gather(target, [0, content.length - 9], 10), "SHORT_READ");
  });
});
