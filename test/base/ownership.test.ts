import assert from "node:assert/strict";
import { getEventListeners } from "node:events";
import { test } from "node:test";
import { setImmediate as nextTurn } from "node:timers/promises";
import { onAbort } from "../../src/base/abort.js";
import { Lifetime } from "../../src/base/lifetime.js";
import { Limiter } from "../../src/base/limiter.js";
import { Recycler } from "../../src/device/recycler.js";

test("a disposed resource is released once, when its last user is done", async () => {
  let cleanups = 0;
  const lifetime = new Lifetime("the thing", () => void cleanups++);
  const first = lifetime.hold();
  const disposal = lifetime.dispose();
  assert.throws(() => lifetime.hold(), { code: "DISPOSED" });
  const second = lifetime.retain();
  first();
  first();
  await nextTurn();
  assert.equal(cleanups, 0);
  second();
  await Promise.all([disposal, lifetime.dispose()]);
  assert.equal(cleanups, 1);
  assert.throws(() => lifetime.retain(), { code: "DISPOSED" });
});

test("a limiter serves in order, and loses no capacity to failures", async () => {
  let created = 0;
  const limiter = new Limiter(2, () => {
    if (created++ === 0) throw new Error("not yet");
    return created;
  });
  const served = [];
  const use = (caller) =>
    limiter.use(async (item) => {
      served.push([caller, item]);
      await nextTurn();
      throw new Error("failed");
    });
  await Promise.allSettled(["a", "b", "c", "d", "e"].map(use));
  assert.deepEqual(served.join(" "), "b,2 c,3 d,2 e,3");
});

test("a signal has one listener while it is in use, and none afterwards", () => {
  const controller = new AbortController();
  const listeners = () => getEventListeners(controller.signal, "abort").length;
  const heard = [];
  const listen = (name) => onAbort(controller.signal, () => heard.push(name));
  const forgets = ["a", "b"].map(listen);
  assert.equal(listeners(), 1);
  for (const forget of forgets) forget();
  assert.equal(listeners(), 0);
  ["c", "d"].forEach(listen);
  controller.abort();
  assert.deepEqual(heard, ["c", "d"]);
});

test("the recycler reuses by size, and never what another process may have mapped", () => {
  const released = [];
  const recycler = new Recycler(64, (allocations) => released.push(...allocations));
  const [plain, spare, exported] = [{}, {}, { exported: true }].map((facts, address) => ({
    ...facts,
    address,
    byteLength: 8,
  }));
  for (const allocation of [spare, plain, exported]) recycler.give(allocation);
  assert.equal(recycler.take(16), undefined);
  assert.equal(recycler.take(8), plain);
  recycler.flush();
  assert.deepEqual(released, [exported, spare]);
  assert.equal(recycler.take(8), undefined);
});
