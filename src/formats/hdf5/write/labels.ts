/** What a new dataset means, as opposed to how it is stored: dimensions, fill value, attributes. */
import { decodeElement } from "../../../array/elements.js";
import { formatShape } from "../../../array/shape.js";
import { describeValue } from "../../../base/arguments.js";
import { MillraceError, withContext } from "../../../base/errors.js";
import { FILL_ATTRIBUTE } from "../../../dataset/values.js";
import { DEFAULT_FILLS } from "../../netcdf4/padding.js";
import { convertElements, elementForm } from "../element-form.js";
import type { Datatype } from "../messages/datatype.js";
import { textBytesOf } from "./dimensions/scale-attributes.js";
import type { TreeObject } from "./tree/tree-object.js";
import type { PreparedAttributes } from "./values/attributes.js";
import { type PreparedValue, prepareAs } from "./values/prepare.js";

export interface Labels {
  readonly dims?: unknown;
  readonly fillValue?: unknown;
  readonly attributes?: PreparedAttributes;
  readonly namedType?: TreeObject;
  /** With dimensions, the fill value marks missing data unless this is false. */
  readonly marksMissing?: boolean;
  /** Its rows are yet to be appended. */
  readonly grows?: boolean;
  /** Replace what has its name. */
  readonly overwrite?: boolean;
}

/** By CF's conventions, these have the type of their variable. */
export const TYPED_ATTRIBUTES: readonly string[] = [
  FILL_ATTRIBUTE,
  "missing_value",
  "valid_min",
  "valid_max",
  "valid_range",
  "actual_range",
  "flag_values",
];

/** netCDF states the fill value twice: to HDF5, and as an attribute of the variable's own type. */
export function fillAndAttributes(
  type: Datatype,
  { fillValue, attributes = new Map(), marksMissing = true }: Labels,
  variable?: { readonly canGrow: boolean },
): { fill?: PreparedValue; attributes: PreparedAttributes } {
  const fill = prepareFill("fillValue", fillValue, type);
  if (!variable) return { fill, attributes };
  const stated = elementOf(attributes.get(FILL_ATTRIBUTE), type);
  const marker = attributes.has(FILL_ATTRIBUTE) ? stated : marksMissing ? fillValue : undefined;
  const { dtype } = elementForm(type);
  const usual =
    variable.canGrow && dtype && type.kind !== "enum" ? DEFAULT_FILLS[dtype] : undefined;
  const attribute = prepareFill(FILL_ATTRIBUTE, marker, type);
  return {
    fill: fill ?? prepareFill(FILL_ATTRIBUTE, stated ?? usual, type),
    // It comes first, as in netCDF's own files, and takes the place of the caller's.
    attributes: attribute
      ? new Map([[FILL_ATTRIBUTE, attribute], ...attributes]).set(FILL_ATTRIBUTE, attribute)
      : attributes,
  };
}

/** `name` is for the error. */
export function prepareFill(
  name: string,
  value: unknown,
  type: Datatype,
): PreparedValue | undefined {
  if (value === undefined) return undefined;
  try {
    // netCDF takes a string of a fixed length for characters only if it is a scalar.
    return type.kind === "string" ? prepareAs(value, type, []) : prepareAs([value], type, [1]);
  } catch (error) {
    throw withContext(name, error);
  }
}

/** netCDF's library copies no variable whose `_FillValue` is of another type. */
export function withTypedFill(attributes: PreparedAttributes, type?: Datatype): PreparedAttributes {
  const fill =
    type && prepareFill(FILL_ATTRIBUTE, elementOf(attributes.get(FILL_ATTRIBUTE), type), type);
  return fill ? new Map(attributes).set(FILL_ATTRIBUTE, fill) : attributes;
}

/** netCDF's library cannot list the attributes of an object that has one of several axes. */
export function checkSuitNetcdf(
  attributes: Iterable<readonly [string, Pick<PreparedValue, "shape">]>,
): void {
  for (const [name, { shape }] of attributes) {
    if (!shape || shape.length <= 1) continue;
    const problem = `netCDF has no attribute of shape ${formatShape(shape)}; flatten it`;
    throw new MillraceError("UNSUPPORTED", `attribute ${describeValue(name)}: ${problem}`);
  }
}

/** The one number of an attribute, or its one text if the dataset is of text too. */
function elementOf(attribute: PreparedValue | undefined, { kind }: Datatype): unknown {
  if (!attribute || attribute.elements.bytes.length !== attribute.type.size) return undefined;
  const form = elementForm(attribute.type);
  if (form.dtype)
    return decodeElement(form.dtype, convertElements(attribute.elements.bytes, form), 0);
  return kind === "string" || kind === "variable-string" ? textBytesOf(attribute) : undefined;
}
