/** Chooses, file by file, who moves bytes to and from the GPU: our staging, cuFile or hipFile. */
import { statfs } from "node:fs/promises";
import { checkChoice } from "../base/arguments.js";
import { MillraceError, messageOf, withContext } from "../base/errors.js";
import type { GpuContext } from "../device/gpu/context.js";
import { discover } from "../device/gpu/discovery.js";
import { GPU_KINDS, type GpuKind, VENDORS } from "../device/gpu/vendors.js";
import { anyGpu } from "../device/registry.js";
import { openStorageDriver, type StorageDriver } from "../device/storage/driver.js";
import { STORAGE_VENDORS, type StorageVendor } from "../device/storage/vendors.js";

export const ROUTE_CHOICES = ["auto", "staged", "cufile", "hipfile"] as const;
export type RouteChoice = (typeof ROUTE_CHOICES)[number];

export interface Route {
  readonly name: "staged" | "cufile" | "hipfile";
  readonly reason: string;
}

export interface RoutedFile {
  readonly route: Route;
  readonly vendor?: {
    readonly driver: StorageDriver;
    readonly handle: number;
    readonly takesBatches: boolean;
  };
}

export interface RouteCandidate {
  readonly path: string;
  /** Leads to the open file, whatever has happened to `path`. */
  readonly location: string;
  readonly descriptor: number;
  /** Gives `undefined` if the caller or the file system rules `O_DIRECT` out. */
  directDescriptor(): Promise<number | undefined>;
}

export function checkRoute(route: unknown): RouteChoice {
  if (route !== undefined) return checkChoice("route", route, ROUTE_CHOICES);
  return checkChoice("MILLRACE_ROUTE", process.env.MILLRACE_ROUTE || "auto", ROUTE_CHOICES);
}

export async function chooseRoute(choice: RouteChoice, file: RouteCandidate): Promise<RoutedFile> {
  if (choice === "staged") return staged("it was asked for");
  if (choice === "auto") return bestRoute(file);
  try {
    const driver = await driverOf(choice === "cufile" ? "cuda" : "hip");
    const descriptor = (await file.directDescriptor()) ?? file.descriptor;
    const { vendor } = driver;
    const obstacle =
      vendor.obstacle() ?? (await fileObstacle(vendor, file)) ?? driverObstacle(driver);
    const mode = obstacle ? `; it may run in compat mode, since ${obstacle}` : "";
    const takesBatches = !obstacle || vendor.batchesInCompatMode;
    return await register(driver, descriptor, `it was asked for${mode}`, takesBatches);
  } catch (error) {
    throw withContext(`cannot use the ${choice} route for ${file.path}`, error);
  }
}

function staged(reason: string): RoutedFile {
  return { route: { name: "staged", reason } };
}

async function driverOf(kind: GpuKind): Promise<StorageDriver> {
  return openStorageDriver((await anyGpu(kind)).gpu as GpuContext);
}

async function register(
  driver: StorageDriver,
  descriptor: number,
  reason: string,
  takesBatches: boolean,
): Promise<RoutedFile> {
  const handle = await driver.register("file", descriptor);
  return { route: { name: driver.vendor.name, reason }, vendor: { driver, handle, takesBatches } };
}

async function bestRoute(file: RouteCandidate): Promise<RoutedFile> {
  const reasons: string[] = [];
  for (const kind of GPU_KINDS) {
    // Loading a runtime holds up the event loop, which a second reason is not worth.
    if (reasons.length > 0 && machineObstacle(kind)) continue;
    if (!VENDORS[kind].library.status().found) continue;
    try {
      return await directRoute(kind, file);
    } catch (error) {
      const { title } = STORAGE_VENDORS[kind].library.table;
      reasons.push(`${title} cannot go direct: ${messageOf(error)}`);
    }
  }
  return staged(reasons.join("; ") || "no GPU driver is installed");
}

/** Judged once, because opening a file must stay cheap. */
const obstacles = new Map<GpuKind, string | undefined>();

function machineObstacle(kind: GpuKind): string | undefined {
  const vendor = STORAGE_VENDORS[kind];
  if (!obstacles.has(kind)) obstacles.set(kind, vendor.hazard() ?? vendor.obstacle());
  return obstacles.get(kind);
}

/** Fails with the reason unless the library can bypass the host. The cheap checks come first. */
async function directRoute(kind: GpuKind, file: RouteCandidate): Promise<RoutedFile> {
  refuseIf(machineObstacle(kind));
  refuseIf((await discover(kind)).reason);
  refuseIf(await fileObstacle(STORAGE_VENDORS[kind], file));
  const driver = await driverOf(kind);
  refuseIf(driverObstacle(driver));
  const descriptor = (await file.directDescriptor()) as number;
  return register(driver, descriptor, "the GPU can reach this file directly", true);
}

async function fileObstacle(
  vendor: StorageVendor,
  file: RouteCandidate,
): Promise<string | undefined> {
  const { type } = await statfs(file.location);
  if (!vendor.directFileSystems.includes(type)) {
    return `it does not support this file system (type 0x${type.toString(16)})`;
  }
  const isDirect = (await file.directDescriptor()) !== undefined;
  return isDirect ? undefined : "the file is not open with O_DIRECT";
}

function driverObstacle({ abilities }: StorageDriver): string | undefined {
  return abilities.kernelDriver ? undefined : "it finds no kernel driver, and would only stage";
}

function refuseIf(reason: string | undefined): void {
  if (reason) throw new MillraceError("UNSUPPORTED", reason);
}
