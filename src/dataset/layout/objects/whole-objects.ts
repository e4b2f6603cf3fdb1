/** Plans the chunks that are whole objects, a batch at a time. */
import { MIB } from "../../../base/sizes.js";
import { MISSING } from "../../../store/file-parts.js";
import { ObjectBatch } from "../../../store/object-batch.js";
import type { IndexPage } from "../chunk-grid.js";
import type { ChunkSteps, PlacedEntry } from "../chunk-steps.js";
import type { Slab } from "../slab.js";
import { type ChunkRun, countChunksAround, touchedChunks } from "../touched-chunks.js";
import { Locator } from "./locating.js";
import { loadingAhead } from "./lookahead.js";
import { checkStoredLength, nameOfKey, type ObjectGrid } from "./object-grid.js";

/** So little is read sooner than a worker wakes. */
const FEW = { objects: 16, bytes: MIB };
/**
 * For the workers. Each batch costs the calling thread a message to each of them, and waits behind
 * their reads, so more objects are examined ahead than a GPU decodes in one wave.
 */
const EXAMINED = { objects: 2048, bytes: 256 * MIB, batchesAhead: 8 };
/** For objects that come into memory. The bytes count as decoded. */
const FETCHED = { bytes: 8 * MIB, bytesAhead: 256 * MIB, batchesPerRound: 4 };

/** Objects, and the runs of chunks that they are, in the same order. */
interface Batch {
  readonly objects: ObjectBatch;
  readonly runs: ChunkRun[];
}

/** Adds the chunks to `steps`, and yields whenever those should be passed on. */
export async function* addWholeObjects(
  grid: ObjectGrid,
  steps: ChunkSteps<PlacedEntry>,
  slabs: readonly Slab[],
  signal: AbortSignal | undefined,
): AsyncGenerator<void, void> {
  const { chunkBytes, chunkShape } = grid;
  const runs = touchedChunks(slabs, chunkShape, grid.keyAxes);
  const mostObjects = countChunksAround(slabs, chunkShape);
  const isFew = mostObjects <= FEW.objects && mostObjects * chunkBytes <= FEW.bytes;
  const folder = isFew ? undefined : grid.realFolder;
  const { batchSize, batchesAhead } = folder ? paceOfWorkers(grid) : paceOfFetching(grid);
  const batches = batchesOf(grid, runs, Math.min(batchSize, mostObjects), folder);
  const locator = new Locator(grid);
  const load = async (batch: Batch, stop: AbortSignal): Promise<Batch> => {
    await (folder ? locator.examine(batch.objects, stop) : locator.fetch(batch.objects, stop));
    return batch;
  };
  for await (const batch of loadingAhead(batches, { width: batchesAhead, signal, load })) {
    const page = pageOf(grid, batch.objects);
    steps.useFile(batch.objects, batch.objects.count);
    for (const run of batch.runs) while (run.count > 0) steps.addFrom(run, page);
    yield;
  }
}

interface Pace {
  readonly batchSize: number;
  readonly batchesAhead: number;
}

function paceOfWorkers({ chunkBytes }: ObjectGrid): Pace {
  const batchSize = Math.min(EXAMINED.objects, Math.ceil(EXAMINED.bytes / chunkBytes));
  return { batchSize, batchesAhead: EXAMINED.batchesAhead };
}

function paceOfFetching({ store, chunkBytes }: ObjectGrid): Pace {
  const share = Math.ceil(store.concurrency / FETCHED.batchesPerRound);
  const batchSize = Math.min(Math.max(share, FEW.objects), Math.ceil(FETCHED.bytes / chunkBytes));
  // Twice what can be under way, so that one slow request does not leave the others idle.
  const objectsAhead = Math.min(2 * store.concurrency, FETCHED.bytesAhead / chunkBytes);
  return { batchSize, batchesAhead: Math.max(2, Math.ceil(objectsAhead / batchSize)) };
}

function* batchesOf(
  grid: ObjectGrid,
  runs: Iterable<ChunkRun>,
  size: number,
  folder: string | undefined,
): Generator<Batch> {
  let batch: Batch | undefined;
  for (const run of runs) {
    const { coordinates, axis } = run;
    while (run.count > 0) {
      batch ??= { objects: new ObjectBatch(nameOfKey(grid), grid.keys, size, folder), runs: [] };
      const part = { ...run, coordinates: [...coordinates], count: 0 };
      for (; run.count > 0 && !batch.objects.isFull; run.count--, part.count++) {
        batch.objects.add(coordinates, grid.keyAxes);
        coordinates[axis] += 1;
      }
      batch.runs.push(part);
      if (!batch.objects.isFull) continue;
      yield batch;
      batch = undefined;
    }
  }
  if (batch) yield batch;
}

/** It must be asked for each object once, in their order. */
function pageOf(grid: ObjectGrid, objects: ObjectBatch): IndexPage<PlacedEntry> {
  let object = -1;
  const name = (): string => `the chunk ${nameOfKey(grid, objects.keyOf(object))}`;
  return {
    covers: () => true,
    find(_, entry) {
      const length = objects.lengthOf(++object);
      if (length === MISSING) return false;
      entry.position = objects.positionOf(object);
      entry.storedLength = checkStoredLength(grid, length, name);
      return true;
    },
  };
}
