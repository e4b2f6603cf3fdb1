// What holds for every transfer: lifetimes, abort, progress, and the answer to bad input.
import assert from "node:assert/strict";
import {
  existsSync,
  readdirSync,
  readFileSync,
  readlinkSync,
  renameSync,
  symlinkSync,
} from "node:fs";
import { dirname } from "node:path";
import { it } from "node:test";
import { setTimeout as sleep } from "node:timers/promises";
import { setFlagsFromString } from "node:v8";
import { runInNewContext } from "node:vm";
import { MIB } from "../../src/base/sizes.js";
import { openFile } from "../../src/index.js";
import { assertSameBytes } from "../support/bytes.js";
import {
  assertFails,
  assertHolds,
  bufferWith,
  devices,
  fileWith,
  guardedMemory,
  holdUp,
  newPath,
  onEveryDevice,
  sampleFile,
} from "../support/conformance.js";

const { path, content } = sampleFile(40 * MIB);
const reason = new Error("enough");

setFlagsFromString("--expose-gc");
const collectGarbage = runInNewContext("gc");

function descriptorsOf(file) {
  const leadsToFile = (descriptor) => {
    try {
      return readlinkSync(`/proc/self/fd/${descriptor}`) === file;
    } catch {
      // It has been closed since the listing.
      return false;
    }
  };
  return readdirSync("/proc/self/fd").filter(leadsToFile).length;
}

it("flags mean what they do in node:fs", async () => {
  const target = fileWith("abc");
  await assertFails(openFile(target, "wx"), "EXISTS", new RegExp(target));
  await using updating = await openFile(target, "r+");
  await updating.write(Buffer.from("Z"), 4);
  assert.equal(readFileSync(target, "latin1"), "abc\0Z");
  await updating.truncate(2);
  assert.equal(readFileSync(target, "latin1"), "ab");
  await using replacing = await openFile(target, "w");
  assert.equal(await replacing.size(), 0);
  await assertFails(replacing.read(new Uint8Array(1)), "INVALID_ARGUMENT", /open it with "r"/);
  await using reading = await openFile(target);
  await assertFails(reading.write(new Uint8Array(1)), "INVALID_ARGUMENT", /cannot write/);
  await assertFails(reading.truncate(0), "INVALID_ARGUMENT");
});

it("what cannot be opened is named", async () => {
  const missing = newPath();
  for (const flags of ["r", "r+"]) {
    await assertFails(openFile(missing, flags), "NOT_FOUND", new RegExp(missing));
  }
  await assertFails(openFile(`${missing}/below`, "w"), "NOT_FOUND");
  await assertFails(openFile(dirname(path)), "INVALID_ARGUMENT", /a folder/);
  for (const name of ["", "a\0b", 7]) await assertFails(openFile(name), "INVALID_ARGUMENT");
  await assertFails(openFile(path, "a"), "INVALID_ARGUMENT", /flags/);
});

it("a failed open damages no file and leaves none", async () => {
  const [existing, fresh, link] = [fileWith("abc"), newPath(), newPath()];
  symlinkSync(fresh, link);
  for (const target of [existing, fresh, link]) {
    for (const options of [{ route: "fast" }, { direct: 1 }, null]) {
      await assertFails(openFile(target, "w", options), "INVALID_ARGUMENT");
    }
    // The tests never have both libraries, and hipFile only where the last device is AMD's.
    const route = devices.at(-1).kind === "hip" ? "cufile" : "hipfile";
    await assert.rejects(openFile(target, "w", { route }), new RegExp(`the ${route} route`));
  }
  assert.equal(readFileSync(existing, "latin1"), "abc");
  assert.ok(!existsSync(fresh));
  assert.equal(readlinkSync(link), fresh);
  assert.equal(descriptorsOf(existing), 0);
});

it("a typed array that is detached during a read fails it", async () => {
  await using file = await openFile(path);
  const bytes = new Uint8Array(content.length);
  const reading = file.read(bytes);
  const taken = structuredClone(bytes.buffer, { transfer: [bytes.buffer] });
  await assertFails(reading, "DISPOSED", /detached/);
  assertSameBytes(new Uint8Array(taken), new Uint8Array(content.length));
});

