/** Runs a read plan with its filtered chunks diverted, in waves, to the GPU. The rest runs as usual. */
import { setMaxListeners } from "node:events";
import { onAbort } from "../../base/abort.js";
import { MillraceError } from "../../base/errors.js";
import type { Release } from "../../base/lifetime.js";
import { isOverdue, pace } from "../../base/pacing.js";
import { GIB, MIB } from "../../base/sizes.js";
import { boxByteLength } from "../../device/box.js";
import type { Device } from "../../device/device.js";
import type { Memory } from "../../device/memory.js";
import { checkPlacement, checkRange } from "../bounds.js";
import { simplified } from "../pieces.js";
import type { ChunkStep, Plan, ReadStep } from "../plan.js";
import { Transfer, type TransferOptions } from "../transfer.js";
import { Arena } from "./program.js";
import { pipelineOf, refuseOnDevice } from "./stages.js";
import { Wave } from "./wave.js";

/** One chunk takes a GPU long, however idle it is, so speed comes from thousands at a time. */
const MAX_WAVES_IN_FLIGHT = 4;
const MAX_WAVE_BYTES = GIB;
const MIN_WAVE_BYTES = 8 * MIB;
const MAX_WAVE_CHUNKS = 4096;
/** With all waves in flight, scratch stays within half of the memory that was free. */
const FREE_BYTES_PER_WAVE_BYTE = 6 * MAX_WAVES_IN_FLIGHT;
const MAX_STORED_BYTES = 2 * GIB;
const STEPS_PER_GROUP = 256;

/** Chunks that share their pipeline, their size and their device. */
interface PendingWave {
  readonly first: ChunkStep;
  readonly device: Device;
  readonly steps: ChunkStep[];
  readonly memories: Set<Memory>;
  placedBytes: number;
}

export async function readDecodingOnDevice(
  plan: Plan<ReadStep>,
  options: TransferOptions,
): Promise<void> {
  options.signal?.throwIfAborted();
  await new DeviceDecoding(options).run(plan);
}

class DeviceDecoding {
  readonly #options: TransferOptions;
  readonly #controller = new AbortController();
  readonly #inFlight = new Set<Promise<void>>();
  #pending: PendingWave[] = [];
  #pendingChunks = 0;
  #pendingBytes = 0;
  #waveBytes: number | undefined;
  #decodedBytes = 0;
  #otherBytes = 0;

  constructor(options: TransferOptions) {
    this.#options = options;
    setMaxListeners(0, this.#controller.signal);
  }

  async run(plan: Plan<ReadStep>): Promise<void> {
    const outer = this.#options.signal;
    const { signal } = this.#controller;
    const forget = outer && onAbort(outer, () => this.#controller.abort(outer.reason));
    const onProgress = ({ bytes }: { bytes: number }): void => {
      this.#otherBytes = bytes;
      this.#reportProgress();
    };
    await new Transfer("read", { ...this.#options, signal, onProgress })
      .run(this.#divert(plan))
      .catch((error) => this.#controller.abort(error));
    await Promise.all(this.#inFlight);
    forget?.();
    signal.throwIfAborted();
  }

  /** Gives the steps that are not the GPU's to decode. */
  async *#divert(plan: Plan<ReadStep>): AsyncGenerator<ReadStep[]> {
    let others: ReadStep[] = [];
    let count = 0;
    for await (const group of Symbol.iterator in plan ? [plan] : plan) {
      for (const step of group) {
        if (step.kind !== "chunk" || step.coding.filters.length === 0) others.push(step);
        else if (this.#collect(step)) await this.#launchPending();
        if (++count % STEPS_PER_GROUP !== 0 || (others.length === 0 && !isOverdue())) continue;
        yield others;
        others = [];
      }
    }
    yield others;
    await this.#launchPending();
  }

  /** Says whether a wave is full. */
  #collect(given: ChunkStep): boolean {
    const placements = simplified(given.placements);
    const step = placements === given.placements ? given : { ...given, placements };
    if (step.placements.length === 0) return false;
    const { device } = step.placements[0].memory;
    checkStep(step, device);
    this.#waveBytes ??= waveBytesOn(device);
    const wave = this.#waveFor(step, device);
    wave.steps.push(step);
    for (const { memory, box } of step.placements) {
      wave.memories.add(memory.memory);
      wave.placedBytes += boxByteLength(box);
    }
    this.#pendingChunks += 1;
    this.#pendingBytes += Math.max(step.decodedLength, step.storedLength);
    return this.#pendingBytes >= this.#waveBytes || this.#pendingChunks >= MAX_WAVE_CHUNKS;
  }

  #waveFor(step: ChunkStep, device: Device): PendingWave {
    for (const wave of this.#pending) {
      const { coding, filterMask, decodedLength } = wave.first;
      const isAlike = coding === step.coding && filterMask === step.filterMask;
      if (isAlike && decodedLength === step.decodedLength && wave.device === device) return wave;
    }
    const wave = { first: step, device, steps: [], memories: new Set<Memory>(), placedBytes: 0 };
    this.#pending.push(wave);
    return wave;
  }

  async #launchPending(): Promise<void> {
    const waves = this.#pending;
    this.#pendingChunks = 0;
    this.#pending = [];
    this.#pendingBytes = 0;
    for (const wave of waves) {
      while (this.#inFlight.size >= MAX_WAVES_IN_FLIGHT) await Promise.race(this.#inFlight);
      await pace(this.#controller.signal);
      const running: Promise<void> = this.#runWave(wave)
        .catch((error) => this.#controller.abort(error))
        .then(() => void this.#inFlight.delete(running));
      this.#inFlight.add(running);
    }
  }

  async #runWave({ first, device, steps, memories, placedBytes }: PendingWave): Promise<void> {
    const pipeline = pipelineOf(first);
    const arena = new Arena(device);
    const releases: Release[] = [];
    const stream = device.createStream();
    try {
      for (const memory of memories) releases.push(memory.lifetime.retain());
      await new Wave(steps, pipeline, arena, stream.handle).run(this.#controller.signal);
    } finally {
      arena.dispose();
      stream.dispose();
      for (const release of releases) release();
    }
    this.#decodedBytes += placedBytes;
    this.#reportProgress();
  }

  #reportProgress(): void {
    const { onProgress, totalBytes = 0 } = this.#options;
    const bytes = this.#decodedBytes + this.#otherBytes;
    onProgress?.({ bytes, totalBytes: Math.max(bytes, totalBytes) });
  }
}

function checkStep(step: ChunkStep, device: Device): void {
  if (device.kind !== "cuda") throw refuseOnDevice(`needs an NVIDIA GPU, and this is ${device}`);
  for (const placement of step.placements) checkPlacement(step, placement, "read", device);
  checkRange(step, step.position);
  if (step.storedLength >= MAX_STORED_BYTES) {
    throw new MillraceError("LIMIT", `a chunk of ${step.file.path} is too large for the GPU`);
  }
}

function waveBytesOn({ gpu }: Device): number {
  const free = [0];
  gpu?.call("memoryInfo", free, [0]);
  return Math.min(MAX_WAVE_BYTES, Math.max(MIN_WAVE_BYTES, free[0] / FREE_BYTES_PER_WAVE_BYTE));
}
