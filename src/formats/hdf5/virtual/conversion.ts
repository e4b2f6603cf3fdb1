/** Sources whose numbers have another dtype than their virtual dataset. The host converts them. */
import { DTYPES, type DType, type TypedArray, viewAs } from "../../../array/dtype.js";
import { isNarrowFloat } from "../../../array/elements.js";
import { elementCount, offsetOf, stridesOf } from "../../../array/shape.js";
import { MillraceError } from "../../../base/errors.js";
import { pace } from "../../../base/pacing.js";
import { KIB } from "../../../base/sizes.js";
import { hostDevice } from "../../../device/registry.js";
import { blocksOf, chooseBlockShape, rangesOfBlock } from "../../blocks.js";
import type { PlanContext, Steps } from "../plan/layout.js";
import { runStretches } from "../plan/run.js";
import { countsOf, denseGeometry, placementOf, type Slab, slabOf } from "../plan/slab.js";
import type { StoredDataset } from "../stored-dataset.js";

const ELEMENTS_READ_AT_ONCE = 1024 * KIB;
const ELEMENTS_CONVERTED_AT_ONCE = 32 * KIB;

export function isConvertible(dtype: DType | null): dtype is DType {
  return (
    dtype !== null && !isNarrowFloat(dtype) && !["bool", "complex"].includes(DTYPES[dtype].kind)
  );
}

/** The source and `dtype` must both be convertible. */
export async function* planConverted(
  source: StoredDataset,
  slabs: readonly Slab[],
  dtype: DType,
  context: PlanContext,
): Steps {
  const { form } = source.facts;
  const { size } = DTYPES[dtype];
  for (const { pieces, count } of packsOf(slabs)) {
    const memory = hostDevice.alloc(count * form.size);
    try {
      const packed = pieces.map(({ slab, first }) =>
        slabOf(slab.axes, memory, stridesOf(countsOf(slab), form.size), first * form.size),
      );
      await runStretches(source.layout.plan(packed, context), memory.byteLength, {});
      const bytes = await convert(viewAs(form.dtype as DType, await memory.download()), dtype);
      const placements = pieces.map(({ slab, first }) => {
        const atOrigin = {
          ...slab,
          axes: slab.axes.map((axis) => ({ ...axis, start: 0, step: 1 })),
        };
        return placementOf(atOrigin, denseGeometry(countsOf(slab), size), first * size);
      });
      yield [{ kind: "bytes", bytes, placements }];
    } finally {
      memory.dispose();
    }
  }
}

/** Parts of slabs that lie end to end in one buffer of `count` elements. */
interface Pack {
  readonly pieces: { readonly slab: Slab; readonly first: number }[];
  count: number;
}

function* packsOf(slabs: readonly Slab[]): Generator<Pack> {
  let pack: Pack = { pieces: [], count: 0 };
  for (const slab of slabs) {
    const counts = countsOf(slab);
    const strides = slab.axes.map(({ targetStride }) => targetStride);
    const blockShape = chooseBlockShape(counts, { maxElements: ELEMENTS_READ_AT_ONCE });
    for (const block of blocksOf(counts, blockShape)) {
      const offset = slab.targetOffset + offsetOf(block.offsets, strides);
      const part = slabOf(rangesOfBlock(slab.axes, block), slab.memory, strides, offset);
      pack.pieces.push({ slab: part, first: pack.count });
      pack.count += elementCount(block.shape);
      if (pack.count < ELEMENTS_READ_AT_ONCE) continue;
      yield pack;
      pack = { pieces: [], count: 0 };
    }
  }
  if (pack.count > 0) yield pack;
}

/** Floats are rounded. An integer dtype must hold each value exactly, where libhdf5 would clamp it. */
async function convert(values: TypedArray, dtype: DType): Promise<Uint8Array> {
  const { kind, size } = DTYPES[dtype];
  const bytes = new Uint8Array(values.length * size);
  const converted: { [index: number]: number | bigint } = viewAs(dtype, bytes);
  const isWide = kind !== "float" && size === BigInt64Array.BYTES_PER_ELEMENT;
  for (let index = 0; index < values.length; index++) {
    if (index % ELEMENTS_CONVERTED_AT_ONCE === 0) await pace();
    const value = values[index];
    const isWhole = typeof value === "bigint" || Number.isInteger(value);
    converted[index] = isWide ? BigInt(isWhole ? value : 0) : Number(value);
    if (kind === "float") continue;
    // Ordering, unlike equality, compares a BigInt with a number exactly.
    if (!(converted[index] <= value && converted[index] >= value)) {
      throw new MillraceError("UNSUPPORTED", `its value ${value} does not fit ${dtype}`);
    }
  }
  return bytes;
}
