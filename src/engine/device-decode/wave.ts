/**
 * Decodes a wave: chunks with one pipeline, enough of them to keep a GPU busy. Their compressed
 * bytes cross the bus. A chunk that is one run of the target inflates right there, and the stages
 * after that pass through a small scratch, a round of chunks at a time.
 */
import { pace } from "../../base/pacing.js";
import { alignUp, KIB, MIB } from "../../base/sizes.js";
import { type Box, contiguousBox } from "../../device/box.js";
import type { GpuContext } from "../../device/gpu/context.js";
import { callService } from "../../device/gpu/service.js";
import type { ChunkStep, RegionStep } from "../plan.js";
import { Transfer } from "../transfer.js";
import { type Arena, type ChunkRow, Program } from "./program.js";
import {
  CHECKSUM_BYTES,
  checksumBytes,
  chunkError,
  type Pipeline,
  type Stage,
  VERDICTS,
} from "./stages.js";

const ALIGNMENT = 16;
/** Moving the index nodes between chunks costs less than one more copy. */
const MAX_GAP_BYTES = 16 * KIB;
const ROUND_BYTES = 16 * MIB;
const OUTCOME_WORDS = 3;
const OUTCOME_BYTES = OUTCOME_WORDS * BigUint64Array.BYTES_PER_ELEMENT;
const ADLER_WORD = 1;
const FLETCHER_WORD = 2;
/** What surrounds the stream that nvCOMP takes, and the least that a chunk can be. */
const FRAMING = {
  deflate: { header: 2, trailer: CHECKSUM_BYTES, shortest: 8 },
  zstd: { header: 0, trailer: 0, shortest: 9 },
} as const;

export class Wave {
  readonly #steps: readonly ChunkStep[];
  readonly #pipeline: Pipeline;
  readonly #arena: Arena;
  readonly #stream: number;
  /** Where each chunk's bytes are at the stage that has been planned last. */
  #rows: ChunkRow[] = [];

  constructor(steps: readonly ChunkStep[], pipeline: Pipeline, arena: Arena, stream: number) {
    this.#steps = steps;
    this.#pipeline = pipeline;
    this.#arena = arena;
    this.#stream = stream;
  }

  async run(signal: AbortSignal): Promise<void> {
    for (const step of this.#steps) this.#checkLength(step);
    await this.#fetch(signal);
    const program = new Program();
    if (this.#pipeline.compression) {
      await this.#prepareCompressed(this.#pipeline.compression);
      await pace(signal);
      await this.#inflate(this.#pipeline.compression, program);
    }
    await pace(signal);
    this.#planRounds(program);
    await this.#runAndJudge(program);
  }

  #checkLength(step: ChunkStep): void {
    const { before, compression, inflatedLength } = this.#pipeline;
    const isPossible = compression
      ? step.storedLength >= checksumBytes(before) + FRAMING[compression].shortest
      : step.storedLength === inflatedLength;
    if (!isPossible)
      throw chunkError(step, "BAD_FORMAT", `it cannot be ${step.storedLength} bytes`);
  }

