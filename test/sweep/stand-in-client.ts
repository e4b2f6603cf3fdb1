// Stands in for the Tensile client, which needs an AMD GPU. It shares no code with the runner.
//
// It aborts on whatever either of the real parsers would refuse or misread. Its results depend only
// on the problem and the pass, so a serial run is the oracle of a sweep. STAND_IN (JSON) adds faults.
import { spawn } from "node:child_process";
import { appendFileSync, existsSync, readFileSync, writeFileSync } from "node:fs";
import { setTimeout as sleep } from "node:timers/promises";

const LISTS =
  `problem-size a-strides b-strides c-strides d-strides e-strides bias-strides code-object
  activation-enum-args activation-additional-args bias-type-args factor-dim-args icache-flush-args
  prob-sol-map`.split(/\s+/);
const BOOLEANS =
  `grouped-gemm csv-merge-same-problems log-file-append best-solution use-gradient use-e
  output-amaxD use-scaleCD high-precision-accumulate strided-batched activation-no-guard c-equal-d
  print-valids`.split(/\s+/);
const SINGLES = `device-idx problem-start-idx num-problems results-file log-file library-update-file
  num-benchmarks use-bias use-scaleAlphaVec library-file performance-metric problem-identifier
  compute-input-type a-type b-type c-type d-type alpha-type beta-type f32-xdl-math-op bias-source
  activation-compute-type use-scaleAB sparse activation-type init-a init-b init-c init-d init-alpha
  init-beta bounds-check print-max num-elements-to-validate
  num-enqueues-per-sync max-enqueues-per-sync num-syncs-per-benchmark use-gpu-timer
  hardware-monitor num-warmups min-flops-per-sync sleep-percent csv-export-extra-cols
  log-level max-workspace-size PrintWinnersOnly granularity-threshold pristine-on-gpu
  library-update-comment use-user-args rotating-buffer-size rotating-buffer-mode`.split(/\s+/);
const FIXED_COLUMNS = "SizeI, SizeJ, SizeK, SizeL, LDD, LDC, LDA, LDB, TotalFlops";
const SOLUTIONS = ["MT32", 'MT64, "wide"', "MT128"];
const FOREVER_MS = 600_000;

const behaviour = JSON.parse(process.env.STAND_IN ?? "{}");

function abort(cause) {
  console.error(`terminate called: ${cause}`);
  // As SIGABRT would, but without a core dump.
  process.kill(process.pid, "SIGKILL");
}

function parseConfig(path) {
  const values = new Map();
  for (const wholeLine of readFileSync(path, "utf8").split("\n")) {
    const line = wholeLine.split("#")[0].replace(/^[ \t]+|[ \t]+$/g, "");
    if (line === "") continue;
    const [, key, value] = /^([^=]*?)[ \t]*=[ \t]*(.*)$/.exec(line) ?? abort(`bad line ${line}`);
    if (![...LISTS, ...BOOLEANS, ...SINGLES].includes(key)) abort(`unknown key ${key}`);
    if (values.has(key) && !LISTS.includes(key)) abort(`${key} given twice`);
    if (BOOLEANS.includes(key) && !/^(true|false|1|0|yes|no)$/i.test(value)) abort(`bad ${key}`);
    if (/^(results|log|library-update)-file$/.test(key) && / /.test(value))
      abort(`space in ${key}`);
    if (/-(enum|type|dim|flush)-args$/.test(key) && /,/.test(value)) abort(`comma in ${key}`);
    values.set(key, [...(values.get(key) ?? []), value]);
  }
  return values;
}

const config = parseConfig(process.argv[process.argv.indexOf("--config-file") + 1]);
const one = (key, fallback = "") => config.get(key)?.[0] ?? fallback;
const flag = (key) => /^(true|1|yes)$/i.test(one(key));
const length = (key) => config.get(key)?.length ?? 1;

const sizes = config.get("problem-size").map((text) => text.split(/[,;]/).map(Number));
const hasFactors = one("use-bias") === "3" || one("use-scaleAlphaVec") === "3";
const variants = length("activation-enum-args") * length("bias-type-args");
const expanded = sizes.length * variants * (hasFactors ? length("factor-dim-args") : 1);
const total = flag("grouped-gemm") ? 1 : expanded;
const start = Number(one("problem-start-idx", "0"));
const count = one("num-problems", "-1") === "-1" ? total : Number(one("num-problems"));
const passes = Number(one("num-benchmarks", "1")) * length("icache-flush-args");
const device = Number(one("device-idx", "0"));
const results = one("results-file", "results.csv");
const updates = one("library-update-file");
const log = one("log-file");

