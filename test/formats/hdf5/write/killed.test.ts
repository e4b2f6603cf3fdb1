import assert from "node:assert/strict";
import { once } from "node:events";
import { readdirSync } from "node:fs";
import { dirname } from "node:path";
import { test } from "node:test";
import { setTimeout as sleep } from "node:timers/promises";
import { fileURLToPath } from "node:url";
import { remove } from "../../../../src/formats/hdf5/index.js";
import { seededBytes } from "../../../support/bytes.js";
import { start } from "../../../support/processes.js";
import { newPath, withH5wasm } from "./oracles.js";

const RUNS = Number(process.env.MILLRACE_TEST_KILL_RUNS ?? 14);
const WRITER = fileURLToPath(new URL("rewrite-forever.js", import.meta.url));
const PARTS = 4;
const LAYOUTS = [
  { durable: false },
  { parts: PARTS, durable: false },
  { compression: "gzip", chunks: [16, 250] },
  { parts: PARTS },
  { append: true, chunks: [16, 1000] },
  { parts: PARTS, compression: "gzip", durable: false },
  // Large enough to be written through mappings, where the system allows that.
  { columns: 50_000, durable: false },
];
/** After a kill in the commit: the file, a temporary one, the markers, and two generations of parts. */
const MOST_FILES = 3 + 2 * PARTS;

test(`${RUNS} writers killed at random leave a whole file, and no pile of leftovers`, async () => {
  const path = newPath();
  let version = 0;
  for (const [run, delay] of seededBytes(RUNS).entries()) {
    const settings = { columns: 1000, ...LAYOUTS[run % LAYOUTS.length] };
    const layout = JSON.stringify(settings);
    const { child, finished } = start(process.execPath, [
      WRITER,
      path,
      String(version + 1),
      layout,
    ]);
    await Promise.race([once(child.stdout, "data"), finished]);
    await sleep(delay / 4);
    child.kill("SIGKILL");
    const { signal, stdout, stderr } = await finished;
    assert.equal(signal, "SIGKILL", stderr);

    const values = withH5wasm(path, (file) => file.get("data").value);
    const reported = Number(stdout.trim().split("\n").at(-1));
    version = values[0];
    assert.ok([reported, reported + 1].includes(version), `${layout} left version ${version}`);
    const expected = new Int32Array((200 + (version % 50)) * settings.columns).fill(version);
    assert.deepEqual(values, expected);
    const files = readdirSync(dirname(path));
    // The file may also have a second name already, for those who still read it.
    const secondNames = files.some((name) => name.endsWith(".old")) ? 1 : 0;
    assert.ok(files.length <= MOST_FILES + secondNames, files.join(" "));
  }
  await remove(path);
  assert.deepEqual(readdirSync(dirname(path)), []);
});
