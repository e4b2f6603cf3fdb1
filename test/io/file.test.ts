import assert from "node:assert/strict";
import { readFileSync, truncateSync } from "node:fs";
import { it } from "node:test";
import { GIB, KIB, MIB } from "../../src/base/sizes.js";
import { arange, empty, openFile, submitBatch } from "../../src/index.js";
import { assertSameBytes, bytesOf, seededBytes } from "../support/bytes.js";
import {
  assertFails,
  assertHolds,
  bufferWith,
  fileWith,
  GUARD,
  guardedMemory,
  isRealGpu,
  newPath,
  onEveryDevice,
  sampleFile,
} from "../support/conformance.js";

/** Around a page, the limits of the calling thread, a piece and a worker's block. */
const LENGTHS = [0, 1, 4095, 4096, 4097, 116 * KIB + 1, MIB - 1, MIB, MIB + 1, 4 * MIB + 65 * KIB];
/** Pairs of a position and a memory offset: aligned, ragged alike, and ragged differently. */
const ALIGNMENTS = [
  [0, 0],
  [4099, 3],
  [MIB - 1, 4096],
  [8192, 1],
];
const { path, content } = sampleFile(35 * MIB + 123);

function* everyRange() {
  for (const length of LENGTHS) {
    for (const [position, offset] of ALIGNMENTS) {
      yield { length, position, offset, label: `${length} bytes at ${position}, offset ${offset}` };
    }
  }
}

/** A direct open of a file system that has no direct I/O must fail by name. */
const refusal = await openFile(path, "r", { direct: true, route: "staged" }).then(
  (file) => file.close(),
  (error) => assertFails(Promise.reject(error), "UNSUPPORTED").then(() => error.message),
);

for (const direct of [false, true]) {
  const options = { skip: direct && refusal };

  onEveryDevice(direct ? "direct files" : "buffered files", (device) => {
    it("read any length at any alignment", options, async () => {
      await using file = await openFile(path, "r", { direct });
      for (const { length, position, offset, label } of everyRange()) {
        const { memory, check } = await guardedMemory(device, length, offset);
        assert.equal(await file.read(memory, position), length);
        await check(content.subarray(position, position + length), label);
      }
    });

    it("write any length at any alignment, and nothing around it", options, async () => {
      using source = await bufferWith(device, content.subarray(0, 5 * MIB));
      for (const { length, position, offset, label } of everyRange()) {
        const expected = new Uint8Array(position + length + 5000).fill(GUARD);
        const target = fileWith(expected);
        await using file = await openFile(target, "r+", { direct });
        assert.equal(await file.write(source.view(offset, length), position), length);
        expected.set(content.subarray(offset, offset + length), position);
        assertSameBytes(readFileSync(target), expected, label);
      }
    });

    it("copy a file of many blocks, to its exact length", options, async () => {
      const target = newPath();
      await using input = await openFile(path, "r", { direct });
      await using output = await openFile(target, "wx", { direct });
      using buffer = device.alloc(await input.size());
      await buffer.register();
      await input.read(buffer);
      await assertHolds(buffer, content);
      await output.write(buffer);
      assertSameBytes(readFileSync(target), content);
    });

    it("stop at the end of the file only if allowed", options, async () => {
      await using file = await openFile(path, "r", { direct });
      for (const [remaining, length] of [
        [10, 11],
        [0, 1],
        [-5000, 4096],
        [4096 + 123, 8192],
        [4096 + (content.length % 4096), 64 * 1024],
        [MIB + (content.length % 4096), 6 * MIB],
        [2 * MIB + 1, 6 * MIB],
      ]) {
        const position = content.length - remaining;
        const { memory, check } = await guardedMemory(device, length, 0);
        const count = await file.read(memory, position, { allowShort: true });
        assert.equal(count, Math.max(0, remaining));
        await assertFails(file.read(memory, position), "SHORT_READ", new RegExp(path));
        await check(content.subarray(position), `${remaining} bytes`);
      }
    });

    it("reach positions past 4 GiB", options, async () => {
      await using file = await openFile(newPath(), "w+", { direct });
      const bytes = content.subarray(0, 2 * MIB + 1);
      using source = await bufferWith(device, bytes);
      for (const position of [2 * GIB - 7, 4 * GIB - MIB, 9n * BigInt(GIB) + 1n]) {
        await file.write(source, position);
        assert.equal(await file.size(), Number(position) + bytes.length);
        const { memory, check } = await guardedMemory(device, bytes.length + 2);
        await file.read(memory, Number(position) - 2);
        await check(Buffer.concat([new Uint8Array(2), bytes]));
      }
    });

    it("serve many transfers at once", options, async () => {
      const target = newPath();
      await using input = await openFile(path, "r", { direct });
      await using output = await openFile(target, "w", { direct });
      const bounds = Array.from({ length: 41 }, (_, index) => 97 * index ** 3);
      const copies = bounds.slice(1).map(async (end, index) => {
        using buffer = device.alloc(end - bounds[index]);
        await input.read(buffer, bounds[index]);
        await output.write(buffer, bounds[index]);
      });
      await Promise.all(copies);
      assertSameBytes(readFileSync(target), content.subarray(0, bounds.at(-1)));
    });
  });
}

