/**
 * One run of a plan: draws its steps into segments for the workers, and its chunks into waves for
 * the GPU, as there is room, and gathers the results.
 */
import { once, setMaxListeners } from "node:events";
import { onAbort } from "../../base/abort.js";
import { type MillraceError, reviveError } from "../../base/errors.js";
import { lazyModule } from "../../base/lazy-module.js";
import { isOverdue, pace } from "../../base/pacing.js";
import { MIB } from "../../base/sizes.js";
import type { Device } from "../../device/device.js";
import type { OperationOptions } from "../../device/operation.js";
import { hostDevice } from "../../device/registry.js";
import type { StorageDriver } from "../../device/storage/driver.js";
import type { Direction, FileAccess } from "../../store/plan-file.js";
import { explains, mostFilesInSegment, withAccess } from "../../store/segment-access.js";
import { admit, refuseOnDevice } from "../chunks/admission.js";
import type { DeviceChunks } from "../chunks/footprint.js";
import type { ChunkSharing } from "../chunks/sharing.js";
import type { Wave } from "../chunks/wave.js";
import {
  type ChunksStep,
  type DecodePlace,
  describeChunk,
  type Plan,
  type RangesStep,
  type ReadStep,
  type StoredChunk,
  type WriteStep,
} from "../plan.js";
import { rangesSuitRing, readRanges } from "../ring/ranges.js";
import type { ChunkOutput } from "../sink.js";
import { runningJobCount } from "../workers/pool.js";
import { PIECE, PieceKind, type TaskResult } from "../workers/segment.js";
import { dispatch } from "./dispatch.js";
import { withFetched } from "./fetching.js";
import { FileHolds } from "./file-holds.js";
import { type PlannedPiece, piecesOf } from "./pieces.js";
import { SegmentBuilder } from "./segment-builder.js";

const importSharing = lazyModule(() => import("../chunks/sharing.js"));

/** The first segment is small, so that the workers start soon; later ones grow to spare messages. */
const FIRST_SEGMENT_ROWS = 512;
const FIRST_SEGMENT_BYTES = 48 * MIB;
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
  /** For encode steps. */
  readonly output?: ChunkOutput;
  /** Where filtered chunks are decoded. The default is "auto". */
  readonly decode?: DecodePlace;
  /** Hears how many bytes of reads like this one should be under way to keep the GPU decoding. */
  readonly onReadAhead?: (byteLength: number) => void;
}

type Step = ReadStep | WriteStep;

