/** What the examples that take a GPU on their command line share. */
import { type Device, getDevice, listDevices } from "millrace";

/** `gpu` is an index among the GPUs, or a name such as "cuda:1" or "host". Without it, the best. */
export async function chooseDevice(gpu: string | undefined): Promise<Device> {
  if (gpu === undefined || !/^\d+$/.test(gpu)) return getDevice(gpu);
  const gpus = (await listDevices()).filter(({ kind }) => kind !== "host");
  const chosen = gpus[Number(gpu)];
  if (chosen) return getDevice(chosen);
  throw new Error(`there is no GPU ${gpu}: ${gpus.length} found. Say "host" to run without one.`);
}

export function exitWithUsage(usage: string): never {
  console.error(`usage: ${usage}`);
  process.exit(2);
}

export function reportFailure(error: Error): void {
  console.error(`FAILED: ${error.message}`);
  process.exitCode = 1;
}
