/** A group: finds objects by path, and lists and walks its links. */
import { invalidArgument } from "../../base/arguments.js";
import { MillraceError } from "../../base/errors.js";
import { mapInTurns } from "../../base/in-turns.js";
import { isOverdue, pace } from "../../base/pacing.js";
import { Dataset } from "./dataset.js";
import { checkLimit } from "./limits.js";
import { parseDatatype } from "./messages/datatype.js";
import { type Link, listLinks } from "./messages/link.js";
import { Hdf5Object, NamedDatatype } from "./object.js";
import { OpenFiles, type OpenOptions } from "./open-files.js";
import { absolutePath, kindOf, type Location, resolvePath, rootOf } from "./paths.js";
import { openStoredDataset } from "./stored-dataset.js";
import { Reference } from "./values/reference.js";

export type Member = Group | Dataset | NamedDatatype;

export type LinkInfo =
  | { readonly kind: "hard" }
  | { readonly kind: "soft"; readonly target: string }
  | { readonly kind: "external"; readonly file: string; readonly target: string }
  | { readonly kind: "user-defined" };

export interface WalkEntry {
  readonly path: string;
  readonly name: string;
  /** 0 for a member of the group that is walked. */
  readonly depth: number;
  readonly link: LinkInfo;
  /** What a hard link leads to, unless there is an `error`. Other links are not followed. */
  readonly object?: Member;
  /** If the walk has met the object before, the path that it had then. */
  readonly sameAs?: string;
  /** Why the object, or a group's list of members, cannot be read. */
  readonly error?: MillraceError;
}

export class Group extends Hdf5Object {
  readonly kind = "group";

  /** The names of the members: in order of creation if the group records it, else sorted. */
  async keys(): Promise<string[]> {
    return mapInTurns(await this.#links(), ({ name }) => name);
  }

  /** Whether a path leads to an object. A dangling link does not. */
  has(path: string): Promise<boolean> {
    return this.#at(path, async () => true).catch((error) => {
      if (error instanceof MillraceError && error.code === "NOT_FOUND") return false;
      throw error;
    });
  }

  /** The object at a path, which is relative to this group unless it starts with "/". */
  get(path: string | Reference): Promise<Member> {
    return this.#at(path, openMember);
  }

  group(path: string | Reference): Promise<Group> {
    return this.#at(path, async (location, fullPath) => {
      const kind = kindOf(await location.file.metadata.header(location.address));
      if (kind !== "group") throw invalidArgument(`it is a ${kind}, not a group`);
      return new Group(location, fullPath);
    });
  }

  dataset(path: string | Reference): Promise<Dataset> {
    return this.#at(path, openDataset);
  }

  /** Every link below this group, depth first. It enters each group once, so it ends on cycles. */
  async *walk(): AsyncGenerator<WalkEntry, void> {
    const firstPaths = new Map([[this.location.address, this.path]]);
    const levels = [{ group: this as Group, links: (await this.#links()).reverse() }];
    for (let level = levels.at(-1); level; level = levels.at(-1)) {
      // Soft links, and links to one object, are walked without a read that would give way.
      if (isOverdue()) await pace();
      const link = level.links.pop();
      if (!link) {
        levels.pop();
        continue;
      }
      const { entry, links } = await level.group.#visit(link, levels.length - 1, firstPaths);
      yield entry;
      if (links) levels.push({ group: entry.object as Group, links: links.reverse() });
    }
  }

  /** Gives `links` for a group that is to be entered. */
  async #visit(
    link: Link,
    depth: number,
    firstPaths: Map<number, string>,
  ): Promise<{ entry: WalkEntry; links?: Link[] }> {
    const { name } = link;
    const path = `${this.path === "/" ? "" : this.path}/${name}`;
    const entry = { path, name, depth, link: describeLink(link) };
    if (link.kind !== "hard") return { entry };
    const sameAs = firstPaths.get(link.address);
    if (sameAs === undefined) firstPaths.set(link.address, path);
    try {
      const open = () => {
        checkLimit("groupDepth", depth + 1);
        return openMember({ file: this.location.file, address: link.address }, path);
      };
      const object = await this.operate(undefined, () => open, path);
      if (sameAs !== undefined) return { entry: { ...entry, object, sameAs } };
      const links = object instanceof Group ? await object.#links() : undefined;
      return { entry: { ...entry, object }, links };
    } catch (error) {
      if (!(error instanceof MillraceError) || error.code === "DISPOSED") throw error;
      return { entry: { ...entry, error } };
    }
  }

  #links(): Promise<Link[]> {
    const { file, address } = this.location;
    return this.operate(undefined, () => async () => listLinks(await file.links(address)));
  }

  async #at<Result>(
    target: string | Reference,
    open: (location: Location, path: string) => Promise<Result>,
  ): Promise<Result> {
    const isReference = target instanceof Reference;
    const path = isReference ? `(object at ${target.address})` : absolutePath(target, this.path);
    const locate = () =>
      isReference ? target.locate(this.location.file) : resolvePath(this.location, target);
    return this.operate(undefined, () => async () => open(await locate(), path), path);
  }
}

/** An open file, which is also its root group. */
export class Hdf5File extends Group {
  /** @internal */
  static async open(path: string, options: OpenOptions): Promise<Hdf5File> {
    return new Hdf5File(rootOf(await OpenFiles.openFirst(path, options)), "/");
  }

  /** Closes it and every file that it has led to, once the reads under way have finished. */
  close(): Promise<void> {
    return this.location.file.others.close();
  }

  [Symbol.asyncDispose](): Promise<void> {
    return this.close();
  }
}

async function openDataset(location: Location, path: string): Promise<Dataset> {
  return new Dataset(location, path, await openStoredDataset(location));
}

async function openMember(location: Location, path: string): Promise<Member> {
  const { metadata } = location.file;
  const header = await metadata.header(location.address);
  const kind = kindOf(header);
  if (kind === "group") return new Group(location, path);
  if (kind === "dataset") return openDataset(location, path);
  const type = parseDatatype(await metadata.requiredMessage(header, "datatype"));
  return new NamedDatatype(location, path, type);
}

function describeLink(link: Link): LinkInfo {
  if (link.kind === "soft") return { kind: link.kind, target: link.target };
  if (link.kind === "external") return { kind: link.kind, file: link.file, target: link.target };
  return { kind: link.kind };
}