onEveryDevice("transfers", (device) => {
  it("keep their file and memory until they have drained", async () => {
    const [bytes, target] = [content.subarray(0, 9 * MIB), newPath()];
    const file = await openFile(target, "w");
    const buffer = await bufferWith(device, bytes);
    await using stream = device.createStream();
    const proceed = holdUp(stream);
    file.write(buffer, 0, { stream });
    buffer.dispose();
    const closing = file.close();
    using successor = device.alloc(bytes.length);
    await successor.fill(0);
    await assertFails(file.write(successor), "DISPOSED", new RegExp(target));
    assert.ok(descriptorsOf(target) > 0);
    proceed();
    await closing;
    assertSameBytes(readFileSync(target), bytes);
    assert.equal(descriptorsOf(target), 0);
    await file.close();
  });

  it("give up a file and memory that were forgotten, but not before they end", async (context) => {
    const [bytes, target] = [content.subarray(0, 12_345), newPath()];
    const free = context.mock.method(device.backend, "free");
    const isFreed = () =>
      free.mock.calls.some((call) => call.arguments[0].byteLength === bytes.length);
    await using stream = device.createStream();
    const proceed = holdUp(stream);
    const issueAndForget = async () => {
      (await openFile(target, "w")).write(await bufferWith(device, bytes), 0, { stream });
    };
    await issueAndForget();
    collectGarbage();
    await sleep(10);
    const wasFreedEarly = isFreed();
    proceed();
    await stream.synchronize();
    assert.ok(!wasFreedEarly);
    assertSameBytes(readFileSync(target), bytes);
    const isGivenUp = () => isFreed() && descriptorsOf(target) === 0;
    for (let attempt = 0; attempt < 200 && !isGivenUp(); attempt++) {
      collectGarbage();
      await sleep(10);
    }
    assert.ok(isGivenUp());
  });

  it("stay with their file when its name is given to another", async () => {
    const bytes = content.subarray(0, 9 * MIB);
    const name = fileWith(bytes);
    await using file = await openFile(name);
    renameSync(fileWith("other"), name);
    const { memory, check } = await guardedMemory(device, bytes.length);
    await file.read(memory);
    await check(bytes);
  });

  it("report progress that rises to the total", async () => {
    await using file = await openFile(fileWith(content), "r+");
    using buffer = device.alloc(content.length);
    for (const memory of [buffer, buffer.view(0, 10), new Uint8Array(17 * MIB)]) {
      for (const direction of ["read", "write"]) {
        const reports = [];
        await file[direction](memory, 0, { onProgress: (report) => reports.push(report) });
        const { byteLength } = memory;
        assert.deepEqual(reports.at(-1), { bytes: byteLength, totalBytes: byteLength });
        assert.ok(reports.every(({ bytes }, at) => at === 0 || bytes >= reports[at - 1].bytes));
      }
    }
  });

  it("do nothing if aborted beforehand", async () => {
    await using file = await openFile(path);
    const { memory, check } = await guardedMemory(device, MIB);
    await assert.rejects(file.read(memory, 0, { signal: AbortSignal.abort(reason) }), reason);
    await check([]);
  });

  it("touch no memory after an abort has settled, and the next one works", async () => {
    await using file = await openFile(path);
    using buffer = device.alloc(content.length);
    const controller = new AbortController();
    const options = { signal: controller.signal, onProgress: () => controller.abort(reason) };
    await assert.rejects(file.read(buffer, 0, options), reason);
    await buffer.fill(0);
    await sleep(20);
    await assertHolds(buffer, new Uint8Array(content.length));
    await file.read(buffer);
    await assertHolds(buffer, content);
  });

  it("fail with what their progress callback throws", async () => {
    await using file = await openFile(path);
    using buffer = device.alloc(6 * MIB);
    const onProgress = () => assert.fail(reason);
    for (const memory of [buffer, buffer.view(0, 1), new Uint8Array(1)]) {
      await assert.rejects(file.read(memory, 0, { onProgress }), reason);
    }
  });

  it("report a full disk", async () => {
    // The vendors' libraries take only regular files.
    await using file = await openFile("/dev/full", "w", { route: "staged" });
    for (const size of [10, 6 * MIB]) {
      using buffer = device.alloc(size);
      await assertFails(file.write(buffer), "IO", /\/dev\/full.*no space left/);
    }
  });

  it("refuse bad arguments, and change nothing", async () => {
    const target = fileWith("abcdefgh");
    await using file = await openFile(target, "r+");
    const { memory, check } = await guardedMemory(device, 4);
    const disposed = device.alloc(4);
    disposed.dispose();
    for (const direction of ["read", "write"]) {
      for (const position of [-1, 0.5, "0", null, Number.NaN, 2 ** 53 - 2, 2n ** 63n]) {
        await assertFails(file[direction](memory, position), "INVALID_ARGUMENT", /position/);
      }
      for (const other of [undefined, "text", [1], new ArrayBuffer(4), { buffer: 1 }]) {
        await assertFails(file[direction](other), "INVALID_ARGUMENT", /typed array/);
      }
      // As in node:fs, where the third argument is a length.
      await assertFails(file[direction](memory, 0, 2), "INVALID_ARGUMENT", /options/);
      await assertFails(file[direction](disposed), "DISPOSED");
    }
    await check([]);
    assert.equal(readFileSync(target, "latin1"), "abcdefgh");
  });
});
