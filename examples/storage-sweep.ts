/**
 * Sweeps storage speed over this machine's GPUs, with `millrace bench` as the client.
 *
 *     node dist/examples/storage-sweep.js [CONFIG]
 */
import { readFile } from "node:fs/promises";
import { createRequire } from "node:module";
import { dirname, join } from "node:path";
import { fileURLToPath } from "node:url";
import { runSweep } from "millrace/sweep";

const require = createRequire(import.meta.url);
const manifest = require.resolve("millrace/package.json");
const command = join(dirname(manifest), require(manifest).bin.millrace);
const defaultConfig = fileURLToPath(new URL("../../examples/storage-sweep.ini", import.meta.url));

const { status, reports } = await runSweep({
  client: process.execPath,
  clientArguments: [command, "bench"],
  configs: [process.argv[2] ?? defaultConfig],
  onEvent(event) {
    if (event.type === "notice") console.error(event.message);
    if (event.type === "output") console.error(`[gpu ${event.range.device}] ${event.line}`);
  },
});

const [{ outputs, failures }] = reports;
for (const { problems, reason, log } of failures) console.error(problems, reason, log ?? "");
if (status === 0) console.log(`${await readFile(outputs[0], "utf8")}STORAGE SWEEP OK`);
process.exitCode = status;
