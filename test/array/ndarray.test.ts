import assert from "node:assert/strict";
import { it } from "node:test";
import fc from "fast-check";
import { DTYPE_NAMES, DTYPES, viewAs } from "../../src/array/dtype.js";
import { arange, empty, fromTypedArray, zeros } from "../../src/index.js";
import { assertSameBytes, seededBytes } from "../support/bytes.js";
import {
  assertFails,
  assertHolds,
  checkProperty,
  devices,
  onEveryDevice,
} from "../support/conformance.js";

const product = (shape) => shape.reduce((count, size) => count * size, 1);

async function randomArray(device, shape, dtype, seed) {
  const bytes = seededBytes(product(shape) * DTYPES[dtype].size, seed);
  return { bytes, array: await fromTypedArray(viewAs(dtype, bytes), shape, { dtype, device }) };
}

/** The flat indexes of all combinations of one index from each list, in C order. */
function flatIndexes(shape, lists) {
  return lists.reduce(
    (flat, list, axis) => flat.flatMap((outer) => list.map((index) => outer * shape[axis] + index)),
    [0],
  );
}

function indexesOf(entry, size) {
  const all = [...Array(size).keys()];
  if (entry === null) return all;
  if (typeof entry === "number") return [all.at(entry)];
  const { start, stop, step } = entry;
  // Going backwards is going forwards through the reversed axis, with mirrored bounds.
  const bounds = [start, stop].map((bound) =>
    bound === null ? undefined : step > 0 ? bound : ~bound,
  );
  return (step > 0 ? all : all.reverse()).slice(...bounds).filter((_, index) => index % step === 0);
}

function asText(entry) {
  if (typeof entry === "number") return entry;
  return entry === null ? ":" : [entry.start, entry.stop, entry.step].join(":");
}

const anyDType = fc.constantFrom(...DTYPE_NAMES);
const anySize = fc.constantFrom(1, 2, 3, 5, 8, 13, 21);

const selectedAxis = anySize.chain((size) => {
  const bound = fc.option(fc.integer({ min: -size - 2, max: size + 2 }), { freq: 2 });
  const slice = fc.record({ start: bound, stop: bound, step: fc.constantFrom(1, 1, 2, 3, -1, -2) });
  const entry = fc.oneof(
    fc.constant(null),
    fc.integer({ min: -size, max: size - 1 }),
    slice,
    slice,
  );
  return fc.record({ size: fc.constant(size), entry });
});

const blockAxis = fc.record({ before: fc.nat(3), size: anySize, after: fc.nat(3) });

