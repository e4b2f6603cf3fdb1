/**
 * The client's config syntax: flat `key=value` lines.
 *
 * Reading is lenient. Writing is in the form that both of the client's parsers take the same way:
 * no comments or padding, LF endings, one list item a line, and single values given once.
 */
import { describeValue } from "../base/arguments.js";
import type { MillraceError } from "../base/errors.js";
import { isOverdue, pace } from "../base/pacing.js";
import { badLine, checkIsText, readText, splitLines } from "./text.js";

export interface Entry {
  readonly key: string;
  readonly value: string;
  readonly line: number;
}

/** Lists whose length counts. One parser splits them at commas and the other does not. */
const COUNTED_LISTS = new Set([
  "activation-enum-args",
  "bias-type-args",
  "factor-dim-args",
  "gate-type-args",
  "icache-flush-args",
  "streamk-hybrid-mode",
]);

/** Single values that a sweep depends on. Given twice, the last one holds. */
const SINGLE_VALUES = new Set([
  "all-devices",
  "csv-merge-same-problems",
  "device-idx",
  "grouped-gemm",
  "library-update-file",
  "log-file",
  "log-file-append",
  "num-benchmarks",
  "num-problems",
  "problem-start-idx",
  "results-file",
  "use-bias",
  "use-scaleAlphaVec",
]);

const KEYS_BY_LOWER_CASE = new Map(
  ["problem-size", ...COUNTED_LISTS, ...SINGLE_VALUES].map((key) => [key.toLowerCase(), key]),
);

const TRUE = /^(true|yes|on|1)$/i;
const FALSE = /^(false|no|off|0)$/i;
const COMMENT_OR_SECTION = /^(;|\[[^=]*\]$)/;

export class Config {
  readonly path: string;
  readonly entries: readonly Entry[];
  /** Lines that hold no setting and are no comment. The newer client passes over them too. */
  readonly ignoredLines: readonly number[];

  private constructor(path: string, entries: readonly Entry[], ignoredLines: readonly number[]) {
    this.path = path;
    this.entries = withoutOverridden(entries);
    this.ignoredLines = ignoredLines;
  }

  static async parse(path: string, bytes: Uint8Array): Promise<Config> {
    const entries: Entry[] = [];
    const ignoredLines: number[] = [];
    for (const { number, text: wholeLine } of splitLines(bytes)) {
      if (isOverdue()) await pace();
      const text = wholeLine.split("#", 1)[0].trim();
      if (text === "" || COMMENT_OR_SECTION.test(text)) continue;
      checkIsText(path, { number, text });
      const equals = text.indexOf("=");
      if (equals <= 0) {
        ignoredLines.push(number);
        continue;
      }
      const key = text.slice(0, equals).trim();
      const meant = KEYS_BY_LOWER_CASE.get(key.toLowerCase()) ?? key;
      if (meant !== key) throw badLine(path, number, `keys are case-sensitive: write ${meant}`);
      for (const value of valuesOf(key, text.slice(equals + 1).trim())) {
        entries.push({ key, value, line: number });
      }
    }
    return new Config(path, entries, ignoredLines);
  }

  /** Several files are read as one, in order. */
  static async read(...paths: string[]): Promise<Config> {
    const configs: Config[] = [];
    for (const path of paths) configs.push(await Config.parse(path, await readText(path)));
    if (configs.length === 1) return configs[0];
    const entries = configs.flatMap((config) => config.entries);
    const ignoredLines = configs.flatMap((config) => config.ignoredLines);
    return new Config(paths.join(" + "), entries, ignoredLines);
  }

  list(key: string): Entry[] {
    return this.entries.filter((entry) => entry.key === key);
  }

  last(key: string): Entry | undefined {
    return this.entries.findLast((entry) => entry.key === key);
  }

  /** An empty value counts as absent. */
  text(key: string): string | undefined {
    return this.last(key)?.value || undefined;
  }

  choice<Choice extends string>(key: string, choices: readonly Choice[]): Choice | undefined {
    const entry = this.last(key);
    if (!entry || choices.includes(entry.value as Choice))
      return entry?.value as Choice | undefined;
    throw this.badValue(entry, `one of ${choices.join(", ")}`);
  }

  boolean(key: string, fallback: boolean = false): boolean {
    const entry = this.last(key);
    if (!entry) return fallback;
    if (FALSE.test(entry.value)) return false;
    if (TRUE.test(entry.value)) return true;
    throw this.badValue(entry, "True or False");
  }

  integer(key: string, fallback: number, minimum: number = 0): number {
    const entry = this.last(key);
    if (!entry) return fallback;
    const value = /^[+-]?\d+$/.test(entry.value) ? Number(entry.value) : Number.NaN;
    if (Number.isSafeInteger(value) && value >= minimum) return value;
    throw this.badValue(entry, `an integer of at least ${minimum}`);
  }

  /** An integer that older clients have as a boolean. */
  level(key: string): number {
    const value = this.last(key)?.value ?? "0";
    return TRUE.test(value) || FALSE.test(value) ? Number(TRUE.test(value)) : this.integer(key, 0);
  }

  badValue({ key, value, line }: Entry, expected: string): MillraceError {
    return badLine(this.path, line, `${key} must be ${expected}, not ${describeValue(value)}`);
  }

  /** The config as text, with `changes` in place of those keys. `undefined` removes a key. */
  async render(
    changes: Readonly<Record<string, string | number | undefined>> = {},
  ): Promise<string> {
    let text = "";
    for (const { key, value } of this.entries) {
      if (isOverdue()) await pace();
      if (!Object.hasOwn(changes, key)) text += `${key}=${value}\n`;
    }
    for (const [key, value] of Object.entries(changes)) {
      if (value !== undefined) text += `${key}=${value}\n`;
    }
    return text;
  }
}

function valuesOf(key: string, value: string): string[] {
  if (key === "problem-size") return [trimmedItems(value, /[,;]/).join(",")];
  if (!COUNTED_LISTS.has(key)) return [value];
  return trimmedItems(value, /,/).filter((item) => item !== "");
}

function trimmedItems(value: string, separator: RegExp): string[] {
  return value.split(separator).map((item) => item.trim());
}

function withoutOverridden(entries: readonly Entry[]): Entry[] {
  const singles = entries.filter(({ key }) => SINGLE_VALUES.has(key));
  const latest = new Map(singles.map((entry) => [entry.key, entry]));
  return entries.filter((entry) => (latest.get(entry.key) ?? entry) === entry);
}
