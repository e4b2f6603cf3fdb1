/** Reading through a `FileHandle`, which may stop short at any byte. */
import type { FileHandle } from "node:fs/promises";
import { systemCodeOf } from "./errors.js";
import { GIB } from "./sizes.js";

/** `fs.read` and `fs.write` stop at 2 GiB. */
export const MAX_CALL_BYTES: number = GIB;

/** Fills `bytes`, and gives how many it read: fewer only at the end of the file. */
export async function readFully(
  handle: FileHandle,
  bytes: Uint8Array,
  position: number,
): Promise<number> {
  let done = 0;
  while (done < bytes.length) {
    const window = bytes.subarray(done, done + MAX_CALL_BYTES);
    try {
      const { bytesRead } = await handle.read(window, 0, window.length, position + done);
      if (bytesRead === 0) break;
      done += bytesRead;
    } catch (error) {
      // libuv repeats every interrupted call except a read.
      if (systemCodeOf(error) !== "EINTR") throw error;
    }
  }
  return done;
}
