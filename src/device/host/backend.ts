/** The host as a device. Its memory is JavaScript's, so the collector feels its weight. */
import { readFileSync } from "node:fs";
import { freemem, totalmem } from "node:os";
import { invalidArgument } from "../../base/arguments.js";
import { MillraceError } from "../../base/errors.js";
import { pace } from "../../base/pacing.js";
import type { ProgressOptions } from "../../base/progress.js";
import { alignUp, formatBytes, GIB, KIB, MIB, PAGE_SIZE } from "../../base/sizes.js";
import { addressOf } from "../../native/pointers.js";
import { discardPages, HUGE_PAGE_SIZE } from "../../native/system.js";
import type {
  Allocation,
  Backend,
  Elements,
  HostWindows,
  MemoryInfo,
  Sequence,
  Span,
} from "../backend.js";
import { type Box, boxByteLength } from "../box.js";
import { Recycler } from "../recycler.js";
import { splitBySize } from "../split-box.js";
import { forEachWindow } from "../windows.js";
import { copyBoxOnHost, repeatStart } from "./copy.js";
import { elementsEqual, type HostElements, writeSequence } from "./numbers.js";
import { viewSpan } from "./spans.js";
import { newBytes } from "./typed-arrays.js";

const WINDOW_BYTES = MIB;
/** For work that JavaScript does element by element. */
const WINDOW_ELEMENTS = 32 * KIB;
const CACHE_LINE_BYTES = 64;

export class HostBackend implements Backend {
  readonly #recycler = new Recycler(GIB, returnPages);

  allocate(byteLength: number): Allocation {
    return this.#recycler.take(byteLength) ?? allocateFresh(byteLength);
  }

  free(allocation: Allocation): void {
    // Small blocks cost nothing to make, and the collector takes them soon enough.
    if (allocation.byteLength >= WINDOW_BYTES) this.#recycler.give(allocation);
  }

  checkForeign(span: Span): void {
    if (!isMappedWritable(span)) {
      const range = `${formatBytes(span.byteLength)} at 0x${span.address.toString(16)}`;
      throw invalidArgument(`the ${range} are not writable memory of this process`);
    }
  }

  async memoryInfo(): Promise<MemoryInfo> {
    await returnPages(this.#recycler.takeAll());
    return { free: freemem(), total: totalmem() };
  }

  fill(target: Span, pattern: Uint8Array, options: ProgressOptions): Promise<void> {
    return forEachWindow(target.byteLength, WINDOW_BYTES, options, (offset, length) => {
      viewSpan(target, offset, pattern.length).set(pattern);
      repeatStart(target.address + offset, pattern.length, length);
    });
  }

  async copyBox(source: Span, target: Span, box: Box, options: ProgressOptions): Promise<void> {
    const totalBytes = boxByteLength(box);
    let bytes = 0;
    for (const part of splitBySize(box, Math.min(WINDOW_BYTES, box.runLength * WINDOW_ELEMENTS))) {
      await pace(options.signal);
      copyBoxOnHost(source, target, part);
      bytes += boxByteLength(part);
      options.onProgress?.({ bytes, totalBytes });
    }
  }

  upload(target: Span, source: HostWindows, options: ProgressOptions): Promise<void> {
    return forEachWindow(target.byteLength, WINDOW_BYTES, options, (offset, length) => {
      viewSpan(target, offset, length).set(source(offset, length));
    });
  }

  download(source: Span, target: HostWindows, options: ProgressOptions): Promise<void> {
    return forEachWindow(source.byteLength, WINDOW_BYTES, options, (offset, length) => {
      target(offset, length).set(viewSpan(source, offset, length));
    });
  }

  writeSequence(target: Elements, sequence: Sequence, options: ProgressOptions): Promise<void> {
    const { span, format } = target;
    const windowBytes = WINDOW_ELEMENTS * format.size;
    return forEachWindow(span.byteLength, windowBytes, options, (offset, length) => {
      const first = (sequence.first ?? 0) + offset / format.size;
      writeSequence(viewSpan(span, offset, length), format, sequence, first);
    });
  }

  async equal(left: Elements, right: Elements, { signal }: ProgressOptions): Promise<boolean> {
    const count = left.span.byteLength / left.format.size;
    for (let first = 0; first < count; first += WINDOW_ELEMENTS) {
      await pace(signal);
      const length = Math.min(WINDOW_ELEMENTS, count - first);
      if (!elementsEqual(windowOf(left, first, length), windowOf(right, first, length))) {
        return false;
      }
    }
    return true;
  }

  createStream(): number {
    return 0;
  }

  async destroyStream(): Promise<void> {
    // A host stream is only a queue, and has no native part.
  }

  async runOnStream(_stream: number, work: () => unknown): Promise<void> {
    await work();
  }
}

function windowOf({ span, format }: Elements, first: number, count: number): HostElements {
  return { bytes: viewSpan(span, first * format.size, count * format.size), format };
}

/** Large blocks start on a page, so that direct I/O can reach them without staging. */
function alignmentFor(byteLength: number): number {
  if (byteLength >= HUGE_PAGE_SIZE) return HUGE_PAGE_SIZE;
  return byteLength >= PAGE_SIZE ? PAGE_SIZE : CACHE_LINE_BYTES;
}

function allocateFresh(byteLength: number): Allocation {
  const alignment = alignmentFor(byteLength);
  const buffer = newBytes(byteLength + alignment);
  const backing = { buffer, address: addressOf(buffer) };
  return { address: alignUp(backing.address, alignment), byteLength, backing };
}

/** The collector may take long to free a buffer, so its pages go back to the system before that. */
async function returnPages(allocations: Allocation[]): Promise<void> {
  const step = 16 * HUGE_PAGE_SIZE;
  for (const allocation of allocations) {
    await forEachWindow(allocation.byteLength, step, {}, (offset, length) => {
      discardPages(allocation.address + offset, length);
    });
  }
}

function isMappedWritable({ address, byteLength }: Span): boolean {
  let reached = address;
  for (const line of readMemoryMap().split("\n")) {
    const match = /^([0-9a-f]+)-([0-9a-f]+) rw/.exec(line);
    if (!match) continue;
    const [start, end] = [Number.parseInt(match[1], 16), Number.parseInt(match[2], 16)];
    if (start <= reached && reached < end) reached = end;
  }
  return reached >= address + byteLength;
}

function readMemoryMap(): string {
  try {
    return readFileSync("/proc/self/maps", "latin1");
  } catch (cause) {
    const message = "wrapping host memory needs /proc/self/maps, to check the range";
    throw new MillraceError("UNSUPPORTED", message, { cause });
  }
}
