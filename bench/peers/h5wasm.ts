/** h5wasm as a peer: opens a file and reads its dataset into a typed array. */
import { readFileSync } from "node:fs";
import { type Dataset, File, ready } from "h5wasm/node";
import { DATASET, type Fixture, patternPath } from "../suite/fixtures.js";
import { timed } from "../suite/measurement.js";
import { printRecord } from "../suite/processes.js";
import { inheritedSettings } from "../suite/settings.js";

const { path, pattern, bytes, runs }: Fixture & { runs: number } = JSON.parse(process.argv[2]);
const settings = inheritedSettings();
const period = readFileSync(patternPath(settings, pattern)).subarray(0, settings.periodBytes);
const expected = Buffer.alloc(bytes, period);

async function read(): Promise<Float32Array> {
  const file = new File(path, "r");
  const values = (file.get(DATASET) as Dataset).value as Float32Array;
  file.close();
  return values;
}

await ready;
const seconds: number[] = [];
for (let run = 0; run < runs; run++) {
  const [time, values] = await timed(read);
  const actual = new Uint8Array(values.buffer, values.byteOffset, values.byteLength);
  if (!expected.equals(actual)) throw new Error("wrong bytes");
  seconds.push(time);
}
printRecord({ bytes, seconds });
