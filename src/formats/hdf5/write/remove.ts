/** Removing a file together with its parts. */

import { lstat, unlink } from "node:fs/promises";
import { checkFlag, checkPath } from "../../../base/arguments.js";
import { MillraceError, systemCall, systemCodeOf } from "../../../base/errors.js";
import { runOperation } from "../../../device/operation.js";
import { locateEntry } from "../../../io/real-paths.js";
import { removeLeftovers } from "../../../io/replacement.js";
import { Storage } from "../../../io/storage.js";
import { checkOptions } from "../../options.js";
import { findSuperblock } from "../metadata/superblock.js";
import { Generations } from "./generations.js";

export interface RemoveOptions {
  /** A file that is not there is no error. The default is false. */
  readonly force?: boolean;
}

/** Removes an HDF5 file, the parts that were written with it, and what its killed writers left. */
export async function remove(path: string, options: RemoveOptions = {}): Promise<void> {
  const action = `cannot remove ${checkPath(path)}`;
  checkOptions(options, "stream");
  const force = checkFlag("force", options.force, false);
  try {
    // As an operation, so that a fence waits for it.
    await runOperation({}, () => () => removeWithParts(path, action));
  } catch (error) {
    if (!(force && systemCodeOf(error) === "NOT_FOUND")) throw error;
  }
}

async function removeWithParts(path: string, action: string): Promise<void> {
  const target = await locateEntry(path, action);
  if (await isOfAnotherKind(target)) {
    throw new MillraceError("BAD_FORMAT", `${action}: it is not an HDF5 file`);
  }
  const generations = new Generations(target);
  await removeLeftovers(target);
  await generations.removeLeftovers();
  const removeEntry = (): Promise<void> => systemCall(action, unlink(target));
  // The file behind a link stays, and its parts bear the link's name if it was moved from there.
  const isLink = (await systemCall(action, lstat(target))).isSymbolicLink();
  await (isLink ? removeEntry() : generations.replace(removeEntry));
}

/** A mistaken path must not cost a file that is not HDF5. */
async function isOfAnotherKind(path: string): Promise<boolean> {
  const storage = await Storage.open(path, "r", { route: "staged" }).catch((error) => {
    if (systemCodeOf(error) !== "NOT_FOUND") throw error;
  });
  if (!storage) return false;
  return (await findSuperblock(storage).finally(() => storage.close())) === undefined;
}
