/** The little in which CUDA and HIP differ, as one table. */
import { cuda } from "../../native/cuda.js";
import type { GpuApi, Out } from "../../native/gpu-api.js";
import { hip } from "../../native/hip.js";
import { callInBackground, type Library } from "../../native/library.js";
import { type CompilerApi, hiprtc, nvrtc } from "../../native/runtime-compilers.js";

export type GpuKind = "cuda" | "hip";

export interface Vendor {
  readonly library: Library<GpuApi>;
  readonly compiler: Library<CompilerApi>;
  /** The variables that hide GPUs from a process. */
  readonly masks: readonly string[];
  /** Gives, through `context`, the number that `bind` and `borrow` take. Returns a status. */
  openContext(index: number, context: Out): Promise<number>;
  /** Makes a context current on a thread that is ours. Returns a status. */
  bind(context: number): number;
  /** Makes a context current on the application's thread, and gives the way to undo that. */
  borrow(context: number): () => void;
  describeStatus(status: number): string;
}

const cudaVendor: Vendor = {
  library: cuda as unknown as Library<GpuApi>,
  compiler: nvrtc as unknown as Library<CompilerApi>,
  masks: ["CUDA_VISIBLE_DEVICES"],
  async openContext(index, context) {
    const { deviceGet, retainContext } = cuda.require();
    const device = [0];
    // The primary context is the one that PyTorch, CuPy and the CUDA runtime use too.
    const status = deviceGet(device, index);
    return status || (await callInBackground(retainContext, context, device[0])).result;
  },
  bind: (context) => cuda.require().setContext(context),
  borrow(context) {
    const { pushContext, popContext } = cuda.require();
    const pushed = pushContext(context) === 0;
    return () => pushed && popContext([0]);
  },
  describeStatus(status) {
    const [name, text]: (string | null)[][] = [[null], [null]];
    cuda.require().errorName(status, name);
    cuda.require().errorText(status, text);
    return `${text[0] ?? "unknown error"} (${name[0] ?? status})`;
  },
};

const hipVendor: Vendor = {
  library: hip as unknown as Library<GpuApi>,
  compiler: hiprtc,
  masks: ["ROCR_VISIBLE_DEVICES", "HIP_VISIBLE_DEVICES", "CUDA_VISIBLE_DEVICES"],
  async openContext(index, context) {
    context[0] = index;
    return (await callInBackground(hip.require().setDevice, index)).result;
  },
  bind: (index) => hip.require().setDevice(index),
  borrow(index) {
    const { getDevice, setDevice } = hip.require();
    const previous = [index];
    getDevice(previous);
    setDevice(index);
    return () => previous[0] !== index && setDevice(previous[0]);
  },
  describeStatus: (status) => hip.require().errorName(status) ?? `HIP error ${status}`,
};

export const VENDORS: Readonly<Record<GpuKind, Vendor>> = { cuda: cudaVendor, hip: hipVendor };
export const GPU_KINDS: readonly GpuKind[] = ["cuda", "hip"];
