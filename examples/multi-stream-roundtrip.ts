/**
 * Copies a file through the GPU on four streams. Each has its own registered buffer, reads a slice
 * with O_DIRECT and writes it to the other file, with no await in between.
 *
 * usage: multi-stream-roundtrip READ_FILE WRITE_FILE [GPU]
 * If there is no READ_FILE, it makes one with a slice for each stream.
 */
import { createHash } from "node:crypto";
import { createReadStream, existsSync } from "node:fs";
import { stat, writeFile } from "node:fs/promises";
import { type Device, type DeviceFile, MillraceError, type OpenFlags, openFile } from "millrace";
import { chooseDevice, exitWithUsage, reportFailure } from "./support/command-line.js";

const STREAM_COUNT = 4;
const SLICE_BYTES = 1024 * 1024;

async function makeInput(path: string): Promise<void> {
  const words = new Uint32Array((STREAM_COUNT * SLICE_BYTES) / Uint32Array.BYTES_PER_ELEMENT);
  const pattern = words.map((_, index) => index);
  await writeFile(path, pattern, { flag: "wx" });
}

async function refuseSameFile(readPath: string, writePath: string): Promise<void> {
  if (!existsSync(writePath)) return;
  const [input, output] = await Promise.all([stat(readPath), stat(writePath)]);
  if (input.dev === output.dev && input.ino === output.ino) {
    throw new Error(`${readPath} and ${writePath} are the same file`);
  }
}

async function openDirect(path: string, flags: OpenFlags): Promise<DeviceFile> {
  try {
    return await openFile(path, flags, { direct: true });
  } catch (error) {
    if (!(error instanceof MillraceError && error.message.includes("O_DIRECT"))) throw error;
    console.error(`${error.message}; going through the page cache`);
    return openFile(path, flags, { direct: false });
  }
}

/** Stream n takes slice n, and in a longer file every fourth after it. */
async function copyOnStream(
  device: Device,
  index: number,
  input: DeviceFile,
  output: DeviceFile,
): Promise<void> {
  const size = await input.size();
  using buffer = device.alloc(SLICE_BYTES);
  using stream = device.createStream();
  await buffer.register();

  buffer.fill(0, { stream });
  const slices = [];
  for (
    let position = index * SLICE_BYTES;
    position < size;
    position += STREAM_COUNT * SLICE_BYTES
  ) {
    const slice = buffer.view(0, Math.min(SLICE_BYTES, size - position));
    const read = input.read(slice, position, { stream });
    const written = output.write(slice, position, { stream });
    slices.push({ position, length: slice.byteLength, read, written });
  }
  await stream.synchronize();

  let total = 0;
  for (const { position, length, read, written } of slices) {
    if ((await read) !== length || (await written) !== length) {
      throw new Error(`the slice at ${position} has a wrong byte count`);
    }
    total += length;
  }
  console.log(`stream ${index}: read and wrote ${total} bytes`);
}

async function hashOf(path: string): Promise<string> {
  const hash = createHash("sha256");
  for await (const block of createReadStream(path)) hash.update(block);
  return hash.digest("hex");
}

async function roundTrip(readPath: string, writePath: string, gpu?: string): Promise<void> {
  const device = await chooseDevice(gpu);
  if (!existsSync(readPath)) await makeInput(readPath);
  await refuseSameFile(readPath, writePath);
  await using input = await openDirect(readPath, "r");
  await using output = await openDirect(writePath, "w");
  console.log(`device ${device.name}, route ${input.route.name}: ${input.route.reason}`);

  await Promise.all(
    Array.from({ length: STREAM_COUNT }, (_, index) => copyOnStream(device, index, input, output)),
  );

  const [expected, actual] = await Promise.all([hashOf(readPath), hashOf(writePath)]);
  console.log(`${expected}  ${readPath}\n${actual}  ${writePath}`);
  if (actual !== expected) throw new Error("the hashes differ");
  console.log("MULTI-STREAM ROUND TRIP OK");
}

const [readPath, writePath, gpu, ...surplus] = process.argv.slice(2);
if (!writePath || surplus.length > 0) {
  exitWithUsage("multi-stream-roundtrip READ_FILE WRITE_FILE [GPU]");
}
await roundTrip(readPath, writePath, gpu).catch(reportFailure);
