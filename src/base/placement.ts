/** Where this process stands among the ranks of its machine, and its share of cores and GPUs. */
import { availableParallelism, cpus } from "node:os";
import { launcherProcess } from "./ancestors.js";
import { checkInteger } from "./arguments.js";

export interface LocalPlacement {
  readonly localRank: number;
  readonly localSize: number;
}

/** Slurm comes last, because its variables are also set around an `mpirun` inside an allocation. */
const LAUNCHER_VARIABLES = [
  { rank: "OMPI_COMM_WORLD_LOCAL_RANK", size: "OMPI_COMM_WORLD_LOCAL_SIZE" },
  { rank: "MPI_LOCALRANKID", size: "MPI_LOCALNRANKS" },
  { rank: "MV2_COMM_WORLD_LOCAL_RANK", size: "MV2_COMM_WORLD_LOCAL_SIZE" },
  { rank: "SLURM_LOCALID", size: "SLURM_STEP_TASKS_PER_NODE" },
] as const;

export function localPlacement(): LocalPlacement {
  for (const names of LAUNCHER_VARIABLES) {
    const localRank = Number.parseInt(process.env[names.rank] ?? "", 10);
    if (!(localRank >= 0)) continue;
    const statedSize = ranksOnThisNode(process.env[names.size] ?? "");
    return { localRank, localSize: Math.max(statedSize, localRank + 1) };
  }
  return { localRank: 0, localSize: 1 };
}

/** Reads a plain count, or Slurm's list with one for each node, in which `2(x3)` is `2,2,2`. */
function ranksOnThisNode(text: string): number {
  let node = Number(process.env.SLURM_NODEID) || 0;
  let ranks = 1;
  for (const [, count, repeats = "1"] of text.matchAll(/(\d+)(?:\(x(\d+)\))?/g)) {
    ranks = Number(count);
    node -= Number(repeats);
    if (node < 0) break;
  }
  return ranks;
}

function countFromVariable(name: string): number | undefined {
  const text = process.env[name];
  return text ? checkInteger(name, Number(text) || text, 1) : undefined;
}

/** The size of the worker pool: `MILLRACE_THREADS`, else this rank's share of the cores. */
export function threadCount(): number {
  const requested = countFromVariable("MILLRACE_THREADS");
  if (requested) return requested;
  const allowed = availableParallelism();
  const { localSize } = localPlacement();
  if (localSize === 1) return allowed;
  // A launcher that pins ranks has already divided the cores: `allowed` is then the share.
  const coresOfJob = Math.max(launcherProcess()?.cores ?? cpus().length, allowed);
  return Math.max(1, Math.min(allowed, Math.floor(coresOfJob / localSize)));
}

/** How many GPUs each rank was promised by `millrace run --gpus`, if any. */
export function gpusPerRank(): number | undefined {
  return countFromVariable("MILLRACE_GPUS_PER_RANK");
}

/** This rank's GPU among the `count` that are visible. Ranks share when there are too few. */
export function gpuIndexOfRank(count: number): number {
  return (localPlacement().localRank * (gpusPerRank() ?? 1)) % count;
}
