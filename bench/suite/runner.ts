/** Runs cases, each in a process of its own, and the fixtures they need before them. */
import { messageOf } from "../../src/base/errors.js";
import type { Case } from "./case.js";
import { type FixtureName, isTransient, makeFixtures, removeFixture } from "./fixtures.js";
import { type Measurement, timed } from "./measurement.js";
import { failureOf, runProcess } from "./processes.js";
import { programPath, type Settings } from "./settings.js";

export interface RunnerOptions {
  readonly settings: Settings;
  readonly timeoutSeconds: number;
  /** Called as each case ends, and when fixtures have been made. */
  onDone(name: string, seconds: number, measurements: Measurement[]): void;
}

export async function runCases(cases: readonly Case[], options: RunnerOptions): Promise<void> {
  const untimed = cases.filter((each) => each.untimed);
  const others = cases.filter((each) => !each.untimed);
  if (untimed.length > 0) await prepare("first fixtures", lastingFixtures(untimed), options);
  await Promise.all([
    others.length > 0 && prepare("fixtures", lastingFixtures(others), options),
    loadPeerLibraries(options),
    ...untimed.map((each) => runCase(each, options)),
  ]);
  for (const each of others) await runCase(each, options);
}

/** These are gigabytes, which a fresh machine would otherwise load within a peer's time-out. */
async function loadPeerLibraries({ settings, timeoutSeconds }: RunnerOptions): Promise<void> {
  if (!settings.peers || settings.device === "host") return;
  await runProcess(settings.python, ["-c", "import cupy, torch"], { timeoutSeconds });
}

function lastingFixtures(cases: readonly Case[]): FixtureName[] {
  return cases.flatMap((each) => each.fixtures).filter((name) => !isTransient(name));
}

async function prepare(step: string, names: FixtureName[], options: RunnerOptions): Promise<void> {
  const [seconds, failures] = await timed(() => tryMaking(step, names, options.settings));
  options.onDone(step, seconds, failures);
}

function tryMaking(step: string, names: FixtureName[], settings: Settings): Promise<Measurement[]> {
  return makeFixtures(settings, names).then(
    () => [],
    (error) => [{ key: `${step}/making files`, error: messageOf(error) }],
  );
}

async function runCase(each: Case, options: RunnerOptions): Promise<void> {
  const { settings } = options;
  const transient = each.fixtures.filter(isTransient);
  const [seconds, measurements] = await timed(async () => {
    const failures = transient.length > 0 ? await tryMaking(each.name, transient, settings) : [];
    if (failures.length === 0) return measureInChild(each, options.timeoutSeconds);
    return failures;
  });
  for (const name of transient) removeFixture(settings, name);
  options.onDone(each.name, seconds, measurements);
}

async function measureInChild(each: Case, usualTimeout: number): Promise<Measurement[]> {
  const timeoutSeconds = usualTimeout * (each.patience ?? 1);
  const parameters = [programPath("programs/one-case"), each.name, String(timeoutSeconds / 2)];
  const outcome = await runProcess(process.execPath, parameters, {
    timeoutSeconds,
    ownGroup: true,
  });
  const measurements = outcome.records as Measurement[];
  const error = failureOf(outcome);
  return error ? [...measurements, { key: `${each.name}/process`, error }] : measurements;
}
