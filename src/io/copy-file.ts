/** Copies a file through a device, in bounded memory, and replaces the target atomically. */

import type { Stats } from "node:fs";
import { stat } from "node:fs/promises";
import { basename } from "node:path";
import { invalidArgument } from "../base/arguments.js";
import { MillraceError, systemCall } from "../base/errors.js";
import type { ProgressOptions } from "../base/progress.js";
import { alignUp, MIB } from "../base/sizes.js";
import { Tally } from "../base/tally.js";
import type { Device } from "../device/device.js";
import { evictFromCache } from "../native/system.js";
import { DeviceFile } from "./file.js";
import { pathFrom } from "./real-paths.js";
import { Replacement } from "./replacement.js";
import type { Route } from "./route.js";
import { type FileOptions, Storage } from "./storage.js";

/** Of all the streams' buffers together. */
const MEMORY_BYTES = 128 * MIB;
export const MAX_STREAMS: number = MEMORY_BYTES / MIB;
const COMPARISON_BYTES = 4 * MIB;
const READ_BITS = 0o444;

export interface CopyOptions extends FileOptions, ProgressOptions {
  readonly device: Device;
  readonly streams: number;
  /** Compare the copy with the source before it takes the target's place. */
  readonly verify?: boolean;
}

export interface CopyResult {
  readonly target: string;
  readonly bytes: number;
  readonly routes: { readonly source: Route; readonly target: Route };
}

/** If `destination` is a folder, the copy goes into it. Progress counts the comparison too. */
export async function copyFile(
  source: string,
  destination: string,
  options: CopyOptions,
): Promise<CopyResult> {
  const { target, original, isNew } = await checkPaths(source, destination);
  await using input = await Storage.open(source, "r", options);
  const bytes = await input.size();
  const replacement = await Replacement.begin(target);
  try {
    await using output = await Storage.open(replacement.temporaryPath, "r+", options, target);
    if (isNew) await inheritPermissions(replacement, original);
    await output.reserve(0, bytes);
    const advance = progressCounter(options.verify ? 2 * bytes : bytes, options);
    await copyOnStreams(new DeviceFile(input), new DeviceFile(output), bytes, advance, options);
    if ((await input.readBytes(bytes, 1, { allowShort: true })).length > 0) {
      throw new MillraceError("IO", `${source} has grown past its size of ${bytes} bytes`);
    }
    if (options.verify) await compare(input, output, bytes, advance);
    options.signal?.throwIfAborted();
    await replacement.commit();
    return { target, bytes, routes: { source: input.route, target: output.route } };
  } finally {
    await replacement.discard();
  }
}

async function checkPaths(
  source: string,
  destination: string,
): Promise<{ target: string; original: Stats; isNew: boolean }> {
  const original = await systemCall(`cannot open ${source}`, stat(source));
  if (!original.isFile()) throw invalidArgument(`cannot copy ${source}: it is not a regular file`);
  const find = (path: string): Promise<Stats | undefined> => stat(path).catch(() => undefined);
  const isFolder = destination.endsWith("/") || (await find(destination))?.isDirectory();
  const target = isFolder ? pathFrom(destination, basename(source)) : destination;
  const existing = await find(target);
  if (existing?.dev === original.dev && existing.ino === original.ino) {
    throw invalidArgument(`${source} and ${target} are the same file`);
  }
  return { target, original, isNew: !existing };
}

/** As `cp` does: the source's permissions, less those that the umask took from the new file. */
async function inheritPermissions({ handle }: Replacement, original: Stats): Promise<void> {
  const { mode } = await handle.stat();
  const allowed = mode | ((mode & READ_BITS) >> 2);
  // Some file systems have no permissions.
  await handle.chmod(original.mode & allowed).catch(() => undefined);
}

/** Counts more bytes as done, and throws once the copy has been aborted. */
type Advance = (byteLength: number) => void;

function progressCounter(totalBytes: number, options: ProgressOptions): Advance {
  const tally = new Tally(totalBytes, options);
  return (byteLength) => {
    options.signal?.throwIfAborted();
    tally.count(byteLength);
  };
}

async function copyOnStreams(
  input: DeviceFile,
  output: DeviceFile,
  bytes: number,
  advance: Advance,
  { device, streams, signal }: CopyOptions,
): Promise<void> {
  const sliceBytes = Math.max(
    MIB,
    alignUp(Math.floor(Math.min(bytes, MEMORY_BYTES) / streams), MIB),
  );
  let next = 0;
  const copySlices = async (): Promise<void> => {
    using buffer = device.alloc(sliceBytes);
    using stream = device.createStream();
    await buffer.register();
    while (next < bytes) {
      const position = next;
      next += sliceBytes;
      const slice = buffer.view(0, Math.min(sliceBytes, bytes - position));
      input.read(slice, position, { stream, signal });
      output.write(slice, position, { stream, signal });
      await stream.synchronize();
      advance(slice.byteLength);
    }
  };
  const length = Math.min(streams, Math.ceil(bytes / sliceBytes));
  const copies = Array.from({ length }, copySlices);
  try {
    await Promise.all(copies);
  } finally {
    // After a failure the other streams take no new slice.
    next = bytes;
    await Promise.allSettled(copies);
  }
}

/** Reads the copy back from the disk, with plain calls that share nothing with the engine. */
async function compare(
  input: Storage,
  output: Storage,
  bytes: number,
  advance: Advance,
): Promise<void> {
  await output.sync();
  evictFromCache(output.descriptor);
  for (let position = 0; position < bytes; position += COMPARISON_BYTES) {
    const length = Math.min(COMPARISON_BYTES, bytes - position);
    const [wanted, found] = await Promise.all(
      [input, output].map((file) => file.readBytes(position, length)),
    );
    if (Buffer.compare(wanted, found) !== 0) {
      const offset = position + found.findIndex((byte, index) => byte !== wanted[index]);
      const problem = `the copy differs from ${input.path} at byte ${offset}`;
      throw new MillraceError("CHECKSUM", `${problem}; ${output.path} has been left as it was`);
    }
    advance(length);
  }
}
