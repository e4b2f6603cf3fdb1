/** A variable that is shorter than an unlimited dimension reads as its fill value past its end. */
import type { Block } from "../../array/blocks.js";
import type { DType } from "../../array/dtype.js";
import { encodeElement, type Scalar } from "../../array/elements.js";
import { byteLengthOf, type Shape } from "../../array/shape.js";
import type { DatasetDescription } from "../../dataset/dataset.js";
import { fillStep, type Layout } from "../../dataset/layout/layout.js";
import { clipSlab, type Slab } from "../../dataset/layout/slab.js";
import type { StoredArray } from "../../dataset/stored-array.js";
import { FILL_ATTRIBUTE } from "../../dataset/values.js";
import type { Dataset } from "../hdf5/dataset.js";
import { readFillValue } from "../hdf5/messages/fill-value.js";
import { readAttributes, single } from "../hdf5/values/attributes.js";

/** The `NC_FILL_` constants of `netcdf.h`. Other types are filled with zeros. */
export const DEFAULT_FILLS: Partial<Record<DType, Scalar>> = {
  int8: -127,
  uint8: 255,
  int16: -32_767,
  uint16: 65_535,
  int32: -2_147_483_647,
  uint32: 4_294_967_295,
  int64: -9_223_372_036_854_775_806n,
  uint64: 18_446_744_073_709_551_614n,
  float32: 9.969209968386869e36,
  float64: 9.969209968386869e36,
};

/** No axis of `shape` is shorter than the stored one. */
export async function padTo(stored: Dataset, shape: Shape): Promise<Partial<DatasetDescription>> {
  const { array, maxShape } = stored.description;
  byteLengthOf(shape, array.itemSize);
  const layout = paddedLayout(array, shape, await paddingOf(stored));
  return {
    array: { ...array, shape, layout },
    maxShape: maxShape?.map((size, axis) => Math.max(size, shape[axis])),
  };
}

/** A variable that was written with filling turned off has no HDF5 fill value. */
async function paddingOf({ location, dtype, description }: Dataset): Promise<Uint8Array> {
  const { fill, array } = description;
  const { metadata } = location.file;
  const header = await metadata.header(location.address);
  const own = fill ?? new Uint8Array(array.itemSize);
  if (!dtype || (await readFillValue(metadata, header, array.itemSize))) return own;
  const [stated] = await readAttributes(location, {}, [FILL_ATTRIBUTE]);
  if (stated?.error) throw stated.error;
  const value = stated?.dtype === dtype ? single(stated.value) : DEFAULT_FILLS[dtype];
  return typeof value === "number" || typeof value === "bigint" ? encodeElement(dtype, value) : own;
}

function paddedLayout(
  { layout, shape: stored }: StoredArray,
  shape: Shape,
  fill: Uint8Array,
): Layout {
  const written = { offsets: stored.map(() => 0), shape: stored };
  const margins = stored.map((_, axis) => marginOf(stored, shape, axis));
  return {
    name: layout.name,
    storedBytes: () => layout.storedBytes(),
    async *plan(slabs, context) {
      const inside = clipAll(slabs, written);
      const outside = margins.flatMap((margin) => clipAll(slabs, margin));
      if (inside.length > 0) yield* layout.plan(inside, context);
      if (outside.length > 0) yield [fillStep(fill, outside)];
    },
  };
}

/** What lies past the end on this axis and on no earlier one, so that no two margins overlap. */
function marginOf(stored: Shape, shape: Shape, axis: number): Block {
  return {
    offsets: stored.map((size, at) => (at === axis ? size : 0)),
    shape: [...stored.slice(0, axis), shape[axis] - stored[axis], ...shape.slice(axis + 1)],
  };
}

function clipAll(slabs: readonly Slab[], block: Block): Slab[] {
  return slabs.flatMap((slab) => clipSlab(slab, block) ?? []);
}
