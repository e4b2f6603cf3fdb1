/** How cuFile and hipFile differ, and what must be true of a machine before either is opened. */
import { existsSync, readFileSync } from "node:fs";
import { FILE_SYSTEM } from "../../base/file-systems.js";
import type { Library } from "../../native/library.js";
import { cufile, hipfile, type StorageApi } from "../../native/storage-libraries.js";
import type { GpuKind } from "../gpu/vendors.js";

export type StorageName = "cufile" | "hipfile";

/** What an opened library can be trusted with. */
export interface Abilities {
  readonly version: string;
  /** 0 if batches do not work. */
  readonly batchLimit: number;
  readonly streams: boolean;
  /** False if the library can only stage through host memory. */
  readonly kernelDriver: boolean;
}

export interface StorageVendor {
  readonly name: StorageName;
  readonly library: Library<StorageApi>;
  /** Whether one unaligned end makes the library stage a whole request. */
  readonly splitsRaggedEnds: boolean;
  /** Whether its batch calls are safe on a file that it stages itself. */
  readonly batchesInCompatMode: boolean;
  /** The `statfs` types on which it can go direct. */
  readonly directFileSystems: readonly number[];
  /** Why opening the library here would hang or crash, if it would. */
  hazard(): string | undefined;
  /** Why it cannot go direct on this machine, judged without loading it. */
  obstacle(): string | undefined;
  /** Asks the library, once it is open. */
  abilities(api: StorageApi): Abilities;
}

const { ext4, xfs, nfs, lustre, gpfs, weka, beegfs } = FILE_SYSTEM;

/** With more entries in flight, cuFile's compat mode has run out of buffers and blocked for ever. */
const SAFE_BATCH_SIZE = 64;
const PROPERTY_WORDS = 32;
const KERNEL_DRIVER_MAJOR_WORD = 0;
const KERNEL_DRIVER_MINOR_WORD = 1;
const CUFILE_BATCH_LIMIT_WORD = 12;
/** Before 0.5 a batch reports success and moves nothing; before 0.6 a stream call cannot fall back. */
const HIPFILE_MINOR_WITH_BATCHES = 5;
const HIPFILE_MINOR_WITH_STREAMS = 6;

/** Tests put a made-up `/proc` and `/dev` under this variable. */
function systemPath(path: string): string {
  return (process.env.MILLRACE_TEST_SYSTEM_ROOT ?? "") + path;
}

function readSystemFile(path: string): string | undefined {
  try {
    return readFileSync(systemPath(path), "latin1");
  } catch {
    return undefined;
  }
}

function hasNvidiaFs(): boolean {
  return /^nvidia_fs /m.test(readSystemFile("/proc/modules") ?? "");
}

function readVersion(api: StorageApi): [number, number, number] {
  const [major, minor, patch] = [[0], [0], [0]];
  api.version?.(major, minor, patch);
  return [major[0], minor[0], patch[0]];
}

const nvidia: StorageVendor = {
  name: "cufile",
  library: cufile,
  splitsRaggedEnds: false,
  // There an I/O error in one request makes cuFile 1.17 abort the process.
  batchesInCompatMode: false,
  directFileSystems: [ext4, xfs, nfs, lustre, gpfs, weka, beegfs],
  hazard() {
    if (readSystemFile("/proc/modules") === undefined) {
      return "/proc/modules is missing, and cuFile never returns from opening without it";
    }
    if (hasNvidiaFs() && !existsSync(systemPath("/dev/nvidia-fs0"))) {
      return "nvidia-fs is loaded but /dev/nvidia-fs0 is missing, and cuFile then closes standard input";
    }
    const isWsl = /microsoft/i.test(readSystemFile("/proc/version") ?? "");
    return isWsl ? "cuFile crashes under WSL" : undefined;
  },
  obstacle() {
    if (!hasNvidiaFs()) return "the nvidia-fs kernel module is not loaded";
    if (existsSync(systemPath("/run/udev"))) return undefined;
    return "/run/udev is missing, and cuFile needs it to identify disks";
  },
  abilities(api) {
    const [number] = readVersion(api);
    const words = new Uint32Array(PROPERTY_WORDS);
    api.properties(words);
    return {
      version: number ? `${Math.floor(number / 1000)}.${Math.floor((number % 1000) / 10)}` : "1",
      batchLimit: Math.min(SAFE_BATCH_SIZE, words[CUFILE_BATCH_LIMIT_WORD] || SAFE_BATCH_SIZE),
      streams: api.readOnStream !== undefined,
      kernelDriver: words[KERNEL_DRIVER_MAJOR_WORD] + words[KERNEL_DRIVER_MINOR_WORD] > 0,
    };
  },
};

const amd: StorageVendor = {
  name: "hipfile",
  library: hipfile,
  splitsRaggedEnds: true,
  batchesInCompatMode: true,
  directFileSystems: [ext4, xfs],
  hazard: () => undefined,
  obstacle() {
    if (!existsSync(systemPath("/dev/kfd"))) return "/dev/kfd is missing";
    const forced = process.env.HIPFILE_FORCE_COMPAT_MODE === "true";
    return forced ? "HIPFILE_FORCE_COMPAT_MODE is set" : undefined;
  },
  abilities(api) {
    const [major, minor, patch] = readVersion(api);
    const isAtLeast = (wanted: number): boolean => major > 0 || minor >= wanted;
    return {
      version: `${major}.${minor}.${patch}`,
      batchLimit: isAtLeast(HIPFILE_MINOR_WITH_BATCHES) ? SAFE_BATCH_SIZE : 0,
      streams: isAtLeast(HIPFILE_MINOR_WITH_STREAMS) && api.readOnStream !== undefined,
      kernelDriver: true,
    };
  },
};

export const STORAGE_VENDORS: Readonly<Record<GpuKind, StorageVendor>> = { cuda: nvidia, hip: amd };
