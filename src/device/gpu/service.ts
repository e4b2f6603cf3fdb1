/**
 * One thread for driver calls that block, such as freeing memory or loading kernels. libuv's pool
 * will not do, because a call needs its GPU made current on the same thread first.
 */
import { reviveError } from "../../base/errors.js";
import { Thread } from "../../base/thread.js";
import type { GpuContext } from "./context.js";
import type { ServiceCalls, ServiceReply, ServiceRequest } from "./service-calls.js";

type ParametersAfterGpu<Call> = Call extends (gpu: GpuContext, ...rest: infer Rest) => unknown
  ? Rest
  : never;

interface PendingCall {
  resolve(result: unknown): void;
  reject(error: unknown): void;
}

const pendingCalls = new Map<number, PendingCall>();
let thread: Thread<ServiceRequest, ServiceReply> | undefined;
let nextId = 0;

function startThread(): Thread<ServiceRequest, ServiceReply> {
  return new Thread({
    module: new URL("./service-calls.js", import.meta.url),
    onMessage({ id, result, error }: ServiceReply) {
      if (error) pendingCalls.get(id)?.reject(reviveError(error));
      else pendingCalls.get(id)?.resolve(result);
    },
    onDeath(error) {
      thread = undefined;
      for (const call of pendingCalls.values()) call.reject(error);
    },
  });
}

/** Calls run one at a time, in the order in which they are made. */
export async function callService<Name extends keyof ServiceCalls>(
  gpu: GpuContext,
  name: Name,
  ...parameters: ParametersAfterGpu<ServiceCalls[Name]>
): Promise<ReturnType<ServiceCalls[Name]>> {
  thread ??= startThread();
  const id = nextId++;
  thread.post({ id, gpu: gpu.identity, name, parameters });
  const release = thread.hold();
  try {
    const reply = new Promise((resolve, reject) => pendingCalls.set(id, { resolve, reject }));
    return (await reply) as ReturnType<ServiceCalls[Name]>;
  } finally {
    pendingCalls.delete(id);
    release();
  }
}
