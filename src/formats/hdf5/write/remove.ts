/** Removing a file together with its parts. */

import { unlink } from "node:fs/promises";
import { resolve } from "node:path";
import { checkPath } from "../../../base/arguments.js";
import { MillraceError, systemCodeOf, systemError } from "../../../base/errors.js";
import { removeLeftovers } from "../../../io/replacement.js";
import { Storage } from "../../../io/storage.js";
import { checkOptions } from "../../options.js";
import { findSuperblock } from "../metadata/superblock.js";
import { Generations } from "./generations.js";
import { checkFlag } from "./layout.js";

export interface RemoveOptions {
  /** A file that is not there is no error. The default is false. */
  readonly force?: boolean;
}

/** Removes an HDF5 file, the parts that were written with it, and what its killed writers left. */
export async function remove(path: string, options: RemoveOptions = {}): Promise<void> {
  const target = resolve(checkPath(path));
  checkOptions(options);
  const force = checkFlag("force", options.force, false);
  await checkIsHdf5(path);
  const generations = new Generations(target);
  await removeLeftovers(target);
  await generations.removeLeftovers();
  try {
    await generations.replace(() => unlink(target));
  } catch (error) {
    if (force && systemCodeOf(error) === "ENOENT") return;
    throw systemError(`cannot remove ${path}`, error);
  }
}

/** A mistaken path must not cost a file of another kind. A missing file passes. */
async function checkIsHdf5(path: string): Promise<void> {
  const storage = await Storage.open(path, "r", { route: "staged" }).catch((error) => {
    if (!(error instanceof MillraceError && error.code === "NOT_FOUND")) throw error;
  });
  if (!storage) return;
  const position = await findSuperblock(storage).finally(() => storage.close());
  if (position !== undefined) return;
  throw new MillraceError("BAD_FORMAT", `cannot remove ${path}: it is not an HDF5 file`);
}
