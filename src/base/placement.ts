/** Where this process stands among the ranks of its machine, and the cores that are its share. */
import { availableParallelism, cpus } from "node:os";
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
    const statedSize = Number.parseInt(process.env[names.size] ?? "", 10) || 1;
    return { localRank, localSize: Math.max(statedSize, localRank + 1) };
  }
  return { localRank: 0, localSize: 1 };
}

/** The size of the worker pool: `MILLRACE_THREADS`, else this rank's share of the cores. */
export function threadCount(): number {
  const requested = process.env.MILLRACE_THREADS;
  if (requested) return checkInteger("MILLRACE_THREADS", Number(requested) || requested, 1);
  const allowed = availableParallelism();
  const { localSize } = localPlacement();
  // A launcher that pins ranks has already divided the cores: `allowed` is then the share.
  const share = Math.floor(Math.max(cpus().length, allowed) / localSize);
  return Math.max(1, Math.min(allowed, share));
}
