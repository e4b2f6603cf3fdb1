/** A file on its way to replacing a target, with its parts. Until `commit`, the target is untouched. */
import { basename, dirname } from "node:path";
import { checkFlag } from "../../../base/arguments.js";
import { systemCall } from "../../../base/errors.js";
import { PERMISSION_BITS, Replacement, syncFolder } from "../../../io/replacement.js";
import { type FileOptions, Storage } from "../../../io/storage.js";
import { FileBuilder } from "./file-builder.js";
import { type Claim, encodeStamp, Generations } from "./generations.js";
import { type Layout, withRowCount } from "./layout.js";
import { joinPath, splitPath } from "./names.js";
import { checkReplaceable } from "./overwrite.js";
import type { Part } from "./parts.js";

export interface CreateOptions extends FileOptions {
  /** Replace the file whatever it holds. The default is false. */
  readonly overwrite?: boolean;
  /** Sync, so that the result survives a power cut. The default is true. */
  readonly durable?: boolean;
}

/** Fails if the target must not be replaced, and gives whether nothing may be there. */
type Permission = () => Promise<{ exclusive: boolean }>;

export class Draft {
  readonly file: FileBuilder;
  readonly durable: boolean;
  /** How its parts are to be opened too. */
  readonly fileOptions: FileOptions;
  readonly #replacement: Replacement;
  readonly #generations: Generations;
  readonly #askPermission: Permission;
  #claim: Claim | undefined;
  #partCount = 0;

  private constructor(
    replacement: Replacement,
    storage: Storage,
    { durable, ...fileOptions }: FileOptions & { durable: boolean },
    askPermission: Permission,
  ) {
    this.file = new FileBuilder(storage);
    this.durable = durable;
    this.fileOptions = fileOptions;
    this.#replacement = replacement;
    this.#generations = new Generations(replacement.target);
    this.#askPermission = askPermission;
  }

  /** Without `overwrite`, the only file that may be there is one with just `replaceableDataset`. */
  static async begin(
    path: string,
    options: CreateOptions = {},
    replaceableDataset?: string,
  ): Promise<Draft> {
    const overwrite = checkFlag("overwrite", options.overwrite, false);
    const durable = checkFlag("durable", options.durable, true);
    const replacement = await Replacement.begin(path);
    const askPermission: Permission = async () => ({
      exclusive: !overwrite && !(await checkReplaceable(replacement.target, replaceableDataset)),
    });
    try {
      await askPermission();
      await new Generations(replacement.target).removeLeftovers();
      const { route, direct } = options;
      const storage = await Storage.open(replacement.temporaryPath, "r+", { route, direct });
      return new Draft(replacement, storage, { durable, route, direct }, askPermission);
    } catch (error) {
      await replacement.discard();
      throw error;
    }
  }

  /** Other processes may write data here, through descriptors of their own. */
  get temporaryPath(): string {
    return this.#replacement.temporaryPath;
  }

  /** Adds a virtual dataset, and gives the parts to write. A count of no rows gets no part. */
  async declareParts(path: string, layout: Layout, rowCounts: readonly number[]): Promise<Part[]> {
    this.file.checkFree(path);
    const name = joinPath(splitPath(path));
    const { handle, target } = this.#replacement;
    const mode = (await systemCall(`cannot write ${target}`, handle.stat())).mode & PERMISSION_BITS;
    this.#claim ??= await this.#generations.claimNew();
    const parts: Part[] = [];
    let rowOffset = 0;
    for (const rowCount of rowCounts.filter((count) => count > 0)) {
      const partPath = this.#generations.partPath(this.#claim.generation, this.#partCount++);
      parts.push({ path: partPath, mode, name, layout: withRowCount(layout, rowCount), rowOffset });
      rowOffset += rowCount;
    }
    const sources = parts.map((part) => ({
      fileName: basename(part.path),
      datasetName: name,
      rowOffset: part.rowOffset,
      shape: part.layout.shape,
    }));
    this.file.declareVirtual(path, layout, sources);
    return parts;
  }

  /** Makes the draft the target, and removes the old target's parts. On failure it is discarded. */
  async commit(signal?: AbortSignal): Promise<void> {
    const { durable } = this;
    try {
      await this.file.finish(this.#claim && encodeStamp(this.#claim.generation));
      // The long wait comes before other writers of the target have to wait for us.
      if (durable) await this.file.storage.sync();
      if (durable && this.#claim) await syncFolder(dirname(this.#replacement.target));
      await this.file.storage.close();
      await this.#generations.replace(async () => {
        // The target may have changed while we were writing.
        const { exclusive } = await this.#askPermission();
        signal?.throwIfAborted();
        await this.#replacement.commit({ durable, exclusive });
      });
    } finally {
      await this.discard();
    }
  }

  /** Removes the draft and its parts. After `commit` it does nothing. */
  async discard(): Promise<void> {
    const claim = this.#claim;
    this.#claim = undefined;
    await this.file.storage.close().catch(() => undefined);
    await claim?.settle();
    await this.#replacement.discard();
  }
}
