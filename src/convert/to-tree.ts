/** A target with groups, dimensions and chunks, through the interface that all such writers share. */
import { isUtf8 } from "node:buffer";
import type { DType } from "../array/dtype.js";
import type { Scalar } from "../array/elements.js";
import type { Shape } from "../array/shape.js";
import { describeValue } from "../base/arguments.js";
import { naming, namingAsync } from "../base/error-context.js";
import type { Member } from "../dataset/group.js";
import type { LoadedBlock } from "../dataset/read/blocks.js";
import { FILL_ATTRIBUTE, type Value } from "../dataset/values.js";
import type { DatasetLabels, FormatWriter } from "../dataset/write/format-writer.js";
import { decodeText } from "../formats/text.js";
import {
  type AttributeAdapter,
  attributesFor,
  castAsData,
  coordinatesAttribute,
} from "./attributes.js";
import { type Conversion, isNumeric, type NumericSubset, unlessRefused } from "./conversion.js";
import type { SourceEntry } from "./entries.js";
import { inOrder, type NetcdfLayout } from "./netcdf-layout.js";
import { byteLengthOf, type Subset } from "./subsets.js";
import { holdsReferences, RECODED, type ReadableAttribute } from "./types.js";

/** How a target stores the elements of a dataset. */
export interface StoredType {
  /** For numbers. It has the size of the subset's. */
  readonly dtype?: DType;
  /** For what is more than its dtype: in the words of `dataset.type`, or the path of a named type. */
  readonly type?: string;
  /** They tell readers what the type would have. The source's own take precedence. */
  readonly attributes?: readonly ReadableAttribute[];
  readonly change?: string;
}

/** What differs between the formats. */
export interface TreeFormat<Storing> {
  /** For messages. */
  readonly name: string;
  readonly writer: FormatWriter<Storing & { readonly type?: string; readonly shape?: Shape }>;
  /** Gives the reason if the format has no such type. */
  typeFor(subset: Subset): StoredType | string;
  /** Fails only for a mistake in the caller's options. `fill` is what unwritten elements read as. */
  storingFor(subset: Subset, fill: Scalar | undefined): Storing & DatasetLabels;
  readonly adaptAttribute: AttributeAdapter;
  addLayout(layout: NetcdfLayout): Promise<void>;
}

export async function writeTree<Storing>(
  conversion: Conversion,
  format: TreeFormat<Storing>,
  layout: NetcdfLayout | undefined,
): Promise<void> {
  const { request, entries, subsets } = conversion;
  try {
    conversion.setTotal(subsets);
    const writer = new EntryWriter(conversion, format);
    if (layout) {
      const types = new Set(layout.types.map(({ path }) => path));
      const ordered = inOrder(entries, layout).filter(({ path }) => !types.has(path));
      // The layout would make the groups that it needs, and so change their order.
      await writer.writeAll(ordered.filter(({ object }) => object?.kind === "group"));
      await format.addLayout(layout);
      await writer.writeAll(ordered.filter(({ object }) => object?.kind !== "group"));
    } else {
      await writer.writeAll(entries);
    }
    await format.writer.commit(request.signal);
  } finally {
    await format.writer.discard();
  }
}

class EntryWriter<Storing> {
  readonly #conversion: Conversion;
  readonly #format: TreeFormat<Storing>;

  constructor(conversion: Conversion, format: TreeFormat<Storing>) {
    this.#conversion = conversion;
    this.#format = format;
  }

  async writeAll(entries: readonly SourceEntry[]): Promise<void> {
    for (const entry of entries) {
      this.#conversion.request.signal?.throwIfAborted();
      await this.#write(entry);
    }
  }

  async #write(entry: SourceEntry): Promise<void> {
    const [conversion, { name: format, writer }] = [this.#conversion, this.#format];
    const { object, sameAs, name } = entry;
    if (!object) return conversion.skipUnopened(entry, format);
    if (object.kind === "datatype")
      return conversion.leaveOut(entry, "named datatypes are not converted");
    if (object.kind === "dataset") return this.#writeDataset(entry, conversion.subsetOf(object));
    if (sameAs !== undefined)
      return conversion.leaveOut(entry, `it is the same group as ${describeValue(sameAs)}`);
    const create = () => writer.createGroup(name || "/").then(() => true);
    if (!(await unlessRefused(create, (reason) => conversion.leaveOut(entry, reason)))) return;
    await this.#setAttributes(object, name || "/", await this.#attributesOf(object));
  }

