/**
 * Attributes, which Zarr keeps as JSON, with the dtypes and shapes that they have in other formats.
 * netCDF's and our writer list the dtypes beside them, and xarray has conventions of its own.
 */
import type { DType } from "../../array/dtype.js";
import { decodeElement } from "../../array/elements.js";
import { nest } from "../../array/nest.js";
import { MAX_RANK } from "../../array/shape.js";
import { mapInTurns } from "../../base/in-turns.js";
import {
  type Attribute,
  type DecodingOptions,
  FILL_ATTRIBUTE,
  type Value,
} from "../../dataset/values.js";
import type { ArrayMetadata } from "./metadata/array.js";
import { dtypeOf, parseTypeV2 } from "./metadata/data-type.js";
import { bytesOf, numberBytes } from "./metadata/fill-value.js";
import { isObject, type Json, type JsonObject, plainOf } from "./metadata/json.js";

const DIMENSIONS = "_ARRAY_DIMENSIONS";
const NETCDF_PREFIX = /^_nczarr_(attr|array|group|superblock)$/i;

type AxisNames = (string | null)[];

export interface AttributeSource {
  readonly attributes: JsonObject;
  /** The node's own, which in version 3 may list the dtypes. */
  readonly document: JsonObject;
  readonly array?: ArrayMetadata;
}

export async function attributesOf(
  { attributes, document, array }: AttributeSource,
  { strings }: Required<DecodingOptions>,
): Promise<Attribute[]> {
  const listing = document.attribute_types ?? attributes._nczarr_attr ?? attributes._NCZARR_ATTR;
  const types = isObject(listing) && isObject(listing.types) ? listing.types : undefined;
  const hasDims = array?.version === 2 && xarrayDims(attributes, array) !== undefined;
  const shown = Object.entries(attributes).filter(
    ([name]) => !NETCDF_PREFIX.test(name) && !(hasDims && name === DIMENSIONS),
  );
  const all = await mapInTurns(shown, ([name, json = null]) => {
    const fill = name === FILL_ATTRIBUTE && array ? fillAttribute(json, array) : undefined;
    const listed = listedDType(types?.[name]);
    return { name, ...(fill ?? (listed && numbers(json, listed)) ?? inferred(json, strings)) };
  });
  // In version 2, xarray takes the fill value for this attribute.
  const dtype = hasDims && array.hasFill && dtypeOf(array.type);
  if (dtype && attributes[FILL_ATTRIBUTE] === undefined) {
    const value = decodeElement(dtype, array.fill, 0);
    all.push({ name: FILL_ATTRIBUTE, dtype, type: dtype, shape: [], value });
  }
  return all;
}

/** The names of the axes in version 2, as xarray or netCDF lists them. */
export function dimsV2(attributes: JsonObject, array: ArrayMetadata): AxisNames | undefined {
  const { _nczarr_array: netcdf } = attributes;
  const paths = isObject(netcdf) ? namesFor(array, netcdf.dimension_references) : undefined;
  return xarrayDims(attributes, array) ?? paths?.map((path) => path?.replace(/.*\//s, "") ?? null);
}

function xarrayDims(attributes: JsonObject, array: ArrayMetadata): AxisNames | undefined {
  return namesFor(array, attributes[DIMENSIONS]);
}

function namesFor({ shape }: ArrayMetadata, json: Json | undefined): AxisNames | undefined {
  const fits = Array.isArray(json) && json.length === shape.length;
  return fits && json.every((name) => name === null || typeof name === "string") ? json : undefined;
}

type AttributeContent = Omit<Extract<Attribute, { value: Value }>, "name">;

function listedDType(json: Json | undefined): DType | null {
  try {
    return dtypeOf(parseTypeV2(json, undefined));
  } catch {
    // The value is then taken as JSON has it.
    return null;
  }
}

/** It has the array's dtype. xarray writes a float as a double in base64, and a complex as two. */
function fillAttribute(json: Json, { type }: ArrayMetadata): AttributeContent | undefined {
  const dtype = dtypeOf(type);
  const decoded = (part: Json): Json => {
    const bytes = typeof part === "string" && part.endsWith("=") ? bytesOf(part) : undefined;
    return bytes?.length === 8 ? (decodeElement("float64", bytes, 0) as number) : part;
  };
  return dtype
    ? numbers(Array.isArray(json) ? json.map(decoded) : decoded(json), dtype)
    : undefined;
}

/** Undefined unless the value is a number of this dtype, or a regular array of them. */
function numbers(json: Json, dtype: DType): AttributeContent | undefined {
  const isComplex = dtype.startsWith("complex");
  const { shape, items } = flatten(json, isComplex ? 1 : 0) ?? {};
  const elements = items?.map((item) => numberBytes(dtype, item));
  if (!shape || !elements?.every((bytes) => bytes !== undefined)) return undefined;
  const values = elements.map((bytes) => decodeElement(dtype, bytes, 0));
  return { dtype, type: dtype, shape, value: nest(values, shape) as Value };
}

function inferred(json: Json, strings: "text" | "bytes"): AttributeContent {
  const { shape = [], items = [null] } = flatten(json, 0) ?? {};
  const kinds = new Set(items.map((item) => typeof item));
  const are = (...allowed: string[]): boolean => [...kinds].every((kind) => allowed.includes(kind));
  const value = plainOf(json) as Value;
  if (kinds.size > 0 && are("string")) {
    const bytes = strings === "bytes" && items.map((item) => new TextEncoder().encode(`${item}`));
    return {
      dtype: null,
      type: "string",
      shape,
      value: bytes ? (nest(bytes, shape) as Value) : value,
    };
  }
  const candidates: DType[] = [];
  if (kinds.size > 0 && are("boolean")) candidates.push("bool");
  else if (kinds.size > 0 && are("bigint")) candidates.push("int64", "uint64");
  else if (are("bigint", "number")) candidates.push("float64");
  const dtype = candidates.find(
    (each) => !each.includes("int") || items.every((item) => holds(each, item as bigint)),
  );
  return dtype
    ? { dtype, type: dtype, shape, value }
    : { dtype: null, type: "JSON", shape: [], value };
}

function holds(dtype: DType, integer: bigint): boolean {
  return integer === (dtype === "int64" ? BigInt.asIntN(64, integer) : BigInt.asUintN(64, integer));
}

/** Undefined for a ragged list. The last `itemRank` levels of lists belong to the items. */
function flatten(json: Json, itemRank: number): { shape: number[]; items: Json[] } | undefined {
  let rank = -itemRank;
  for (let first = json; Array.isArray(first); first = first[0]) rank += 1;
  if (rank > MAX_RANK) return undefined;
  const shape: number[] = [];
  let items = [json];
  while (shape.length < rank) {
    const { length } = items[0] as Json[];
    if (!items.every((item) => Array.isArray(item) && item.length === length)) return undefined;
    shape.push(length);
    items = items.length === 1 ? (items[0] as Json[]) : items.flat();
  }
  return { shape, items };
}
