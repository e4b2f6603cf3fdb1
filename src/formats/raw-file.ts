/** Writes a file that is a header and then raw arrays, and puts it in its target's place atomically. */
import { stat } from "node:fs/promises";
import type { NDArray } from "../array/ndarray.js";
import { checkFlag } from "../base/arguments.js";
import { MillraceError } from "../base/errors.js";
import type { OperationOptions } from "../device/operation.js";
import type { RegionStep } from "../engine/plan.js";
import { writePlan } from "../engine/run.js";
import { Replacement } from "../io/replacement.js";
import { type FileOptions, Storage } from "../io/storage.js";
import { namingAsync } from "./context.js";
import { writeStep } from "./raw-array.js";

export interface RawWriteOptions extends FileOptions, OperationOptions {
  /** Sync, so that the result survives a power cut. The default is true. */
  readonly durable?: boolean;
  /** If false, an existing file fails with `EXISTS`. The default is true. */
  readonly overwrite?: boolean;
}

export interface RawLayout {
  readonly header: Uint8Array;
  /** Of everything after the header. */
  readonly dataLength: number;
}

/** `writeData` fills in what follows the header. If anything fails, the target stays as it was. */
export async function writeRawFile(
  path: string,
  { header, dataLength }: RawLayout,
  options: RawWriteOptions,
  writeData: (file: Storage) => Promise<unknown>,
): Promise<void> {
  const durable = checkFlag("durable", options.durable, true);
  const exclusive = !checkFlag("overwrite", options.overwrite, true);
  const replacement = await Replacement.begin(path);
  try {
    // The commit checks too, but only after all the work.
    if (exclusive && (await stat(replacement.target).catch(() => undefined))) {
      throw new MillraceError("EXISTS", `${path} exists; pass overwrite: true to replace it`);
    }
    const file = await Storage.open(replacement.temporaryPath, "r+", options);
    try {
      await file.reserve(0, header.length + dataLength);
      await file.writeBytes(header, 0);
      await writeData(file);
    } finally {
      await file.close();
    }
    options.signal?.throwIfAborted();
    await replacement.commit({ durable, exclusive });
  } finally {
    await replacement.discard();
  }
}

/** Writes whole arrays, each at its position in the file, as one plan. */
export function writeWholeArrays(
  path: string,
  header: Uint8Array,
  placed: readonly { readonly array: NDArray; readonly position: number }[],
  options: RawWriteOptions,
): Promise<void> {
  const { stream, signal, onProgress } = options;
  const totalBytes = placed.reduce((sum, { array }) => sum + array.byteLength, 0);
  const inFileOrder = placed.toSorted((left, right) => left.position - right.position);
  function* steps(file: Storage): Generator<RegionStep> {
    for (const { array, position } of inFileOrder) {
      const { dtype, shape, byteLength } = array;
      if (byteLength > 0) yield writeStep({ file, position, dtype, shape }, array);
    }
  }
  return writeRawFile(path, { header, dataLength: totalBytes }, options, (file) =>
    namingAsync(
      `cannot write ${path}`,
      writePlan(steps(file), { totalBytes, stream, signal, onProgress }),
    ),
  );
}
