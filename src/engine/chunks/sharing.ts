/**
 * Says who takes the next chunks from a read's queue. The GPU takes them in waves, if it would be
 * done sooner than the CPU. While it is loading its kernel, or has too little room to be much
 * faster, idle workers take some too.
 */
import { MIB } from "../../base/sizes.js";
import type { Device } from "../../device/device.js";
import type { ChunksStep } from "../plan.js";
import { poolSize } from "../workers/pool.js";
import type { DecodeKernel } from "./decode-kernel.js";
import { allocationFor, type DeviceChunks, scratchOfFirst, scratchOfSlab } from "./footprint.js";
import { GpuDecoder, isOutOfMemory, MAX_SCRATCH_BYTES, MAX_WAVES } from "./gpu-decoder.js";
import { ChunkQueue } from "./queue.js";
import type { Wave } from "./wave.js";
import { Workload } from "./workload.js";

export type Turn =
  | { readonly taker: "device"; readonly wave: Wave }
  /** A share is to start at once. Otherwise the chunks join the plan's other steps. */
  | { readonly taker: "host"; readonly steps: readonly ChunksStep[]; readonly isShare: boolean }
  | { readonly taker: "nobody"; readonly until: Promise<void> };

/** A chunk, or a part of one, takes a GPU long, however idle it is, so speed comes from many in each launch. */
const PARTS_A_WAVE = 240;
/** Each wave costs the calling thread a millisecond, but small ones set the GPU to work sooner. */
const MIN_WAVE_BYTES = { first: 320 * MIB, later: 640 * MIB };
const FIRST_WAVES = 2;
/** Tables for more would hold up the event loop. */
const PLACEMENTS_A_WAVE = 16_384;
/** So many waves fit in the budget: while one is fetched, the others are decoded. */
const WAVES_IN_BUDGET = 4;
/** A plan that is slow to come, as from a cold index, does not wait for whole waves. */
const MAX_WAIT_MILLISECONDS = 25;
/** A share is for half the workers, so that the next wave finds the others free. */
const SHARE_BYTES_A_WORKER = 1.5 * MIB;
const SHARES_WHILE_LOADING = 4;
/** Beside a GPU that is this many times as fast, the CPU would only delay the fetching. */
const SPEED_UP_THAT_ENDS_SHARING = 4;
const READ_AHEAD_BYTES = 768 * MIB;

/** Core-seconds of decoding that the reads under way have left to the CPU. */
let hostBacklog = 0;

/** Such a read, as of a window, would only leave a remainder that takes as long as a whole wave. */
function fitsOneWave(group: DeviceChunks): boolean {
  return group.step.slabs.length === 1 && scratchOfSlab(group) <= MIN_WAVE_BYTES.later;
}

export class ChunkSharing {
  readonly device: Device;
  readonly decoder: GpuDecoder;
  /** The caller has asked for the GPU by name, so the CPU takes nothing. */
  readonly isForced: boolean;
  readonly #queue = new ChunkQueue();
  #scratchLimit: number | undefined;
  /** Each read tries once to load a kernel. */
  readonly #triedKernels = new Set<DecodeKernel>();
  #ownBacklog = 0;
  #waveCount = 0;

  constructor(device: Device, isForced: boolean) {
    this.device = device;
    this.decoder = GpuDecoder.of(device);
    this.isForced = isForced;
  }

  push(group: DeviceChunks): void {
    this.#queue.push(group);
  }

  /** The decoded bytes of such chunks that keep the GPU busy, or 0 if the CPU would do as well. */
  readAheadFor(group: DeviceChunks): number {
    const bytes = Math.min(READ_AHEAD_BYTES, this.#limit / 2);
    return this.#isGpuSooner(Workload.of(group).scaledTo(bytes), this.#limit) ? bytes : 0;
  }

  /**
   * Gives nothing if the queue should first grow. `busySegments` are those of this read that
   * the workers have.
   */
  nextTurn(isPlanOver: boolean, busySegments: number): Turn | undefined {
    const { first, workload, waitingSince } = this.#queue;
    if (!first) return undefined;
    const isDue = isPlanOver || performance.now() - waitingSince > MAX_WAIT_MILLISECONDS;
    // Once the workers are busy fetching, even a few last chunks are better off on the GPU.
    if (this.#waveCount === 0) {
      // The limit costs a call to the driver, which a small read is spared.
      if (!this.#isGpuSooner(workload, MAX_SCRATCH_BYTES)) {
        return isDue || workload.scratchBytes >= MAX_SCRATCH_BYTES ? this.#allToHost() : undefined;
      }
      if (!this.#isGpuSooner(workload, this.#limit)) return this.#allToHost();
    }
    const kernel = this.decoder.kernel(first.recipe.decoder);
    if (!kernel.isLoaded) return this.#whileLoading(kernel, busySegments);
    const scratchBytes = this.#waveBytes(first, this.#waveCount);
    const isFull =
      workload.scratchBytes >= scratchBytes || workload.placementCount >= PLACEMENTS_A_WAVE;
    return isFull || isDue ? this.#waveTurn(first, scratchBytes, busySegments) : undefined;
  }

  /** The read has ended. */
  release(): void {
    hostBacklog -= this.#ownBacklog;
    this.#ownBacklog = 0;
  }

  get #limit(): number {
    this.#scratchLimit ??= this.decoder.scratchLimit();
    return this.#scratchLimit;
  }

  #isGpuSooner(workload: Workload, scratchLimit: number): boolean {
    if (this.isForced) return true;
    const workers = poolSize();
    const hostSeconds = hostBacklog / workers + workload.hostSeconds(workers);
    return workload.deviceSeconds(workers, scratchLimit) < hostSeconds;
  }

