// Small reads through the ring: every alignment, many at once, and an idle pool.
import assert from "node:assert/strict";
import { it, test } from "node:test";
import { KIB, MIB } from "../../src/base/sizes.js";
import { MAX_SMALL_READ_BYTES } from "../../src/engine/ring/layout.js";
import { openFile, submitBatch } from "../../src/index.js";
import { evictFromCache } from "../../src/native/system.js";
import { assertSameBytes } from "../support/bytes.js";
import {
  assertFails,
  assertHolds,
  GUARD,
  onEveryDevice,
  sampleFile,
} from "../support/conformance.js";
import { pick, seededRandom } from "../support/fuzz.js";
import { runScript } from "../support/processes.js";

const { path, content } = sampleFile(8 * MIB);
const LENGTHS = [1, 2, 15, 16, 17, 31, 100, 4 * KIB, 4 * KIB + 1, 9001];
const LONG_LENGTHS = [MAX_SMALL_READ_BYTES - 1, MAX_SMALL_READ_BYTES, MAX_SMALL_READ_BYTES + 1];

/** Reads at random places, into one buffer with gaps between them, and what it must then hold. */
async function randomReads(device, file, count, seed) {
  const random = seededRandom(seed);
  let end = 0;
  const ranges = Array.from({ length: count }, () => {
    const length = pick(random, random(12) === 0 ? LONG_LENGTHS : LENGTHS);
    end += random(20) + length;
    return { offset: end - length, length, position: random(content.length - length) };
  });
  const whole = device.alloc(end + 16);
  await whole.fill(GUARD);
  const expected = new Uint8Array(whole.byteLength).fill(GUARD);
  const requests = ranges.map(({ offset, length, position }) => {
    expected.set(content.subarray(position, position + length), offset);
    return { op: "read", file, buffer: whole.view(offset, length), position };
  });
  return { requests, check: () => assertHolds(whole, expected).finally(() => whole.dispose()) };
}

async function assertBatch(device, file, count, seed) {
  const { requests, check } = await randomReads(device, file, count, seed);
  const outcomes = (await submitBatch(requests).results()).map(({ status, bytes }) => [
    status,
    bytes,
  ]);
  assert.deepEqual(
    outcomes,
    requests.map(({ buffer }) => ["complete", buffer.byteLength]),
  );
  await check();
}

async function assertLoneReads(device, file, count, seed) {
  const { requests, check } = await randomReads(device, file, count, seed);
  await Promise.all(requests.map(({ buffer, position }) => file.read(buffer, position)));
  await check();
}

async function assertGather(device, file, count, seed) {
  const [random, length] = [seededRandom(seed), LENGTHS[seed % LENGTHS.length]];
  const positions = Array.from({ length: count }, () => random(content.length - length));
  using target = device.alloc(count * length);
  await file.gather(target, positions, length);
  await assertHolds(
    target,
    Buffer.concat(positions.map((at) => content.subarray(at, at + length))),
  );
}

onEveryDevice("small reads", (device) => {
  for (const isCold of [false, true]) {
    it(`land whole, side by side, from a ${isCold ? "cold" : "warm"} cache`, async () => {
      await using file = await openFile(path);
      await file.sync();
      for (const [seed, count] of [1, 2, 8, 9, 33, 128, 1024, 3000].entries()) {
        if (isCold) evictFromCache(file.storage.descriptor);
        const ways = [assertBatch, assertLoneReads, assertGather, assertBatch];
        await Promise.all(ways.map((way, number) => way(device, file, count, 10 * number + seed)));
      }
    });
  }

  it("follow one another, as batches of a loader do", async () => {
    await using file = await openFile(path);
    for (let seed = 0; seed < 150; seed++) await assertBatch(device, file, 1 + (seed % 130), seed);
  });

  it("stop when they are canceled, and leave the ring usable", async () => {
    await using file = await openFile(path);
    const { requests } = await randomReads(device, file, 20_000, 1);
    const small = requests.filter(({ buffer }) => buffer.byteLength <= MAX_SMALL_READ_BYTES);
    const batch = submitBatch(small, { onProgress: () => batch.cancel() });
    const [results] = await Promise.all([batch.results(), assertBatch(device, file, 2000, 2)]);
    const statuses = new Set(results.map(({ status }) => status));
    assert.deepEqual([...statuses].sort(), ["canceled", "complete"]);
    for (const { index, status } of results.filter((_, place) => place % 97 === 0)) {
      const { buffer, position } = small[index];
      const expected = content.slice(position, position + buffer.byteLength);
      await assertHolds(buffer, status === "complete" ? expected : expected.fill(GUARD));
    }
  });

  it("fail a gather that leaves the file", async () => {
    await using file = await openFile(path);
    using target = device.alloc(3 * 100);
    await assertFails(file.gather(target, [0, content.length - 1, 50_000], 100), "SHORT_READ");
  });
});

