// Runs the compiled tests: all of them, or those whose path contains one of the arguments.
// `node --test` finds files differently in each Node release, so they are listed here.
import { spawnSync } from "node:child_process";
import { readdirSync } from "node:fs";
import { join } from "node:path";
import { fileURLToPath } from "node:url";
import { hasRealGpu } from "./support/tools.js";

const folder = fileURLToPath(new URL(".", import.meta.url));
const flags = process.argv.slice(2).filter((argument) => argument.startsWith("--"));
const filters = process.argv.slice(2).filter((argument) => !argument.startsWith("--"));
const files = readdirSync(folder, { recursive: true })
  .filter((name) => name.endsWith(".test.js"))
  .filter((name) => filters.length === 0 || filters.some((filter) => name.includes(filter)))
  .sort()
  .map((name) => join(folder, name));

if (files.length === 0) {
  console.error(`No test file matches ${filters.join(", ")}`);
  process.exit(1);
}
// A driver tells only the memory in use by all processes, which the tests for leaks depend on.
const pace = hasRealGpu ? ["--test-concurrency=1"] : [];
const parameters = ["--test", "--test-reporter=spec", ...pace, ...flags, ...files];
process.exit(spawnSync(process.execPath, parameters, { stdio: "inherit" }).status ?? 1);
