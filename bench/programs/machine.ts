/** Describes the hardware and the software. Its arguments are Python and the device, if one is named. */
import { execFileSync } from "node:child_process";
import { readFileSync } from "node:fs";
import { availableParallelism, cpus, release, totalmem } from "node:os";
import { getDevice } from "millrace";
import { messageOf } from "../../src/base/errors.js";
import { threadCount } from "../../src/base/placement.js";
import { codecLibraries } from "../../src/codecs/registry.js";
import { printRecord } from "../suite/processes.js";
import { sourcePath } from "../suite/settings.js";

const GPU_QUERY = "driver_version,persistence_mode,pcie.link.gen.max,pcie.link.width.max";

function firstLineOf(command: string, ...parameters: string[]): string | undefined {
  try {
    return execFileSync(command, parameters, { encoding: "utf8", stdio: "pipe" }).split("\n")[0];
  } catch {
    return undefined;
  }
}

async function describe(python: string, deviceName: string): Promise<object> {
  const device = await getDevice(deviceName || undefined);
  const gpuFacts =
    device.kind === "cuda"
      ? firstLineOf("nvidia-smi", `--query-gpu=${GPU_QUERY}`, "--format=csv,noheader")
      : undefined;
  const [driver, persistenceMode, pcieGeneration, pcieWidth] = gpuFacts?.split(", ") ?? [];
  const hardware = {
    device: device.model,
    deviceMemory: device.totalMemory,
    persistenceMode,
    pcie: pcieGeneration && `${pcieGeneration} x${pcieWidth}`,
    processor: cpus()[0]?.model,
    cores: availableParallelism(),
    threads: threadCount(),
    memory: totalmem(),
  };
  const libraries = codecLibraries.map(({ library }) => [
    library.table.title,
    library.status().found ? "found" : "absent",
  ]);
  const versions = {
    millrace: JSON.parse(readFileSync(sourcePath("../package.json"), "utf8")).version,
    node: process.versions.node,
    linux: release(),
    driver,
    ...Object.fromEntries(libraries),
    ...JSON.parse(firstLineOf(python, sourcePath("peers/versions.py")) ?? "{}"),
  };
  return { device: device.name, hardware, versions };
}

try {
  printRecord(await describe(process.argv[2], process.argv[3]));
} catch (error) {
  console.error(messageOf(error));
  process.exitCode = 1;
}
