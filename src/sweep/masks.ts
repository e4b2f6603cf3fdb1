/** The environment variables that select, reorder and renumber the GPUs that a process sees. */
import { invalidArgument } from "../base/arguments.js";
import type { GpuKind } from "../device/gpu/vendors.js";

/** The first of these that is set holds. `ROCR_VISIBLE_DEVICES` is a layer beneath HIP's. */
const MASK_VARIABLES: Readonly<Record<GpuKind, readonly string[]>> = {
  cuda: ["CUDA_VISIBLE_DEVICES"],
  hip: ["HIP_VISIBLE_DEVICES", "CUDA_VISIBLE_DEVICES", "GPU_DEVICE_ORDINAL"],
};

function entriesOf(mask: string): string[] {
  return mask.trim() === "" ? [] : mask.split(",").map((entry) => entry.trim());
}

function maskVariableOf(kind: GpuKind, env: NodeJS.ProcessEnv): string | undefined {
  return MASK_VARIABLES[kind].find((name) => env[name] !== undefined);
}

/** How many GPUs a process sees, of those with these ids (`undefined` where one is unknown). */
export function countVisible(
  kind: GpuKind,
  ids: readonly (string | undefined)[],
  env: NodeJS.ProcessEnv,
): number {
  const beneath = kind === "hip" ? applyMask(ids, env.ROCR_VISIBLE_DEVICES) : ids;
  const variable = maskVariableOf(kind, env);
  return applyMask(beneath, variable && env[variable]).length;
}

/** An entry that names no GPU, or one already named, ends the list. */
function applyMask(
  ids: readonly (string | undefined)[],
  mask: string | undefined,
): readonly (string | undefined)[] {
  if (mask === undefined) return ids;
  const chosen: number[] = [];
  for (const entry of entriesOf(mask)) {
    const index = indexNamedBy(entry, ids, chosen);
    if (index < 0 || index >= ids.length || chosen.includes(index)) break;
    chosen.push(index);
  }
  return chosen.map((index) => ids[index]);
}

function indexNamedBy(
  entry: string,
  ids: readonly (string | undefined)[],
  chosen: readonly number[],
): number {
  if (/^\d+$/.test(entry)) return Number(entry);
  const isFree = (index: number) => !chosen.includes(index);
  // The tools do not list MIG instances, so one is taken to stand for a GPU.
  if (entry.startsWith("MIG-")) return ids.findIndex((_, index) => isFree(index));
  if (!entry.startsWith("GPU-")) return -1;
  return ids.findIndex((id, index) => (id === undefined ? isFree(index) : id.startsWith(entry)));
}

/** `env`, changed so that a process sees only the GPU that is `ordinal` under `env` itself. */
export function isolate(kind: GpuKind, ordinal: number, env: NodeJS.ProcessEnv): NodeJS.ProcessEnv {
  const variable = maskVariableOf(kind, env);
  const entry = variable ? entriesOf(env[variable] ?? "")[ordinal] : String(ordinal);
  if (entry === undefined) {
    throw invalidArgument(
      `there is no device ${ordinal} under ${variable}=${env[variable ?? ""]}: ` +
        "devices are counted from 0 among those that it leaves visible",
    );
  }
  const { GPU_DEVICE_ORDINAL: _, ...rest } = env;
  return { ...rest, CUDA_VISIBLE_DEVICES: entry, HIP_VISIBLE_DEVICES: entry };
}
