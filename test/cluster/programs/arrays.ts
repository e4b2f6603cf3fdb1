// Sharded arrays, against typed arrays that every rank computes in full.
import assert from "node:assert/strict";
import { existsSync, writeFileSync } from "node:fs";
import { join } from "node:path";
import { setTimeout } from "node:timers/promises";
import { MIB } from "../../../src/base/sizes.js";
import * as cluster from "../../../src/cluster/index.js";
import * as local from "../../../src/index.js";
import { assertSameBytes, seededBytes } from "../../support/bytes.js";
import { testDevices } from "../../support/devices.js";
import {
  assertHolds,
  counting,
  folder,
  last,
  rank,
  rejectsFrom,
  scenario,
  size,
} from "./scenarios.js";

const { arange, arrayEqual, empty, fromLocal, fromTypedArray, full, zeros } = cluster;
const several = { ranks: 2 };

for (const device of await testDevices()) {
  const options = { device, dtype: "int32" };

  await scenario(`makers fill uneven and empty shards on ${device.name}`, async () => {
    for (const count of [0, 1, 2, 10]) {
      await assertHolds(await arange(count, options), [count], counting(count));
      await assertHolds(await zeros([count, 3], options), [count, 3], new Int32Array(count * 3));
      await assertHolds(await full([count, 0], 7, options), [count, 0], new Int32Array(0));
      const values = counting(count * 4);
      await assertHolds(
        await fromTypedArray(values, [count, 2, 2], { device }),
        [count, 2, 2],
        values,
      );
    }
    await assertHolds(await full([], 7, options), [], Int32Array.of(7));
    const falling = await arange(-9, { ...options, start: 5, step: -3 });
    await assertHolds(falling, [5], Int32Array.of(5, 2, -1, -4, -7));
    const tenths = await arange(30, { device, dtype: "float64", start: 0.7, step: 0.1 });
    const expected = Float64Array.from({ length: 293 }, (_, index) => 0.7 + index * 0.1);
    await assertHolds(tenths, [293], expected);
    const halves = { device, dtype: "float16", start: 0.7, step: 0.1 };
    await assertHolds(
      await arange(30, halves),
      [293],
      await (await local.arange(30, halves)).toTypedArray(),
    );
  });

  await scenario(`reshape goes between any two shapes on ${device.name}`, async () => {
    const shapes = [[60], [1, 60], [2, 30], [5, 4, 3], [60, 1], [6, 10]];
    for (const from of shapes) {
      const array = await fromTypedArray(counting(60), from, { device });
      for (const to of shapes) await assertHolds(await array.reshape(to), to, counting(60));
    }
    const scalar = await (await full([1, 1], 9, options)).reshape([]);
    await assertHolds(scalar, [], Int32Array.of(9));
    await assertHolds(await scalar.reshape([-1]), [1], Int32Array.of(9));
    await assertHolds(
      await (await empty([0, 4], options)).reshape([7, 0]),
      [7, 0],
      new Int32Array(0),
    );
  });

  await scenario(`reshape moves nothing that is in place on ${device.name}`, async () => {
    const array = await arange(size * 6, options);
    const reshaped = await array.reshape([size * 2, 3]);
    assert.equal(reshaped.local.buffer.address, array.local.buffer.address);
    array.dispose();
    await assertHolds(reshaped, [size * 2, 3], counting(size * 6));
  });

  await scenario(`many windows move between ranks on ${device.name}`, async () => {
    const bytes = seededBytes(26 * MIB + 2);
    const array = await fromTypedArray(bytes, [2, bytes.length / 2], { device });
    await assertHolds(await array.reshape([-1]), [bytes.length], bytes);
  });

  await scenario(`fromLocal evens out what ranks bring on ${device.name}`, async () => {
    const before = (rank * (rank - 1)) / 2;
    const rows = await local.fromTypedArray(counting(rank * 6, before * 6), [rank * 3, 2], {
      device,
    });
    const total = (size * last) / 2;
    await assertHolds(await fromLocal(rows), [total * 3, 2], counting(total * 6));
  });

  await scenario(`set keeps each rank's part of a block on ${device.name}`, async () => {
    const array = await zeros([7, 3], options);
    await array.set(
      [1, 1],
      await local.fromTypedArray(counting(10, 1), [5, 2], { device: "host" }),
    );
    const expected = [0, 0, 0, 0, 1, 2, 0, 3, 4, 0, 5, 6, 0, 7, 8, 0, 9, 10, 0, 0, 0];
    await assertHolds(array, [7, 3], Int32Array.from(expected));
    const block = await local.zeros([2, 2], options);
    if (rank === 0) await assert.rejects(array.set([6, 0], block), { message: /does not fit/ });
  });

  await scenario(`arrayEqual sees a difference on any rank on ${device.name}`, async () => {
    const array = await arange(9, options);
    assert.equal(await arrayEqual(array, await arange(9, { device, dtype: "float32" })), true);
    assert.equal(await arrayEqual(array, await array.reshape([9, 1])), false);
    for (const index of [0, 4, 8]) {
      const changed = await fromTypedArray(counting(9).with(index, -1), [9], { device });
      assert.equal(await arrayEqual(array, changed), false);
    }
  });

  await scenario(`queued calls outlive their arrays on ${device.name}`, async () => {
    const array = await arange(12, options);
    const block = await local.full([12], 5, options);
    const calls = [array.gather(), array.set([0], block), array.gather(), array.reshape([1, 12])];
    block.dispose();
    array.dispose();
    const [before, , after, reshaped] = await Promise.all(calls);
    assertSameBytes(await before.toTypedArray(), counting(12));
    assertSameBytes(await after.toTypedArray(), new Int32Array(12).fill(5));
    await assertHolds(reshaped, [1, 12], new Int32Array(12).fill(5));
    await assert.rejects(array.gather(), { code: "DISPOSED" });
  });

  await scenario(`calls take their turn on a stream on ${device.name}`, async () => {
    const stream = device.createStream();
    const array = await zeros([6], options);
    stream.enqueue(() => setTimeout(20 * rank));
    array.local.fill(3, { stream });
    const gathering = array.gather({ stream });
    array.local.fill(4, { stream });
    await stream.synchronize();
    assertSameBytes(await (await gathering).toTypedArray(), new Int32Array(6).fill(3));
    if (rank === last)
      stream.enqueue(() => Promise.reject(new local.MillraceError("DEVICE", "bad kernel")));
    await rejectsFrom(last, "DEVICE", /bad kernel/, array.gather({ stream }));
    await stream.synchronize().catch(() => undefined);
  });
}

