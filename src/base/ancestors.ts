/** The processes above this one, as Linux's /proc shows them. Elsewhere there seem to be none. */
import { readFileSync, readlinkSync } from "node:fs";
import { basename } from "node:path";

export interface Ancestor {
  readonly pid: number;
  /** Empty if the process belongs to another user. */
  readonly executable: string;
  /** How many cores it may run on. */
  readonly cores: number;
}

/** The daemons that start ranks: Open MPI 4's, Open MPI 5's and MPICH's. */
const LAUNCHER_PROGRAM = /^(orterun|orted|prte|prted|prterun|hydra_pmi_proxy)$/;

/** From the parent upwards. */
export function* ancestors(): Generator<Ancestor> {
  for (let pid = process.ppid; pid > 0; ) {
    const status = orEmpty(() => readFileSync(`/proc/${pid}/status`, "latin1"));
    if (status === "") return;
    const field = (name: string): string => status.match(`\n${name}:\\s*(\\S+)`)?.[1] ?? "";
    const executable = orEmpty(() => readlinkSync(`/proc/${pid}/exe`));
    yield { pid, executable, cores: countCores(field("Cpus_allowed_list")) };
    pid = Number(field("PPid"));
  }
}

export function isLauncher(ancestor: Ancestor): boolean {
  return LAUNCHER_PROGRAM.test(basename(ancestor.executable));
}

/** The MPI launcher that started this process, perhaps through a shell or `npx`. */
export function launcherProcess(): Ancestor | undefined {
  return [...ancestors()].find(isLauncher);
}

/** Counts the members of a list such as `0-3,8`. */
function countCores(list: string): number {
  const spans = list.split(",").map((span) => span.split("-").map(Number));
  return spans.reduce((count, [first, last = first]) => count + last - first + 1, 0);
}

function orEmpty(read: () => string): string {
  try {
    return read();
  } catch {
    return "";
  }
}
