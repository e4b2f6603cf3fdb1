import assert from "node:assert/strict";
import { it } from "node:test";
import { KIB, MIB } from "../../src/base/sizes.js";
import { getDevice, listDevices } from "../../src/index.js";
import { assertSameBytes, seededBytes } from "../support/bytes.js";
import {
  assertFails,
  assertHolds,
  bufferWith,
  devices,
  guardedMemory,
  holdUp,
  onEveryDevice,
} from "../support/conformance.js";

const SIZES = [0, 1, 3, 255, 4097, MIB + 1, 4 * MIB + 5];

it("every device is listed, and is found again by its name or its description", async () => {
  const listed = await listDevices();
  assert.equal(listed.at(-1).name, "host");
  for (const device of devices) {
    assert.equal(await getDevice(device.name), device);
    assert.equal(await getDevice(listed.find(({ name }) => name === device.name)), device);
  }
});

it("a device that is not there is an error, not a fallback", async () => {
  for (const name of ["cuda:99", "hip:99"]) {
    await assertFails(getDevice(name), "DEVICE", new RegExp(`no ${name}: .+`));
  }
  for (const name of ["gpu", "cuda:-1", "", 0, {}]) {
    await assertFails(getDevice(name), "INVALID_ARGUMENT");
  }
});

onEveryDevice("buffers", (device) => {
  it("upload and download any size at any offset", async () => {
    for (const [index, size] of SIZES.entries()) {
      const bytes = seededBytes(size + index, size).subarray(index);
      const { memory, check } = await guardedMemory(device, size, index);
      await memory.upload(bytes);
      await assertHolds(memory, bytes);
      await check(bytes, `${size} bytes`);
    }
  });

  it("upload from any view, to their start", async () => {
    const bytes = seededBytes(64);
    const shared = new Uint8Array(new SharedArrayBuffer(16));
    shared.set(bytes.subarray(8, 24));
    const views = [new Float64Array(bytes.buffer, 8, 2), new DataView(bytes.buffer, 8, 16), shared];
    for (const view of views) {
      const { memory, check } = await guardedMemory(device, 40);
      await memory.upload(view);
      await check(bytes.subarray(8, 24));
    }
  });

  it("fill exactly their range", async () => {
    for (const [index, size] of SIZES.entries()) {
      const { memory, check } = await guardedMemory(device, size, index);
      await memory.fill(index);
      await check(new Uint8Array(size).fill(index), `${size} bytes`);
    }
  });

  it("copy from every device", async () => {
    for (const other of devices) {
      for (const size of [0, 77, other === device ? MIB : 17 * MIB + 3]) {
        const bytes = seededBytes(size);
        using source = await bufferWith(other, bytes);
        const { memory, check } = await guardedMemory(device, size + 5, 3);
        await memory.copyFrom(source);
        await check(bytes, `${size} bytes from ${other}`);
      }
    }
  });

  it("copy between ranges that overlap, in either direction", async () => {
    const size = 2 * MIB + 9;
    const bytes = seededBytes(size + 100);
    using buffer = await bufferWith(device, bytes);
    for (const [to, from] of [
      [0, 100],
      [99, 2],
      [5, 5],
    ]) {
      await buffer.view(to, size).copyFrom(buffer.view(from, size));
      await assertHolds(buffer, bytes.copyWithin(to, from, from + size));
    }
  });

  it("have views that nest, and that end with their buffer", async () => {
    const bytes = seededBytes(100);
    const buffer = await bufferWith(device, bytes);
    const [inner, other] = [buffer.view(10).view(5, 20), buffer.view(0, 1)];
    assert.equal(inner.address, buffer.address + 15n);
    assert.equal(buffer.view(100).byteLength, 0);
    other.dispose();
    await assertFails(other.download(), "DISPOSED");
    await assertHolds(inner, bytes.subarray(15, 35));
    buffer.dispose();
    assert.ok(inner.disposed);
    await assertFails(inner.download(), "DISPOSED");
  });

  it("come many at once, aligned, apart, and each with its own life", async () => {
    const buffers = device.allocMany([1, 0, 257, 4 * KIB]);
    for (const [index, buffer] of buffers.entries()) await buffer.fill(index);
    buffers[1].dispose();
    for (const index of [0, 2, 3]) {
      using buffer = buffers[index];
      assert.equal(buffer.address % 256n, 0n);
      await assertHolds(buffer, new Uint8Array(buffer.byteLength).fill(index));
    }
  });

  it("wrap foreign memory without owning it", async () => {
    const bytes = seededBytes(4 * KIB);
    using owner = await bufferWith(device, bytes);
    const wrapped = device.wrap(owner.address + 7n, 100);
    await wrapped.fill(1);
    wrapped.dispose();
    await assertHolds(owner, bytes.fill(1, 7, 107));
    await assertFails(() => device.wrap(4096n, 16), "INVALID_ARGUMENT");
  });

  it("work the same after register()", async () => {
    const bytes = seededBytes(8 * KIB);
    using buffer = await bufferWith(device, bytes);
    assert.match((await buffer.register()).reason, /./);
    await assertHolds(buffer, bytes);
  });

  it("outlive their disposal while an operation needs them", async () => {
    const bytes = seededBytes(2 * MIB);
    const buffer = await bufferWith(device, bytes);
    await using stream = device.createStream();
    const proceed = holdUp(stream);
    const downloading = buffer.download({ stream });
    buffer.dispose();
    using successor = device.alloc(bytes.length);
    await successor.fill(0);
    await device.memoryInfo();
    proceed();
    assertSameBytes(await downloading, bytes);
  });

  it("refuse every use once disposed", async () => {
    using live = device.alloc(8);
    const buffer = device.alloc(8);
    buffer.dispose();
    buffer.dispose();
    const uses = [
      () => buffer.address,
      () => buffer.view(0, 1),
      () => buffer.fill(0),
      () => buffer.upload(new Uint8Array(1)),
      () => buffer.download(),
      () => buffer.copyFrom(live),
      () => live.copyFrom(buffer),
      () => buffer.register(),
    ];
    for (const use of uses) await assertFails(use, "DISPOSED", /buffer of 8 B/);
  });

  it("refuse bad arguments, and stay as they were", async () => {
    const { memory, check } = await guardedMemory(device, 8);
    using larger = device.alloc(9);
    const mistakes = [
      ...[-1, 1.5, Number.NaN, "8", undefined, 2 ** 53].map((size) => () => device.alloc(size)),
      ...[-1, 256, 0.5, "1"].map((value) => () => memory.fill(value)),
      ...[5, null, { signal: {} }, { onProgress: 1 }, { stream: {} }].map(
        (options) => () => memory.fill(0, options),
      ),
      () => memory.view(9),
      () => memory.view(4, 5),
      () => memory.view(-1, 1),
      () => memory.upload(new Uint8Array(9)),
      () => memory.upload([1]),
      () => memory.copyFrom(larger),
      () => memory.copyFrom(new Uint8Array(1)),
    ];
    for (const mistake of mistakes) await assertFails(mistake, "INVALID_ARGUMENT");
    await check([]);
  });

  it("report a lack of memory, and carry on", async () => {
    await assertFails(() => device.alloc(2 ** 50), "OUT_OF_MEMORY", /cannot allocate 1 PiB/);
    const { free, total } = await device.memoryInfo();
    assert.ok(free > 0 && free <= total);
    using buffer = await bufferWith(device, Uint8Array.of(1, 2));
    await assertHolds(buffer, Uint8Array.of(1, 2));
  });

  it("fail cleanly if the source is detached before its turn", async () => {
    const { memory, check } = await guardedMemory(device, 100);
    const bytes = new Uint8Array(100);
    using stream = device.createStream();
    const uploading = memory.upload(bytes, { stream });
    structuredClone(bytes.buffer, { transfer: [bytes.buffer] });
    await assertFails(uploading, "DISPOSED", /detached/);
    await check([]);
  });
});
