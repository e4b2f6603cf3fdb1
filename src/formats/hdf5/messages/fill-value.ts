/** The fill value messages, old and new: what storage that was never written reads as. */
import type { Cursor } from "../metadata/cursor.js";
import type { FileMetadata } from "../metadata/file-metadata.js";
import type { ObjectHeader } from "../metadata/object-header.js";

const HAS_VALUE = 0x20;

/** One element as it would be stored, or undefined if it is all zeros. */
export async function readFillValue(
  metadata: FileMetadata,
  header: ObjectHeader,
  elementSize: number,
): Promise<Uint8Array | undefined> {
  const message = await metadata.message(header, "fill value");
  if (message && !isDefined(message)) return undefined;
  const value = message ?? (await metadata.message(header, "old fill value"));
  const size = value?.uint(4);
  if (!value || size === 0) return undefined;
  if (size !== elementSize) {
    throw value.damaged(`holds ${size} bytes for an element of ${elementSize}`);
  }
  return value.take(size);
}

function isDefined(message: Cursor): boolean {
  if (message.version(1, 3) < 3) return message.skip(2).uint(1) !== 0;
  return (message.uint(1) & HAS_VALUE) !== 0;
}
