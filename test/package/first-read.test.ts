// What a new process loads for one small read, which is what its time goes into.
import assert from "node:assert/strict";
import { join } from "node:path";
import { test } from "node:test";
import { toFile } from "../../src/formats/hdf5/index.js";
import { temporaryFolder } from "../support/files.js";
import { runScript } from "../support/processes.js";

/** Without the build's bundles there are over 300. */
const MOST_MODULES = 80;
const PRINT_MODULES = `
  import { writeSync } from "node:fs";
  export function load(url, context, next) {
    if (url.startsWith("file:")) writeSync(2, url + "\\n");
    return next(url, context);
  }`;

test("a first read loads few modules, and none for servers or for decoding on a GPU", async () => {
  const path = join(temporaryFolder(), "small.h5");
  await toFile(Float32Array.of(1, 2, 3), path, "data");
  const script = `
    import { register } from "node:module";
    register("data:text/javascript," + encodeURIComponent(${JSON.stringify(PRINT_MODULES)}));
    const { open } = await import("millrace");
    const dataset = await (await open(${JSON.stringify(path)})).dataset("data");
    console.log((await (await dataset.read()).toTypedArray()).join());`;
  const { stdout, stderr } = await runScript(script, { env: { MILLRACE_DEVICE: "host" } });
  assert.equal(stdout, "1,2,3\n", stderr);
  const modules = stderr.split("\n").filter((line) => line.startsWith("file:"));
  assert.ok(modules.length > 0 && modules.length <= MOST_MODULES, `${modules.length} modules`);
  assert.doesNotMatch(modules.join(), /undici|smithy|aws-sdk|store\/(http|s3)\/|gpu-decoder/);
});
