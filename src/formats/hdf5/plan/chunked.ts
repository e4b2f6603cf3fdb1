/** Plans for chunked datasets: one step for each chunk that a request touches. */
import { byteLengthOf, elementCount, type Shape } from "../../../array/shape.js";
import { KIB, MIB, PAGE_SIZE } from "../../../base/sizes.js";
import type { Coding } from "../../../codecs/coding.js";
import { resolveFilters } from "../../../codecs/registry.js";
import type { ReadStep } from "../../../engine/plan.js";
import type { PlanFile } from "../../../engine/plan-file.js";
import type { ChunkIndex, ChunkRecord, IndexPage } from "../chunk-index/chunk-index.js";
import { openChunkIndex } from "../chunk-index/open-index.js";
import { checkLimit } from "../limits.js";
import type { ChunkedLayout as LayoutMessage } from "../messages/data-layout.js";
import type { StoredFilter } from "../messages/filter-pipeline.js";
import { badFormat } from "../metadata/cursor.js";
import {
  type DatasetFacts,
  fillStep,
  type Layout,
  needsWidening,
  type PlanContext,
  regionStep,
  STEPS_A_GROUP,
  type Steps,
} from "./layout.js";
import { countsOf, denseGeometry, placementOf, type Slab, type SourceGeometry } from "./slab.js";
import { type TouchedChunk, touchedChunks } from "./touched-chunks.js";

/** An unfiltered chunk up to this size costs no more to read whole than in part. */
const ALWAYS_READ_WHOLE = 16 * KIB;
/** Past this size, one is better split among the workers. */
const NEVER_READ_WHOLE = 4 * MIB;
const SHARE_READ_WHOLE = 0.25;
const EVERY_FILTER = 0xffffffff;

export class ChunkedLayout implements Layout {
  readonly name = "chunked";
  readonly #dataset: DatasetFacts;
  readonly #message: LayoutMessage;
  readonly #address: number;
  readonly #filters: readonly StoredFilter[];
  readonly #filterBits: number;
  readonly #chunkShape: Shape;
  readonly #chunkBytes: number;
  readonly #decodedLength: number;
  readonly #geometry: SourceGeometry;
  #index: ChunkIndex | undefined;

  constructor(
    dataset: DatasetFacts,
    message: LayoutMessage,
    address: number,
    filters: readonly StoredFilter[],
  ) {
    const { chunkShape, elementSize } = message;
    if (elementSize !== dataset.type.size) {
      throw badFormat(`its chunks have elements of ${elementSize} bytes, not ${dataset.type.size}`);
    }
    this.#dataset = dataset;
    this.#message = message;
    this.#address = address;
    this.#filters = filters;
    this.#filterBits = 2 ** filters.length - 1;
    this.#chunkShape = chunkShape;
    this.#chunkBytes = byteLengthOf(chunkShape, elementSize);
    this.#decodedLength = byteLengthOf(chunkShape, dataset.form.size);
    this.#geometry = denseGeometry(chunkShape, dataset.form.size);
  }

  async #openIndex(): Promise<ChunkIndex> {
    const { file, shape, maxShape } = this.#dataset;
    const indexed = {
      source: file.metadata.source,
      shape,
      maxShape,
      chunkShape: this.#chunkShape,
      chunkBytes: this.#chunkBytes,
      isFiltered: this.#filters.length > 0,
    };
    this.#index ??= await openChunkIndex(indexed, this.#message, this.#address);
    return this.#index;
  }

  async storedBytes(): Promise<number> {
    return (await this.#openIndex()).storedBytes();
  }

  async *plan(slabs: readonly Slab[], context: PlanContext): Steps {
    const index = await this.#openIndex();
    const file = await context.dataFile(this.#dataset.file.storage);
    const codings = new Map<number, Coding>();
    let page: IndexPage | undefined;
    let steps: ReadStep[] = [];
    for (const chunk of touchedChunks(slabs, this.#chunkShape, index.axisOrder)) {
      if (!page?.covers(chunk.coordinates)) page = await index.pageFor(chunk.coordinates);
      const record = page.find(chunk.coordinates);
      if (record) this.#addSteps(steps, file, chunk, record, this.#coding(codings, chunk, record));
      else steps.push(fillStep(this.#dataset.fillValue, chunk.slabs));
      if (steps.length < STEPS_A_GROUP) continue;
      yield steps;
      steps = [];
    }
    yield steps;
  }

  /** Only the filters that a chunk went through are resolved, so one that it skips may be unknown. */
  #coding(codings: Map<number, Coding>, { offsets }: TouchedChunk, record: ChunkRecord): Coding {
    const { shape, form } = this.#dataset;
    const isRawEdge =
      this.#message.hasRawEdges &&
      offsets.some((offset, axis) => offset + this.#chunkShape[axis] > shape[axis]);
    const mask = (isRawEdge ? EVERY_FILTER : record.filterMask) & this.#filterBits;
    let coding = codings.get(mask);
    if (!coding) {
      const applied = this.#filters.filter((_, number) => ((mask >>> number) & 1) === 0);
      coding = { filters: resolveFilters(applied), conversion: form.conversion };
      codings.set(mask, coding);
    }
    return coding;
  }

  #addSteps(
    steps: ReadStep[],
    file: PlanFile,
    { offsets, slabs }: TouchedChunk,
    { address, storedLength }: ChunkRecord,
    coding: Coding,
  ): void {
    const { form, file: hdf5File } = this.#dataset;
    const geometry = this.#geometry;
    const position = hdf5File.metadata.source.positionOf(address, storedLength, "chunk");
    const isRaw = coding.filters.length === 0;
    if (isRaw ? storedLength !== this.#chunkBytes : storedLength === 0) {
      throw badFormat(`the chunk at address ${address} cannot have ${storedLength} bytes`);
    }
    if (isRaw && !needsWidening(form) && this.#isBetterReadInPart(slabs)) {
      const raw = { file, geometry, position, origin: offsets };
      for (const slab of slabs) steps.push(regionStep(slab, raw, form));
      return;
    }
    steps.push({
      kind: "chunk",
      file,
      position,
      storedLength: checkLimit("chunkBytes", storedLength),
      decodedLength: checkLimit("chunkBytes", this.#decodedLength),
      coding,
      filterMask: 0,
      placements: slabs.map((slab) => placementOf(slab, geometry, 0, offsets)),
    });
  }

  #isBetterReadInPart(slabs: readonly Slab[]): boolean {
    if (this.#chunkBytes <= ALWAYS_READ_WHOLE) return false;
    if (this.#chunkBytes > NEVER_READ_WHOLE) return true;
    let wantedBytes = 0;
    for (const slab of slabs) {
      const bytes = elementCount(countsOf(slab)) * this.#geometry.itemSize;
      wantedBytes += Math.max(bytes, PAGE_SIZE);
    }
    return wantedBytes < SHARE_READ_WHOLE * this.#chunkBytes;
  }
}
