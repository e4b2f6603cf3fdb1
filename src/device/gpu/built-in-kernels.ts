/**
 * Loads the kernels under kernels/. NVIDIA's driver takes the PTX that ships beside each source,
 * so it needs no toolkit; on AMD, hipRTC compiles the source.
 */
import { readFile } from "node:fs/promises";
import { systemCall } from "../../base/errors.js";
import { compileImage, ptxImage } from "./compiler.js";
import type { GpuContext } from "./context.js";
import { callService } from "./service.js";

const KERNEL_NAMES = {
  arrays: ["copy_box", "copy_boxes", "write_sequence", "compare"],
  chunks: [
    "move_chunks",
    "unshuffle_chunks",
    "swap_chunks",
    "sum_chunks",
    "check_sums",
    "check_headers",
    "check_inflated",
  ],
} as const;

type ModuleName = keyof typeof KERNEL_NAMES;
export type Kernels<Module extends ModuleName> = Record<
  (typeof KERNEL_NAMES)[Module][number],
  number
>;

const loaded = new Map<string, Promise<Record<string, number>>>();

export function builtInKernels<Module extends ModuleName>(
  gpu: GpuContext,
  module: Module,
): Promise<Kernels<Module>> {
  const key = `${gpu.name} ${module}`;
  let kernels = loaded.get(key);
  if (!kernels) {
    kernels = load(gpu, module);
    loaded.set(key, kernels);
    // A failure, such as no memory, may pass.
    kernels.catch(() => loaded.delete(key));
  }
  return kernels as Promise<Kernels<Module>>;
}

async function load(gpu: GpuContext, module: ModuleName): Promise<Record<string, number>> {
  const hasPtx = gpu.identity.kind === "cuda";
  const file = new URL(`../../../../kernels/${module}.${hasPtx ? "ptx" : "cu"}`, import.meta.url);
  const source = await systemCall(`cannot read ${file.pathname}`, readFile(file, "utf8"));
  const image = hasPtx ? ptxImage(source) : await compileImage(gpu, source, []);
  const handle = await callService(gpu, "loadModule", image);
  gpu.leftovers.add("moduleUnload", handle);
  return callService(gpu, "findKernels", handle, KERNEL_NAMES[module]);
}
