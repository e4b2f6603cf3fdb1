/** Checks a caller's attributes before anything is written. */

import { describeValue, invalidArgument } from "../../../base/arguments.js";
import { withContext } from "../../../base/errors.js";
import { isOverdue, pace } from "../../../base/pacing.js";
import type { Stream } from "../../../device/stream.js";
import { isStructure } from "./columns.js";
import { checkName } from "./names.js";
import { type AttributeValue, type PreparedValue, prepareValue } from "./values.js";

export type AttributeValues =
  Readonly<Record<string, AttributeValue>> | ReadonlyMap<string, AttributeValue>;

export type PreparedAttributes = ReadonlyMap<string, PreparedValue>;

/**
 * Every value that can change is copied, or its download queued, before this returns. The promise
 * may be awaited late or never, as by an operation that waits for its turn.
 */
export function prepareAttributes(
  attributes: unknown = {},
  stream?: Stream,
): Promise<PreparedAttributes> {
  const preparing = prepareEach(attributes, stream);
  preparing.catch(() => undefined);
  return preparing;
}

async function prepareEach(attributes: unknown, stream?: Stream): Promise<PreparedAttributes> {
  if (!(attributes instanceof Map || isStructure(attributes))) {
    throw invalidArgument(`attrs must be an object or a Map, not ${describeValue(attributes)}`);
  }
  const entries = attributes instanceof Map ? [...attributes] : Object.entries(attributes);
  const prepare = async ([name, value]: [string, unknown]): Promise<[string, PreparedValue]> => {
    try {
      return [checkName(name), await prepareValue(value, stream)];
    } catch (error) {
      throw withContext(`attribute ${describeValue(name)}`, error);
    }
  };
  const changeable = entries.filter(([, value]) => typeof value === "object");
  const copied = new Map(await Promise.all(changeable.map(prepare)));
  const prepared = new Map<string, PreparedValue>();
  for (const [name, value] of entries) {
    if (isOverdue()) await pace();
    prepared.set(name, copied.get(name) ?? (await prepare([name, value]))[1]);
  }
  return prepared;
}
