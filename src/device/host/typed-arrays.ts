/** Memory for the typed arrays that we hand to the caller. */
import { MillraceError } from "../../base/errors.js";
import { formatBytes } from "../../base/sizes.js";
import { addressOf } from "../../native/pointers.js";
import { HUGE_PAGE_SIZE, preferHugePages } from "../../native/system.js";

export function newBytes(byteLength: number): ArrayBuffer {
  let buffer: ArrayBuffer;
  try {
    buffer = new ArrayBuffer(byteLength);
  } catch (cause) {
    const message = `host: cannot allocate ${formatBytes(byteLength)}`;
    throw new MillraceError("OUT_OF_MEMORY", message, { cause });
  }
  if (byteLength >= HUGE_PAGE_SIZE) preferHugePages(addressOf(buffer), byteLength);
  return buffer;
}
