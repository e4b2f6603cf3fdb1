// Every name here is promised for ever. Add to these lists on purpose, and take nothing away.
import assert from "node:assert/strict";
import { readFileSync } from "node:fs";
import { join } from "node:path";
import { test } from "node:test";
import { projectRoot } from "../support/files.js";
import { entryPoints, manifest } from "./project.js";

const PINNED = JSON.parse(readFileSync(join(projectRoot, "test/package/exports.json"), "utf8"));

/** Entry points only pass names on, so their declarations are lists in braces. */
function declaredNames(entryPoint) {
  const { types } = manifest.exports[`.${entryPoint.slice(manifest.name.length)}`];
  const text = readFileSync(join(projectRoot, types), "utf8");
  assert.doesNotMatch(text, /^export (?!(type )?\{)/m, "an entry point lists its names");
  const lists = Array.from(text.matchAll(/^export (?:type )?\{([^}]*)\}/gm), (match) => match[1]);
  return lists.flatMap((list) => list.match(/\w+(?=\s*(,|$))/g));
}

test("the entry points are the pinned ones", () => {
  assert.deepEqual(entryPoints, Object.keys(PINNED));
});

for (const [entryPoint, pinned] of Object.entries(PINNED)) {
  test(`${entryPoint} exports the pinned values and types`, async () => {
    const values = Object.keys(await import(entryPoint));
    const types = declaredNames(entryPoint).filter((name) => !values.includes(name));
    assert.deepEqual({ values, types: types.sort() }, pinned);
  });
}
