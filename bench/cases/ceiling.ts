/** The ceiling: copies from pinned host memory to the GPU, by the driver alone. */
import { randomFillSync } from "node:crypto";
import { GIB, MIB } from "../../src/base/sizes.js";
import { viewMemory } from "../../src/native/pointers.js";
import { allocateAligned } from "../../src/native/system.js";
import type { Case } from "../suite/case.js";

const BLOCK_BYTES = 256 * MIB;

export const ceiling: Case = {
  name: "ceiling",
  fixtures: [],
  figures: [],
  async run(bench) {
    const device = await bench.device();
    const { gpu } = device;
    if (!gpu) return bench.skip("pinned copy", "the device is the host");
    const blockBytes = bench.bytes(BLOCK_BYTES);
    const copies = Math.ceil(bench.bytes(4 * GIB) / blockBytes);
    const source = allocateAligned(blockBytes);
    const bytes = randomFillSync(viewMemory(source, blockBytes));
    gpu.pin(source, blockBytes);
    const target = device.alloc(copies * blockBytes);
    const stream = gpu.createStream();
    await bench.rate("pinned copy", {
      bytes: target.byteLength,
      parameters: { blockBytes },
      async run() {
        for (let copy = 0; copy < copies; copy++) {
          gpu.call("upload", target.span.address + copy * blockBytes, source, blockBytes, stream);
        }
        gpu.call("streamSynchronize", stream);
      },
      async after(_, isLast) {
        if (!isLast) return target.fill(0);
        const lastCopy = await target.view(target.byteLength - blockBytes).download();
        if (Buffer.compare(lastCopy, bytes) !== 0) throw new Error("wrong bytes");
      },
    });
  },
};
