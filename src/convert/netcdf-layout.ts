/**
 * What netCDF has and Zarr lacks: dimensions of their own, which may be unlimited or unused, named
 * types, a `_FillValue` for text, and an order of variables. A store keeps them in one attribute of
 * its root, for the way back.
 */
import { posix } from "node:path";
import type { FileDimension, FileOfFormat } from "../dataset/file.js";
import { FILL_ATTRIBUTE, type Value } from "../dataset/values.js";
import { candidatePaths } from "./coordinates.js";
import type { SourceEntry } from "./entries.js";
import { type NetcdfType, readTypes, typesFromJson, typeToJson } from "./netcdf-types.js";
import type { Subset } from "./subsets.js";
import { isText } from "./types.js";

/** xarray hides the attributes whose names start so. */
export const LAYOUT_ATTRIBUTE = "_nc_layout";

export interface NetcdfLayout {
  readonly dimensions: readonly FileDimension[];
  readonly types: readonly NetcdfType[];
  /** By absolute path, the `_FillValue` of text variables. xarray cannot open a store that has those. */
  readonly fills: ReadonlyMap<string, string>;
  /** The absolute paths of the variables and groups. */
  readonly order: readonly string[];
}

/** For a whole file: its layout as the selection leaves it, if it is netCDF or has been. */
export async function layoutOf(
  file: FileOfFormat,
  entries: readonly SourceEntry[],
  subsets: readonly Subset[],
): Promise<NetcdfLayout | undefined> {
  const dimensions = await file.details.dimensions?.();
  const layout = dimensions
    ? {
        dimensions,
        types: await readTypes(entries, subsets),
        fills: await readTextFills(subsets),
        order: entries.map(absolutePathOf),
      }
    : await recordedLayout(file, entries, subsets);
  if (!layout) return undefined;
  return { ...layout, dimensions: asConverted(layout.dimensions, subsets) };
}

export function layoutToJson({ dimensions, types, fills, order }: NetcdfLayout): Value {
  return {
    dimensions: dimensions.map((each) => ({ ...each })),
    types: types.map(typeToJson),
    fills: Object.fromEntries(fills),
    order: [...order],
  };
}

export function inOrder(entries: readonly SourceEntry[], { order }: NetcdfLayout): SourceEntry[] {
  const places = new Map(order.map((path, place) => [path, place]));
  const placeOf = (entry: SourceEntry): number => places.get(absolutePathOf(entry)) ?? order.length;
  return entries.toSorted((first, second) => placeOf(first) - placeOf(second));
}

function absolutePathOf({ path }: { readonly path: string }): string {
  return posix.join("/", path);
}

async function readTextFills(subsets: readonly Subset[]): Promise<Map<string, string>> {
  const fills = new Map<string, string>();
  for (const subset of subsets.filter(({ source }) => isText(source.type))) {
    const fill = (await subset.source.attributes()).find(({ name }) => name === FILL_ATTRIBUTE);
    if (fill && !fill.error && typeof fill.value === "string")
      fills.set(absolutePathOf(subset), fill.value);
  }
  return fills;
}

function isTextFill(entry: [string, unknown]): entry is [string, string] {
  return typeof entry[1] === "string";
}

/** Anyone may have changed the store since, so what no longer fits it is ignored. */
async function recordedLayout(
  file: FileOfFormat,
  entries: readonly SourceEntry[],
  subsets: readonly Subset[],
): Promise<NetcdfLayout | undefined> {
  if (file.format !== "zarr") return undefined;
  const attribute = (await file.attributes()).find(({ name }) => name === LAYOUT_ATTRIBUTE);
  const { dimensions, types, fills, order } = Object(
    attribute && !attribute.error ? attribute.value : {},
  );
  if (!Array.isArray(dimensions) || !Array.isArray(order)) return undefined;
  const kinds = new Map(entries.map(({ path, object }) => [path, object?.kind]));
  const isInGroup = (path: unknown): path is string =>
    typeof path === "string" && /\/[^/]+$/.test(path) && kinds.get(posix.dirname(path)) === "group";
  const isDimension = ({ path, length, isUnlimited }: FileDimension): boolean =>
    isInGroup(path) &&
    kinds.get(path) !== "group" &&
    Number.isSafeInteger(length) &&
    length >= 0 &&
    typeof isUnlimited === "boolean";
  return {
    dimensions: dimensions.map(Object).filter(isDimension),
    types: typesFromJson(types, subsets).filter(({ path }) => isInGroup(path) && !kinds.has(path)),
    fills: new Map(Object.entries(Object(fills)).filter(isTextFill)),
    order,
  };
}

/** By their paths, what the subsets make of the dimensions that they use. */
export function convertedLengths(
  dimensions: readonly FileDimension[],
  subsets: readonly Subset[],
): Map<string, number | "dropped"> {
  const known = new Set(dimensions.map(({ path }) => path));
  const lengths = new Map<string, number | "dropped">();
  for (const subset of subsets) {
    for (const [axis, name] of subset.sourceDims.entries()) {
      const paths = name === null ? [] : candidatePaths(absolutePathOf(subset), name);
      const path = paths.find((each) => known.has(each));
      const isDropped = typeof subset.picks[axis] === "number";
      if (path) lengths.set(path, isDropped ? "dropped" : subset.selection.ranges[axis].count);
    }
  }
  return lengths;
}

function asConverted(
  dimensions: readonly FileDimension[],
  subsets: readonly Subset[],
): FileDimension[] {
  const lengths = convertedLengths(dimensions, subsets);
  return dimensions.flatMap((dimension) => {
    const length = lengths.get(dimension.path) ?? dimension.length;
    // To netCDF, a dimension of no length is an unlimited one.
    const isUnlimited = dimension.isUnlimited || length === 0;
    return length === "dropped" ? [] : [{ path: dimension.path, length, isUnlimited }];
  });
}
