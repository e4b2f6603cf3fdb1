/**
 * Reads the first COUNT blocks of 4 KiB of a file as one batch, each into its own registered GPU
 * buffer. It prints each completion as it comes, and verifies the bytes.
 *
 * usage: batch-read FILE [GPU] COUNT
 */
import { open } from "node:fs/promises";
import { openFile, submitBatch } from "millrace";
import { chooseDevice, exitWithUsage, reportFailure } from "./support/command-line.js";

const BLOCK_BYTES = 4096;

async function batchRead(path: string, gpu: string | undefined, count: number): Promise<void> {
  const device = await chooseDevice(gpu);
  await using file = await openFile(path, "r");
  await using plainFile = await open(path, "r");
  console.log(`device ${device.name}, route ${file.route.name}: ${file.route.reason}`);

  const buffers = Array.from({ length: count }, () => device.alloc(BLOCK_BYTES));
  await Promise.all(buffers.map((buffer) => buffer.register()));
  const batch = submitBatch(
    buffers.map((buffer, block) => {
      return { op: "read", file, buffer, position: block * BLOCK_BYTES, tag: block };
    }),
  );

  let verified = 0;
  const expected = Buffer.alloc(BLOCK_BYTES);
  for await (const { tag: block, status, bytes, error } of batch) {
    using buffer = buffers[block];
    let verdict = error?.message;
    if (status === "complete") {
      await plainFile.read(expected, 0, BLOCK_BYTES, block * BLOCK_BYTES);
      const isSame = expected.equals(await buffer.download());
      if (isSame) verified += 1;
      verdict = isSame ? "verified" : "WRONG BYTES";
    }
    console.log(`block ${block}: ${status}, ${bytes} bytes, ${verdict}`);
  }
  if (verified < count) throw new Error(`only ${verified} of ${count} blocks are right`);
  console.log(`BATCH READ OK: ${count} blocks`);
}

const [path, ...rest] = process.argv.slice(2);
const count = Number(rest.pop());
if (!Number.isSafeInteger(count) || count < 1 || rest.length > 1) {
  exitWithUsage("batch-read FILE [GPU] COUNT");
}
await batchRead(path, rest[0], count).catch(reportFailure);