onEveryDevice("arrays", (device) => {
  it("slice as plain indexing does", () =>
    checkProperty(
      fc.tuple(anyDType, fc.array(selectedAxis, { maxLength: 4 }), fc.boolean()),
      async ([dtype, axes, isText]) => {
        const [shape, entries] = [axes.map(({ size }) => size), axes.map(({ entry }) => entry)];
        const { array, bytes } = await randomArray(device, shape, dtype);
        using slice = await array.slice(isText ? entries.map(asText).join() : entries);
        array.dispose();
        const lists = entries.map((entry, axis) => indexesOf(entry, shape[axis]));
        const kept = lists.filter((_, axis) => typeof entries[axis] !== "number");
        assert.deepEqual(
          slice.shape,
          kept.map((list) => list.length),
        );
        assert.equal(slice.device, device);
        const { size } = DTYPES[dtype];
        const picked = flatIndexes(shape, lists).map((at) =>
          bytes.subarray(at * size, (at + 1) * size),
        );
        await assertHolds(slice.buffer, Buffer.concat(picked));
      },
      200,
    ));

  it("take a block from any device, and change nothing else", () =>
    checkProperty(
      fc.tuple(anyDType, fc.array(blockAxis, { maxLength: 3 }), fc.nat(devices.length - 1)),
      async ([dtype, axes, other]) => {
        const shape = axes.map(({ before, size, after }) => before + size + after);
        const whole = await randomArray(device, shape, dtype, 1);
        const block = await randomArray(
          devices[other],
          axes.map(({ size }) => size),
          dtype,
          2,
        );
        await whole.array.set(
          axes.map(({ before }) => before),
          block.array,
        );
        const lists = axes.map(({ before, size }) =>
          Array.from({ length: size }, (_, i) => before + i),
        );
        const { size } = DTYPES[dtype];
        for (const [from, to] of flatIndexes(shape, lists).entries()) {
          whole.bytes.set(block.bytes.subarray(from * size, (from + 1) * size), to * size);
        }
        await assertHolds(whole.array.buffer, whole.bytes);
      },
      100,
    ));

  it("slice what is larger than any window", async () => {
    const [rows, columns] = [1100, 1000];
    using array = (await arange(rows * columns, { dtype: "int32", device })).reshape([rows, -1]);
    using slice = await array.slice("::-1, 1::2");
    const expected = new Int32Array((rows * columns) / 2).map(
      (_, at) => (rows - 1 - Math.floor(at / 500)) * columns + 1 + 2 * (at % 500),
    );
    assertSameBytes(await slice.toTypedArray(), expected);
  });

  it("slice with more axes than a kernel takes at once", async () => {
    const rank = 12;
    using array = await arange(2 ** rank, { dtype: "int16", device });
    const selection = Array.from({ length: rank }, (_, axis) => (axis % 2 ? "::-1" : ":")).join();
    using slice = await array.reshape(Array(rank).fill(2)).slice(selection);
    const expected = new Int16Array(2 ** rank).map((_, index) => index ^ 0b010101010101);
    assertSameBytes(await slice.toTypedArray(), expected);
  });

  it("take a block that is their own memory", async () => {
    using array = (await arange(6, { dtype: "uint8", device })).reshape([2, 3]);
    await array.set([0, 0], array);
    assert.deepEqual([...(await array.toTypedArray())], [0, 1, 2, 3, 4, 5]);
  });

  it("copy to every device, their own included", async () => {
    for (const other of devices) {
      const { array, bytes } = await randomArray(device, [3, 5], "complex64");
      using copy = await array.to(other.name);
      await array.fill(0);
      array.dispose();
      assert.deepEqual(
        [copy.shape, copy.dtype, copy.device.name],
        [[3, 5], "complex64", other.name],
      );
      await assertHolds(copy.buffer, bytes);
    }
  });

  it("reshape without a copy", async () => {
    using array = await zeros([2, 6], { dtype: "uint8", device });
    const reshaped = array.reshape([3, -1, 2]);
    assert.deepEqual([reshaped.shape, reshaped.size, reshaped.byteLength], [[3, 2, 2], 12, 12]);
    await reshaped.fill(4);
    await assertHolds(array.buffer, new Uint8Array(12).fill(4));
  });

  it("work when they are empty", async () => {
    using array = await empty([3, 0, 2], { device });
    await array.fill(1);
    await array.set([1, 0, 0], await array.slice("1:"));
    assert.deepEqual((await array.slice("::-1, :, 0")).shape, [3, 0]);
    assert.deepEqual(await (await array.to("host")).toTypedArray(), new Float64Array(0));
  });

  it("refuse bad arguments, and stay as they were", async () => {
    const { array, bytes } = await randomArray(device, [4, 4], "int16");
    using block = await zeros([2, 2], { dtype: "int16", device });
    using floats = await zeros([2, 2], { dtype: "float16", device });
    const mistakes = [
      ...[[5], [-1, -1], [3, -1], "16"].map((shape) => () => array.reshape(shape)),
      ...["4", "0,0,0", "::0", "a", 3].map((selection) => () => array.slice(selection)),
      ...[[3, 0], [-1, 0], [0], [0.5, 0], 0].map((offsets) => () => array.set(offsets, block)),
      ...[floats, new Int16Array(4), null].map((other) => () => array.set([0, 0], other)),
      ...[0.5, 2 ** 15, "1", { re: 1, im: 1 }].map((value) => () => array.fill(value)),
      () => array.to("moon"),
    ];
    for (const mistake of mistakes) await assertFails(mistake, "INVALID_ARGUMENT");
    await assertHolds(array.buffer, bytes);
  });

  it("refuse every use once disposed", async () => {
    using live = await zeros([2], { device });
    const array = await zeros([2], { device });
    array.dispose();
    const uses = [
      () => array.reshape([2]),
      () => array.slice(":"),
      () => array.set([0], live),
      () => live.set([0], array),
      () => array.fill(0),
      () => array.to("host"),
      () => array.toTypedArray(),
    ];
    for (const use of uses) await assertFails(use, "DISPOSED");
  });
});
