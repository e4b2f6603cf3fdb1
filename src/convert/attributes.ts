/** Attributes on their way to another format, and those that have to follow a selection or a cast. */
import { isUtf8 } from "node:buffer";
import { posix } from "node:path";
import { DTYPES, type DType } from "../array/dtype.js";
import { decodeElement, encodeElement, type Scalar } from "../array/elements.js";
import { nest } from "../array/nest.js";
import { elementCount } from "../array/shape.js";
import { MillraceError } from "../base/errors.js";
import type { Member } from "../dataset/group.js";
import { type Attribute, FILL_ATTRIBUTE, isEnum, type Value } from "../dataset/values.js";
import { TYPED_ATTRIBUTES } from "../formats/hdf5/write/labels.js";
import { HIDDEN_ATTRIBUTES } from "../formats/netcdf4/view.js";
import { type Conversion, unlessRefused } from "./conversion.js";
import { LAYOUT_ATTRIBUTE } from "./netcdf-layout.js";
import { isCast, type Subset } from "./subsets.js";
import {
  changeOfNumbers,
  holdsReferences,
  holdsText,
  isNetcdfNumber,
  isText,
  RECODED,
  type ReadableAttribute,
  textAttribute,
} from "./types.js";

/** How HDF5 records dimensions, which are carried over by their names instead. */
const SCALE_ATTRIBUTES = ["DIMENSION_LIST", "DIMENSION_LABELS", "REFERENCE_LIST"];

/** An attribute in a form that the target takes. `change` says what differs, for a note. */
export interface Adapted {
  readonly attribute: ReadableAttribute;
  readonly change?: string;
}

/** Fails with `UNSUPPORTED` if the target has no form for it. */
export type AttributeAdapter = (attribute: ReadableAttribute) => Adapted;

/** The attributes of an object that the target has a form for. The others are noted. */
export async function attributesFor(
  conversion: Conversion,
  object: Member,
  adapt: AttributeAdapter,
): Promise<ReadableAttribute[]> {
  const subset = object.kind === "dataset" ? conversion.subsetOf(object) : undefined;
  const adapted: ReadableAttribute[] = [];
  const all = withoutBookkeeping(await conversion.attributesOf(object));
  const recoded = await namesNotInUtf8(object, all);
  for (const stored of all) {
    const subject = { path: object.path, attribute: stored.name };
    // As UTF-8 it is longer than its own type allows.
    const given = recoded.has(stored.name) ? { ...stored, type: "string" } : stored;
    if (given !== stored) conversion.noteChange(subject, RECODED);
    const result = await unlessRefused(
      () => {
        if (holdsReferences(given)) throw unsupported("its references would point to nothing");
        return adapt(subset ? inTypeOf(subset, given) : given);
      },
      (reason) => conversion.leaveOut(subject, reason),
    );
    if (result) adapted.push(result.attribute);
    if (result?.change) conversion.noteChange(subject, result.change);
  }
  return adapted;
}

/** Such text has been read as Latin-1, so only text with those letters needs a look at its bytes. */
async function namesNotInUtf8(
  object: Member,
  attributes: readonly ReadableAttribute[],
): Promise<Set<string>> {
  const hasText = (attribute: Attribute, test: (item: Value) => boolean): boolean =>
    !attribute.error && isText(attribute.type) && itemsOf(attribute).some(test);
  const isSuspect = attributes.some((each) =>
    hasText(each, (text) => /[\x80-\xff]/.test(String(text))),
  );
  const stored = isSuspect ? await object.attributes({ strings: "bytes" }) : [];
  const recoded = stored.filter((each) => hasText(each, (bytes) => !isUtf8(bytes as Uint8Array)));
  return new Set(recoded.map(({ name }) => name));
}

function withoutBookkeeping(attributes: readonly ReadableAttribute[]): ReadableAttribute[] {
  const isScale = attributes.some(
    ({ name, value }) => name === "CLASS" && value === "DIMENSION_SCALE",
  );
  const hidden = [LAYOUT_ATTRIBUTE, ...SCALE_ATTRIBUTES, ...(isScale ? ["CLASS", "NAME"] : [])];
  return attributes.filter(({ name }) => !hidden.includes(name));
}

function unsupported(reason: string): MillraceError {
  return new MillraceError("UNSUPPORTED", reason);
}

function inTypeOf(subset: Subset, attribute: ReadableAttribute): ReadableAttribute {
  const { name, dtype } = attribute;
  if (name === FILL_ATTRIBUTE) checkFill(subset.source.type, attribute);
  if (!subset.dtype || !dtype) return attribute;
  const follows =
    isCast(subset) && dtype === subset.source.dtype && TYPED_ATTRIBUTES.includes(name);
  if (follows) return cast(attribute, subset.dtype, castAsData);
  return name === FILL_ATTRIBUTE ? cast(attribute, subset.dtype) : attribute;
}

