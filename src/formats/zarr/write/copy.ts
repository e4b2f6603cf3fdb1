/**
 * Copies a dataset or a group of any format into a draft: first all that can be refused, then the
 * work. An array of the same version of Zarr keeps its objects as they are.
 */
import { resolveSelection } from "../../../array/selection.js";
import { describeValue, invalidArgument } from "../../../base/arguments.js";
import { namingAsync } from "../../../base/error-context.js";
import { MillraceError } from "../../../base/errors.js";
import { MIB } from "../../../base/sizes.js";
import { Tally } from "../../../base/tally.js";
import { codingOf } from "../../../codecs/source-coding.js";
import type { Dataset } from "../../../dataset/dataset.js";
import type { Member } from "../../../dataset/group.js";
import { readBlocks } from "../../../dataset/read/blocks.js";
import { FILL_ATTRIBUTE } from "../../../dataset/values.js";
import { keyIn } from "../../../store/key-store.js";
import { hasKind, type NpyType } from "../../npy/descr.js";
import { originOf } from "../hierarchy.js";
import { prepareAttributes } from "./attributes.js";
import { copyObjects } from "./copy-objects.js";
import type { ZarrDraft } from "./draft.js";
import { hasOwnType } from "./element-type.js";
import { checkFits, valuesOf } from "./elements.js";
import { checkNodePath, isAtOrBelow } from "./names.js";
import { newArray } from "./new-array.js";
import { NodeDraft } from "./node.js";
import type { NumberWriter } from "./number-writer.js";
import type { CopyOptions, LayoutOptions } from "./options.js";
import { describesRecords } from "./record-type.js";

const BLOCK_SIZE = 64 * MIB;

interface NodeCopy {
  readonly path: string;
  readonly node: NodeDraft;
  readonly byteLength: number;
  readonly writeElements?: (tally: Tally) => Promise<void>;
}

/** Changes nothing, and gives the work. A group that is copied to the root is merged into it. */
export async function planCopy(
  draft: ZarrDraft,
  source: Member,
  top: string,
  options: CopyOptions,
): Promise<() => Promise<void>> {
  const isMerged = top === "" && source.kind === "group";
  const rootAttributes = isMerged ? await prepareAttributes(await source.attributes()) : undefined;
  const copies: NodeCopy[] = [];
  for await (const [path, member] of membersOf(source, top)) {
    options.signal?.throwIfAborted();
    if (isMerged && path === "") continue;
    if (isMerged ? !path.includes("/") : path === top)
      await draft.checkFree(path, options.overwrite);
    copies.push(await namingAsync(describeValue(member.path), planNode(draft, member, path)));
    checkSourceStays(draft, member, top);
  }
  return async () => {
    const tally = new Tally(
      copies.reduce((sum, { byteLength }) => sum + byteLength, 0),
      options,
    );
    if (rootAttributes) await draft.setPrepared("", rootAttributes);
    for (const { path, node, writeElements } of copies) {
      await draft.add(path, node, false, options.signal);
      await writeElements?.(tally);
    }
  };
}

async function* membersOf(source: Member, top: string): AsyncGenerator<[path: string, Member]> {
  yield [top, source];
  if (source.kind !== "group") return;
  const above = [top];
  for await (const { name, path, depth, link, object, sameAs, error } of source.walk()) {
    if (error) throw error;
    if (!object || (object.kind === "group" && sameAs !== undefined)) {
      const what = object ? "a second name of a group" : `a ${link.kind} link`;
      throw new MillraceError(
        "UNSUPPORTED",
        `${describeValue(path)} is ${what}, and Zarr has no links`,
      );
    }
    above[depth + 1] = checkNodePath(keyIn(above[depth], name));
    yield [above[depth + 1], object];
  }
}

/** On a server, what is replaced goes before the copy has been made. */
function checkSourceStays({ store }: ZarrDraft, member: Member, top: string): void {
  const origin = originOf(member);
  if (store.pathOf || !origin) return;
  const replaced = store.base && top !== "" ? `${store.name}/${top}` : store.name;
  if (isAtOrBelow(`${origin.store.name}/${origin.node.folder}`, replaced))
    throw invalidArgument("the copy would replace its own source");
}