export class Transfer {
  readonly #direction: Direction;
  readonly #options: TransferOptions;
  /** What the workers have: segments, and the fetching of waves. */
  readonly #inFlight = new Set<Promise<void>>();
  readonly #waves = new Set<Promise<void>>();
  /** Present once there are chunks that a GPU could decode. */
  #sharing: ChunkSharing | undefined;
  readonly #queuedFiles = new FileHolds();
  /** A segment is for one device, one route and one fetcher, so several can be open. */
  #builders: SegmentBuilder[] = [];
  #controller: AbortController | undefined;
  #failure: { readonly reason: unknown } | undefined;
  #stopping: Promise<unknown> | undefined;
  /** Workers that are busy anyway gain nothing from a small first segment. */
  #growth = runningJobCount() > 0 ? MAX_SEGMENT_GROWTH : 1;
  #mostInFlight = MAX_SEGMENTS_IN_FLIGHT;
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
      if (this.stopped) this.#controller.abort();
    }
    return this.#controller.signal;
  }

  async run(plan: Plan<Step>): Promise<void> {
    const { signal } = this.#options;
    signal?.throwIfAborted();
    const forget = signal && onAbort(signal, () => this.#stop(signal.reason));
    try {
      await this.#draw(plan);
      if (this.#sharing) await this.#shareChunks(this.#sharing, true);
    } catch (error) {
      this.#stop(error);
    }
    const isWholePlan = !this.#hasSentSegment;
    for (const builder of this.#builders) this.#send(builder, isWholePlan);
    await Promise.all([...this.#inFlight, ...this.#waves]);
    this.#sharing?.release();
    this.#queuedFiles.release();
    forget?.();
    if (this.#failure) throw this.#failure.reason;
  }

  #stop(reason: unknown): void {
    if (!this.#failure || explains(reason, this.#failure.reason)) this.#failure = { reason };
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

  async #drawGroup(
    steps: Iterable<Step>,
    place: DecodePlace = this.#options.decode ?? "auto",
  ): Promise<void> {
    let count = 0;
    for (const step of steps) {
      const elsewhere = this.#runElsewhere(step, place);
      const isDone = elsewhere !== undefined && (await elsewhere);
      for (const piece of isDone ? [] : piecesOf(step, this.#direction)) {
        const builder = this.#builderFor(piece);
        builder.add(piece);
        const isTimeToLook = ++count % PIECES_BETWEEN_CLOCK_READS === 0;
        if (this.#isFull(builder) || (isTimeToLook && isOverdue())) await this.#pause();
        if (this.stopped) return;
      }
      if (this.stopped) return;
    }
  }

  /** Chunks that a GPU could decode join the queue, and a few small ranges go through the ring. */
  #runElsewhere(step: Step, place: DecodePlace): Promise<boolean> | undefined {
    if (step.kind === "ranges") {
      return !step.file.fetcher && rangesSuitRing(step) ? this.#runInRing(step) : undefined;
    }
    if (step.kind !== "chunks") return undefined;
    const recipe = admit(step, place);
    return recipe && this.#enqueue({ step, recipe }).then(() => true);
  }

  async #runInRing(step: RangesStep): Promise<boolean> {
    await pace(this.#options.signal);
    if (!(await readRanges(step, this.#options.signal))) return false;
    this.#movedBytes += step.positions.length * step.length;
    this.#reportProgress();
    return true;
  }

  async #enqueue(chunks: DeviceChunks): Promise<void> {
    const { device } = chunks.step.slabs[0].memory;
    if (this.#sharing?.device !== device) {
      if (this.#sharing) await this.#shareChunks(this.#sharing, true);
      const { ChunkSharing } = await importSharing();
      this.#sharing?.release();
      this.#sharing = new ChunkSharing(device, this.#options.decode === "device");
      this.#options.onReadAhead?.(this.#sharing.readAheadFor(chunks));
    }
    this.#queuedFiles.add(chunks.step);
    this.#sharing.push(chunks);
    await this.#shareChunks(this.#sharing, false);
  }

  /** Hands out waiting chunks, until the queue is empty or should first grow. */
  async #shareChunks(sharing: ChunkSharing, isPlanOver: boolean): Promise<void> {
    for (;;) {
      // Planning the chunks and laying out their wave can each take a whole slice of the event loop.
      await pace();
      const turn = !this.stopped && sharing.nextTurn(isPlanOver, this.#inFlight.size);
      if (!turn) return;
      if (turn.taker === "device") {
        this.#hasSentSegment = true;
        track(this.#waves, this.#runWave(sharing, turn.wave));
      } else if (turn.taker === "host") {
        await this.#drawGroup(turn.steps, "host");
        this.#queuedFiles.remove(turn.steps);
        if (turn.isShare)
          for (const builder of this.#builders.splice(0)) this.#send(builder, false);
      } else {
        await Promise.race([turn.until, this.#whenStopped(), ...this.#inFlight]);
      }
    }
  }

  #whenStopped(): Promise<unknown> {
    this.#stopping ??= once(this.signal, "abort");
    return this.#stopping;
  }

  async #runWave({ decoder, isForced }: ChunkSharing, wave: Wave): Promise<void> {
    try {
      const fetching = this.#runAside(wave.fetch);
      track(this.#inFlight, fetching);
      await fetching;
      if (this.stopped) return;
      const refused = await decoder.decode(wave);
      // The CPU has the last word, so damage gives the same error wherever it is met.
      if (refused.length > 0) await this.#runAside(refused);
      if (refused.length > 0 && isForced) throw irregularChunk(refused[0]);
      if (this.#options.onProgress) this.#movedBytes += wave.countPlacedBytes();
      this.#reportProgress();
    } catch (error) {
      this.#stop(error);
    } finally {
      this.#queuedFiles.remove(wave.steps);
      decoder.end(wave);
    }
  }

  /** Runs steps on the workers, in the fewest segments, and does not count them as progress. */
  #runAside(steps: readonly ReadStep[]): Promise<void> {
    const aside = new Transfer("read", { signal: this.signal, decode: "host" });
    aside.#growth = MAX_SEGMENT_GROWTH;
    return aside.run(steps).catch((error) => this.#stop(error));
  }

  #isFull({ placements, files, fetcher, storedBytes }: SegmentBuilder): boolean {
    // The files of a write are shared out within a segment, so it should see them all.
    const hasMostRows = placements.count >= FIRST_SEGMENT_ROWS * MAX_SEGMENT_GROWTH;
    if (this.#direction === "write") return hasMostRows;
    // Requests are merged only within a segment.
    if (fetcher) return hasMostRows || storedBytes >= fetcher.segmentBytes;
    if (files.size >= mostFilesInSegment()) return true;
    const share = Math.max(
      placements.count / FIRST_SEGMENT_ROWS,
      placements.byteLength / FIRST_SEGMENT_BYTES,
    );
    return share >= this.#growth;
  }

  /** Sends the segments that are ready, waits for room, and lets the event loop run. */
  async #pause(): Promise<void> {
    const oldest = performance.now() - MAX_SEGMENT_AGE_MILLISECONDS;
    const ready = this.#builders.filter(
      (each) => this.#isFull(each) || (!each.fetcher && each.startedAt < oldest),
    );
    this.#builders = this.#builders.filter((builder) => !ready.includes(builder));
    for (const builder of ready) {
      this.#send(builder, false);
      this.#growth = Math.min(2 * this.#growth, MAX_SEGMENT_GROWTH);
    }
    while (this.#inFlight.size >= this.#mostInFlight) await Promise.race(this.#inFlight);
    await pace();
  }

  #builderFor(piece: PlannedPiece): SegmentBuilder {
    const device = piece.placements[0]?.memory.device ?? hostDevice;
    const driver = driverFor(piece, device);
    const fetcher = piece.file?.fetcher;
    for (const builder of this.#builders) {
      const isSameWay = builder.driver === driver && builder.fetcher === fetcher;
      if (builder.device === device && isSameWay) return builder;
    }
    const builder = new SegmentBuilder(this.#direction, device, driver, fetcher);
    if (fetcher) this.#mostInFlight = fetcher.segmentsInFlight;
    this.#builders.push(builder);
    return builder;
  }

  #send(builder: SegmentBuilder, isWholePlan: boolean): void {
    this.#hasSentSegment = true;
    track(this.#inFlight, this.#runSegment(builder, isWholePlan));
  }

  async #runSegment(builder: SegmentBuilder, isWholePlan: boolean): Promise<void> {
    const { isBatch = false, stream, output } = this.#options;
    const onResult = (result: TaskResult, first: number, end: number): void => {
      try {
        this.#account(builder, result, first, end);
      } catch (error) {
        this.#stop(error);
      }
    };
    try {
      if (this.stopped) return;
      const options = { isWholePlan, isBatch, stream, output, stopper: this, onResult };
      const work = (files: readonly FileAccess[]) => dispatch(builder, files, options);
      const { fetcher } = builder;
      if (fetcher) await withFetched(builder, fetcher, { signal: this.signal, isBatch }, work);
      else await withAccess(builder.files, work);
    } catch (error) {
      this.#stop(error);
    } finally {
      builder.release();
    }
  }

  #account({ pieces }: SegmentBuilder, result: TaskResult, first: number, end: number): void {
    const { onPiece, onStored } = this.#options;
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
    this.#reportProgress();
  }

  #reportProgress(): void {
    const { onProgress, totalBytes = 0 } = this.#options;
    if (this.stopped) return;
    onProgress?.({ bytes: this.#movedBytes, totalBytes: Math.max(totalBytes, this.#movedBytes) });
  }
}

/** Keeps `work`, which never rejects, in the set until it has ended. */
function track(running: Set<Promise<void>>, work: Promise<void>): void {
  const tracked: Promise<void> = work.then(() => void running.delete(tracked));
  running.add(tracked);
}

function irregularChunk({ file, positions: [position] }: ChunksStep): MillraceError {
  const reason = "whose compressed data is irregular, although the CPU can read it";
  return refuseOnDevice(`refuses ${describeChunk({ file, position })}, ${reason}`);
}

/** Bytes that the CPU has to work on go to the host, whatever the file's route. */
function driverFor(piece: PlannedPiece, device: Device): StorageDriver | undefined {
  const driver = piece.file?.driver;
  const needsCpu = piece.kind === PieceKind.coded || piece.coding !== undefined;
  return driver?.kind === device.kind && !needsCpu ? driver : undefined;
}
