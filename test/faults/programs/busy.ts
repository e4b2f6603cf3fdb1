// Keeps the library busy, and ends in the way that it is told to: as a process, or as a worker
// thread. It says "busy" when operations are in flight. Usage: busy.js FOLDER ENDING SEED
import { join } from "node:path";
import { parentPort } from "node:worker_threads";
import { openFile } from "../../../src/index.js";
import { seededRandom } from "../../support/fuzz.js";
import { devicesUnderTest } from "../operations.js";
import { Workload } from "../workload.js";

const SIDE_BY_SIDE = 4;
const LONGEST_DELAY_MS = 120;

const [folder, ending, seedText] = process.argv.slice(2);
const seed = Number(seedText);
const devices = await devicesUnderTest();
let isStopping = false;

const ENDINGS = {
  exit: () => process.exit(7),
  throw() {
    throw new Error("thrown on purpose");
  },
  return() {
    isStopping = true;
  },
  wait: () => (parentPort ? parentPort.postMessage("busy") : console.log("busy")),
};

// Never disposed, as in a program that leaves that to its end.
export const kept = devices.flatMap((device) => [device.alloc(8 << 20), device.createStream()]);
export const keptFile = await openFile(join(folder, "kept"), "w");

const workloads = Array.from(
  { length: SIDE_BY_SIDE },
  (_, index) => new Workload({ folder, devices, seed: seed * SIDE_BY_SIDE + index, oneLargeIn: 1 }),
);
const startEnding = () => setTimeout(ENDINGS[ending], seededRandom(seed)(LONGEST_DELAY_MS));
// Every third one ends while its threads are still starting.
let stepsUntilEnding = seed % 3 === 0 ? 1 : 2 * SIDE_BY_SIDE;
await Promise.all(
  workloads.map(async (workload) => {
    while (!isStopping) {
      if (--stepsUntilEnding === 0) startEnding();
      await workload.step();
    }
  }),
);
