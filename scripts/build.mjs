// Installs and builds whatever is missing or stale, so that `npm start` and `npm test` work on a
// fresh clone. It is JavaScript because it runs before the compiler is installed.
import { spawnSync } from "node:child_process";
import { existsSync, readdirSync, rmSync, statSync, writeFileSync } from "node:fs";
import { dirname, join } from "node:path";
import { fileURLToPath } from "node:url";

const root = dirname(dirname(fileURLToPath(import.meta.url)));
const compiler = join(root, "node_modules", "typescript", "bin", "tsc");
const assembler = join(root, "node_modules", "wabt", "bin", "wat2wasm");
const bundler = join(root, "node_modules", "rollup");
const output = join(root, "dist");
const stamp = join(output, ".built");
const SOURCE_FOLDERS = ["src", "examples", "bench", "test"];
const WEB_ASSEMBLY = "src/codecs/blocks/interleaver";
const STDERR = 2;

function run(command, parameters) {
  // Standard output stays clean for callers such as `npm pack --json`.
  const result = spawnSync(command, parameters, { cwd: root, stdio: ["ignore", STDERR, STDERR] });
  if (result.status !== 0) {
    console.error(`${command} ${parameters.join(" ")} failed`, result.error?.message ?? "");
    process.exit(result.status ?? 1);
  }
}

function hasChangedSince(folder, time) {
  const entries = ["", ...readdirSync(folder, { recursive: true })];
  return entries.some((entry) => statSync(join(folder, entry)).mtimeMs > time);
}

function isStale() {
  if (!existsSync(stamp)) return true;
  const builtAt = statSync(stamp).mtimeMs;
  const folders = SOURCE_FOLDERS.map((name) => join(root, name)).filter(existsSync);
  return folders.some((folder) => hasChangedSince(folder, builtAt));
}

if (![compiler, assembler, bundler].every(existsSync)) {
  run("npm", ["ci", "--include=dev", "--ignore-scripts", "--no-audit", "--no-fund"]);
}
if (process.argv.includes("--force") || isStale()) {
  rmSync(output, { recursive: true, force: true });
  run(process.execPath, [compiler, "-p", "tsconfig.build.json"]);
  run(process.execPath, [assembler, `${WEB_ASSEMBLY}.wat`, "-o", `dist/${WEB_ASSEMBLY}.wasm`]);
  run(process.execPath, ["scripts/bundle.mjs"]);
  writeFileSync(stamp, "");
}