async function planNode(draft: ZarrDraft, member: Member, path: string): Promise<NodeCopy> {
  if (member.kind === "datatype")
    throw new MillraceError("UNSUPPORTED", "Zarr has no named datatypes");
  if (member.kind === "group") {
    const node = NodeDraft.group(draft.version);
    node.setAttributes(await prepareAttributes(await member.attributes()));
    return { path, node, byteLength: 0 };
  }
  return (await planAsStored(draft, member, path)) ?? planByValues(draft, member, path);
}

async function planAsStored(
  draft: ZarrDraft,
  dataset: Dataset,
  path: string,
): Promise<NodeCopy | undefined> {
  const origin = originOf(dataset);
  if (origin?.node.version !== draft.version) return undefined;
  const [store, folder] = [origin.store, origin.node.folder];
  const node = await NodeDraft.read(store, folder, draft.version);
  if (node?.kind !== "array") return undefined;
  node.isChanged = true;
  const { byteLength } = dataset;
  const writeElements = async (tally: Tally): Promise<void> => {
    await copyObjects({ store, folder, node }, draft.store, path, tally.signal);
    await node.declareSeparator(store, folder);
    tally.count(byteLength);
  };
  return { path, node, byteLength, writeElements };
}

async function planByValues(draft: ZarrDraft, dataset: Dataset, path: string): Promise<NodeCopy> {
  const { shape, dtype, byteLength } = dataset;
  const type =
    hasOwnType(dataset.type) || (!dtype && describesRecords(dataset.type))
      ? dataset.wholeType
      : undefined;
  if (!shape || !(dtype || type || /^(\S+ )?string\b/.test(dataset.type))) {
    throw new MillraceError(
      "UNSUPPORTED",
      `Zarr has no ${shape ? dataset.type : "datasets without a shape"}`,
    );
  }
  const [dims, attributes] = [
    await dataset.dims(),
    await prepareAttributes(await dataset.attributes()),
  ];
  // In version 2 xarray would take it for a mark of missing values.
  const keepsFill = draft.version === 3 || (!dims.some(Boolean) && !attributes.has(FILL_ATTRIBUTE));
  const fillValue = keepsFill ? (dataset.fillValue ?? undefined) : undefined;
  const request = {
    ...layoutOf(dataset),
    shape,
    dtype: dtype ?? "string",
    type,
    dims,
    fillValue,
    attributes,
  } as const;
  const node = newArray(draft.version, request);
  const writeElements = dtype
    ? (tally: Tally) => copyNumbers(draft, dataset, path, tally)
    : async (tally: Tally): Promise<void> => {
        const strings = hasKind(node.parse().type as NpyType, "string") ? "bytes" : "text";
        const elements = valuesOf(await dataset.values({ strings, signal: tally.signal }), shape);
        await checkFits(node.parse().type, elements);
        await draft.writeWhole(path, elements, { signal: tally.signal });
        tally.count(byteLength);
      };
  return { path, node, byteLength, writeElements };
}

function layoutOf({ chunks, filters }: Dataset): LayoutOptions {
  const { compression, level, shuffle } = codingOf(filters);
  return { chunks, compression, level, shuffle: compression && shuffle };
}

async function copyNumbers(
  draft: ZarrDraft,
  dataset: Dataset,
  path: string,
  tally: Tally,
): Promise<void> {
  const writer = (await draft.writerAt(path)) as NumberWriter;
  const { signal } = tally;
  const { dtype } = dataset.numericArray();
  const options = { dtype, blockSize: BLOCK_SIZE, unit: writer.unit, signal };
  for await (const { array, offsets } of readBlocks(
    dataset,
    resolveSelection(undefined, writer.shape),
    options,
  )) {
    await writer.writeBlock(
      { memory: array.buffer, shape: array.shape, offsets },
      tally.share(array.byteLength),
    );
  }
}
