import assert from "node:assert/strict";
import { test } from "node:test";
import { runScript } from "../support/processes.js";
import { testFilters } from "./filter-suite.js";

testFilters();

test("the shuffle gives the same bytes with vectors and without WebAssembly", async () => {
  const source = `
    import { encode } from "./dist/src/codecs/filters/shuffle.js";
    import { createRiffle } from "./dist/src/codecs/blocks/riffle.js";
    const input = Uint8Array.from({ length: 200 }, (_, index) => index);
    console.log(Boolean(createRiffle()), encode(input, new Uint8Array(200), [4]).join());`;
  const planes = Array.from(
    { length: 200 },
    (_, index) => 4 * (index % 50) + Math.floor(index / 50),
  );
  assert.equal((await runScript(source)).stdout, `true ${planes}\n`);
  const jitless = await runScript(source, { env: { NODE_OPTIONS: "--jitless" } });
  assert.equal(jitless.stdout, `false ${planes}\n`);
});
