/**
 * Estimates how long the CPU and the GPU would take over some chunks. The times are those of the
 * machine in docs/performance.md. They need only tell which side is faster: where that is in
 * doubt, it matters little.
 */
import { type DecoderName, isChecksum } from "../../codecs/stages.js";
import { libdeflate, liblz4, libzstd } from "../../native/compression.js";
import { WORKER_BLOCK_BYTES } from "../limits.js";
import { type DeviceChunks, footprintOf } from "./footprint.js";
import type { Recipe } from "./recipe.js";

/** In seconds, for a byte of the output and one of the input. */
interface ByteCosts {
  readonly output: number;
  readonly input: number;
}

interface Decompressor {
  readonly core: ByteCosts;
  readonly block: ByteCosts;
  /** What a core decompresses with, if it is installed. */
  readonly library: { find(): unknown };
  readonly slowdownWithout: number;
}

const DEFLATE: Decompressor = {
  core: { output: 0.55e-9, input: 4.8e-9 },
  block: { output: 4.6e-9, input: 0 },
  library: libdeflate,
  slowdownWithout: 2.5,
};

const DECOMPRESSORS: Readonly<Record<DecoderName, Decompressor>> = {
  deflate: DEFLATE,
  "blosc-zlib": DEFLATE,
  lz4: {
    core: { output: 0.15e-9, input: 0.5e-9 },
    block: { output: 1.5e-9, input: 0 },
    library: liblz4,
    slowdownWithout: 4,
  },
  zstd: {
    core: { output: 0.25e-9, input: 2.5e-9 },
    block: { output: 4e-9, input: 0 },
    library: libzstd,
    slowdownWithout: 2.5,
  },
};

/** In seconds: for a chunk, and a decoded byte. */
const CORE = { chunk: 18e-6, byte: 0.45e-9 };
const CORE_CHECKED_BYTE = 0.8e-9;
const CORE_BIT_PLANE_BYTE = 2e-9;
/** A chunk that no staging block holds is decoded outside the cache, and then copied through one. */
const CORE_OVERSIZE_BYTE = 0.55e-9;
const CORE_FETCHED_BYTE = 0.5e-9;
/** Less work than this is not shared among workers. */
const SHORTEST_TASK_SECONDS = 0.4e-3;
/** When every core is busy, the last ends this much of a chunk's time after the average one. */
const STRAGGLING = 0.7;
/** One block of threads, however idle the GPU is. */
const BLOCK = { chunk: 50e-6, byte: 0.4e-9 };
/** A full GPU does the work of so many lone blocks. */
const BLOCKS_AT_ONCE = 530;
/** What a wave costs beyond a task for the CPU: its memory, its launch and its verdicts. */
const WAVE_SECONDS = 0.2e-3;

export class Workload {
  chunkCount = 0;
  placementCount = 0;
  scratchBytes = 0;
  /** For one core. */
  coreSeconds = 0;
  #storedBytes = 0;
  #blockSeconds = 0;
  #slowestOnCore = 0;
  #slowestInBlock = 0;

  static of(group: DeviceChunks): Workload {
    const { storedBytes, ...counts } = footprintOf(group);
    const workload = Object.assign(new Workload(), counts);
    workload.#storedBytes = storedBytes;
    workload.#slowestOnCore = secondsOnCore(group, storedBytes / counts.chunkCount);
    const inBlocks = secondsInBlocks(group, storedBytes / counts.chunkCount);
    workload.#slowestInBlock = inBlocks.alone + inBlocks.shared / group.recipe.partCount;
    workload.coreSeconds = counts.chunkCount * workload.#slowestOnCore;
    workload.#blockSeconds = counts.chunkCount * (inBlocks.alone + inBlocks.shared);
    return workload;
  }

  add(other: Workload, copies: number = 1): this {
    this.chunkCount += copies * other.chunkCount;
    this.placementCount += copies * other.placementCount;
    this.scratchBytes += copies * other.scratchBytes;
    this.coreSeconds += copies * other.coreSeconds;
    this.#storedBytes += copies * other.#storedBytes;
    this.#blockSeconds += copies * other.#blockSeconds;
    this.#slowestOnCore = Math.max(this.#slowestOnCore, other.#slowestOnCore);
    this.#slowestInBlock = Math.max(this.#slowestInBlock, other.#slowestInBlock);
    return this;
  }

  /** More chunks of the same kind, as many as need `scratchBytes`. */
  scaledTo(scratchBytes: number): Workload {
    return new Workload().add(this, scratchBytes / this.scratchBytes);
  }

  hostSeconds(workers: number): number {
    const busyShare = Math.min(1, (this.chunkCount - 1) / workers);
    const rounds = Math.ceil(this.chunkCount / workers) + STRAGGLING * busyShare;
    const shortest = Math.max(
      this.#slowestOnCore,
      Math.min(this.coreSeconds, SHORTEST_TASK_SECONDS),
    );
    return Math.max((rounds * this.coreSeconds) / this.chunkCount, shortest);
  }

  /** With less scratch memory than all the chunks need, they take several rounds. */
  deviceSeconds(workers: number, scratchLimit: number): number {
    const rounds = Math.max(1, Math.ceil(this.scratchBytes / scratchLimit));
    const latency = rounds * (WAVE_SECONDS + this.#slowestInBlock);
    const fetching = (this.#storedBytes * CORE_FETCHED_BYTE) / workers;
    return fetching + Math.max(latency, this.#blockSeconds / BLOCKS_AT_ONCE);
  }
}

function secondsOnCore({ recipe }: DeviceChunks, storedLength: number): number {
  const { inflatedLength, stages, decoder } = recipe;
  const checking = stages.filter(isChecksum).length * storedLength * CORE_CHECKED_BYTE;
  const hasBitPlanes = stages.some(({ kind }) => kind === "bitshuffle" || kind === "bit-planes");
  const isOversize = recipe.decodedLength > WORKER_BLOCK_BYTES;
  const byte =
    CORE.byte + (hasBitPlanes ? CORE_BIT_PLANE_BYTE : 0) + (isOversize ? CORE_OVERSIZE_BYTE : 0);
  const { library, slowdownWithout, core } = DECOMPRESSORS[decoder];
  const slowdown = library.find() ? 1 : slowdownWithout;
  const decompressing = slowdown * secondsToDecompress(core, recipe, storedLength);
  return CORE.chunk + inflatedLength * byte + checking + decompressing;
}

/** What one block of threads does alone, and what the parts of a chunk share. */
function secondsInBlocks(
  { recipe }: DeviceChunks,
  storedLength: number,
): Record<"alone" | "shared", number> {
  return {
    alone: BLOCK.chunk + recipe.inflatedLength * BLOCK.byte,
    shared: secondsToDecompress(DECOMPRESSORS[recipe.decoder].block, recipe, storedLength),
  };
}

function secondsToDecompress(cost: ByteCosts, recipe: Recipe, storedLength: number): number {
  if (!recipe.stages.some(({ length }) => length !== undefined)) return 0;
  return recipe.inflatedLength * cost.output + storedLength * cost.input;
}
