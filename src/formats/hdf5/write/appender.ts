/**
 * Grows a chunked dataset along its first axis. A chunk is written once, so rows wait in host
 * memory until they fill a band: the chunks that lie side by side at one place on that axis.
 */
import { isDeepStrictEqual } from "node:util";
import type { DType } from "../../../array/dtype.js";
import { formatShape, type Shape, sameShape } from "../../../array/shape.js";
import { invalidArgument } from "../../../base/arguments.js";
import type { ProgressOptions } from "../../../base/progress.js";
import { alignDown, alignUp, MIB } from "../../../base/sizes.js";
import { Tally } from "../../../base/tally.js";
import type { DeviceBuffer } from "../../../device/buffer.js";
import { copyMemory } from "../../../device/copy-memory.js";
import { hostDevice } from "../../../device/registry.js";
import type { DeclaredDataset, FileBuilder } from "./file-builder.js";
import { chooseAppendLayout, dataLength, type LayoutOptions, withRowCount } from "./layout.js";

/** Small appends gather up to this much, so that the pool has many chunks to encode at once. */
const GATHERED_LENGTH = 16 * MIB;

export class Appender {
  readonly #file: FileBuilder;
  readonly #dataset: DeclaredDataset;
  readonly #options: LayoutOptions;
  readonly #rowLength: number;
  readonly #bandRows: number;
  /** A whole number of bands. */
  readonly #mostWaitingRows: number;
  #waiting: DeviceBuffer | undefined;
  #waitingRows = 0;

  constructor(file: FileBuilder, dataset: DeclaredDataset, options: LayoutOptions) {
    this.#file = file;
    this.#dataset = dataset;
    this.#options = options;
    this.#rowLength = dataLength(withRowCount(dataset.layout, 1));
    this.#bandRows = (dataset.layout.chunks as Shape)[0];
    const fitting = Math.floor(GATHERED_LENGTH / Math.max(this.#rowLength, 1));
    this.#mostWaitingRows = Math.max(alignDown(fitting, this.#bandRows), this.#bandRows);
  }

  /** Fails unless the rows, and those options that are given, agree with the first append. */
  check(shape: Shape, dtype: DType, options: LayoutOptions): void {
    const { layout } = this.#dataset;
    const [rowShape, givenShape] = [layout.shape.slice(1), shape.slice(1)];
    if (dtype !== layout.dtype || !sameShape(givenShape, rowShape)) {
      const expected = `${layout.dtype} of shape ${formatShape(rowShape)}`;
      throw invalidArgument(`its rows are ${expected}, not ${dtype} of ${formatShape(givenShape)}`);
    }
    const given = Object.entries(options).filter(([, value]) => value !== undefined);
    const merged = { ...this.#options, ...Object.fromEntries(given) };
    if (!isDeepStrictEqual(chooseAppendLayout(rowShape, dtype, merged), withRowCount(layout, 0))) {
      throw invalidArgument("its chunks and filters were fixed by the first append");
    }
  }

  async append(memory: DeviceBuffer, rowCount: number, options: ProgressOptions): Promise<void> {
    const tally = new Tally(rowCount * this.#rowLength, options);
    let done = 0;
    const nextRows = (count: number): DeviceBuffer => {
      done += count;
      return memory.part((done - count) * this.#rowLength, count * this.#rowLength);
    };
    if (this.#waitingRows + rowCount >= this.#mostWaitingRows) {
      const toFillBand = alignUp(this.#waitingRows, this.#bandRows) - this.#waitingRows;
      await this.#keep(nextRows(toFillBand), toFillBand, tally);
      await this.flush(options.signal);
      const inWholeBands = alignDown(rowCount - done, this.#bandRows);
      const rows = nextRows(inWholeBands);
      await this.#write(rows, inWholeBands, tally.share(rows.byteLength));
    }
    const rest = rowCount - done;
    await this.#keep(nextRows(rest), rest, tally);
  }

  /** Writes the rows that wait. If they end inside a band, no more can follow. */
  async flush(signal?: AbortSignal): Promise<void> {
    if (this.#waiting) await this.#write(this.#waiting, this.#waitingRows, { signal });
    this.#waitingRows = 0;
  }

  dispose(): void {
    this.#waiting?.dispose();
  }

  async #write(memory: DeviceBuffer, rowCount: number, options: ProgressOptions): Promise<void> {
    const { layout } = this.#dataset;
    const offsets = layout.shape.map((size, axis) => (axis === 0 ? size : 0));
    this.#dataset.layout = withRowCount(layout, layout.shape[0] + rowCount);
    const block = { memory, shape: layout.shape.with(0, rowCount), offsets };
    await this.#file.writeBlock(this.#dataset, block, options);
  }

  async #keep(rows: DeviceBuffer, rowCount: number, tally: Tally): Promise<void> {
    if (rowCount === 0) return;
    const used = this.#waitingRows * this.#rowLength;
    const waiting = await this.#withRoomFor(used + rows.byteLength, used);
    await copyMemory(rows, waiting.part(used, rows.byteLength), { signal: tally.signal });
    this.#waitingRows += rowCount;
    tally.count(rows.byteLength);
  }

  /** Grows by doubling, so that a file of many short datasets takes little memory. */
  async #withRoomFor(length: number, used: number): Promise<DeviceBuffer> {
    const old = this.#waiting;
    if (old && old.byteLength >= length) return old;
    const grown = hostDevice.alloc(Math.min(2 * length, this.#mostWaitingRows * this.#rowLength));
    if (old) await copyMemory(old.part(0, used), grown.part(0, used), {});
    old?.dispose();
    this.#waiting = grown;
    return grown;
  }
}
