import assert from "node:assert/strict";
import { mkdirSync, readdirSync, symlinkSync } from "node:fs";
import { join } from "node:path";
import { test } from "node:test";
import { parseHeader } from "../../../src/formats/safetensors/header.js";
import { fromFile } from "../../../src/formats/safetensors/index.js";
import { parseShardIndex } from "../../../src/formats/safetensors/shard-index.js";
import { seededBytes } from "../../support/bytes.js";
import { temporaryFolder } from "../../support/files.js";
import { fuzz, mutate } from "../../support/fuzz.js";
import {
  fileOf,
  newPath,
  safetensorsBytes,
  sourceOf,
  tensorEntry,
} from "../../support/raw-files.js";
import { mutateText } from "../../support/text-fuzz.js";

const device = "host";
const one = JSON.stringify(tensorEntry(0, 1));
const pair = safetensorsBytes({ a: tensorEntry(0, 1), b: tensorEntry(1, 2) }, [1, 2]);
const withEntry = (...entry) => safetensorsBytes({ a: tensorEntry(...entry) }, [1, 2]);

const REFUSED = [
  ["an empty file", [], "BAD_FORMAT", /not a safetensors file/],
  ["text", "version https://git-lfs", "BAD_FORMAT", /not a safetensors file/],
  ["other JSON", '{"a": 1}', "BAD_FORMAT", /no weight_map/],
  ["a cut header", pair.subarray(0, 30), "BAD_FORMAT", /cut short/],
  ["cut data", pair.subarray(0, -1), "BAD_FORMAT", /cut short/],
  ["bytes left over", [...pair, 0], "BAD_FORMAT", /belong to no tensor/],
  ["a gap", withEntry(1, 2), "BAD_FORMAT", /gap/],
  ["an overlap", safetensorsBytes(`{"a":${one},"b":${one}}`, [1]), "BAD_FORMAT", /overlaps/],
  [
    "a repeated name",
    safetensorsBytes(`{"a":${one},"\\u0061":${one}}`, [1]),
    "BAD_FORMAT",
    /twice/,
  ],
  ["a trailing comma", safetensorsBytes(`{"a":${one},}`, [1]), "BAD_FORMAT", /JSON/],
  ["text after the object", safetensorsBytes("{}{}"), "BAD_FORMAT", /JSON/],
  ["invalid UTF-8", Buffer.from(pair).fill(0xff, 10, 11), "BAD_FORMAT", /JSON/],
  ["reversed offsets", withEntry(2, 0, "U8", [2]), "BAD_FORMAT", /'a'.*data_offsets/],
  ["a size that disagrees", withEntry(0, 2, "F32", [1]), "BAD_FORMAT", /2 bytes do not make/],
  [
    "a size that overflows",
    withEntry(0, 2, "U8", [2 ** 32, 2 ** 32, 2]),
    "BAD_FORMAT",
    /do not make/,
  ],
  ["a negative size", withEntry(0, 2, "U8", [-1, -2]), "BAD_FORMAT", /shape/],
  ["too many axes", withEntry(0, 2, "U16", new Array(33).fill(1)), "LIMIT", /33 axes/],
  ["a huge entry", safetensorsBytes(`{"a":${"[".repeat(1 << 20)}}`), "LIMIT", /entry/],
  ["a number as metadata", safetensorsBytes({ __metadata__: { a: 1 } }), "BAD_FORMAT", /string/],
  ["packed floats", withEntry(0, 2, "F4", [4]), "UNSUPPORTED", /'a'.*F4/],
  ["an unknown dtype", withEntry(0, 2, "X9", [4]), "UNSUPPORTED", /'a'.*X9/],
];

for (const [name, bytes, code, message] of REFUSED) {
  test(`refuses ${name}`, async () => {
    const path = fileOf(Buffer.from(bytes));
    await assert.rejects(fromFile(path, { device }), { code, message });
    await assert.rejects(fromFile(path, { device }), (error) => error.message.includes(path));
  });
}

