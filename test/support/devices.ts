// Importing this on a machine without a GPU makes the process, and its children, see stand-in GPUs.
import { getDevice, listDevices } from "../../src/index.js";
import { needsStandIns, standInEnvironment } from "./stand-ins.js";
import { hasRealGpu } from "./tools.js";

export { hasRealGpu };

/** The value for the `skip` option of a test that only hardware can run. */
export const needsRealGpu = hasRealGpu ? false : "this machine has no GPU";

if (!hasRealGpu && !needsStandIns && !process.env.MILLRACE_CUDA_LIBRARY) {
  Object.assign(process.env, standInEnvironment());
}

export function isStandIn(device) {
  return device.model === "Stand-in GPU";
}

/** The host and one GPU of each vendor, or those named in `MILLRACE_TEST_DEVICES`. */
export async function testDevices() {
  const named = process.env.MILLRACE_TEST_DEVICES?.split(",");
  const firsts = (await listDevices()).filter((info) => info.index === 0).reverse();
  return Promise.all((named ?? firsts).map((device) => getDevice(device)));
}
