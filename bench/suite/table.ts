/** The figures as a compact table. */
import type { Measurement } from "./measurement.js";
import type { Verdict } from "./results.js";

const HEADINGS = ["figure", "ours", "peer", "ratio", "target", "met"];
const SHOWN_DIGITS = 3;
const SHOWN_ERROR_CHARACTERS = 300;

export function formatNumber(value: number | undefined): string {
  return value === undefined ? "-" : String(Number(value.toPrecision(SHOWN_DIGITS)));
}

function cellsOf(verdict: Verdict): string[] {
  const { title, unit, ours, peer, ratio, atLeast, atMost, met, acrossRuns } = verdict;
  const target = atLeast === undefined ? atMost !== undefined && `<=${atMost}` : `>=${atLeast}`;
  const outcome = met === undefined ? "?" : met ? "yes" : "NO";
  return [
    unit && unit !== "GB/s" && unit !== "count" ? `${title}, ${unit}` : title,
    formatNumber(ours),
    formatNumber(peer) + (acrossRuns ? "*" : ""),
    formatNumber(ratio),
    target || "",
    target ? outcome : "",
  ];
}

export function formatTable(verdicts: readonly Verdict[]): string {
  const rows = [HEADINGS, ...verdicts.map(cellsOf)];
  const widths = HEADINGS.map((_, column) => Math.max(...rows.map((row) => row[column].length)));
  const lines = rows.map((row) =>
    row
      .map((cell, column) => cell.padEnd(widths[column]))
      .join(" ")
      .trimEnd(),
  );
  const footnote = verdicts.some((each) => each.acrossRuns) ? " * is from another run." : "";
  return [...lines, `GB/s unless it says otherwise.${footnote}`].join("\n");
}

/** The end of a message is kept, since that is where a traceback names the cause. */
export function formatProblem({ key, error, skipped }: Measurement): string {
  const text = (error ?? skipped ?? "").replace(/\s+/g, " ").slice(-SHOWN_ERROR_CHARACTERS);
  return `  ${error === undefined ? "skipped" : "FAILED"} ${key}: ${text}`;
}
