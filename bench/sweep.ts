/**
 * How soon a sweep ends, beside the ideal and an even split. The clients sleep, so it needs no GPU.
 *
 *     node dist/bench/sweep.js
 */
import assert from "node:assert/strict";
import { mkdtemp, readFile, rm, writeFile } from "node:fs/promises";
import { loadavg, tmpdir } from "node:os";
import { join } from "node:path";
import { fileURLToPath } from "node:url";
import { runSweep } from "millrace/sweep";

const CLIENT = fileURLToPath(new URL("./sweep-client.js", import.meta.url));
const DEVICES = [0, 1, 2, 3];

interface Scenario {
  readonly title: string;
  /** The edge of each problem's cube. Its time goes with the volume. */
  readonly edges: readonly number[];
  readonly startupSeconds: number;
  /** All the work, divided by the number of devices. */
  readonly idealSeconds: number;
  readonly target: { readonly ratio: number; readonly of: "ideal" | "even split" };
}

function equalProblems(edge: number, msEach: number): Scenario {
  return {
    title: `1,000 equal problems of size ${edge} and ${msEach} ms, 1 s to start`,
    edges: Array(1000).fill(edge),
    startupSeconds: 1,
    idealSeconds: msEach / DEVICES.length,
    target: { ratio: 1.15, of: "even split" },
  };
}

const SCENARIOS: readonly Scenario[] = [
  {
    title: "40 problems whose cost grows as the cube of their position",
    edges: Array.from({ length: 40 }, (_, index) => 128 * (index + 1)),
    startupSeconds: 0,
    idealSeconds: 8,
    target: { ratio: 1.25, of: "ideal" },
  },
  // Small equal problems are split evenly at once. Large ones go out in shrinking ranges.
  equalProblems(256, 10),
  equalProblems(4096, 50),
];

async function timeSweep(
  { edges, startupSeconds, idealSeconds }: Scenario,
  schedule: "dynamic" | "static",
): Promise<{ seconds: number; starts: number }> {
  const cwd = await mkdtemp(join(tmpdir(), "millrace-sweep-"));
  try {
    const config = join(cwd, "problems.ini");
    await writeFile(
      config,
      edges.map((edge) => `problem-size=${edge},${edge},1,${edge}\n`).join(""),
    );
    const totalVolume = edges.reduce((sum, edge) => sum + edge ** 3, 0);
    const msPerVolume = (1000 * idealSeconds * DEVICES.length) / totalVolume;
    const startedAt = performance.now();
    const { reports } = await runSweep({
      client: process.execPath,
      clientArguments: [CLIENT, String(1000 * startupSeconds), String(msPerVolume)],
      configs: [config],
      devices: DEVICES,
      cwd,
      schedule,
    });
    const seconds = (performance.now() - startedAt) / 1000;
    const rows = edges.map((edge, index) => `${index}, ${edge ** 3}\n`).join("");
    assert.equal(await readFile(join(cwd, "results.csv"), "utf8"), `GFlops, Volume\n${rows}`);
    return { seconds, starts: reports[0].ranges.length };
  } finally {
    await rm(cwd, { recursive: true, force: true });
  }
}

for (const scenario of SCENARIOS) {
  const { title, idealSeconds, target } = scenario;
  const even = await timeSweep(scenario, "static");
  const dynamic = await timeSweep(scenario, "dynamic");
  console.log(`${title}, on ${DEVICES.length} devices (load average ${loadavg()[0].toFixed(1)})`);
  for (const [name, { seconds, starts }] of Object.entries({ "even split": even, dynamic })) {
    const ofIdeal = (seconds / idealSeconds).toFixed(2);
    console.log(
      `  ${name.padEnd(10)}  ${seconds.toFixed(2)} s, ${ofIdeal}x ideal, ${starts} starts`,
    );
  }
  const ratio = dynamic.seconds / (target.of === "ideal" ? idealSeconds : even.seconds);
  const verdict = ratio <= target.ratio ? "within" : "OUTSIDE";
  console.log(`  ${ratio.toFixed(2)}x the ${target.of}: ${verdict} the target of ${target.ratio}x`);
}