  #waveBytes(first: DeviceChunks, waveNumber: number): number {
    const startsSmall = waveNumber < FIRST_WAVES && !fitsOneWave(first);
    const least = MIN_WAVE_BYTES[startsSmall ? "first" : "later"];
    const chunkCount = Math.ceil(PARTS_A_WAVE / first.recipe.partCount);
    const wanted = Math.max(least, chunkCount * scratchOfFirst(first));
    return Math.min(wanted, this.#limit / WAVES_IN_BUDGET);
  }

  /** The sizes of the whole waves that the read seems to have, as far as the budget holds them at once. */
  #expectedWaves(first: DeviceChunks): number[] {
    const sizes: number[] = [];
    let room = Math.min(this.#limit, scratchOfSlab(first));
    while (sizes.length < MAX_WAVES) {
      const size = this.#waveBytes(first, sizes.length);
      room -= allocationFor(size);
      if (room < 0) break;
      sizes.push(size);
    }
    return sizes;
  }

  #whileLoading(kernel: DecodeKernel, busySegments: number): Turn {
    if (!this.#triedKernels.has(kernel)) void kernel.load();
    this.#triedKernels.add(kernel);
    const { failure } = kernel;
    if (failure && this.isForced) throw failure;
    if (failure) return this.#allToHost();
    const mayShare = !this.isForced && busySegments < SHARES_WHILE_LOADING;
    return mayShare ? this.#share() : { taker: "nobody", until: kernel.load() };
  }

  #waveTurn(first: DeviceChunks, scratchBytes: number, busySegments: number): Turn {
    const { decoder } = this;
    const wanted = Math.min(scratchBytes, this.#queue.workload.scratchBytes);
    const needed = Math.max(wanted, scratchOfFirst(first));
    const hasRoom = decoder.hasRoom(needed, this.#limit) || (this.isForced && decoder.isIdle);
    const wave = hasRoom ? this.#beginWave(scratchBytes) : undefined;
    if (wave) return { taker: "device", wave };
    if (decoder.isIdle) {
      this.#waveCount = 0;
      return this.#allToHost();
    }
    const mayShare = !this.isForced && busySegments === 0 && this.#isHostAHelp();
    return mayShare ? this.#share() : { taker: "nobody", until: decoder.whenReleased() };
  }

  #isHostAHelp(): boolean {
    const round = this.#queue.workload.scaledTo(this.#limit);
    const speedUp = round.hostSeconds(poolSize()) / round.deviceSeconds(poolSize(), Infinity);
    return this.#limit === 0 || speedUp < SPEED_UP_THAT_ENDS_SHARING;
  }

  /** Gives nothing if memory has run out, unless a forced read has no wave to wait for. */
  #beginWave(scratchBytes: number): Wave | undefined {
    const groups = this.#queue.peek({ scratchBytes, placementCount: PLACEMENTS_A_WAVE });
    const isWhole = this.#queue.workload.scratchBytes >= scratchBytes;
    if (isWhole && this.#waveCount === 0 && this.decoder.isIdle) {
      this.decoder.allocateAhead(this.#expectedWaves(groups[0]));
    }
    try {
      const wave = this.decoder.begin(groups);
      this.#queue.remove(groups);
      this.#waveCount += 1;
      return wave;
    } catch (error) {
      if (!isOutOfMemory(error) || (this.isForced && this.decoder.isIdle)) throw error;
      // Somebody else has taken memory since the limit was set.
      this.#scratchLimit = Math.min(this.#limit / 2, this.decoder.scratchLimit());
      return undefined;
    }
  }

  #share(): Turn {
    const chunkBytes = scratchOfFirst(this.#queue.first as DeviceChunks);
    const scratchBytes = Math.ceil(poolSize() / 2) * Math.max(chunkBytes, SHARE_BYTES_A_WORKER);
    const groups = this.#queue.peek({ scratchBytes, placementCount: PLACEMENTS_A_WAVE });
    this.#queue.remove(groups);
    return { taker: "host", steps: groups.map(({ step }) => step), isShare: true };
  }

  #allToHost(): Turn {
    this.#ownBacklog += this.#queue.workload.coreSeconds;
    hostBacklog += this.#queue.workload.coreSeconds;
    return { taker: "host", steps: this.#queue.takeAll().map(({ step }) => step), isShare: false };
  }
}
