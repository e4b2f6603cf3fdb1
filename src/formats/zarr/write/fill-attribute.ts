/**
 * `_FillValue`, the mark of missing values, where xarray looks for it. In version 2 that is the
 * array's own fill value. In version 3 it is an attribute, with floats as a double in base64.
 */
import { decodeElement, encodeElement, type Scalar } from "../../../array/elements.js";
import { invalidArgument } from "../../../base/arguments.js";
import { naming } from "../../../base/error-context.js";
import { FILL_ATTRIBUTE } from "../../../dataset/values.js";
import { elementJson, type PreparedAttribute, type PreparedAttributes } from "./attributes.js";
import { numberFillJson } from "./element-type.js";
import type { NodeDraft } from "./node.js";

/** Adds or replaces attributes. If the array `hasAllChunks`, nothing reads as its fill value. */
export function applyAttributes(
  node: NodeDraft,
  attributes: PreparedAttributes,
  hasAllChunks: boolean,
): void {
  const stored = new Map(attributes);
  const given = attributes.get(FILL_ATTRIBUTE);
  if (node.kind === "array" && given?.single !== undefined) {
    const attribute = placeFillValue(node, given, given.single, hasAllChunks);
    if (attribute) stored.set(FILL_ATTRIBUTE, attribute);
    else stored.delete(FILL_ATTRIBUTE);
  }
  node.setAttributes(stored);
}

/** Gives the attribute to store, unless the fill value stands for it. */
function placeFillValue(
  node: NodeDraft,
  given: PreparedAttribute,
  mark: Scalar | string,
  hasAllChunks: boolean,
): PreparedAttribute | undefined {
  const { type, fill, hasFill } = node.parse();
  if (type.kind !== "number" || type.name !== type.dtype) {
    // xarray cannot open a store of version 3 in which strings or times have this attribute.
    return hasFill && (node.version === 3 || node.dims) ? undefined : given;
  }
  if (typeof mark === "string") return given;
  const bytes = naming(FILL_ATTRIBUTE, () => encodeElement(type.dtype, mark));
  const element = decodeElement(type.dtype, bytes, 0);
  if (node.version === 3) return { json: elementJson(type.dtype, element, asBase64) };
  if (hasFill && Buffer.compare(bytes, fill) !== 0) {
    throw invalidArgument(`in version 2 of Zarr, ${FILL_ATTRIBUTE} must be the array's fill value`);
  }
  if (!hasFill && hasAllChunks) node.setMember("fill_value", numberFillJson(type.dtype, element));
  return node.dims && (hasFill || hasAllChunks) ? undefined : given;
}

function asBase64(value: number): string {
  return Buffer.from(encodeElement("float64", value)).toString("base64");
}
