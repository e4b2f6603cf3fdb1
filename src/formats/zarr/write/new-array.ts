/** Checks what a caller says of a new array, and makes its metadata. Pure. */
import { isDeepStrictEqual } from "node:util";
import type { DType } from "../../../array/dtype.js";
import type { Shape } from "../../../array/shape.js";
import { describeValue, invalidArgument } from "../../../base/arguments.js";
import { MillraceError } from "../../../base/errors.js";
import { FILL_ATTRIBUTE } from "../../../dataset/values.js";
import type { Stream } from "../../../device/stream.js";
import type { ArrayMetadata } from "../metadata/array.js";
import { parseFill } from "../metadata/fill-value.js";
import { parseJson } from "../metadata/json.js";
import { arrayDocument } from "./array-document.js";
import { type PreparedAttributes, prepareAttributes } from "./attributes.js";
import { chooseType, fillJson, type NewType } from "./element-type.js";
import type { ValueKind } from "./elements.js";
import { applyAttributes } from "./fill-attribute.js";
import { encodeJson } from "./json-text.js";
import { checkLayoutAgrees, chooseLayout } from "./layout.js";
import type { ZarrVersion } from "./names.js";
import { NodeDraft } from "./node.js";
import type { ArrayOptions } from "./options.js";
import { describesRecords, recordType } from "./record-type.js";

export interface ArrayRequest extends Omit<ArrayOptions, "attrs"> {
  readonly shape: Shape;
  readonly dtype: DType | ValueKind;
  readonly grows?: boolean;
  readonly overwrite?: boolean;
  readonly attributes: PreparedAttributes;
}

export function newArray(version: ZarrVersion, request: ArrayRequest): NodeDraft {
  const { shape, attributes } = request;
  const type = typeOf(request.dtype, request.type);
  const dims = checkDims(request.dims, shape);
  const grows = shape.length > 0 && (request.grows || shape[0] === 0);
  const layout = chooseLayout(
    version,
    grows ? shape.with(0, Number.POSITIVE_INFINITY) : shape,
    type.size,
    request,
  );
  const fillValue = request.fillValue ?? attributes.get(FILL_ATTRIBUTE)?.single;
  const node = new NodeDraft(
    version,
    "array",
    arrayDocument(version, { ...layout, shape, type, fillValue }),
  );
  // xarray asks even a scalar of version 2 for its dimensions.
  if (dims || (version === 2 && shape.length === 0)) node.setDims(dims ?? []);
  checkReadable(node);
  applyAttributes(node, attributes, false);
  return node;
}

function typeOf(dtype: ArrayRequest["dtype"], description: ArrayRequest["type"]): NewType {
  // An empty list does not show that it is one of records.
  const mayBeRecords = dtype === "record" || dtype === "string";
  if (mayBeRecords && describesRecords(description)) return recordType(description);
  if (dtype !== "record") return chooseType(dtype, description as string | undefined);
  throw invalidArgument('records need a type, such as { id: "int32", name: "string(8)" }');
}

/**
 * The request of a public call. The options are copied before this returns, and the promise may be
 * awaited late. With dims a fill value also marks missing values, as it does in netCDF.
 */
export function requestFor(
  { shape, dtype }: Pick<ArrayRequest, "shape" | "dtype">,
  { attrs, ...options }: ArrayOptions & { readonly overwrite?: boolean; readonly stream?: Stream },
): Promise<ArrayRequest> {
  const copy = <Given>(given: Given): Given =>
    Array.isArray(given) ? ([...given] as Given) : given;
  const { fillValue, dims, chunks, shards } = options;
  const request = {
    ...options,
    shape,
    dtype,
    dims: copy(dims),
    chunks: copy(chunks),
    shards: copy(shards),
  };
  const requesting = prepareAttributes(attrs, options.stream).then((given) => {
    const attributes = new Map(given);
    if (
      dims?.some?.(Boolean) &&
      fillValue !== undefined &&
      fillValue !== null &&
      !attributes.has(FILL_ATTRIBUTE)
    ) {
      attributes.set(FILL_ATTRIBUTE, { json: null, single: fillValue });
    }
    return { ...request, attributes };
  });
  requesting.catch(() => undefined);
  return requesting;
}

function checkDims(dims: unknown, shape: Shape): (string | null)[] | undefined {
  if (dims === undefined) return undefined;
  const isName = (name: unknown): boolean =>
    name === null || (typeof name === "string" && name !== "");
  if (Array.isArray(dims) && dims.length === shape.length && Array.from(dims).every(isName)) {
    return dims.some((name) => name !== null) ? [...dims] : undefined;
  }
  const rule = `a name or null for each of the ${shape.length} axes`;
  throw invalidArgument(`dims must have ${rule}, not ${describeValue(dims)}`);
}

/** What the reader would call damage, such as a fill value that is too long, is the caller's mistake. */
function checkReadable(node: NodeDraft): void {
  try {
    node.parse();
  } catch (error) {
    const isDamage = error instanceof MillraceError && error.code === "BAD_FORMAT";
    throw isDamage ? invalidArgument(error.message) : error;
  }
}

/** Fails unless the options that are given describe an array that is there already. */
export function checkAgrees(node: NodeDraft, metadata: ArrayMetadata, request: ArrayRequest): void {
  checkLayoutAgrees(metadata, request);
  const { type, dims } = request;
  const fillValue = request.fillValue ?? undefined;
  const hasFill = (): boolean => {
    const json = fillJson(typeOf(request.dtype, metadata.type.name), fillValue);
    return (
      Buffer.compare(parseFill(metadata.type, parseJson(encodeJson(json))), metadata.fill) === 0
    );
  };
  const agreements = {
    type:
      type === undefined ||
      (describesRecords(type) ? recordType(type).name : type) === metadata.type.name,
    dims: dims === undefined || isDeepStrictEqual(checkDims(dims, request.shape), node.dims),
    fillValue: fillValue === undefined || hasFill(),
  };
  const [name] = Object.entries(agreements).find(([, agrees]) => !agrees) ?? [];
  if (name) throw invalidArgument(`the array was made with another value for ${name}`);
}
