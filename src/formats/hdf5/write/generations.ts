/**
 * Keeps track of which part files belong to a file, through rewrites and crashes.
 *
 * Each write draws a random generation, names its parts `NAME.GENERATION.partN`, and stamps the
 * generation into the main file. While a generation's fate is open, because it is being written or
 * replaced, its writer holds an `flock` on a marker file. Whoever holds a marker settles it: the
 * parts go unless the file bears their stamp. A marker that can be locked was left by a writer
 * that died, and the next writer settles it.
 *
 * Parts with no marker are never touched, so a file that was renamed keeps its data.
 */
import { createHash, randomBytes } from "node:crypto";
import * as fs from "node:fs/promises";
import { basename, dirname, join } from "node:path";
import { setTimeout as sleep } from "node:timers/promises";
import { systemCall, systemCodeOf, systemError } from "../../../base/errors.js";
import { Lifetime } from "../../../base/lifetime.js";
import { readFully } from "../../../base/read-fully.js";
import { closeQuietly } from "../../../io/replacement.js";
import { tryLock } from "../../../native/system.js";
import { SUPERBLOCK_LENGTH } from "./metadata/superblock.js";

const GENERATION_BYTES = 6;
/** Stands for a file without parts, or no file, so that its replacements also take turns. */
const NO_GENERATION = "0".repeat(2 * GENERATION_BYTES);
const STAMP_PREFIX = "millrace parts ";
const STAMP_PATTERN = /^millrace parts ([0-9a-f]{12})$/;
const MARKER_PATTERN = /^([0-9a-f]{12})\.pending$/;
/** Leaves room for the suffixes within the 255 bytes of a file name. */
const LONGEST_STEM = 200;
const PASSING_FAULTS = ["EMFILE", "ENFILE", "EIO", "EINTR"];
const POLL_MILLISECONDS = 2;
/** A writer that has been stopped must not hold up the others for ever. */
const PATIENCE_MILLISECONDS = 10_000;

/** The stamp lies right after the superblock, in space that no HDF5 structure refers to. */
export const STAMP_LENGTH = STAMP_PREFIX.length + NO_GENERATION.length;

export interface Claim {
  readonly generation: string;
  /** Removes the parts unless the file bears their stamp, then the marker. It does not fail. */
  settle(): Promise<void>;
}

export function encodeStamp(generation: string): Uint8Array {
  return Buffer.from(STAMP_PREFIX + generation);
}

export class Generations {
  readonly #target: string;
  readonly #folder: string;
  readonly #stem: string;

  constructor(target: string) {
    this.#target = target;
    this.#folder = dirname(target);
    const name = basename(target);
    const isShort = Buffer.byteLength(name) <= LONGEST_STEM;
    this.#stem = isShort ? name : createHash("sha256").update(name).digest("hex");
  }

