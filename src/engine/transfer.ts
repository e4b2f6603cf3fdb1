/** One run of a plan: draws its steps into segments as there is room, and gathers the results. */
import { setMaxListeners } from "node:events";
import { onAbort } from "../base/abort.js";
import { type MillraceError, reviveError } from "../base/errors.js";
import { isOverdue, pace } from "../base/pacing.js";
import { MIB } from "../base/sizes.js";
import type { Device } from "../device/device.js";
import type { OperationOptions } from "../device/operation.js";
import { hostDevice } from "../device/registry.js";
import type { StorageDriver } from "../device/storage/driver.js";
import { dispatch } from "./dispatch.js";
import { type PlannedPiece, piecesOf } from "./pieces.js";
import type { Plan, ReadStep, StoredChunk, WriteStep } from "./plan.js";
import type { Direction } from "./plan-file.js";
import { PIECE, PieceKind, type TaskResult } from "./segment.js";
import { SegmentBuilder } from "./segment-builder.js";

/** The first segment is small, so that the workers start soon; later ones grow to spare messages. */
const FIRST_SEGMENT_ROWS = 512;
const FIRST_SEGMENT_BYTES = 32 * MIB;
const MAX_SEGMENT_GROWTH = 32;
const MAX_SEGMENTS_IN_FLIGHT = 6;
/** A plan that is slow to come, as from a cold index, is passed on in smaller segments. */
const MAX_SEGMENT_AGE_MILLISECONDS = 25;
const PIECES_BETWEEN_CLOCK_READS = 64;

export interface PieceOutcome {
  readonly tag: number;
  /** In the file, for a piece of a region. */
  readonly position: number;
  readonly byteLength: number;
  readonly moved: number;
  readonly error: MillraceError | undefined;
}

export interface TransferOptions extends OperationOptions {
  /** For `onProgress`: the bytes that the whole plan puts in or takes from memory. */
  readonly totalBytes?: number;
  /** Hears of every piece. A piece's failure then fails the transfer only if this throws it. */
  readonly onPiece?: (outcome: PieceOutcome) => void;
  /** The steps are separate requests, as in `submitBatch`. */
  readonly isBatch?: boolean;
  readonly onStored?: (chunk: StoredChunk) => void;
  /** For encode steps: a shared cell with the first free position of their file. */
  readonly freeSpace?: BigInt64Array;
}

type Step = ReadStep | WriteStep;

export class Transfer {
  readonly #direction: Direction;
  readonly #options: TransferOptions;
  readonly #inFlight = new Set<Promise<void>>();
  /** A segment is for one device and one route, so several can be open. */
  #builders: SegmentBuilder[] = [];
  #controller: AbortController | undefined;
  #failure: { readonly reason: unknown } | undefined;
  #growth = 1;
  #hasSentSegment = false;
  #movedBytes = 0;

  constructor(direction: Direction, options: TransferOptions) {
    this.#direction = direction;
    this.#options = options;
  }

  get stopped(): boolean {
    return this.#failure !== undefined;
  }