  /** Brings the stored bytes over in runs that are as long as the file allows. */
  async #fetch(signal: AbortSignal): Promise<void> {
    const runs: { file: ChunkStep["file"]; position: number; offset: number; length: number }[] =
      [];
    let total = 0;
    const offsets = this.#steps.map(({ file, position, storedLength }) => {
      let run = runs.at(-1);
      const gap = run?.file === file ? position - run.position - run.length : -1;
      if (!run || gap < 0 || gap > MAX_GAP_BYTES) {
        run = { file, position, offset: total, length: 0 };
        runs.push(run);
      }
      run.length = position + storedLength - run.position;
      total = run.offset + run.length;
      return total - storedLength;
    });
    const memory = this.#arena.take(total);
    const plan = runs.map(({ file, position, offset, length }): RegionStep => {
      return { kind: "region", file, memory, box: contiguousBox(position, offset, length) };
    });
    await new Transfer("read", { signal }).run(plan);
    const outcomes = await this.#arena.upload(new Uint8Array(offsets.length * OUTCOME_BYTES));
    this.#rows = offsets.map((offset, index) => ({
      source: memory.span.address + offset,
      length: this.#steps[index].storedLength,
      target: 0,
      outcome: outcomes + index * OUTCOME_BYTES,
    }));
  }

  /** Makes every check that can be made before nvCOMP, which must not see damaged input. */
  async #prepareCompressed(compression: keyof typeof FRAMING): Promise<void> {
    const program = new Program();
    const { header } = FRAMING[compression];
    const room = this.#rows.reduce((sum, row) => sum + roomFor(row.length), ALIGNMENT);
    const newArea = (): number => this.#arena.take(room).span.address;
    for (const stage of this.#pipeline.before) planStage(program, stage, this.#rows, newArea);
    // nvCOMP wants the stream after the header to be aligned.
    transform(program, "move_chunks", this.#rows, newArea() + ALIGNMENT - header, 0);
    program.addChunks("check_headers", this.#rows, header);
    await this.#runAndJudge(program);
  }

  /** Runs nvCOMP, and puts the checks of its output into `checks`. */
  async #inflate(compression: keyof typeof FRAMING, checks: Program): Promise<void> {
    const { header, trailer } = FRAMING[compression];
    const { inflatedLength } = this.#pipeline;
    const count = this.#rows.length;
    const outputs = this.#chooseOutputs();
    const columns = new Float64Array(4 * count);
    this.#rows.forEach((row, index) => {
      columns[index] = row.source + header;
      columns[count + index] = row.length - header - trailer;
      columns[2 * count + index] = outputs[index];
      row.target = row.source + row.length - trailer;
      row.source = outputs[index];
      row.length = inflatedLength;
    });
    columns.fill(inflatedLength, 3 * count);
    const gpu = this.#arena.device.gpu as GpuContext;
    const scratchBytes = await callService(
      gpu,
      "measureDecompression",
      compression,
      count,
      inflatedLength,
    );
    const request = {
      count,
      arguments: await this.#arena.upload(asWords(columns)),
      results: this.#arena.take(columns.byteLength).span.address,
      scratch: this.#arena.take(scratchBytes).span.address,
      scratchBytes,
      stream: this.#stream,
    };
    const start = (): Promise<void> => callService(gpu, "decompress", compression, request);
    await this.#arena.device.backend.runOnStream(this.#stream, start);
    checks.addChunks("check_inflated", this.#rows, request.results);
    if (trailer > 0) planChecksum(checks, this.#rows, ADLER_WORD);
  }

  #chooseOutputs(): number[] {
    const { inflatedLength } = this.#pipeline;
    const homes = this.#steps.map((step) => {
      const home = step.decodedLength === inflatedLength ? wholeTarget(step) : undefined;
      return home !== undefined && home % ALIGNMENT === 0 ? home : undefined;
    });
    const homeless = homes.filter((home) => home === undefined).length;
    const area = this.#arena.take(homeless * roomFor(inflatedLength)).span.address;
    let used = 0;
    return homes.map((home) => home ?? area + used++ * roomFor(inflatedLength));
  }

  #planRounds(program: Program): void {
    const room = roomFor(this.#pipeline.inflatedLength);
    const perRound = Math.min(this.#rows.length, Math.max(1, Math.floor(ROUND_BYTES / room)));
    const areas: number[] = [];
    for (let first = 0; first < this.#rows.length; first += perRound) {
      const rows = this.#rows.slice(first, first + perRound);
      let used = 0;
      const nextArea = (): number => {
        areas[used] ??= this.#arena.take(perRound * room).span.address;
        return areas[used++];
      };
      for (const stage of this.#pipeline.after) planStage(program, stage, rows, nextArea);
      planPlacing(program, rows, this.#steps.slice(first, first + perRound));
    }
  }

  async #runAndJudge(program: Program): Promise<void> {
    await program.run(this.#arena, this.#stream);
    const outcomes = new Uint8Array(this.#rows.length * OUTCOME_BYTES);
    const span = { address: this.#rows[0].outcome, byteLength: outcomes.length };
    const windows = (offset: number): Uint8Array => outcomes.subarray(offset);
    await this.#arena.device.backend.download(span, windows, {});
    const verdictOffset = OUTCOME_BYTES - BigUint64Array.BYTES_PER_ELEMENT;
    this.#steps.forEach((step, index) => {
      const verdict = VERDICTS[outcomes[index * OUTCOME_BYTES + verdictOffset]];
      if (verdict) throw chunkError(step, ...verdict);
    });
  }
}

/** As 64-bit integers, without the cost of a BigInt for each. */
function asWords(values: Float64Array): Uint32Array {
  const halves = new Uint32Array(2 * values.length);
  for (let index = 0; index < values.length; index++) {
    halves[2 * index] = values[index];
    halves[2 * index + 1] = values[index] / 2 ** 32;
  }
  return halves;
}

function roomFor(length: number): number {
  return alignUp(length, ALIGNMENT);
}

/** The address of the one run of memory that a chunk fills, if it is that simple. */
function wholeTarget({ placements, decodedLength }: ChunkStep): number | undefined {
  const [{ memory, box }] = placements;
  const isWhole =
    placements.length === 1 && box.axes.length === 0 && box.runLength === decodedLength;
  return isWhole ? memory.span.address + box.targetOffset : undefined;
}

/** Plans a kernel that writes each chunk anew, end to end from `area`. */
function transform(
  program: Program,
  kernel: "move_chunks" | "unshuffle_chunks" | "swap_chunks",
  rows: readonly ChunkRow[],
  area: number,
  parameter: number,
): void {
  let next = area;
  for (const row of rows) {
    row.target = next;
    next += roomFor(row.length);
  }
  program.addChunks(kernel, rows, parameter);
  for (const row of rows) row.source = row.target;
}

function planChecksum(program: Program, rows: readonly ChunkRow[], wordSize: number): void {
  program.addChunks("sum_chunks", rows, wordSize);
  program.addChunks("check_sums", rows, wordSize);
}

function planStage(
  program: Program,
  stage: Stage,
  rows: readonly ChunkRow[],
  newArea: () => number,
): void {
  if (stage.kind !== "fletcher32") {
    transform(program, `${stage.kind}_chunks`, rows, newArea(), stage.size);
    return;
  }
  for (const row of rows) {
    row.length -= CHECKSUM_BYTES;
    row.target = row.source + row.length;
  }
  planChecksum(program, rows, FLETCHER_WORD);
}

function planPlacing(
  program: Program,
  rows: readonly ChunkRow[],
  steps: readonly ChunkStep[],
): void {
  const moves: ChunkRow[] = [];
  const boxes: Box[] = [];
  rows.forEach((row, index) => {
    const home = wholeTarget(steps[index]);
    if (home === undefined) {
      for (const { memory, box } of steps[index].placements) {
        const targetOffset = memory.span.address + box.targetOffset;
        boxes.push({ ...box, sourceOffset: row.source + box.sourceOffset, targetOffset });
      }
    } else if (home !== row.source) {
      row.target = home;
      moves.push(row);
    }
  });
  program.addChunks("move_chunks", moves);
  program.addBoxes(boxes);
}