test("a tensor that cannot be read does not hide the others", async () => {
  const header = { a: tensorEntry(0, 1, "F4", [2]), b: tensorEntry(1, 2), __metadata__: null };
  const tensors = await fromFile(fileOf(safetensorsBytes(header, [1, 2])), {
    device,
    names: ["b"],
  });
  assert.deepEqual(await tensors.get("b").toTypedArray(), Uint8Array.of(2));
});

test("wrong names and selections are refused, and leave no file open", async () => {
  const path = fileOf(pair);
  const attempts = [
    [{ names: ["c"] }, "NOT_FOUND", /'c'/],
    [{ names: "a" }, "INVALID_ARGUMENT", /names/],
    [{ select: { c: "0" } }, "INVALID_ARGUMENT", /'c'/],
    [{ select: { b: "5" } }, "INVALID_ARGUMENT", /'b'.*5 is not an index/],
    [{ select: 5 }, "INVALID_ARGUMENT", /select/],
  ];
  await fromFile(path, { device });
  const descriptors = readdirSync("/dev/fd").length;
  for (const [options, code, message] of attempts) {
    await assert.rejects(fromFile(path, { device, ...options }), { code, message });
  }
  assert.ok(readdirSync("/dev/fd").length <= descriptors);
});

test("an index cannot name a file outside its folder", async () => {
  const root = temporaryFolder();
  const outside = fileOf(pair, join(root, "outside"));
  mkdirSync(join(root, "model/sub"), { recursive: true });
  const load = (weightMap) => {
    const index = fileOf(JSON.stringify({ weight_map: weightMap }), join(root, "model/index"));
    return fromFile(index, { device });
  };
  for (const shard of [outside, "../outside", "sub/../../outside", "..\\outside", "", "a\0"]) {
    await assert.rejects(load({ a: shard }), { code: "BAD_FORMAT", message: /inside the folder/ });
  }
  // Download caches are made of such links.
  symlinkSync(outside, join(root, "model/sub/linked"));
  assert.deepEqual([...(await load({ b: "sub/linked" })).keys()], ["b"]);
  await assert.rejects(load({ c: "sub/linked" }), { code: "BAD_FORMAT", message: /linked.*'c'/ });
  await assert.rejects(load({ a: "index" }), { code: "BAD_FORMAT" });
});

async function checkLoad(path, size) {
  const tensors = await fromFile(path, { device });
  assert.ok([...tensors.values()].every((array) => array.byteLength <= size));
  tensors.dispose();
}

test("a mutated file gives tensors or a MillraceError", async (context) => {
  const [path, data] = [newPath(), seededBytes(48)];
  const headers = [
    { a: tensorEntry(0, 48, "F32", [3, 4]), b: tensorEntry(48, 48, "I64", [0, 7, 9]) },
    {
      __metadata__: { a: "1", b: "2" },
      3: tensorEntry(8, 48, "BF16", [20]),
      4: tensorEntry(0, 8, "C64", []),
    },
    { a: tensorEntry(0, 2, "F4", [4]), b: tensorEntry(2, 48) },
  ];
  const outcomes = await fuzz({
    samples: headers.map((header) => JSON.stringify(header)),
    runs: 2000,
    make: (json, random) =>
      random(3) > 0
        ? safetensorsBytes(mutateText(json, random), data)
        : mutate(safetensorsBytes(json, data), random),
    check: async (bytes) => {
      await parseHeader(sourceOf(bytes));
      await checkLoad(fileOf(bytes, path), bytes.length);
    },
  });
  context.diagnostic(JSON.stringify(outcomes));
});

test("a mutated index gives tensors or a MillraceError", async (context) => {
  const folder = temporaryFolder();
  for (const shard of "12") fileOf(pair, join(folder, shard));
  const outcomes = await fuzz({
    samples: [JSON.stringify({ metadata: { total_size: 2 }, weight_map: { a: "1", b: "2" } })],
    runs: 1000,
    make: mutateText,
    check: async (json) => {
      await parseShardIndex(sourceOf(Buffer.from(json)));
      await checkLoad(fileOf(json, join(folder, "index")), pair.length);
    },
  });
  context.diagnostic(JSON.stringify(outcomes));
});
