/** Registers reused memory with cuFile or hipFile, but never opens either only for that. */
import { messageOf } from "../../base/errors.js";
import type { GpuContext } from "../gpu/context.js";
import type { Memory } from "../memory.js";
import { openedStorageDriver, type StorageDriver } from "./driver.js";

export interface Registration {
  readonly registered: boolean;
  readonly reason: string;
}

const attempts = new WeakMap<Memory, Promise<Registration>>();

export async function registerMemory(
  memory: Memory,
  gpu: GpuContext | undefined,
): Promise<Registration> {
  if (!gpu) return { registered: false, reason: "host memory needs no registration" };
  const driver = openedStorageDriver(gpu);
  if (!driver) {
    const reason = "put off until a file on the cuFile or hipFile route uses this buffer";
    return { registered: false, reason };
  }
  const attempt = attempts.get(memory) ?? register(memory, gpu, driver);
  attempts.set(memory, attempt);
  return attempt;
}

async function register(
  memory: Memory,
  gpu: GpuContext,
  driver: StorageDriver,
): Promise<Registration> {
  const { address, byteLength } = memory.span;
  const release = memory.lifetime.retain();
  try {
    await driver.register("buffer", address, { gpu, byteLength });
    memory.beforeFree(() => driver.deregister("buffer", address));
    return { registered: true, reason: `registered with ${driver.vendor.library.table.title}` };
  } catch (error) {
    return { registered: false, reason: messageOf(error) };
  } finally {
    release();
  }
}
