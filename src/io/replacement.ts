/**
 * Atomic replacement of a file: write a temporary file beside it, then rename.
 *
 * A writer holds an `flock` on its temporary file. One that can be locked was therefore left by a
 * writer that died, and the next writer of the same target removes it.
 */
import { createHash, randomBytes } from "node:crypto";
import { unlinkSync } from "node:fs";
import * as fs from "node:fs/promises";
import { basename, dirname, join } from "node:path";
import { checkPath, invalidArgument } from "../base/arguments.js";
import { MillraceError, systemCall, systemCodeOf, systemError } from "../base/errors.js";
import { Lifetime } from "../base/lifetime.js";
import { tryLock } from "../native/system.js";
import { followLinks, locateEntry, unlessMissing } from "./real-paths.js";

const TEMPORARY_SUFFIX = ".tmp";
export const PERMISSION_BITS = 0o777;

export interface CommitOptions {
  /** Sync the file and its folder, so that the result survives a power cut. The default is true. */
  readonly durable?: boolean;
  /** Fail with `EXISTS`, rather than replace, if the target is there. */
  readonly exclusive?: boolean;
}

interface Temporary {
  readonly temporaryPath: string;
  readonly handle: fs.FileHandle;
}

const unfinished = new Set<string>();
process.on("exit", () => {
  for (const path of unfinished) {
    try {
      unlinkSync(path);
    } catch {
      // The next writer removes it, and the exit status stays the program's.
    }
  }
});

export class Replacement {
  /** The file that will be replaced: absolute, with symbolic links followed. */
  readonly target: string;
  /** Where to write the new content, through `handle` or any other descriptor. */
  readonly temporaryPath: string;
  readonly handle: fs.FileHandle;
  /** The folders in which one was made for the target. */
  readonly #changedFolders: readonly string[];
  readonly #lifetime: Lifetime;

  private constructor(
    target: string,
    { temporaryPath, handle }: Temporary,
    changedFolders: readonly string[],
  ) {
    this.target = target;
    this.#changedFolders = changedFolders;
    this.temporaryPath = temporaryPath;
    this.handle = handle;
    this.#lifetime = new Lifetime(`the new ${target}`, removing(temporaryPath, handle));
  }

  /** Creates the temporary file, and any folders above it that are missing. */
  static async begin(path: string): Promise<Replacement> {
    const action = `cannot write ${checkPath(path)}`;
    const target = await systemCall(action, followLinks(await locateEntry(path, action)));
    const existing = await systemCall(action, unlessMissing(fs.stat(target)));
    if (existing && !existing.isFile())
      throw invalidArgument(`${action}: it is not a regular file`);
    // A rename would get past the protection of a read-only file.
    if (existing) await systemCall(action, unlessMissing(fs.access(target, fs.constants.W_OK)));
    const changedFolders = await systemCall(action, makeFolders(dirname(target)));
    await removeLeftovers(target);
    const temporary = await systemCall(action, createLocked(target));
    // Some file systems have no permissions to keep.
    if (existing)
      await temporary.handle.chmod(existing.mode & PERMISSION_BITS).catch(() => undefined);
    return new Replacement(target, temporary, changedFolders);
  }