await scenario("fence waits for the earlier work of every rank", async () => {
  const { device, fence } = await cluster.getRuntime();
  const path = join(folder, "late");
  if (rank === last) {
    device.createStream().enqueue(async () => {
      await setTimeout(100);
      writeFileSync(path, "");
    });
  }
  await fence();
  assert.ok(existsSync(path));
});

await scenario("a mistake on one rank fails the call on all", async () => {
  const array = await arange(6);
  const wrongOnLast = (right, wrong) => (rank === last ? wrong : right);
  await rejectsFrom(last, "INVALID_ARGUMENT", /-2/, zeros(wrongOnLast([2], [-2])));
  await rejectsFrom(last, "INVALID_ARGUMENT", /\[4\]/, array.reshape(wrongOnLast([6], [4])));
  await rejectsFrom(
    last,
    "INVALID_ARGUMENT",
    /an NDArray/,
    arrayEqual(array, wrongOnLast(array, array.local)),
  );
  await rejectsFrom(
    last,
    "DEVICE",
    /cuda:99/,
    array.gather({ device: wrongOnLast("host", "cuda:99") }),
  );
  await assertHolds(await arange(3, { dtype: "int32" }), [3], counting(3));
});

await scenario(
  "ranks that disagree are told how",
  async () => {
    const differ = (promise, message) =>
      assert.rejects(promise, { code: "INVALID_ARGUMENT", message });
    await differ(zeros([rank === 0 ? 2 : 3]), /different shapes: rank 0 with \[2\]/);
    await differ(zeros([2], { dtype: rank === 0 ? "int8" : "bool" }), /different dtypes/);
    await differ(full([2], rank), /different values/);
    await differ(rank === 0 ? zeros([2]) : (await cluster.getRuntime()).fence(), /different calls/);
  },
  several,
);

await scenario(
  "an abort in the middle of an exchange stops every rank",
  async () => {
    const array = await zeros([size, 12 * MIB], { dtype: "uint8" });
    const controller = new AbortController();
    const onProgress = ({ bytes }) =>
      rank === last && bytes > 12 * MIB && controller.abort(new Error("enough"));
    await assert.rejects(array.gather({ signal: controller.signal, onProgress }), (error) =>
      rank === last ? error === controller.signal.reason : /enough/.test(error.message),
    );
    assert.equal(await arrayEqual(array, array), true);
  },
  several,
);
