import assert from "node:assert/strict";
import { test } from "node:test";
import fc from "fast-check";
import { resolveSelection, selectionBox } from "../../src/array/selection.js";
import { elementCount, stridesOf } from "../../src/array/shape.js";
import { forEachRun } from "../../src/device/box.js";
import { fuzz } from "../support/fuzz.js";
import { mutateText } from "../support/text-fuzz.js";
import { needsPython, runPython } from "../support/tools.js";

const SELECT = `
import json, math, sys, numpy
def select(shape, text):
    try: result = eval(f"array[{text}]", {"array": numpy.arange(math.prod(shape)).reshape(shape)})
    except (IndexError, ValueError): return None
    return {"shape": result.shape, "indexes": result.ravel().tolist()}
print(json.dumps([select(*case) for case in json.load(sys.stdin)]))
`;

/** The flat indexes that a selection takes, by way of the box that copies them. */
function select(shape, selection) {
  const resolved = resolveSelection(selection, shape);
  const box = selectionBox(resolved.ranges, stridesOf(shape, 1), 1);
  const indexes = new Array(elementCount(resolved.shape));
  forEachRun(box, (source, target) => {
    for (let at = 0; at < box.runLength; at++) indexes[target + at] = source + at;
  });
  return { shape: resolved.shape, indexes };
}

const bound = fc.option(fc.integer({ min: -9, max: 9 }), { freq: 3 });
const axis = fc.oneof(
  { weight: 1, arbitrary: fc.integer({ min: -4, max: 4 }) },
  { weight: 1, arbitrary: fc.constantFrom(null, "...") },
  { weight: 4, arbitrary: fc.record({ start: bound, stop: bound, step: bound }) },
);

function textOf(entry) {
  if (entry === null) return ":";
  if (typeof entry !== "object") return String(entry);
  return [entry.start, entry.stop, ...(entry.step === null ? [] : [entry.step])].join(":");
}

test("selections agree with NumPy, errors included", { skip: needsPython(["numpy"]) }, () => {
  const shapes = fc.array(fc.integer({ min: 0, max: 8 }), { maxLength: 4 });
  const entries = fc.array(axis, { minLength: 1, maxLength: 3 });
  const cases = fc.sample(fc.tuple(shapes, entries), { seed: 1, numRuns: 5000 });
  const asText = cases.map(([shape, selection]) => [shape, selection.map(textOf).join(", ")]);
  const answers = JSON.parse(runPython(["-c", SELECT], { input: JSON.stringify(asText) }));
  for (const [index, [shape, selection]] of cases.entries()) {
    const text = asText[index][1];
    for (const form of selection.includes("...") ? [text] : [text, `[${text}]`, selection]) {
      const label = `${text} of [${shape}]`;
      if (answers[index]) assert.deepEqual(select(shape, form), answers[index], label);
      else assert.throws(() => select(shape, form), { code: "INVALID_ARGUMENT" }, label);
    }
  }
});

test("what is not basic indexing is refused", () => {
  const selections = [
    "1.5",
    "a",
    "0,,1",
    "1:2:3:4",
    "None",
    "[0, 1], 2",
    3,
    [1.5],
    [[0]],
    ["1"],
    [{ end: 2 }],
    [{ step: 0.5 }],
  ];
  for (const selection of selections) {
    assert.throws(() => resolveSelection(selection, [4, 4, 4]), { code: "INVALID_ARGUMENT" });
  }
});

test("a mutated selection stays inside the array, or is refused", async (context) => {
  const shape = [7, 2 ** 40, 5];
  const outcomes = await fuzz({
    samples: ["1:6:2, 5:100, 3", "[..., -4:2:-1]", "(2, 10:0:-3, :)", "0,::7,"],
    runs: 5000,
    make: mutateText,
    check: (text) => {
      for (const [at, { start, count, step }] of resolveSelection(text, shape).ranges.entries()) {
        assert.ok([start, count, step].every(Number.isSafeInteger) && count >= 0, text);
        const ends = count > 0 ? [start, start + (count - 1) * step] : [];
        assert.ok(
          ends.every((index) => index >= 0 && index < shape[at]),
          text,
        );
      }
    },
  });
  context.diagnostic(JSON.stringify(outcomes));
});
