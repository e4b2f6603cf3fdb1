// The chunks are encoded here with node:zlib and plain loops, so that the oracle is not our codecs.
import assert from "node:assert/strict";
import { writeFileSync } from "node:fs";
import { join } from "node:path";
import { describe, test } from "node:test";
import { deflateSync } from "node:zlib";
import { contiguousBox } from "../../src/device/box.js";
import { readPlan } from "../../src/engine/run.js";
import { fromFile, toFile } from "../../src/formats/hdf5/index.js";
import { fromTypedArray } from "../../src/index.js";
import { Storage } from "../../src/io/storage.js";
import { nvcomp } from "../../src/native/nvcomp.js";
import { assertSameBytes, seededBytes } from "../support/bytes.js";
import { testDevices } from "../support/devices.js";
import { temporaryFolder } from "../support/files.js";
import { skipUnless } from "../support/tools.js";

function shuffle(bytes, size) {
  const count = Math.floor(bytes.length / size);
  const output = Uint8Array.from(bytes);
  for (let index = 0; index < count * size; index++) {
    output[(index % size) * count + Math.floor(index / size)] = bytes[index];
  }
  return output;
}

function withFletcher(bytes) {
  const fold = (sum) => (sum & 0xffff) + (sum >>> 16);
  let [first, second] = [0, 0];
  for (let index = 0; index < bytes.length; index += 2) {
    first = fold(first + ((bytes[index] << 8) | (bytes[index + 1] ?? 0)));
    second = fold(second + first);
  }
  return Buffer.concat([bytes, new Uint8Array(Uint16Array.of(first, second).buffer)]);
}

const FILTERS = {
  deflate: { id: 1, parameters: [4], encode: (bytes) => deflateSync(bytes) },
  shuffle3: { id: 2, parameters: [3], encode: (bytes) => shuffle(bytes, 3) },
  shuffle4: { id: 2, parameters: [4], encode: (bytes) => shuffle(bytes, 4) },
  shuffle8: { id: 2, parameters: [8], encode: (bytes) => shuffle(bytes, 8) },
  fletcher: { id: 3, parameters: [], encode: withFletcher },
};

const compressible = (length, seed) => seededBytes(length, seed).map((byte) => byte & 0x83);

/** Stores chunks of `length` bytes, reads them back on the device, and gives both. */
async function decode(device, names, length, { count = 5, masks = [], damage, conversion } = {}) {
  const filters = names.map((name) => FILTERS[name]);
  const coding = { filters: filters.map(({ id, parameters }) => ({ id, parameters })), conversion };
  const data = compressible(count * length, length);
  data.fill(0xff, 0, length);
  const chunks = Array.from({ length: count }, (_, index) =>
    filters
      .filter((_, bit) => !((masks[index] >> bit) & 1))
      .reduce(
        (bytes, filter) => filter.encode(bytes),
        data.slice(index * length, (index + 1) * length),
      ),
  );
  damage?.(chunks);
  const path = join(temporaryFolder(), "chunks");
  writeFileSync(path, Buffer.concat([Buffer.alloc(3), ...chunks]));
  const [file, memory] = [await Storage.open(path, "r"), device.alloc(data.length)];
  let position = 3;
  const plan = chunks.map(({ length: storedLength }, index) => {
    position += storedLength;
    const placements = [{ memory, box: contiguousBox(0, index * length, length) }];
    const stored = { file, position: position - storedLength, storedLength, coding };
    return {
      kind: "chunk",
      ...stored,
      decodedLength: length,
      filterMask: masks[index] ?? 0,
      placements,
    };
  });
  try {
    await readPlan(plan, { decode: "device" });
    return [await memory.download(), data];
  } finally {
    memory.dispose();
    await file.close();
  }
}