  partPath(generation: string, index: number): string {
    return join(this.#folder, `${this.#stem}.${generation}.part${index}`);
  }

  /** Starts a generation, whose parts are safe from other writers until it is settled. */
  async claimNew(): Promise<Claim> {
    for (;;) {
      const claim = await this.#claim(randomBytes(GENERATION_BYTES).toString("hex"), "always");
      if (claim) return claim;
    }
  }

  /** Runs `change`, which replaces or removes the file, and then removes the parts that it had. */
  async replace(change: () => Promise<void>): Promise<void> {
    const claim = await this.#claimCurrent().catch((error) => {
      // Without a claim the old parts stay for good, which a passing fault must not bring about.
      if (PASSING_FAULTS.includes(systemCodeOf(error.cause) ?? "")) throw error;
      return undefined;
    });
    try {
      await change();
    } finally {
      await claim?.settle();
    }
  }

  /** Settles what dead writers left. */
  async removeLeftovers(): Promise<void> {
    for (const suffix of await this.#suffixesAfter(`.${this.#stem}.`).catch(() => [])) {
      const generation = MARKER_PATTERN.exec(suffix)?.[1];
      if (!generation) continue;
      const claim = await this.#claim(generation, "if locked").catch(() => undefined);
      await claim?.settle();
    }
  }

  async #claimCurrent(): Promise<Claim | undefined> {
    const deadline = performance.now() + PATIENCE_MILLISECONDS;
    while (performance.now() < deadline) {
      const claim = await this.#claim(await this.#readStamp(), "always");
      if (claim?.generation === (await this.#readStamp().catch(() => undefined))) return claim;
      await (claim ? claim.settle() : sleep(POLL_MILLISECONDS));
    }
    return undefined;
  }

  /** `when` matters where the file system has no locks, and so cannot tell the dead from the living. */
  async #claim(generation: string, when: "always" | "if locked"): Promise<Claim | undefined> {
    const marker = join(this.#folder, `.${this.#stem}.${generation}.pending`);
    const handle = await systemCall(`cannot write ${this.#target}`, fs.open(marker, "a+"));
    let isOurs: boolean;
    try {
      // The last holder may have removed the marker between our opening and our locking it.
      isOurs = tryLock(handle.fd, marker) && (await handle.stat()).nlink > 0;
    } catch {
      isOurs = when === "always";
    }
    if (isOurs) {
      // Bound, because a closure would keep the claim of a forgotten writer from being collected.
      const lifetime = new Lifetime(marker, this.#settle.bind(this, generation, marker, handle));
      return { generation, settle: () => lifetime.dispose() };
    }
    await closeQuietly(handle);
    return undefined;
  }

  async #settle(generation: string, marker: string, handle: fs.FileHandle): Promise<void> {
    try {
      const isDead = generation !== NO_GENERATION && generation !== (await this.#readStamp());
      if (isDead) await this.#removeParts(generation);
      await fs.unlink(marker);
    } catch {
      // The marker stays, and the next writer tries again.
    }
    await closeQuietly(handle);
  }

  async #removeParts(generation: string): Promise<void> {
    const prefix = `${this.#stem}.${generation}.part`;
    const indexes = (await this.#suffixesAfter(prefix)).filter((suffix) => /^\d+$/.test(suffix));
    await unlinkWithoutWaiting(indexes.map((index) => join(this.#folder, prefix + index)));
  }

  async #suffixesAfter(prefix: string): Promise<string[]> {
    const names = await fs.readdir(this.#folder);
    return names.filter((name) => name.startsWith(prefix)).map((name) => name.slice(prefix.length));
  }

  /** Fails if the file is there but cannot be read: its parts may be in use. */
  async #readStamp(): Promise<string> {
    let handle: fs.FileHandle | undefined;
    try {
      handle = await fs.open(this.#target, "r");
      const stamp = Buffer.alloc(STAMP_LENGTH);
      await readFully(handle, stamp, SUPERBLOCK_LENGTH);
      return STAMP_PATTERN.exec(stamp.toString("latin1"))?.[1] ?? NO_GENERATION;
    } catch (error) {
      if (systemCodeOf(error) === "ENOENT") return NO_GENERATION;
      throw systemError(`cannot read ${this.#target}`, error);
    } finally {
      await closeQuietly(handle);
    }
  }
}

/** Freeing a large file's pages takes long. While it is open, that happens at the close. */
async function unlinkWithoutWaiting(paths: readonly string[]): Promise<void> {
  const opening = paths.map((path) => fs.open(path, "r").catch(() => undefined));
  const handles = await Promise.all(opening);
  try {
    await Promise.all(paths.map((path) => fs.unlink(path)));
  } finally {
    closeInTurn(handles);
  }
}

/** One at a time, which leaves the rest of libuv's pool to the program. */
async function closeInTurn(handles: readonly (fs.FileHandle | undefined)[]): Promise<void> {
  for (const handle of handles) await closeQuietly(handle);
}
