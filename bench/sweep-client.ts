/**
 * A client that sleeps in place of running kernels, for bench/sweep.ts.
 *
 *     node sweep-client.js STARTUP_MS MS_PER_VOLUME --config-file X.ini
 *
 * Each row is due at a fixed time after the process began, so Node's own start-up and late timers
 * count toward the sleep rather than adding to it.
 */
import { appendFileSync, readFileSync, writeFileSync } from "node:fs";
import { setTimeout as sleep } from "node:timers/promises";

const [startupMs, msPerVolume, , configPath] = process.argv.slice(2);
const entries = readFileSync(configPath, "utf8")
  .split("\n")
  .map((line) => line.split("="));
const settings = Object.fromEntries(entries);
const sizes = entries
  .filter(([key]) => key === "problem-size")
  .map(([, value]) => value.split(","));
const start = Number(settings["problem-start-idx"]);
const end = start + Number(settings["num-problems"]);

let dueMs = Math.max(Number(startupMs), performance.now());
writeFileSync(settings["results-file"], "GFlops, Volume\n");
for (let index = start; index < end; index++) {
  const volume = sizes[index].reduce((product, extent) => product * Number(extent), 1);
  dueMs += volume * Number(msPerVolume);
  await sleep(Math.max(0, dueMs - performance.now()));
  appendFileSync(settings["results-file"], `${index}, ${volume}\n`);
}