  async #writeDataset(entry: SourceEntry, subset: Subset): Promise<void> {
    const [conversion, format] = [this.#conversion, this.#format];
    const { source } = subset;
    if (source.shape === null) return conversion.leaveOut(entry, "it has a null dataspace");
    const stored = holdsReferences(source)
      ? "its references would point to nothing"
      : format.typeFor(subset);
    if (typeof stored === "string") return conversion.loseValues(entry, stored);
    const obstacle = await conversion.obstacleToReading(subset);
    if (obstacle) return conversion.loseValues(entry, obstacle);
    const attributes = await this.#attributesOfSubset(subset, stored);
    // A writer takes this one for the fill value, which has to be known before any chunk.
    const attrs = attributes.filter(({ name }) => name === FILL_ATTRIBUTE);
    const fill = attrs.length > 0 ? undefined : await fillOf(subset);
    const options = {
      ...naming(this.#contextOf(entry), () => format.storingFor(subset, fill)),
      attrs,
    };
    const isWritten = isNumeric(subset)
      ? await this.#writeNumbers(entry, subset, stored, options)
      : await this.#writeValues(entry, subset, stored, options);
    if (!isWritten) return;
    const path = pathOf(entry.name);
    conversion.record(subset, path);
    if (path !== entry.name && path !== `/${entry.name}`) {
      conversion.noteChange(entry, `${format.name} reads its name as ${describeValue(path)}`);
    }
    if (stored.change) conversion.noteChange(entry, stored.change);
    await this.#setAttributes(
      source,
      path,
      attributes.filter((each) => !attrs.includes(each)),
    );
  }

  /** Gives whether it could be written. */
  async #writeNumbers(
    entry: SourceEntry,
    subset: NumericSubset,
    stored: StoredType,
    options: Storing & DatasetLabels,
  ): Promise<boolean> {
    const conversion = this.#conversion;
    const { dtype = subset.dtype, type } = stored;
    const declare = () =>
      this.#format.writer.declare(entry.name, {
        ...options,
        shape: subset.shape,
        dtype,
        type,
      });
    const dataset = await unlessRefused(declare, (reason) => conversion.loseValues(entry, reason));
    if (!dataset) return false;
    const { signal } = conversion.request;
    const write = ({ array, offsets }: LoadedBlock): Promise<void> => {
      const block = { memory: array.buffer, shape: array.shape, offsets };
      return namingAsync(this.#contextOf(entry), dataset.writeBlock(block, { signal }));
    };
    await conversion.copy(subset, write, dataset.unit);
    return true;
  }

  /** What is not numbers passes through memory whole, as JavaScript values. */
  async #writeValues(
    entry: SourceEntry,
    subset: Subset,
    { type }: StoredType,
    options: Storing & DatasetLabels,
  ): Promise<boolean> {
    const conversion = this.#conversion;
    const lose = (reason: string): undefined => conversion.loseValues(entry, reason);
    const { source, picks: select, shape } = subset;
    // Reading as text would recode a string that is not UTF-8. NumPy's Unicode has no such risk.
    const strings = /(?<!unicode )\bstring\b/.test(source.wholeType) ? "bytes" : "text";
    const read = () => source.values({ select, strings, signal: conversion.request.signal });
    let values = await unlessRefused(read, lose);
    if (!values) return false;
    if (type === "string" && strings === "bytes") {
      const items = values as Uint8Array[];
      if (!items.every((bytes) => isUtf8(bytes))) conversion.loseValues(entry, RECODED, "changed");
      values = items.map(decodeText);
    }
    const write = async (): Promise<boolean> => {
      await this.#format.writer.writeValues(entry.name, values as Value, {
        ...options,
        type,
        shape,
      });
      return true;
    };
    conversion.advance(byteLengthOf(subset));
    return (await unlessRefused(write, lose)) ?? false;
  }

  #attributesOf(object: Member): Promise<ReadableAttribute[]> {
    return attributesFor(this.#conversion, object, this.#format.adaptAttribute);
  }

  async #attributesOfSubset(subset: Subset, stored: StoredType): Promise<ReadableAttribute[]> {
    const adapt = (attribute: ReadableAttribute) =>
      this.#format.adaptAttribute(attribute).attribute;
    const coordinates = await coordinatesAttribute(this.#conversion, subset);
    const all = [
      ...(stored.attributes ?? []).map(adapt),
      ...(await this.#attributesOf(subset.source)),
      ...(coordinates ? [adapt(coordinates)] : []),
    ];
    return [...new Map(all.map((attribute) => [attribute.name, attribute])).values()];
  }

  /** A call that is refused changes nothing, so each is then tried on its own. */
  async #setAttributes(
    object: Member,
    name: string,
    attributes: readonly ReadableAttribute[],
  ): Promise<void> {
    if (attributes.length === 0) return;
    const set = () => this.#format.writer.setAttributes(name, attributes).then(() => true);
    const [{ name: attribute }, ...others] = attributes;
    const refuse = (reason: string): undefined =>
      others.length > 0
        ? undefined
        : this.#conversion.leaveOut({ path: object.path, attribute }, reason);
    if ((await unlessRefused(set, refuse)) || others.length === 0) return;
    for (const each of attributes) await this.#setAttributes(object, name, [each]);
  }

  #contextOf({ name }: SourceEntry): string {
    return `cannot write ${describeValue(name)} to ${this.#conversion.request.target}`;
  }
}

/** Every element is written, so a fill value that a new dtype cannot hold is not missed. */
async function fillOf({ source: { fillValue }, dtype }: Subset): Promise<Scalar | undefined> {
  if (fillValue === null || !dtype) return undefined;
  return unlessRefused(
    () => castAsData(fillValue, dtype),
    () => undefined,
  );
}

/** The name of a tensor need not be a tidy path. */
function pathOf(name: string): string {
  const names = name.split("/").filter((each) => each !== "" && each !== ".");
  return `/${names.join("/")}`;
}