  /**
   * Makes the new content the target. On failure the old target stays, unless it is the very last
   * step that fails, the sync of the folder.
   */
  async commit({ durable = true, exclusive = false }: CommitOptions = {}): Promise<void> {
    const action = `cannot write ${this.target}`;
    const publish = async (): Promise<void> => {
      if (exclusive) await publishAsNew(this.temporaryPath, this.target);
      else await systemCall(action, fs.rename(this.temporaryPath, this.target));
    };
    // Freeing the old file's pages takes long. While it is open, that happens at the close.
    const replaced = await fs.open(this.target, "r").catch(() => undefined);
    try {
      if (durable) await systemCall(action, this.handle.sync());
      for (const folder of durable ? this.#changedFolders : []) await syncFolder(folder);
      await (durable ? syncFolder(dirname(this.target), publish) : publish());
    } finally {
      await this.discard();
      void closeQuietly(replaced);
    }
  }

  /** Removes the temporary file, as collection does. It never fails, and after `commit` does nothing. */
  discard(): Promise<void> {
    return this.#lifetime.dispose();
  }
}

/** Makes the folders that are missing, and gives the parent of each. */
async function makeFolders(deepest: string): Promise<string[]> {
  const highest = await fs.mkdir(deepest, { recursive: true });
  const parents: string[] = [];
  for (let made = deepest; highest && made.length >= highest.length; made = dirname(made)) {
    parents.push(dirname(made));
  }
  return parents;
}

function removing(temporaryPath: string, handle: fs.FileHandle | undefined): () => Promise<void> {
  return async () => {
    await fs.unlink(temporaryPath).catch(() => undefined);
    unfinished.delete(temporaryPath);
    await closeQuietly(handle);
  };
}

/** For a descriptor whose close can report nothing of use, because no data waits behind it. */
export async function closeQuietly(handle: fs.FileHandle | undefined): Promise<void> {
  await handle?.close().catch(() => undefined);
}

/** Replaces a small file atomically. */
export async function replaceFile(
  path: string,
  content: string | Uint8Array,
  options?: CommitOptions,
): Promise<void> {
  const replacement = await Replacement.begin(path);
  try {
    // Through a descriptor of its own, whose close reports what a network file system has put off.
    const writing = fs.writeFile(replacement.temporaryPath, content, { flag: "r+" });
    await systemCall(`cannot write ${path}`, writing);
    await replacement.commit(options);
  } finally {
    await replacement.discard();
  }
}

/**
 * Makes the creations, renames and removals in a folder survive a power cut. `change` runs once the
 * folder is open, so that a lack of descriptors cannot come after it.
 */
export async function syncFolder(folder: string, change?: () => Promise<void>): Promise<void> {
  const unlessImpossible = (error: unknown): undefined => {
    if (["EINVAL", "EACCES", "ENOTSUP"].includes(systemCodeOf(error) ?? "")) return undefined;
    throw systemError(`cannot sync the folder ${folder}`, error);
  };
  const handle = await fs.open(folder, "r").catch(unlessImpossible);
  try {
    await change?.();
    await handle?.sync().catch(unlessImpossible);
  } finally {
    await closeQuietly(handle);
  }
}

/** A digest stands for the target's name, which may already be as long as a name can be. */
function temporaryPrefix(target: string): string {
  const digest = createHash("sha256").update(basename(target)).digest("hex");
  return `.millrace-${digest.slice(0, 12)}-`;
}

async function createLocked(target: string): Promise<Temporary> {
  for (;;) {
    const name = temporaryPrefix(target) + randomBytes(6).toString("hex") + TEMPORARY_SUFFIX;
    const temporaryPath = join(dirname(target), name);
    let handle: fs.FileHandle | undefined;
    let isOurs = false;
    try {
      unfinished.add(temporaryPath);
      handle = await fs.open(temporaryPath, "wx+");
      // Another writer can take the file for a leftover between its creation and the lock.
      isOurs = lock(handle, temporaryPath) !== "busy" && (await handle.stat()).nlink > 0;
      if (isOurs) return { temporaryPath, handle };
    } finally {
      if (!isOurs) await removing(temporaryPath, handle)();
    }
  }
}

function lock(handle: fs.FileHandle, path: string): "locked" | "busy" | "unsupported" {
  try {
    return tryLock(handle.fd, path) ? "locked" : "busy";
  } catch {
    return "unsupported";
  }
}

/** Removes the temporary files that dead writers of `target` have left. */
export async function removeLeftovers(target: string): Promise<void> {
  const prefix = temporaryPrefix(target);
  const names = await fs.readdir(dirname(target)).catch((): string[] => []);
  for (const name of names.filter((candidate) => candidate.startsWith(prefix))) {
    const path = join(dirname(target), name);
    const handle = await fs.open(path, "r+").catch(() => undefined);
    if (!handle) continue;
    if (lock(handle, path) === "locked") await fs.unlink(path).catch(() => undefined);
    await closeQuietly(handle);
  }
}

/** A hard link, unlike a rename, refuses to replace a file that appeared meanwhile. */
async function publishAsNew(temporaryPath: string, target: string): Promise<void> {
  try {
    await fs.link(temporaryPath, target);
  } catch {
    if (await fs.lstat(target).catch(() => undefined)) {
      throw new MillraceError("EXISTS", `${target} exists; pass overwrite: true to replace it`);
    }
    // This file system has no hard links.
    await systemCall(`cannot write ${target}`, fs.rename(temporaryPath, target));
  }
}
