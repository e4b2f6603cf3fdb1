/** Opening cuFile or hipFile and registering things with it. These block, so the service thread runs them. */
import { mkdirSync } from "node:fs";
import { devNull } from "node:os";
import { join } from "node:path";
import { cacheFolder } from "../../base/cache-folder.js";
import { MillraceError } from "../../base/errors.js";
import {
  describeStorageCode,
  type StorageApi,
  type StorageStatus,
} from "../../native/storage-libraries.js";
import { setNativeVariable } from "../../native/system.js";
import type { GpuContext } from "../gpu/context.js";
import { type Abilities, STORAGE_VENDORS } from "./vendors.js";

/** In the order in which they must be given up. */
export const REGISTERED_KINDS = ["batch", "stream", "buffer", "file"] as const;
export type RegisteredKind = (typeof REGISTERED_KINDS)[number];

const HANDLE_IS_DESCRIPTOR = 1;
/** Length, position and offset are all known when an operation is submitted. */
const FIXED_ARGUMENTS = 7;

export function storageApi(gpu: GpuContext): StorageApi {
  return STORAGE_VENDORS[gpu.identity.kind].library.require();
}

function check(gpu: GpuContext, status: StorageStatus | undefined, action: string): void {
  if (!status || status.code === 0) return;
  const { title } = STORAGE_VENDORS[gpu.identity.kind].library.table;
  const message = `${title} refuses to ${action}: ${describeStorageCode(status.code)}`;
  throw new MillraceError("UNSUPPORTED", message);
}

/** Left alone, cuFile drops its log in the user's working folder. */
function logPath(): string {
  try {
    mkdirSync(cacheFolder(), { recursive: true });
    return join(cacheFolder(), "cufile.log");
  } catch {
    return devNull;
  }
}

export const storageCalls = {
  openStorage(gpu: GpuContext): Abilities {
    if (gpu.identity.kind === "cuda" && !process.env.CUFILE_LOGFILE_PATH) {
      setNativeVariable("CUFILE_LOGFILE_PATH", logPath());
    }
    const api = storageApi(gpu);
    check(gpu, api.open(), "open");
    return STORAGE_VENDORS[gpu.identity.kind].abilities(api);
  },

  /** `subject` is a descriptor, an address, a stream or a capacity. Gives the key for `deregister`. */
  register(gpu: GpuContext, kind: RegisteredKind, subject: number, byteLength: number): number {
    const api = storageApi(gpu);
    const key = [subject];
    const attempts: Record<RegisteredKind, () => StorageStatus | undefined> = {
      file: () => api.registerFile(key, Int32Array.of(HANDLE_IS_DESCRIPTOR, 0, subject, 0, 0, 0)),
      buffer: () => api.registerBuffer(subject, byteLength, 0),
      stream: () => api.registerStream?.(subject, FIXED_ARGUMENTS),
      batch: () => api.batchCreate(key, subject),
    };
    check(gpu, attempts[kind](), `register the ${kind}`);
    return key[0];
  },

  deregister(gpu: GpuContext, kind: RegisteredKind, key: number): void {
    const api = storageApi(gpu);
    if (kind === "file") api.deregisterFile(key);
    else if (kind === "buffer") api.deregisterBuffer(key);
    else if (kind === "stream") api.deregisterStream?.(key);
    else api.batchDestroy(key);
  },
};
