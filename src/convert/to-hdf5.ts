/** HDF5 and netCDF-4 as targets, for a source whose objects cannot be copied as they are stored. */
import { DTYPES } from "../array/dtype.js";
import { codingOf } from "../codecs/source-coding.js";
import { FILL_ATTRIBUTE } from "../dataset/values.js";
import type { FilterOptions } from "../formats/hdf5/write/compression.js";
import type { DeclareOptions } from "../formats/hdf5/write/dataset-calls.js";
import { Draft } from "../formats/hdf5/write/draft.js";
import { chooseStorage, type LayoutOptions } from "../formats/hdf5/write/layout.js";
import { withUtf8Strings } from "../formats/hdf5/write/values/type-option.js";
import { forHdf5, forNetcdf } from "./attributes.js";
import type { Conversion } from "./conversion.js";
import { distinctDims } from "./dimension-names.js";
import type { NetcdfLayout } from "./netcdf-layout.js";
import { typesOfVariables } from "./netcdf-types.js";
import type { ConvertRequest } from "./options.js";
import { chunksFor, type StoringOptions } from "./storing.js";
import { maxShapeOf, type Subset } from "./subsets.js";
import { type StoredType, type TreeFormat, writeTree } from "./to-tree.js";
import {
  changeOfNumbers,
  holdsText,
  isNetcdfNumber,
  isText,
  textAttribute,
  timeAttributes,
} from "./types.js";

export async function beginHdf5({
  target,
  format,
  overwrite,
  durable,
  storage,
}: ConvertRequest): Promise<Draft> {
  const draft = await Draft.begin(target, { overwrite, durable, storage });
  draft.file.isNetcdf = format === "netcdf4";
  return draft;
}

type Storing = LayoutOptions & Pick<DeclareOptions, "marksMissing" | "isWhole" | "skipsFill">;

export async function writeHdf5(conversion: Conversion, layout?: NetcdfLayout): Promise<void> {
  const { request } = conversion;
  const isNetcdf = request.format === "netcdf4";
  const dims = distinctDims(conversion);
  const namedTypes = typesOfVariables(layout?.types);
  const writer = await beginHdf5(request);
  writer.file.recordsOrder = true;
  const format: TreeFormat<Storing> = {
    name: isNetcdf ? "netCDF" : "HDF5",
    writer,
    typeFor: (subset) => {
      if (namedTypes.has(subset.path)) return { type: namedTypes.get(subset.path) };
      const stored = isNetcdf ? netcdfTypeFor(subset) : hdf5TypeFor(subset);
      return withTextFill(stored, layout?.fills.get(subset.path));
    },
    storingFor: (subset, fill) => ({
      ...layoutFor(subset, request),
      dims: isNetcdf || subset.dims.some((name) => name !== null) ? dims.get(subset) : undefined,
      // Zero is HDF5's default, and needs no message.
      fillValue: [0, 0n, false].some((zero) => Object.is(fill, zero)) ? undefined : fill,
      marksMissing: false,
      isWhole: true,
      skipsFill: subset.source.description.fill !== undefined,
    }),
    adaptAttribute: isNetcdf ? forNetcdf : forHdf5,
    addLayout: (kept) => addLayout(writer, kept),
  };
  await writeTree(conversion, format, layout);
}

async function addLayout(writer: Draft, { dimensions, types }: NetcdfLayout): Promise<void> {
  for (const { path, type } of types) await writer.addNamedType(path, type);
  for (const { path, length, isUnlimited } of dimensions)
    await writer.addDimension(path, length, isUnlimited);
}

function withTextFill(stored: StoredType | string, fill: string | undefined): StoredType | string {
  if (fill === undefined || typeof stored === "string") return stored;
  if (!holdsText(stored.type ?? "", fill)) return stored;
  return { ...stored, attributes: [textAttribute(FILL_ATTRIBUTE, fill)] };
}

function hdf5TypeFor({ source }: Subset): StoredType {
  const { dtype, type } = source;
  if (dtype) return { change: changeOfNumbers(source), attributes: timeAttributes(type) };
  return { type: withUtf8Strings(source.wholeType) };
}

function netcdfTypeFor(subset: Subset): StoredType | string {
  const { dtype, source } = subset;
  if (dtype === "bool") {
    const attributes = [textAttribute("dtype", "bool")];
    return {
      dtype: "int8",
      attributes,
      change: "its booleans become int8, marked as xarray marks them",
    };
  }
  if (dtype && isNetcdfNumber(dtype)) return hdf5TypeFor(subset);
  if (isText(source.type)) return { type: source.type === "string(1)" ? source.type : "string" };
  const advice = dtype && DTYPES[dtype].kind === "float" ? " (pass dtype to widen it)" : "";
  return `${dtype ?? source.type} is not written to netCDF${advice}`;
}

function layoutFor(subset: Subset, asked: StoringOptions): LayoutOptions {
  const { shape, dtype } = subset;
  if (shape.length === 0) return {};
  const maxShape = maxShapeOf(subset);
  const limits = maxShape.includes(Infinity) ? { maxShape } : {};
  if (asked.chunks === "none") return limits;
  const layout = { ...limits, chunks: chunksFor(subset, asked), ...filtersFor(subset, asked) };
  chooseStorage(shape, dtype ? DTYPES[dtype].size : 1, layout);
  return layout;
}

/** Unless another is asked for, the compression is gzip, which needs no plug-in to be read. */
function filtersFor({ source, dtype }: Subset, asked: StoringOptions): FilterOptions {
  // Filters would get only the addresses of strings, and libhdf5 refuses most of them there.
  if (!dtype && source.type !== "string(1)") return {};
  const own = codingOf(source.filters);
  const fletcher32 = asked.fletcher32 ?? own.hasChecksum;
  if (asked.compression === "none") return { shuffle: asked.shuffle, fletcher32 };
  const shuffle = asked.shuffle ?? (own.shuffle || undefined);
  if (asked.compression)
    return { compression: asked.compression, level: asked.level, shuffle, fletcher32 };
  const level = own.compression === "gzip" ? own.level : undefined;
  return { compression: own.compression && "gzip", level, shuffle, fletcher32 };
}
