/**
 * Builds one HDF5 file: in an empty, open file, or on top of a copy of an old one. Data is written
 * as it comes, most metadata at the end, and the superblock last. It takes one call at a time.
 *
 * A `plan` call fails if the change is to be refused, and gives the work that makes it.
 */
import { describeValue, invalidArgument } from "../../../base/arguments.js";
import { namingAsync } from "../../../base/error-context.js";
import { MillraceError } from "../../../base/errors.js";
import type { FileScope } from "../../../dataset/scope.js";
import { FILL_ATTRIBUTE } from "../../../dataset/values.js";
import type { Work } from "../../../dataset/write/call-queue.js";
import type { Storage } from "../../../store/local/storage.js";
import { MARKS } from "../../netcdf4/recognize.js";
import type { Datatype } from "../messages/datatype.js";
import type { OpenFile } from "../open-files.js";
import { STAMP_LENGTH } from "../part-names.js";
import { DatasetBuilder, type DatasetDefinition } from "./dataset-builder.js";
import { isStandIn } from "./dimensions/dimension.js";
import { checkDims, Dimensions } from "./dimensions/dimensions.js";
import { setText, withoutScaleAttributes } from "./dimensions/scale-attributes.js";
import { FileBody } from "./file-body.js";
import { checkSuitNetcdf, fillAndAttributes, type Labels, withTypedFill } from "./labels.js";
import { type ChosenLayout, withMaxShape } from "./layout.js";
import { FileSpace } from "./metadata/file-space.js";
import { ORDER } from "./metadata/object-header.js";
import { encodeSuperblock, SUPERBLOCK_LENGTH } from "./metadata/superblock.js";
import { checkObjectPath, splitPath } from "./names.js";
import { CopiedObjects } from "./tree/copied-objects.js";
import { type LoadObject, ObjectTree } from "./tree/object-tree.js";
import { storeObjects } from "./tree/store-objects.js";
import { TreeObject } from "./tree/tree-object.js";
import type { PreparedAttributes } from "./values/attributes.js";
import type { EncodedValues } from "./values/encoder.js";
import { type AnyReference, NewReference } from "./values/new-reference.js";
import { numericType } from "./values/types.js";

/** The file that an edit starts from, whose bytes the builder's file has already. */
export interface OldFile {
  /** The file itself, and the copy that is changed. One object serves as both unless it has parts. */
  readonly original: OpenFile;
  readonly copy: OpenFile;
  readonly scope: FileScope;
  readonly space: FileSpace;
  readonly root: TreeObject;
  readonly load: LoadObject;
  /** Updates the superblock for what has been added. */
  finish(body: FileBody, root: TreeObject): Promise<void>;
}

export interface DatasetPlan {
  /** Its dimensions may have changed its layout. */
  readonly definition: DatasetDefinition;
  add(): Promise<TreeObject>;
}

/** The attribute by which readers tell netCDF-4 from other HDF5. */
const NETCDF_MARK = { name: "_NCProperties", text: "version=2,millrace=1" };

export class FileBuilder {
  readonly body: FileBody;
  readonly tree: ObjectTree;
  readonly dimensions: Dimensions;
  readonly copies: CopiedObjects;
  readonly old: OldFile | undefined;
  /** It is to be netCDF-4 even if no dataset has dimensions. */
  isNetcdf = false;
  /** Its groups record the order of creation, without which netCDF's library cannot add to it. */
  recordsOrder = false;

  constructor(storage: Storage, old?: OldFile) {
    const space = old?.space ?? new FileSpace(SUPERBLOCK_LENGTH + STAMP_LENGTH);
    this.body = new FileBody(storage, space);
    this.tree = new ObjectTree(space, old);
    this.dimensions = new Dimensions(this.body, this.tree);
    this.copies = new CopiedObjects(this.tree, old?.original);
    this.old = old;
  }

  get storage(): Storage {
    return this.body.storage;
  }

  /** Whether nothing has a place in it yet, so that a user block can still go before all. */
  get isBlank(): boolean {
    const { base, end } = this.body.space;
    return base === 0 && end === SUPERBLOCK_LENGTH + STAMP_LENGTH;
  }

  /** Adds a dataset of numbers. Contiguous data has its position at once. */
  async declare(path: string, layout: ChosenLayout, labels: Labels = {}): Promise<DatasetBuilder> {
    const { add } = await this.planDataset(
      path,
      { ...layout, type: numericType(layout.dtype) },
      labels,
    );
    return (await add()).data as DatasetBuilder;
  }

  async planDataset(path: string, given: DatasetDefinition, labels: Labels): Promise<DatasetPlan> {
    const { type, shape, mappingsId } = given;
    const { grows, namedType } = labels;
    const { replaced, vacate } = await this.planPlace(path, labels.overwrite, "dataset");
    const dims = labels.dims === undefined ? undefined : checkDims(labels.dims, shape.length);
    const axes = await this.dimensions.plan(path, { ...given, dims, grows, replaced });
    const layout = mappingsId || !axes ? given : withMaxShape(given, axes.maxShape, type.size);
    const variable = axes && { canGrow: grows === true || axes.maxShape.includes(Infinity) };
    const { fill, attributes: stated } = fillAndAttributes(type, labels, variable);
    const attributes = await this.#suitAttributes(stated, type, axes !== undefined);
    if (fill) await this.resolve(fill);
    const definition = { ...given, ...layout };
    const add = async (): Promise<TreeObject> => {
      await vacate();
      const object = new TreeObject("dataset");
      const bytes = fill && (await this.body.complete(fill.elements));
      object.data = new DatasetBuilder(this.body, { ...definition, fill: { bytes } });
      object.namedType = namedType;
      namedType?.addLinks(1);
      await this.tree.add(path, object);
      await axes?.attach(object);
      await object.data.allocate();
      await this.#setAttributes(object, attributes);
      return object;
    };
    return { definition, add };
  }