/** A writer takes it for the fill value, and would refuse the whole dataset for a wrong one. */
function checkFill(datasetType: string, { type, value }: ReadableAttribute): void {
  const fits = isText(type) ? holdsText(datasetType, String(value)) : !isText(datasetType);
  if (!fits) throw unsupported(`it is no value of the type ${datasetType}`);
}

function itemsOf({ value, shape }: ReadableAttribute): Value[] {
  return shape ? (([value] as unknown[]).flat(shape.length) as Value[]) : [];
}

function cast(
  attribute: ReadableAttribute,
  dtype: DType,
  castItem: typeof castScalar = castScalar,
): ReadableAttribute {
  const items = itemsOf(attribute).map((item) => castItem(item as Scalar, dtype));
  const value = attribute.shape && (nest(items, attribute.shape) as Value);
  return { ...attribute, dtype, type: dtype, value };
}

function castScalar(value: Scalar, dtype: DType): Scalar {
  return decodeElement(dtype, encodeElement(dtype, value), 0);
}

/** Cuts a fraction off for an integer dtype, so that a mark still equals the elements that it marks. */
export function castAsData(value: Scalar, dtype: DType): Scalar {
  const isCut = typeof value === "number" && DTYPES[dtype].kind.endsWith("int");
  return castScalar(isCut ? Math.trunc(value) : value, dtype);
}

export function forZarr(attribute: ReadableAttribute): Adapted {
  const { dtype, type, shape } = attribute;
  if (shape === null) return { attribute, change: "it has no value, and loses its type" };
  if (dtype) return { attribute, change: changeOfNumbers(attribute) };
  const isPlain = isText(type) || type === "JSON";
  return { attribute, change: isPlain ? undefined : `its type, ${type}, becomes JSON` };
}

export function forHdf5(attribute: ReadableAttribute): Adapted {
  const { name, type, value } = attribute;
  if (type === "string(0)") return { attribute: { ...attribute, type: "string(1)" } };
  if (type !== "JSON") return { attribute };
  return { attribute: textAttribute(name, formatJson(value)), change: "it becomes a text of JSON" };
}

function formatJson(value: Value): string {
  if (typeof value !== "object" || value === null) {
    return typeof value === "string" ? JSON.stringify(value) : String(value);
  }
  if (Array.isArray(value)) return `[${value.map(formatJson).join(", ")}]`;
  const members = Object.entries(value).map(
    ([name, each]) => `${formatJson(name)}: ${formatJson(each)}`,
  );
  return `{${members.join(", ")}}`;
}

/** A netCDF attribute is a text or a list. The library cannot open a file that has any other. */
export function forNetcdf(given: ReadableAttribute): Adapted {
  if (HIDDEN_ATTRIBUTES.has(given.name)) throw unsupported("netCDF-4 reserves that name");
  const adapted = forHdf5(given);
  const { attribute } = adapted;
  const { dtype, type, shape, value } = attribute;
  if (shape && shape.length > 1) {
    const list = { ...attribute, shape: [elementCount(shape)], value: itemsOf(attribute) };
    return { ...forNetcdf(list), change: "its axes become one" };
  }
  if (isText(type)) {
    // Older programs know only characters, so netCDF4 uses those too where the text is ASCII.
    const isAscii =
      type === "string" && typeof value === "string" && Buffer.byteLength(value) === value.length;
    if (!isAscii) return adapted;
    return { ...adapted, attribute: { ...attribute, type: `string(${value.length || 1})` } };
  }
  if (!dtype || dtype.startsWith("complex"))
    throw unsupported(`netCDF has no attributes of type ${type}`);
  if (isNetcdfNumber(dtype) && !isEnum(attribute)) return adapted;
  const nearest = isNetcdfNumber(dtype) ? dtype : dtype === "bool" ? "int8" : "float32";
  return { attribute: cast(attribute, nearest), change: changeOfNumbers({ type, dtype: nearest }) };
}

/**
 * Where an index has dropped a dimension, its coordinate is left as a scalar. CF's readers find such
 * a one through this attribute. Undefined if that need not change.
 */
export async function coordinatesAttribute(
  conversion: Conversion,
  { source, sourceDims, picks }: Subset,
): Promise<ReadableAttribute | undefined> {
  const dropped = sourceDims.filter(
    (name, axis): name is string =>
      typeof picks[axis] === "number" &&
      name !== posix.basename(source.path) &&
      conversion.hasCoordinate(name),
  );
  if (dropped.length === 0) return undefined;
  const own = (await source.attributes()).find(({ name }) => name === "coordinates");
  const listed = own && !own.error && typeof own.value === "string" ? own.value.split(/\s+/) : [];
  const names = new Set([...listed, ...dropped].filter(Boolean));
  return textAttribute("coordinates", [...names].join(" "));
}
