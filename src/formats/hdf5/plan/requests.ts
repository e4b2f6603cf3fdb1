/** Turns what callers ask for, a selection or a list of rows, into slabs for a layout to plan. */
import type { Range } from "../../../array/selection.js";
import { stridesOf } from "../../../array/shape.js";
import { isOverdue, pace } from "../../../base/pacing.js";
import type { DeviceBuffer } from "../../../device/buffer.js";
import type { StoredDataset } from "../stored-dataset.js";
import { needsWidening, type PlanContext, type Steps, swapOf } from "./layout.js";
import { type Slab, slabOf } from "./slab.js";

/** Rows are planned about this many at a time, but those of one chunk always together. */
const ROWS_A_PLAN = 1024;

/** Packs `ranges` into `memory` in C order. */
export async function* planRanges(
  { facts, layout }: StoredDataset,
  ranges: readonly Range[],
  memory: DeviceBuffer,
  context: PlanContext,
): Steps {
  const counts = ranges.map(({ count }) => count);
  if (counts.includes(0)) return;
  yield* layout.plan([slabOf(ranges, memory, stridesOf(counts, facts.form.size))], context);
}

/** Packs these indexes of the first axis into `memory`, in the order given. */
export async function* planRows(
  { facts, layout, chunkShape }: StoredDataset,
  rows: Float64Array,
  memory: DeviceBuffer,
  context: PlanContext,
): Steps {
  if (memory.byteLength === 0) return;
  const { shape, form } = facts;
  const strides = stridesOf(shape, form.size);
  const length = strides[0];
  const { position } = layout;
  if (position !== undefined && !needsWidening(form)) {
    const file = await context.dataFile(facts.file.storage);
    const positions = rows.map((row) => position + row * length);
    yield [
      { kind: "ranges", file, positions, length, memory, memoryOffset: 0, swap: swapOf(form) },
    ];
    return;
  }

  const [firstAxis, ...rowAxes] = shape.map((count, axis) => ({
    start: 0,
    count,
    step: 1,
    targetStride: strides[axis],
  }));
  const bands = await placesByBand(rows, chunkShape?.[0] ?? 1);
  let slabs: Slab[] = [];
  for (const band of Float64Array.from(bands.keys()).sort()) {
    for (const place of bands.get(band) as number[]) {
      const axes = [{ ...firstAxis, start: rows[place], count: 1 }, ...rowAxes];
      slabs.push({ memory, targetOffset: place * length, axes });
    }
    if (slabs.length < ROWS_A_PLAN) continue;
    yield* layout.plan(slabs, context);
    slabs = [];
  }
  if (slabs.length > 0) yield* layout.plan(slabs, context);
}

/** For each band of `height` rows, the places in `rows` that ask for one of them. */
async function placesByBand(rows: Float64Array, height: number): Promise<Map<number, number[]>> {
  const bands = new Map<number, number[]>();
  for (let place = 0; place < rows.length; place++) {
    if (place % ROWS_A_PLAN === 0 && isOverdue()) await pace();
    const band = Math.floor(rows[place] / height);
    const places = bands.get(band);
    if (places) places.push(place);
    else bands.set(band, [place]);
  }
  return bands;
}
