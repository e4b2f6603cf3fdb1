import assert from "node:assert/strict";
import { readFileSync, writeFileSync } from "node:fs";
import { join } from "node:path";
import { describe, test } from "node:test";
import { arange, fromBuffer, openFile, openShared } from "../../src/index.js";
import { assertSameBytes, seededBytes } from "../support/bytes.js";
import { testDevices } from "../support/devices.js";
import { temporaryFolder } from "../support/files.js";
import { runScript } from "../support/processes.js";

const refused = { code: "INVALID_ARGUMENT" };

for (const device of await testDevices()) {
  describe(`foreign memory on ${device}`, () => {
    test("wrapped memory is read and written in place, and is not freed", async () => {
      const bytes = seededBytes(3_000_000);
      const path = join(temporaryFolder(), "bytes");
      writeFileSync(path, bytes);
      const owner = device.alloc(bytes.length + 64);
      const wrapped = device.wrap(owner.address + 64n, bytes.length);
      const file = await openFile(path, "r+");
      await file.read(wrapped, 0);
      await file.write(wrapped, bytes.length);
      await file.close();
      assertSameBytes(await wrapped.download(), bytes);
      wrapped.dispose();
      await device.memoryInfo();
      assertSameBytes(await owner.view(64).download(), bytes);
      assertSameBytes(readFileSync(path).subarray(bytes.length), bytes);
    });

    test("an address that is not the device's is refused", () => {
      const owner = device.alloc(1 << 22);
      assert.throws(() => device.wrap(4096n, 16), refused);
      assert.throws(() => device.wrap(owner.address, 2 ** 46), refused);
      assert.throws(() => device.wrap(-1, 16), refused);
    });

    if (device.kind === "host") {
      test("host arrays cannot be shared", async () => {
        const array = await arange(4, { device });
        assert.throws(() => array.share(), { code: "UNSUPPORTED" });
      });
      return;
    }

    test("another process changes a shared array, at an offset, without a copy", async () => {
      const whole = await arange(1000, { dtype: "int32", device });
      const array = fromBuffer(whole.buffer.view(400, 48), [3, 4], "int32");
      const { status, stdout, stderr } = await runScript(`
        import { openShared } from "millrace";
        const shared = ${JSON.stringify(array.share())};
        const array = await openShared(shared);
        console.log(array.shape.join(), array.dtype, (await array.toTypedArray()).join());
        await array.fill(-7);
        array.dispose();
        const tooLong = { ...shared, shape: [2 ** 30], byteLength: 2 ** 32 };
        await openShared(tooLong).catch((error) => console.log(error.code));`);
      assert.equal(status, 0, stderr);
      const values = Int32Array.from({ length: 1000 }, (_, index) => index);
      assert.equal(stdout, `3,4 int32 ${values.subarray(100, 112).join()}\nINVALID_ARGUMENT\n`);
      assert.deepEqual(await whole.toTypedArray(), values.fill(-7, 100, 112));
    });

    test("a handle that cannot be opened says why", async () => {
      const shared = (await arange(4, { device })).share();
      await assert.rejects(openShared({ ...shared, handle: "00" }), refused);
      await assert.rejects(openShared(null), refused);
      await assert.rejects(openShared({ ...shared, busId: "ffff:ff:ff.0" }), /cannot see/);
      await assert.rejects(openShared(shared), { code: "DEVICE", message: /another process/ });
    });
  });
}
