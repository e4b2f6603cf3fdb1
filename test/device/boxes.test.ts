import assert from "node:assert/strict";
import { it } from "node:test";
import fc from "fast-check";
import { boxByteLength, extentOn, simplifyBox } from "../../src/device/box.js";
import { copyBoxBetween } from "../../src/device/copy-memory.js";
import { splitByExtent, splitBySize } from "../../src/device/split-box.js";
import { anyBox, modelCopy } from "../support/boxes.js";
import { assertSameBytes, seededBytes } from "../support/bytes.js";
import { assertHolds, bufferWith, checkProperty, onEveryDevice } from "../support/conformance.js";

function assertSameCopy({ box, sourceLength, targetLength }, parts) {
  const source = seededBytes(sourceLength);
  const [expected, actual] = [new Uint8Array(targetLength), new Uint8Array(targetLength)];
  modelCopy(source, expected, box);
  for (const part of parts) modelCopy(source, actual, part);
  assertSameBytes(actual, expected);
  const copied = parts.reduce((sum, part) => sum + boxByteLength(part), 0);
  assert.equal(copied, boxByteLength(box));
}

const anyLimit = fc.constantFrom(256, 4096, 65536);

it("a simplified box makes the same copy", () =>
  checkProperty(anyBox, async (each) => assertSameCopy(each, [simplifyBox(each.box)]), 100));

it("parts by size make the same copy, and keep to the size", () =>
  checkProperty(
    fc.tuple(anyBox, anyLimit),
    async ([each, maxBytes]) => {
      const parts = [...splitBySize(each.box, maxBytes, each.unit)];
      assertSameCopy(each, parts);
      assert.ok(parts.every((part) => boxByteLength(part) <= maxBytes));
    },
    100,
  ));

it("parts by extent make the same copy, keep to the extent, and with no gap are dense", () =>
  checkProperty(
    fc.tuple(anyBox, anyLimit, fc.constantFrom("source", "target"), fc.constantFrom(0, 4096)),
    async ([each, maxExtent, side, maxGap]) => {
      const parts = [...splitByExtent(each.box, { side, maxExtent, maxGap, unit: each.unit })];
      assertSameCopy(each, parts);
      for (const part of parts) {
        const { start, end } = extentOn(side, part);
        assert.ok(end - start <= maxExtent && part.runLength % each.unit === 0);
        if (maxGap === 0) assert.equal(end - start, boxByteLength(part));
      }
    },
    150,
  ));

onEveryDevice("strided copies", (device) => {
  it("move exactly the bytes of their box", () =>
    checkProperty(
      anyBox,
      async ({ box, sourceLength, targetLength }) => {
        const [content, expected] = [seededBytes(sourceLength), seededBytes(targetLength, 2)];
        using source = await bufferWith(device, content);
        using target = await bufferWith(device, expected);
        await copyBoxBetween(source, target, box, {});
        modelCopy(content, expected, box);
        await assertHolds(target, expected);
      },
      80,
    ));
});
