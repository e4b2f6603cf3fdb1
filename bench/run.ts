/** The benchmark suite. See README.md in this folder. */
import { mkdirSync, mkdtempSync, rmSync } from "node:fs";
import { constants, tmpdir } from "node:os";
import { join, resolve } from "node:path";
import { Argument, Command, InvalidArgumentError } from "commander";
import { messageOf } from "../src/base/errors.js";
import { type Case, CEILING } from "./suite/case.js";
import { CASES } from "./suite/catalog.js";
import { recordFrom } from "./suite/processes.js";
import {
  addMeasurements,
  type Run,
  readResultsIfAny,
  verdictsOf,
  writeResults,
} from "./suite/results.js";
import { runCases } from "./suite/runner.js";
import { patternSizes, programPath, SETTINGS_VARIABLE, type Settings } from "./suite/settings.js";
import { formatProblem, formatTable } from "./suite/table.js";

interface Options {
  readonly dir: string;
  readonly tmpfs: string;
  readonly out?: string;
  readonly scale: number;
  readonly device?: string;
  readonly python: string;
  readonly peers: boolean;
  readonly skip: string[];
  readonly timeout: number;
}

type Machine = Pick<Run, "hardware" | "versions"> & { readonly device: string };

const SIGNAL_STATUS_BASE = 128;
const CASE_NAMES = CASES.map(({ name }) => name);

function positiveNumber(text: string): number {
  if (Number(text) > 0 && Number.isFinite(Number(text))) return Number(text);
  throw new InvalidArgumentError("Expected a number above 0.");
}

function caseList(text: string): string[] {
  const names = text.split(",");
  if (names.every((name) => CASE_NAMES.includes(name))) return names;
  throw new InvalidArgumentError(`The cases are ${CASE_NAMES.join(", ")}.`);
}

/** Without names, the cases that suit the device. The ceiling joins any case that is held to it. */
function chooseCases(names: string[], skipped: string[], device: string): Case[] {
  const isWanted = ({ name, onHost = false }: Case): boolean =>
    names.length > 0 ? names.includes(name) : onHost === (device === "host");
  const chosen = CASES.filter((each) => isWanted(each) && !skipped.includes(each.name));
  const needsCeiling = chosen.some(({ figures }) => figures.some(({ peer }) => peer === CEILING));
  return CASES.filter((each) => chosen.includes(each) || (needsCeiling && each.name === "ceiling"));
}

function publishSettings(options: Options, folder: string, device: string): Settings {
  const { scale, python, peers } = options;
  const memoryFolder = mkdtempSync(join(options.tmpfs, "millrace-bench-"));
  process.on("exit", () => rmSync(memoryFolder, { recursive: true, force: true }));
  const settings = { folder, memoryFolder, scale, device, python, peers, ...patternSizes(scale) };
  process.env[SETTINGS_VARIABLE] = JSON.stringify(settings);
  process.env.CUFILE_LOGFILE_PATH ??= join(folder, "cufile.log");
  return settings;
}

async function main(names: string[], options: Options): Promise<void> {
  const { scale, timeout: timeoutSeconds, out } = options;
  const folder = resolve(options.dir, `scale-${scale}`);
  mkdirSync(folder, { recursive: true });
  const results = readResultsIfAny(out);
  // In a child, so that this process never holds the GPU open.
  const { device, hardware, versions } = await recordFrom<Machine>(
    process.execPath,
    [programPath("programs/machine"), options.python, options.device ?? ""],
    { timeoutSeconds },
  );
  const run: Run = { started: new Date().toISOString(), scale, hardware, versions, seconds: {} };
  results.runs.push(run);
  const cases = chooseCases(names, options.skip, device);
  await runCases(cases, {
    settings: publishSettings(options, folder, device),
    timeoutSeconds,
    onDone(name, seconds, measurements) {
      run.seconds[name] = Number(seconds.toFixed(1));
      console.error(`${name}: ${run.seconds[name]} s`);
      for (const problem of measurements.filter(({ value }) => value === undefined)) {
        console.error(formatProblem(problem));
        if (problem.error !== undefined) process.exitCode = 1;
      }
      const stamped = measurements.map((each) => ({ ...each, run: run.started }));
      addMeasurements(results, stamped);
      if (out) writeResults(out, results, CASES);
    },
  });
  console.log(formatTable(verdictsOf(results, cases)));
}

// Cases have process groups of their own, which a signal to this one would not reach.
for (const signal of ["SIGINT", "SIGTERM"] as const) {
  process.on(signal, () => process.exit(SIGNAL_STATUS_BASE + constants.signals[signal]));
}

await new Command("node dist/bench/run.js")
  .description("Measures millrace beside its peers, and checks every result.")
  .addArgument(new Argument("[cases...]", "default: all that suit the device").choices(CASE_NAMES))
  .option("--dir <folder>", "where fixtures are made and kept", join(tmpdir(), "millrace-bench"))
  .option("--tmpfs <folder>", "a folder in memory, for cuFile's file", "/dev/shm")
  .option("--out <file>", "write the results as JSON; an existing file is merged into")
  .option("--scale <factor>", "multiplies sizes and counts", positiveNumber, 1)
  .option("--device <name>", "such as cuda:0 or host (default: the best there is)")
  .option("--python <program>", "with h5py", process.env.MILLRACE_TEST_PYTHON ?? "python3")
  .option("--no-peers", "measure only millrace and the ceilings")
  .option("--skip <cases>", "leave these out, separated by commas", caseList, [])
  .option("--timeout <seconds>", "for each case", positiveNumber, 60)
  .action(main)
  .parseAsync()
  .catch((error) => {
    console.error(messageOf(error));
    process.exitCode = 1;
  });
