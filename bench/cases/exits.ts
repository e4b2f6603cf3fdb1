/** Processes that end with I/O in flight. Each must end as it was told to, and promptly. */
import { rmSync } from "node:fs";
import { constants } from "node:os";
import { join } from "node:path";
import type { EndingRequest } from "../programs/ending.js";
import type { Bench } from "../suite/bench.js";
import type { Case } from "../suite/case.js";
import { cufileObstacle } from "../suite/cufile.js";
import { failureOf, type Outcome, runProcess } from "../suite/processes.js";
import { programPath } from "../suite/settings.js";

// The lengths of these cycles have no common factor, so every combination comes up.
const ENDINGS = ["exit", "throw", "SIGINT", "SIGTERM"] as const;
const WORKLOADS = ["read", "streams", "batch", "gather", "write"] as const;
const CUFILE_CYCLE = 7;
/** Starting a full pool is most of a process's cost, so only one in this many does. */
const FULL_POOL_CYCLE = 9;
const SMALL_POOL = "3";

const LONGEST_DELAY_MILLISECONDS = 23;
const AT_ONCE = 12;
const HUNG_AFTER_SECONDS = 30;
/** Hangs are slow to wait for, and this many have made the point. */
const ENOUGH_FAILURES = 10;
const EXIT_STATUS = 3;
const SIGNAL_STATUS_BASE = 128;

export const exits: Case = {
  name: "exits",
  fixtures: ["tmpfs.bin"],
  untimed: true,
  patience: 2.5,
  figures: [{ title: "hung or crashed : processes", ours: "bad", peer: "processes", atMost: 0 }],
  async run(bench) {
    const obstacle = await cufileObstacle(bench, bench.fixture("tmpfs.bin"));
    const count = bench.count(200, WORKLOADS.length);
    const failures: object[] = [];
    let [started, onCufile] = [0, 0];
    const lane = async (): Promise<void> => {
      while (started < count && failures.length < ENOUGH_FAILURES) {
        const index = started++;
        const route = !obstacle && index % CUFILE_CYCLE === 0 ? "cufile" : "staged";
        if (route === "cufile") onCufile += 1;
        const failure = await runOne(bench, index, route);
        if (failure) failures.push(failure);
      }
    };
    await Promise.all(Array.from({ length: AT_ONCE }, lane));
    const parameters = { atOnce: AT_ONCE, onCufile, cufileObstacle: obstacle };
    bench.record("processes", { unit: "count", samples: [started], parameters });
    bench.record("bad", { unit: "count", samples: [failures.length], parameters: { failures } });
    if (failures.length > 0) throw new Error(`the first bad end: ${JSON.stringify(failures[0])}`);
  },
};

async function runOne(
  bench: Bench,
  index: number,
  route: EndingRequest["route"],
): Promise<object | undefined> {
  const { path, bytes } = bench.fixture("tmpfs.bin");
  const { memoryFolder, windowBytes } = bench.settings;
  const request: EndingRequest = {
    path,
    output: join(memoryFolder, `ending-${index}`),
    bytes: Math.min(bytes, windowBytes),
    route,
    workload: WORKLOADS[index % WORKLOADS.length],
    ending: ENDINGS[index % ENDINGS.length],
    delayMilliseconds: index % LONGEST_DELAY_MILLISECONDS,
    status: EXIT_STATUS,
  };
  const outcome = await runProcess(
    process.execPath,
    [programPath("programs/ending"), JSON.stringify(request)],
    {
      timeoutSeconds: HUNG_AFTER_SECONDS,
      env: index % FULL_POOL_CYCLE === 0 ? {} : { MILLRACE_THREADS: SMALL_POOL },
    },
  );
  rmSync(request.output, { force: true });
  if (endedAsTold(outcome, request)) return undefined;
  const { workload, ending } = request;
  const reachedEnding = outcome.records.length > 0;
  return {
    outcome: failureOf(outcome) ?? "status 0",
    index,
    route,
    workload,
    ending,
    reachedEnding,
  };
}

function endedAsTold(outcome: Outcome, { ending }: EndingRequest): boolean {
  const { status, signal, timedOut, records, stderr } = outcome;
  if (timedOut || records.length === 0) return false;
  if (ending === "exit") return status === EXIT_STATUS;
  if (ending === "throw") return status === 1 && stderr.includes("thrown on purpose");
  return signal === ending || status === SIGNAL_STATUS_BASE + constants.signals[ending];
}
