/** Finds the GPUs that a vendor's driver offers, without creating a context on any. */
import { messageOf } from "../../base/errors.js";
import { GPU_STATUS } from "../../native/gpu-api.js";
import { callInBackground } from "../../native/library.js";
import { readCString } from "../../native/pointers.js";
import { type GpuKind, VENDORS, type Vendor } from "./vendors.js";

const TEXT_BYTES = 256;

export interface GpuDescription {
  readonly kind: GpuKind;
  readonly index: number;
  readonly model: string;
  readonly totalMemory: number;
  /** The same in every process, whatever its visibility mask. */
  readonly busId: string;
}

export interface Discovery {
  readonly gpus: readonly GpuDescription[];
  readonly driverVersion?: number;
  /** Why there are none. */
  readonly reason?: string;
}

const discoveries = new Map<GpuKind, Promise<Discovery>>();

export function discover(kind: GpuKind): Promise<Discovery> {
  const discovery =
    discoveries.get(kind) ??
    askDriver(kind).catch((error): Discovery => {
      if (error?.code !== "IO") return { gpus: [], reason: messageOf(error) };
      // A lack of descriptors passes, and must not send the program to the host for good.
      discoveries.delete(kind);
      throw error;
    });
  discoveries.set(kind, discovery);
  return discovery;
}

async function askDriver(kind: GpuKind): Promise<Discovery> {
  const vendor = VENDORS[kind];
  const api = vendor.library.require();
  const { result: started } = await callInBackground(api.init, 0);
  const count = [0];
  // HIP without a GPU fails to start with a vague status, and says more when it is asked to count.
  const counted = api.deviceCount(count);
  const status = counted === GPU_STATUS.noDevice ? counted : started || counted;
  if (status !== GPU_STATUS.success || count[0] === 0) {
    return { gpus: [], reason: explainAbsence(vendor, status || GPU_STATUS.noDevice) };
  }
  const version = [0];
  api.driverVersion(version);
  const gpus = Array.from({ length: count[0] }, (_, index) => describe(kind, index));
  return { gpus, driverVersion: version[0] };
}

function explainAbsence(vendor: Vendor, status: number): string {
  const masks = vendor.masks.filter((name) => process.env[name] !== undefined);
  const settings = masks.map((name) => `; ${name} is "${process.env[name]}"`).join("");
  return `${vendor.library.table.title} finds no GPU: ${vendor.describeStatus(status)}${settings}`;
}

function describe(kind: GpuKind, index: number): GpuDescription {
  const api = VENDORS[kind].library.require();
  const [device, totalMemory] = [[0], [0]];
  const [model, busId] = [new Uint8Array(TEXT_BYTES), new Uint8Array(TEXT_BYTES)];
  api.deviceGet(device, index);
  api.deviceName(model, TEXT_BYTES, device[0]);
  api.deviceBusId(busId, TEXT_BYTES, device[0]);
  api.deviceTotalMemory(totalMemory, device[0]);
  return {
    kind,
    index,
    model: readCString(model),
    totalMemory: totalMemory[0],
    busId: readCString(busId),
  };
}