  /** Aborts when the transfer stops early. It is made on demand, which spares small reads the cost. */
  get signal(): AbortSignal {
    if (!this.#controller) {
      this.#controller = new AbortController();
      setMaxListeners(0, this.#controller.signal);
    }
    return this.#controller.signal;
  }

  async run(plan: Plan<Step>): Promise<void> {
    const { signal } = this.#options;
    signal?.throwIfAborted();
    const forget = signal && onAbort(signal, () => this.#stop(signal.reason));
    try {
      await this.#draw(plan);
    } catch (error) {
      this.#stop(error);
    }
    const isWholePlan = !this.#hasSentSegment;
    for (const builder of this.#builders) this.#send(builder, isWholePlan);
    await Promise.all(this.#inFlight);
    forget?.();
    if (this.#failure) throw this.#failure.reason;
  }

  #stop(reason: unknown): void {
    this.#failure ??= { reason };
    this.#controller?.abort();
  }

  async #draw(plan: Plan<Step>): Promise<void> {
    if (Symbol.iterator in plan) return this.#drawGroup(plan);
    for await (const group of plan) {
      await this.#drawGroup(group);
      await this.#pause();
      if (this.stopped) return;
    }
  }

  async #drawGroup(steps: Iterable<Step>): Promise<void> {
    let count = 0;
    for (const step of steps) {
      for (const piece of piecesOf(step, this.#direction)) {
        const builder = this.#builderFor(piece);
        builder.add(piece);
        const isTimeToLook = ++count % PIECES_BETWEEN_CLOCK_READS === 0;
        if (this.#isFull(builder) || (isTimeToLook && isOverdue())) await this.#pause();
        if (this.stopped) return;
      }
    }
  }

  #isFull({ placements, placedBytes }: SegmentBuilder): boolean {
    // The files of a write are shared out within a segment, so it should see them all.
    if (this.#direction === "write") {
      return placements.rowCount >= FIRST_SEGMENT_ROWS * MAX_SEGMENT_GROWTH;
    }
    const share = Math.max(
      placements.rowCount / FIRST_SEGMENT_ROWS,
      placedBytes / FIRST_SEGMENT_BYTES,
    );
    return share >= this.#growth;
  }

  /** Sends the segments that are ready, waits for room, and lets the event loop run. */
  async #pause(): Promise<void> {
    const oldest = performance.now() - MAX_SEGMENT_AGE_MILLISECONDS;
    const ready = this.#builders.filter((each) => this.#isFull(each) || each.startedAt < oldest);
    this.#builders = this.#builders.filter((builder) => !ready.includes(builder));
    for (const builder of ready) {
      this.#send(builder, false);
      this.#growth = Math.min(2 * this.#growth, MAX_SEGMENT_GROWTH);
    }
    while (this.#inFlight.size >= MAX_SEGMENTS_IN_FLIGHT) await Promise.race(this.#inFlight);
    await pace();
  }

  #builderFor(piece: PlannedPiece): SegmentBuilder {
    const device = piece.placements[0]?.memory.device ?? hostDevice;
    const driver = driverFor(piece, device);
    for (const builder of this.#builders) {
      if (builder.device === device && builder.driver === driver) return builder;
    }
    const builder = new SegmentBuilder(this.#direction, device, driver);
    this.#builders.push(builder);
    return builder;
  }

  #send(builder: SegmentBuilder, isWholePlan: boolean): void {
    this.#hasSentSegment = true;
    const running: Promise<void> = this.#runSegment(builder, isWholePlan).then(() => {
      this.#inFlight.delete(running);
    });
    this.#inFlight.add(running);
  }

  async #runSegment(builder: SegmentBuilder, isWholePlan: boolean): Promise<void> {
    const { isBatch = false, stream, freeSpace } = this.#options;
    const onResult = (result: TaskResult, first: number, end: number): void => {
      try {
        this.#account(builder, result, first, end);
      } catch (error) {
        this.#stop(error);
      }
    };
    try {
      if (this.stopped) return;
      await dispatch(builder, { isWholePlan, isBatch, stream, freeSpace, stopper: this, onResult });
    } catch (error) {
      this.#stop(error);
    } finally {
      builder.release();
    }
  }

  #account({ pieces }: SegmentBuilder, result: TaskResult, first: number, end: number): void {
    const { onPiece, onStored, onProgress, totalBytes = 0 } = this.#options;
    const failure = result.error ?? result.faults?.[0].error;
    if (failure && !onPiece) throw reviveError(failure);
    for (let row = first; row < end; row++) {
      const byteLength = pieces.get(row, PIECE.placedBytes);
      const fault = result.error
        ? { moved: 0, error: result.error }
        : result.faults?.find((each) => each.row === row);
      const moved = fault?.moved ?? byteLength;
      this.#movedBytes += moved;
      onPiece?.({
        tag: pieces.get(row, PIECE.tag),
        position: pieces.get(row, PIECE.position),
        byteLength,
        moved,
        error: fault && reviveError(fault.error),
      });
    }
    for (const chunk of result.stored ?? []) onStored?.(chunk);
    if (this.stopped) return;
    onProgress?.({ bytes: this.#movedBytes, totalBytes: Math.max(totalBytes, this.#movedBytes) });
  }
}

/** Bytes that the CPU has to work on go to the host, whatever the file's route. */
function driverFor(piece: PlannedPiece, device: Device): StorageDriver | undefined {
  const driver = piece.file?.driver;
  const needsCpu = piece.kind === PieceKind.coded || piece.coding !== undefined;
  return driver?.kind === device.kind && !needsCpu ? driver : undefined;
}
