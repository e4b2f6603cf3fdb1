/** Four streams, each with its quarter of a file queued as four reads. */
import { openFile } from "millrace";
import { type Case, CEILING } from "../suite/case.js";

const STREAM_COUNT = 4;
const READS_ON_A_STREAM = 4;

export const streams: Case = {
  name: "streams",
  fixtures: ["contiguous.h5"],
  figures: [{ title: "four streams : ceiling", ours: "ours", peer: CEILING, atLeast: 0.8 }],
  async run(bench) {
    const { path, bytes, offset } = bench.fixture("contiguous.h5");
    const [device, pattern] = [await bench.device(), await bench.pattern()];
    const queues = Array.from({ length: STREAM_COUNT }, () => device.createStream());
    const readBytes = bytes / (STREAM_COUNT * READS_ON_A_STREAM);
    const target = device.alloc(bytes);
    const file = await openFile(path);
    await bench.rate("ours", {
      bytes,
      parameters: { readBytes },
      run() {
        for (let start = 0; start < bytes; start += readBytes) {
          const stream = queues[Math.floor((start / bytes) * STREAM_COUNT)];
          file.read(target.view(start, readBytes), offset + start, { stream });
        }
        return Promise.all(queues.map((stream) => stream.synchronize()));
      },
      after: () => pattern.verify(target, bytes),
    });
    await file.close();
  },
};