onEveryDevice("files", (device) => {
  it("move arrays", async () => {
    const target = newPath();
    await using file = await openFile(target, "w+");
    await file.write(await arange(1000, { dtype: "float32", device }), 3);
    using array = await empty([10, 100], { dtype: "float32", device });
    await file.read(array, 3);
    const expected = new Float32Array(1000).map((_, index) => index);
    assert.deepEqual(await array.toTypedArray(), expected);
    assertSameBytes(readFileSync(target).subarray(3), expected);
  });

  const skip = !isRealGpu(device) && "only a real GPU has the memory";
  it("fill and drain a buffer past 4 GiB", { skip }, async () => {
    const [size, mark] = [4 * GIB + 3 * MIB, seededBytes(2 * MIB)];
    const marks = [2 * GIB - MIB, 4 * GIB - MIB];
    await using file = await openFile(newPath(), "w+");
    await file.truncate(size);
    for (const position of marks) await file.write(mark, position);
    using buffer = device.alloc(size);
    await buffer.fill(GUARD);
    await assertHolds(buffer.view(size - 1), Uint8Array.of(GUARD));
    assert.equal(await file.read(buffer), size);
    for (const position of marks) await assertHolds(buffer.view(position, mark.length), mark);
    await assertHolds(buffer.view(size - MIB), new Uint8Array(MIB));
    await file.write(buffer.view(marks[1]), 0);
    const written = new Uint8Array(mark.length);
    await file.read(written);
    assertSameBytes(written, mark);
  });

  it("index an array past 4 GiB", { skip }, async () => {
    const length = 2 ** 32 + 1001;
    using array = await arange(length, { dtype: "uint8", device });
    using sparse = await array.slice([{ step: -(2 ** 31) - 1 }]);
    await assertHolds(sparse.buffer, Uint8Array.of(1000 % 256, 999 % 256, 998 % 256));
    using reversed = await array.slice("::-1");
    await assertHolds(reversed.buffer.view(length - 3), Uint8Array.of(2, 1, 0));
  });
});

for (const Memory of [ArrayBuffer, SharedArrayBuffer]) {
  it(`files move views of any ${Memory.name}`, async () => {
    const target = newPath();
    await using input = await openFile(path);
    await using output = await openFile(target, "w");
    for (const [View, length] of [
      [Uint8Array, 0],
      [DataView, 13],
      [Float64Array, 20_000],
      [Uint8Array, 33 * MIB + 1],
    ]) {
      const view = new View(new Memory(16 + length * (View.BYTES_PER_ELEMENT ?? 1)), 8, length);
      const expected = content.subarray(5, 5 + view.byteLength);
      assert.equal(await input.read(view, 5), view.byteLength);
      const margin = new Uint8Array(8);
      assertSameBytes(new Uint8Array(view.buffer), Buffer.concat([margin, expected, margin]));
      assert.equal(await output.write(view), view.byteLength);
      assertSameBytes(readFileSync(target), expected);
    }
    assert.equal(await input.read(new Uint8Array(new Memory(0))), 0);
  });

  it(`a short read leaves the rest of its ${Memory.name} alone`, async () => {
    await using file = await openFile(path, "r", { direct: false });
    const view = new Uint8Array(new Memory(18 * MIB)).fill(GUARD);
    const expected = bytesOf(view).slice();
    expected.set(content.subarray(-MIB));
    assert.equal(await file.read(view, content.length - MIB, { allowShort: true }), MIB);
    assertSameBytes(view, expected);
  });

  it(`a short read of a growing file counts only bytes that its ${Memory.name} has`, async () => {
    const view = new Uint8Array(new Memory(40 * MIB));
    const viaBatch = async (file, options) => {
      const request = { op: "read", file, buffer: view, allowShort: true };
      return (await submitBatch([request], options).results())[0].bytes;
    };
    const viaRead = (file, options) => file.read(view, 0, { ...options, allowShort: true });
    for (const read of [viaRead, viaBatch]) {
      const growing = fileWith(new Uint8Array(100));
      await using file = await openFile(growing);
      view.fill(GUARD);
      const count = await read(file, { onProgress: () => truncateSync(growing, view.length) });
      assert.ok(count >= 100);
      assertSameBytes(view.subarray(0, count), new Uint8Array(count));
    }
  });
}