function trace(record) {
  if (behaviour.trace) appendFileSync(behaviour.trace, `${JSON.stringify(record)}\n`);
}

/** Whether a fault strikes at this problem. With `once` (a path prefix) it does so one time only. */
function strikes(fault, index) {
  if (!behaviour[fault]?.includes(index)) return false;
  if (!behaviour.once) return true;
  const marker = `${behaviour.once}-${fault}-${index}`;
  if (existsSync(marker)) return false;
  writeFileSync(marker, "");
  return true;
}

async function hang() {
  const { pid } = spawn("sleep", ["600"], { stdio: "inherit" });
  if (behaviour.ignoreTerm) process.on("SIGTERM", () => trace({ sawTerm: process.pid }));
  trace({ hung: [process.pid, pid] });
  await sleep(FOREVER_MS);
}

const columns = [];
const merged = new Map();
let hasHeader = false;
const quote = (cell) => (/[,"]/.test(cell) ? `"${cell.replaceAll('"', '""')}"` : cell);

/** Like the real client, it registers columns as it meets them, and writes the header once. */
function measure(index, pass) {
  const tried = flag("best-solution") ? [SOLUTIONS[Math.floor(index / 3) % 3]] : SOLUTIONS;
  columns.push(...tried.filter((name) => !columns.includes(name)));
  if (!hasHeader) {
    const metric = behaviour.otherMetricOn === device ? "GFlopsPerCU" : "GFlops";
    appendFileSync(results, `${[metric, FIXED_COLUMNS, ...columns.map(quote)].join(", ")}\n`);
  }
  hasHeader = true;
  const [m, n, batch, k] = sizes[index % sizes.length];
  const speedOf = (name) => (index % 7 === 6 ? "-nan" : `${index}.${pass}${name.length}0`);
  const speeds = columns.map((name) => (tried.includes(name) ? speedOf(name) : ""));
  const shown = behaviour.numbersFromZero ? index - start : index;
  return `${[shown, m, n, batch, k, m, m, m, k, 2 * m * n * batch * k, ...speeds].join(", ")}\n`;
}

function describeWinner(index, pass) {
  const size = sizes[index % sizes.length].join(", ");
  if (index % 5 === 3) return `# [${size}] no valid solutions.\n`;
  return `  - - [${size}]\n    - [${index}, ${pass}.5]\n`;
}

async function runProblem(index, pass) {
  trace({ problem: index, device });
  console.log(`running problem ${index}`);
  if (process.argv.includes("--timing-instrumentation")) console.error(`TIMING:problem:${index}`);
  if (behaviour.problemMs) await sleep(behaviour.problemMs);
  if (strikes("crash", index)) abort(`problem ${index}`);
  if (strikes("hang", index)) await hang();
  if (strikes("quit", index)) process.exit(behaviour.quitStatus ?? 0);
  const row = measure(index, pass);
  if (strikes("tear", index)) {
    appendFileSync(results, row.slice(0, -2));
    abort("in the middle of a row");
  }
  if (flag("csv-merge-same-problems")) merged.set(index, row);
  else if (!strikes("skip", index)) appendFileSync(results, row);
  if (strikes("crashAfterRow", index)) abort(`after the row of problem ${index}`);
  if (updates) appendFileSync(updates, describeWinner(index, pass));
  if (log) appendFileSync(log, `log of problem ${index}\n`);
  if (strikes("invalid", index)) process.exitCode = Number(process.exitCode ?? 0) + 1;
}

trace({ launch: { device, start, count } });
if (start + count > total) abort("the range runs past the last problem");
if (behaviour.badDevices?.includes(device)) abort(`invalid device ${device}`);
for (const path of [results, updates, !flag("log-file-append") && log]) {
  if (path) writeFileSync(path, "");
}
for (let pass = 0; pass < passes; pass++) {
  for (let index = start; index < start + count; index++) await runProblem(index, pass);
}
appendFileSync(results, [...merged.values()].join(""));