test("a typed array that is detached meanwhile fails its request alone", async () => {
  await using file = await openFile(path);
  const targets = [new Uint8Array(100), new Uint8Array(100), new Uint8Array(100)];
  const batch = submitBatch(targets.map((buffer) => ({ op: "read", file, buffer, position: 5 })));
  structuredClone(targets[1].buffer, { transfer: [targets[1].buffer] });
  const codes = (await batch.results()).map(({ error }) => error?.code);
  assert.deepEqual(codes, [undefined, "DISPOSED", undefined]);
  for (const index of [0, 2]) assertSameBytes(targets[index], content.subarray(5, 105));
});

test("a loop of cached reads lets timers run", async () => {
  await using file = await openFile(path);
  let hasFired = false;
  setTimeout(() => {
    hasFired = true;
  }, 1);
  let count = 0;
  for (; !hasFired && count < 1e6; count++) await file.read(new Uint8Array(8), count);
  assert.ok(hasFired);
});

test("an idle pool sleeps, and wakes for the next batch", async () => {
  const script = `
    import { readdirSync, readFileSync } from "node:fs";
    import { setTimeout as sleep } from "node:timers/promises";
    import { getDevice, openFile, submitBatch } from "millrace";
    const [file, device] = [await openFile(${JSON.stringify(path)}), await getDevice("host")];
    const requests = Array.from({ length: 4096 }, (_, index) =>
      ({ op: "read", file, buffer: device.alloc(512), position: 1024 * index }));
    const countDone = async () =>
      (await submitBatch(requests).results()).filter(({ status }) => status === "complete").length;
    await file.read(device.alloc(${content.length}));
    await countDone();
    const countAwake = () => readdirSync("/proc/self/task").filter((thread) =>
      /\\) R /.test(readFileSync("/proc/self/task/" + thread + "/stat", "utf8"))).length;
    // Only this thread may be running. One that spins never stops being so.
    for (let quiet = 0; quiet < 20; await sleep(5)) quiet = countAwake() === 1 ? quiet + 1 : 0;
    console.log(await countDone());`;
  const { stdout, stderr } = await runScript(script, { env: { MILLRACE_THREADS: "4" } });
  assert.equal(stdout, "4096\n", stderr);
});

test("a worker that dies in a read fails what it had, and no more", async () => {
  const script = `
    import { getDevice, openFile, submitBatch } from "millrace";
    const workers = [];
    process.on("worker", (worker) => workers.push(worker));
    const [file, device] = [await openFile(${JSON.stringify(path)}), await getDevice("host")];
    await file.read(device.alloc(${content.length}));
    const requests = Array.from({ length: 30_000 }, (_, index) =>
      ({ op: "read", file, buffer: device.alloc(256), position: 256 * index }));
    const batch = submitBatch(requests);
    await batch[Symbol.asyncIterator]().next();
    for (const worker of workers.splice(0)) worker.terminate();
    const failed = (await batch.results()).filter(({ error }) => error);
    const again = (await submitBatch(requests).results()).filter(({ error }) => error);
    console.log(failed.length <= 32 && failed.every(({ error }) => /worker/.test(error.message)), again.length);`;
  // koffi aborts the process if a thread is terminated while it binds a library. Only a lone worker
  // is sure to be past that, having done the first read.
  const { stdout, stderr } = await runScript(script, { env: { MILLRACE_THREADS: "1" } });
  assert.equal(stdout, "true 0\n", stderr);
});
