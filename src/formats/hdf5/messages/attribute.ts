/** Attribute messages, versions 1 to 3, from an object's header or its dense storage. */

import { byteLengthOf, type Shape } from "../../../array/shape.js";
import { sortInTurns } from "../../../base/in-turns.js";
import { isOverdue, pace } from "../../../base/pacing.js";
import { alignUp } from "../../../base/sizes.js";
import { listLimiter } from "../limits.js";
import { type Cursor, decodeName, type StoredName } from "../metadata/cursor.js";
import { openDenseStorage } from "../metadata/dense-storage.js";
import type { FileMetadata } from "../metadata/file-metadata.js";
import { MESSAGE_IS_SHARED, type ObjectHeader } from "../metadata/object-header.js";
import { parseDataspace } from "./dataspace.js";
import { type Datatype, parseDatatype } from "./datatype.js";
import { compareNames } from "./link.js";

export interface AttributeContent {
  readonly type: Datatype;
  readonly shape: Shape | null;
  readonly data: Cursor;
}

/** Only the name is parsed at first, so that one unreadable attribute does not hide the others. */
export interface StoredAttribute extends StoredName {
  content(): Promise<AttributeContent>;
}

const TYPE_IS_SHARED = 0x01;
const SPACE_IS_SHARED = 0x02;
const HEAP_ID_SIZE = 8;

/** Sorted by name. */
export async function listAttributes(
  metadata: FileMetadata,
  header: ObjectHeader,
): Promise<StoredAttribute[]> {
  const attributes: StoredAttribute[] = [];
  const limited = listLimiter();
  const add = (message: Cursor) => attributes.push(parseAttribute(metadata, limited(message)));
  for (const message of header.all("attribute")) {
    if (isOverdue()) await pace();
    add(await metadata.bodyOf(message));
  }
  const info = header.first("attribute info");
  const dense = info && (await openDenseStorage(metadata.source, info.body, "attributes"));
  if (dense) {
    for (const record of await dense.records()) {
      if (isOverdue()) await pace();
      const id = record.part(HEAP_ID_SIZE);
      const message =
        record.uint(1) & MESSAGE_IS_SHARED
          ? metadata.sharedObject("attribute", id)
          : dense.heap.object(id, "attribute message");
      add(await message);
    }
  }
  return sortInTurns(attributes, compareNames);
}

function parseAttribute(metadata: FileMetadata, message: Cursor): StoredAttribute {
  const version = message.version(1, 3);
  const flags = message.uint(1) & (version === 1 ? 0 : 0xff);
  const [nameSize, typeSize, spaceSize] = message.list(3, () =>
    alignUp(message.uint(2), version === 1 ? 8 : 1),
  );
  if (version === 3) message.skip(1);
  const { name, nameBytes } = decodeName(message.part(nameSize).terminated());

  async function content(): Promise<AttributeContent> {
    const rest = message.fork();
    const field = (name: "datatype" | "dataspace", size: number, sharedFlag: number) =>
      metadata.bodyOf({ name, isShared: (flags & sharedFlag) !== 0, body: rest.part(size) });
    const type = parseDatatype(await field("datatype", typeSize, TYPE_IS_SHARED));
    const space = parseDataspace(await field("dataspace", spaceSize, SPACE_IS_SHARED));
    const data = rest.part(space ? byteLengthOf(space.shape, type.size) : 0);
    return { type, shape: space?.shape ?? null, data };
  }
  return { name, nameBytes, content };
}
