/** A list of kernel launches with their tables, which go to the GPU in one copy. */
import { alignUp, MIB } from "../../base/sizes.js";
import type { Box } from "../../device/box.js";
import type { DeviceBuffer } from "../../device/buffer.js";
import type { Device } from "../../device/device.js";
import { BOX_FIELDS, kernelBoxes, writeKernelBox } from "../../device/gpu/box-kernel.js";
import { builtInKernels, type Kernels } from "../../device/gpu/built-in-kernels.js";
import type { GpuContext } from "../../device/gpu/context.js";
import { launchBuiltIn } from "../../device/gpu/launch.js";
import { windowsOfView } from "../../device/host/spans.js";
import { Table } from "../table.js";

/** A row of the table of a kernel in kernels/chunks.cu. */
export interface ChunkRow {
  source: number;
  length: number;
  target: number;
  readonly outcome: number;
}

interface PlannedLaunch {
  readonly kernel: keyof Kernels<"chunks"> | "copy_boxes";
  readonly offset: number;
  readonly rows: number;
  readonly items: number;
  readonly parameter: number;
}

const CHUNK_FIELDS = 4;
const EXPECTED_ROWS = 8192;
const MAX_GRID_ROWS = 65535;
const FIELD_BYTES = Float64Array.BYTES_PER_ELEMENT;
const BYTES_PER_THREAD = 64;
const SINGLE_THREAD_KERNELS = ["check_sums", "check_headers", "check_inflated"];
/** Scratch comes in a few sizes, so that the next wave finds it in the recycler. */
const SCRATCH_STEP_BYTES = 8 * MIB;

/** GPU memory that is freed together. */
export class Arena {
  readonly device: Device;
  readonly #buffers: DeviceBuffer[] = [];

  constructor(device: Device) {
    this.device = device;
  }

  take(byteLength: number): DeviceBuffer {
    const step = byteLength > MIB ? SCRATCH_STEP_BYTES : MIB;
    const buffer = this.device.alloc(alignUp(byteLength, step));
    this.#buffers.push(buffer);
    return buffer.part(0, byteLength);
  }

  async upload(values: ArrayBufferView): Promise<number> {
    const { span } = this.take(values.byteLength);
    await this.device.backend.upload(span, windowsOfView(values), {});
    return span.address;
  }

  dispose(): void {
    for (const buffer of this.#buffers) buffer.dispose();
  }
}

export class Program {
  readonly #table = new Table(CHUNK_FIELDS, EXPECTED_ROWS);
  readonly #launches: PlannedLaunch[] = [];

  /** The rows are copied, so the caller may go on to change them. */
  addChunks(
    kernel: keyof Kernels<"chunks">,
    rows: readonly ChunkRow[],
    parameter: number = 0,
  ): void {
    if (rows.length === 0) return;
    const offset = this.#offset();
    let longest = 0;
    for (const { source, length, target, outcome } of rows) {
      const cell = this.#table.append();
      const { cells } = this.#table;
      cells[cell] = source;
      cells[cell + 1] = length;
      cells[cell + 2] = target;
      cells[cell + 3] = outcome;
      longest = Math.max(longest, length);
    }
    const items = SINGLE_THREAD_KERNELS.includes(kernel) ? 1 : longest / BYTES_PER_THREAD;
    this.#launches.push({ kernel, offset, rows: rows.length, items, parameter });
  }

  /** The offsets of these boxes are addresses. */
  addBoxes(boxes: readonly Box[]): void {
    const parts = boxes.flatMap((box) => [...kernelBoxes(box)]);
    const fields = new Float64Array(BOX_FIELDS);
    for (let first = 0; first < parts.length; first += MAX_GRID_ROWS) {
      const offset = this.#offset();
      const some = parts.slice(first, first + MAX_GRID_ROWS);
      let items = 0;
      for (const part of some) {
        items = Math.max(items, writeKernelBox(fields, 0, part, 0, 0));
        const cell = this.#table.append();
        for (let field = CHUNK_FIELDS; field < BOX_FIELDS; field += CHUNK_FIELDS)
          this.#table.append();
        this.#table.cells.set(fields, cell);
      }
      this.#launches.push({ kernel: "copy_boxes", offset, rows: some.length, items, parameter: 0 });
    }
  }

  async run(arena: Arena, stream: number): Promise<void> {
    if (this.#launches.length === 0) return;
    const gpu = arena.device.gpu as GpuContext;
    const kernels = {
      ...(await builtInKernels(gpu, "chunks")),
      ...(await builtInKernels(gpu, "arrays")),
    };
    const tables = await arena.upload(this.#table.cells.subarray(0, this.#offset() / FIELD_BYTES));
    await arena.device.backend.runOnStream(stream, () => {
      for (const { kernel, offset, rows, items, parameter } of this.#launches) {
        launchBuiltIn(gpu, stream, kernels[kernel], [tables + offset, parameter], { items, rows });
      }
    });
  }

  #offset(): number {
    return this.#table.rowCount * CHUNK_FIELDS * FIELD_BYTES;
  }
}
