/** Keeps transfers in flight, and ends in the middle of them. */
import { writeSync } from "node:fs";
import { getDevice, openFile, submitBatch } from "millrace";
import { PAGE_SIZE } from "../../src/base/sizes.js";

export interface EndingRequest {
  readonly path: string;
  readonly output: string;
  readonly bytes: number;
  readonly route: "staged" | "cufile";
  readonly workload: "read" | "streams" | "batch" | "gather" | "write";
  readonly ending: "exit" | "throw" | "SIGINT" | "SIGTERM";
  /** From the end of the first transfer, when the workers are up, until the ending. */
  readonly delayMilliseconds: number;
  readonly status: number;
}

const STREAM_COUNT = 4;
const BATCH_SIZE = 256;
const STDOUT = 1;

const request: EndingRequest = JSON.parse(process.argv[2]);
const { bytes, route } = request;
const device = await getDevice();
const buffer = device.alloc(bytes);
const file = await openFile(request.path, "r", { route });
const output = await openFile(request.output, "w", { route });
const streams = Array.from({ length: STREAM_COUNT }, () => device.createStream());

function slices(count: number): { buffer: typeof buffer; position: number }[] {
  const length = bytes / count;
  return Array.from({ length: count }, (_, index) => {
    return { buffer: buffer.view(index * length, length), position: index * length };
  });
}

const pageCount = bytes / PAGE_SIZE;
const pagesBackwards = Float64Array.from({ length: pageCount }, (_, page) => {
  return bytes - (page + 1) * PAGE_SIZE;
});

const workloads: Record<EndingRequest["workload"], () => Promise<unknown>> = {
  read: () => file.read(buffer),
  write: () => output.write(buffer),
  gather: () => file.gather(buffer, pagesBackwards, PAGE_SIZE),
  streams: () =>
    Promise.all(
      slices(STREAM_COUNT).map((slice, index) =>
        file.read(slice.buffer, slice.position, { stream: streams[index] }),
      ),
    ),
  async batch() {
    const batch = submitBatch(slices(BATCH_SIZE).map((slice) => ({ op: "read", file, ...slice })));
    for await (const { error } of batch) if (error) throw error;
  },
};

function end(): void {
  writeSync(STDOUT, `${JSON.stringify({ ending: request.ending })}\n`);
  if (request.ending === "exit") process.exit(request.status);
  if (request.ending === "throw") throw new Error("thrown on purpose");
  process.kill(process.pid, request.ending);
}

const transfer = workloads[request.workload];
await transfer();
setTimeout(end, request.delayMilliseconds);
for (;;) await transfer();
