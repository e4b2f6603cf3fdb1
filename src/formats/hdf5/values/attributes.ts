/** An object's attributes as JavaScript values. */

import type { DType } from "../../../array/dtype.js";
import type { Shape } from "../../../array/shape.js";
import { describeValue } from "../../../base/arguments.js";
import { MillraceError, withContext } from "../../../base/errors.js";
import { isOverdue, pace } from "../../../base/pacing.js";
import { describeType, elementForm } from "../element-form.js";
import { listAttributes } from "../messages/attribute.js";
import type { Location } from "../paths.js";
import { type DecodingOptions, type Value, ValueDecoder } from "./decoder.js";

export type Attribute =
  | {
      readonly name: string;
      /** Null if it is not numeric. */
      readonly dtype: DType | null;
      /** A description for people. */
      readonly type: string;
      /** Null for a null dataspace, whose value is null. */
      readonly shape: Shape | null;
      readonly value: Value;
      readonly error?: undefined;
    }
  | { readonly name: string; readonly error: MillraceError };

export async function readAttributes(
  { file, address }: Location,
  options: DecodingOptions,
): Promise<Attribute[]> {
  const decoder = new ValueDecoder(options);
  const stored = await listAttributes(file.metadata, await file.metadata.header(address));
  const attributes: Attribute[] = [];
  for (const { name, content } of stored) {
    if (isOverdue()) await pace();
    try {
      const { type, shape, data } = await content();
      const values = await decoder.decodeStored(type, data.bytes, file);
      const value = shape && (await decoder.nest(values, shape));
      const { dtype } = elementForm(type);
      attributes.push({ name, dtype, type: describeType(type), shape, value });
    } catch (cause) {
      const error = withContext(`the attribute ${describeValue(name)}`, cause);
      if (!(error instanceof MillraceError)) throw error;
      attributes.push({ name, error });
    }
  }
  return attributes;
}
