/** Removing a file together with its parts. */
import { unlink } from "node:fs/promises";
import { resolve } from "node:path";
import { checkPath } from "../../../base/arguments.js";
import { systemCodeOf, systemError } from "../../../base/errors.js";
import { removeLeftovers } from "../../../io/replacement.js";
import { Generations } from "./generations.js";
import { checkFlag } from "./layout.js";

export interface RemoveOptions {
  /** A file that is not there is no error. The default is false. */
  readonly force?: boolean;
}

/** Removes a file, the parts that were written with it, and what its killed writers left. */
export async function remove(path: string, options: RemoveOptions = {}): Promise<void> {
  const target = resolve(checkPath(path));
  const force = checkFlag("force", options.force, false);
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