  /**
   * Checks that a new object can have the path, and `vacate` frees it. A dataset may always take
   * the place of a dimension's stand-in.
   */
  async planPlace(
    path: string,
    overwrite?: boolean,
    kind?: TreeObject["kind"],
  ): Promise<{ replaced?: TreeObject; vacate: Work }> {
    const found = await this.tree.find(checkObjectPath(path));
    const replaced = found instanceof TreeObject ? found : undefined;
    if (!found) return { vacate: async () => undefined };
    if (overwrite || (kind === "dataset" && replaced && (await isStandIn(replaced)))) {
      return { replaced, vacate: await this.planDelete(path) };
    }
    throw new MillraceError("EXISTS", `a ${replaced?.kind ?? "link"} of that name exists`);
  }

  async planDelete(path: string): Promise<Work> {
    if (!(await this.tree.find(checkObjectPath(path)))) await this.tree.get(path);
    return async () => this.dimensions.forget(await this.tree.remove(path));
  }

  /** It does nothing if the group is there. */
  async planGroup(path: string): Promise<Work> {
    const found = await this.tree.find(path);
    if (!(found instanceof TreeObject && found.kind === "group")) await this.planPlace(path);
    return async () => void (await this.tree.ensureGroup(splitPath(path)));
  }

  /** Adds or replaces attributes. Where there is no object yet, it makes a group. */
  async planAttributes(path: string, stated: PreparedAttributes): Promise<Work> {
    const found = (await this.tree.find(path)) && (await this.tree.get(path));
    await found?.attributes();
    const hasDims = found !== undefined && this.dimensions.has(found);
    const type = stated.has(FILL_ATTRIBUTE) ? await found?.elementType() : undefined;
    const attributes = await this.#suitAttributes(stated, type, hasDims);
    return async () =>
      this.#setAttributes(found ?? (await this.tree.ensureGroup(splitPath(path))), attributes);
  }

  /** Whether it is netCDF-4 already, as a file that is edited or has been copied whole can be. */
  async hasNetcdfMark(): Promise<boolean> {
    const attributes = await this.tree.root.attributes();
    return MARKS.some((name) => attributes.has(name));
  }

  /** Gives the references among some values their addresses in this file. */
  async resolve({ references }: EncodedValues): Promise<void> {
    for (const { reference, elements, offset } of references) {
      elements.setAddress(offset, await this.#addressOf(reference));
    }
  }

  /** Writes what makes the file an HDF5 file. `stamp` goes right after a new superblock. */
  async finish(stamp: Uint8Array = new Uint8Array(STAMP_LENGTH)): Promise<void> {
    const { body, tree, old } = this;
    this.copies.checkExpectedWereCopied();
    await this.dimensions.finish();
    const isNetcdf = this.#hasNetcdfRules;
    if (isNetcdf && !old && !(await tree.root.attributes()).has(NETCDF_MARK.name)) {
      await setText(tree.root, NETCDF_MARK.name, NETCDF_MARK.text);
    }
    const order = isNetcdf || this.recordsOrder ? ORDER.both : (old?.root.linkOrder ?? ORDER.none);
    const root = await storeObjects(body, tree, order);
    body.heap.close();
    await body.writeMetadata();
    if (old) return old.finish(body, tree.root);
    const { base, end } = body.space;
    await this.storage.writeBytes(Buffer.concat([encodeSuperblock(base, root, end), stamp]), base);
  }

  /** Gives a caller's attributes as they are to be stored. `type` is that of their dataset. */
  async #suitAttributes(
    stated: PreparedAttributes,
    type: Datatype | undefined,
    hasDims: boolean,
  ): Promise<PreparedAttributes> {
    if (stated.size === 0) return stated;
    let attributes = withoutScaleAttributes(stated, hasDims);
    if (hasDims || this.#hasNetcdfRules || (await this.hasNetcdfMark())) {
      checkSuitNetcdf(attributes);
      attributes = withTypedFill(attributes, type);
    }
    for (const [name, value] of attributes) {
      if (value.references.length === 0) continue;
      const advice = name === "DIMENSION_LIST" ? ", which dims can stand in for" : "";
      await namingAsync(`attribute ${describeValue(name)}${advice}`, this.resolve(value));
    }
    return attributes;
  }

  async #setAttributes(object: TreeObject, attributes: PreparedAttributes): Promise<void> {
    const setAll = async (): Promise<void> => {
      for (const [name, value] of attributes) {
        await object.setAttribute(name, value);
        await this.body.flushAndYield();
      }
    };
    await (attributes.has("DIMENSION_LIST") ? this.dimensions.reattach(object, setAll) : setAll());
  }

  get #hasNetcdfRules(): boolean {
    return this.isNetcdf || this.dimensions.areUsed;
  }

  async #addressOf(reference: AnyReference): Promise<number> {
    if (reference instanceof NewReference) return reference.addressIn(this);
    const { target } = reference;
    const object = target.fileName === undefined && (await this.copies.find(target));
    if (object) return this.tree.addressOf(object);
    const subject = `a reference points into ${describeValue(target.fileName ?? target.file.name)}`;
    throw invalidArgument(`${subject}, to an object that has not been copied to this file`);
  }
}