for (const device of await testDevices()) {
  if (device.kind !== "cuda") {
    test(`decoding on ${device} is refused, not done elsewhere`, async () => {
      await assert.rejects(decode(device, ["deflate"], 64), { code: "UNSUPPORTED" });
    });
    continue;
  }
  const skip = skipUnless(nvcomp.status().found, "nvCOMP is not installed");

  describe(`decoding on ${device}`, { skip }, () => {
    for (const names of [
      ["deflate"],
      ["shuffle4", "deflate"],
      ["shuffle8", "deflate", "fletcher"],
      ["fletcher", "shuffle4", "deflate"],
      ["deflate", "shuffle3", "fletcher"],
      ["shuffle3", "fletcher"],
    ]) {
      test(names.join(", "), async () => {
        for (const length of [1, 1001, 65536])
          assertSameBytes(...(await decode(device, names, length)));
      });
    }

    test("chunks may skip filters", async () => {
      const names = ["shuffle4", "deflate", "fletcher"];
      const masks = [0, 1, 2, 3, 4, 5, 6, 7];
      assertSameBytes(...(await decode(device, names, 4096, { count: 8, masks })));
    });

    test("big-endian numbers are swapped", async () => {
      const conversion = { kind: "byteswap", width: 8 };
      const [found, stored] = await decode(device, ["shuffle8", "deflate"], 4096, { conversion });
      assertSameBytes(found, Buffer.from(stored).swap64());
    });

    test("many waves, and many rounds in a wave", async () => {
      assertSameBytes(...(await decode(device, ["shuffle4", "deflate"], 64, { count: 21_000 })));
      assertSameBytes(...(await decode(device, ["shuffle4", "deflate"], 9 << 20, { count: 2 })));
    });

    // None of these hands nvCOMP a damaged stream, which it does not promise to survive.
    const flip = (offset) => (chunks) => {
      chunks[2][(chunks[2].length + offset) % chunks[2].length] ^= 1;
    };
    const replace = (bytes) => (chunks) => chunks.splice(2, 1, bytes);
    for (const [fault, names, damage, code] of [
      ["a flipped bit under Fletcher-32", ["deflate", "fletcher"], flip(20), "CHECKSUM"],
      ["a wrong Adler-32", ["deflate"], flip(-1), "CHECKSUM"],
      ["a bad zlib header", ["deflate"], flip(0), "BAD_FORMAT"],
      ["too few bytes inside", ["deflate"], replace(deflateSync(Buffer.alloc(4000))), "BAD_FORMAT"],
      [
        "too many bytes inside",
        ["deflate"],
        replace(deflateSync(Buffer.alloc(5000))),
        "BAD_FORMAT",
      ],
      ["a stump of a chunk", ["deflate"], replace(Uint8Array.of(0x78)), "BAD_FORMAT"],
    ]) {
      test(`${fault} is ${code}`, async () => {
        await assert.rejects(decode(device, names, 4096, { damage }), {
          code,
          message: /position/,
        });
      });
    }

    for (const compression of ["gzip", "zstd"]) {
      test(`a strided selection of HDF5 tiles with ${compression}`, async () => {
        const values = new Int16Array(compressible(2 * 301 * 203, 7).buffer);
        const path = join(temporaryFolder(), "tiles.h5");
        const array = await fromTypedArray(values, [301, 203], { device: "host" });
        await toFile(array, path, "data", { chunks: [64, 50], compression, shuffle: true });
        const whole = await fromFile(path, "data", { device, decode: "device" });
        assertSameBytes(await whole.toTypedArray(), values);
        const part = await fromFile(path, "data", {
          device,
          decode: "device",
          select: "::-3, 5::7",
        });
        const [, columns] = part.shape;
        const expected = Int16Array.from({ length: part.size }, (_, index) => {
          return values[(300 - 3 * Math.floor(index / columns)) * 203 + 5 + 7 * (index % columns)];
        });
        assertSameBytes(await part.toTypedArray(), expected);
      });
    }

    test("a filter that the GPU lacks is refused by name", async () => {
      FILTERS.lzf = { id: 32000, parameters: [], encode: (bytes) => bytes };
      await assert.rejects(decode(device, ["lzf"], 64), { code: "UNSUPPORTED", message: /lzf/ });
    });
  });
}
