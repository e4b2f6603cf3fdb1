/**
 * Atomic replacement of a file: write a temporary file beside it, then rename.
 *
 * A writer holds an `flock` on its temporary file. One that can be locked was therefore left by a
 * writer that died, and the next writer of the same target removes it.
 */
import { createHash, randomBytes } from "node:crypto";
import { rmSync } from "node:fs";
import * as fs from "node:fs/promises";
import { basename, dirname, join, resolve } from "node:path";
import { checkPath, invalidArgument } from "../base/arguments.js";
import { MillraceError, systemCall, systemCodeOf, systemError } from "../base/errors.js";
import { tryLock } from "../native/system.js";

const TEMPORARY_SUFFIX = ".tmp";
const PERMISSION_BITS = 0o777;

export interface CommitOptions {
  /** Sync the file and its folder, so that the result survives a power cut. The default is true. */
  readonly durable?: boolean;
  /** Fail with `EXISTS`, rather than replace, if the target is there. */
  readonly exclusive?: boolean;
}

const unfinished = new Set<string>();
process.on("exit", () => {
  for (const path of unfinished) rmSync(path, { force: true });
});

export class Replacement {
  /** The file that will be replaced: absolute, with symbolic links followed. */
  readonly target: string;
  /** Where to write the new content, through `handle` or any other descriptor. */
  readonly temporaryPath: string;
  readonly handle: fs.FileHandle;
  #closed = false;

  private constructor(target: string, temporaryPath: string, handle: fs.FileHandle) {
    this.target = target;
    this.temporaryPath = temporaryPath;
    this.handle = handle;
    unfinished.add(temporaryPath);
  }

  /** Creates the temporary file, and any folders above it that are missing. */
  static async begin(path: string): Promise<Replacement> {
    const absolute = resolve(checkPath(path));
    const target = await fs.realpath(absolute).catch(() => absolute);
    const existing = await fs.stat(target).catch(() => undefined);
    if (existing && !existing.isFile()) {
      throw invalidArgument(`cannot write ${path}: it is not a regular file`);
    }
    await systemCall(`cannot write ${path}`, fs.mkdir(dirname(target), { recursive: true }));
    await removeLeftovers(target);
    const { temporaryPath, handle } = await createLocked(target);
    // Some file systems have no permissions to keep.
    if (existing) await handle.chmod(existing.mode & PERMISSION_BITS).catch(() => undefined);
    return new Replacement(target, temporaryPath, handle);
  }

  /** Makes the new content the target. On failure the old target stays. */
  async commit({ durable = true, exclusive = false }: CommitOptions = {}): Promise<void> {
    const action = `cannot write ${this.target}`;
    // Freeing the old file's pages takes long. While it is open, that happens at the close.
    const replaced = await fs.open(this.target, "r").catch(() => undefined);
    try {
      if (durable) await systemCall(action, this.handle.sync());
      if (exclusive) await publishAsNew(this.temporaryPath, this.target);
      else await systemCall(action, fs.rename(this.temporaryPath, this.target));
      if (durable) await syncFolder(dirname(this.target));
    } finally {
      await this.discard();
      replaced?.close().catch(() => undefined);
    }
  }

  /** Removes the temporary file. After `commit` it does nothing. */
  async discard(): Promise<void> {
    if (this.#closed) return;
    this.#closed = true;
    await fs.rm(this.temporaryPath, { force: true }).catch(() => undefined);
    unfinished.delete(this.temporaryPath);
    await systemCall(`cannot write ${this.target}`, this.handle.close());
  }
}

/** Replaces a small file atomically. */
export async function replaceFile(
  path: string,
  content: string | Uint8Array,
  options?: CommitOptions,
): Promise<void> {
  const replacement = await Replacement.begin(path);
  try {
    await systemCall(`cannot write ${path}`, replacement.handle.writeFile(content));
    await replacement.commit(options);
  } finally {
    await replacement.discard();
  }
}

/** Makes the creations, renames and removals in a folder survive a power cut. */
export async function syncFolder(folder: string): Promise<void> {
  let handle: fs.FileHandle | undefined;
  try {
    handle = await fs.open(folder, "r");
    await handle.sync();
  } catch (error) {
    const cannotSyncFolders = ["EINVAL", "EACCES", "ENOTSUP"].includes(systemCodeOf(error) ?? "");
    if (!cannotSyncFolders) throw systemError(`cannot sync the folder ${folder}`, error);
  } finally {
    await handle?.close();
  }
}

/** A digest stands for the target's name, which may already be as long as a name can be. */
function temporaryPrefix(target: string): string {
  const digest = createHash("sha256").update(basename(target)).digest("hex");
  return `.millrace-${digest.slice(0, 12)}-`;
}

async function createLocked(
  target: string,
): Promise<{ temporaryPath: string; handle: fs.FileHandle }> {
  for (;;) {
    const name = temporaryPrefix(target) + randomBytes(6).toString("hex") + TEMPORARY_SUFFIX;
    const temporaryPath = join(dirname(target), name);
    const handle = await systemCall(`cannot write ${target}`, fs.open(temporaryPath, "wx+"));
    // Another writer can take the file for a leftover between its creation and the lock.
    const isOurs = lock(handle, temporaryPath) !== "busy" && (await handle.stat()).nlink > 0;
    if (isOurs) return { temporaryPath, handle };
    await handle.close();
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
    await handle.close();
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
