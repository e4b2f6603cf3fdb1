/** The results file: measurements, the runs that made them, and the figures that follow from them. */
import { existsSync, mkdirSync, readFileSync, writeFileSync } from "node:fs";
import { dirname } from "node:path";
import { type Case, CEILING, type Figure } from "./case.js";
import type { Measurement, Unit } from "./measurement.js";

export interface Run {
  readonly started: string;
  readonly scale: number;
  readonly hardware: Readonly<Record<string, string | number>>;
  readonly versions: Readonly<Record<string, string>>;
  /** The wall-clock time of each case, and of making fixtures. */
  readonly seconds: Record<string, number>;
}

export interface StoredMeasurement extends Measurement {
  /** When its run started. */
  readonly run: string;
}

export interface Verdict {
  readonly title: string;
  readonly unit?: Unit;
  readonly ours?: number;
  readonly peer?: number;
  readonly peerKey?: string;
  readonly ratio?: number;
  readonly atLeast?: number;
  readonly atMost?: number;
  /** Absent if there is no target, or a side is missing. */
  readonly met?: boolean;
  /** The peer was measured by another run than ours. */
  readonly acrossRuns?: boolean;
}

export interface Results {
  runs: Run[];
  measurements: StoredMeasurement[];
}

export function readResults(path: string): Results {
  const { runs, measurements } = JSON.parse(readFileSync(path, "utf8"));
  return { runs, measurements };
}

export function readResultsIfAny(path: string | undefined): Results {
  return path && existsSync(path) ? readResults(path) : { runs: [], measurements: [] };
}

/** One record a line, which keeps the samples from taking thousands. */
export function writeResults(path: string, results: Results, cases: readonly Case[]): void {
  const { measurements } = results;
  const runs = results.runs.filter((run) => measurements.some((each) => each.run === run.started));
  const sections = Object.entries({ runs, figures: verdictsOf(results, cases), measurements }).map(
    ([name, records]) =>
      `"${name}": [\n${records.map((each) => JSON.stringify(each)).join(",\n")}\n]`,
  );
  mkdirSync(dirname(path), { recursive: true });
  writeFileSync(path, `{\n${sections.join(",\n")}\n}\n`);
}

export function caseNameOf({ key }: Measurement): string {
  return key.split("/")[0];
}

/** "case/what", without the variant. */
function subjectOf({ key }: Measurement): string {
  return key.split("/").slice(0, 2).join("/");
}

/**
 * Adds measurements. They replace all variants of the same thing, and their cases' old failures.
 * The ceiling of an earlier run stays as long as anything else of that run does.
 */
export function addMeasurements(results: Results, added: readonly StoredMeasurement[]): void {
  const subjects = new Set(added.map(subjectOf));
  const cases = new Set(added.map(caseNameOf));
  const isReplaced = (old: StoredMeasurement): boolean =>
    subjects.has(subjectOf(old)) || (old.error !== undefined && cases.has(caseNameOf(old)));
  const isCeiling = ({ key }: Measurement): boolean => `/${key}` === CEILING;
  const others = results.measurements.filter((old) => !isCeiling(old) && !isReplaced(old));
  const runsInUse = new Set([...others, ...added].map(({ run }) => run));
  const ceilings = results.measurements.filter((old) => isCeiling(old) && runsInUse.has(old.run));
  results.measurements = [...ceilings, ...others, ...added];
}

/** The measurement with this key, or the largest of its variants. Those of `run` go first. */
export function lookUp(
  { measurements }: Results,
  key: string,
  run?: string,
): StoredMeasurement | undefined {
  const found = measurements
    .filter((each) => each.value !== undefined && `${each.key}/`.startsWith(`${key}/`))
    .sort((left, right) => (right.value as number) - (left.value as number));
  return found.find((each) => each.run === run) ?? found[0];
}

/** The figures of those cases that have run. */
export function verdictsOf(results: Results, cases: readonly Case[]): Verdict[] {
  const measured = new Set(results.measurements.map(caseNameOf));
  return cases
    .filter(({ name }) => measured.has(name))
    .flatMap(({ name, figures }) => figures.map((figure) => judge(results, name, figure)));
}

export function fullKey(caseName: string, key: string): string {
  return key.startsWith("/") ? key.slice(1) : `${caseName}/${key}`;
}

function judge(results: Results, caseName: string, figure: Figure): Verdict {
  const { title, atLeast, atMost } = figure;
  const ours = lookUp(results, fullKey(caseName, figure.ours));
  const peer = figure.peer ? lookUp(results, fullKey(caseName, figure.peer), ours?.run) : undefined;
  const ratio = ours && peer && (ours.value as number) / (peer.value as number);
  const judged = figure.peer ? ratio : ours?.value;
  const canJudge = judged !== undefined && (atLeast ?? atMost) !== undefined;
  return {
    title,
    unit: (ours ?? peer)?.unit,
    ours: ours?.value,
    peer: peer?.value,
    peerKey: peer?.key,
    ratio,
    atLeast,
    atMost,
    met: canJudge ? judged >= (atLeast ?? -Infinity) && judged <= (atMost ?? Infinity) : undefined,
    acrossRuns: ours && peer && ours.run !== peer.run ? true : undefined,
  };
}
