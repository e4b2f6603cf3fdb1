/** Global heap collections, which hold variable-length data and the mappings of virtual datasets. */
import { alignUp } from "../../../base/sizes.js";
import type { Cursor } from "./cursor.js";
import type { MetadataSource } from "./source.js";

export interface GlobalHeapId {
  readonly address: number;
  readonly index: number;
}

export interface HeapCollection {
  object(index: number, structure: string): Cursor;
}

const STRUCTURE = "global heap collection";
const ALIGNMENT = 8;
const FREE_SPACE_INDEX = 0;

/** Gives null for an ID that points nowhere, as that of an element never written does. */
export function parseGlobalHeapId(cursor: Cursor): GlobalHeapId | null {
  const [address, index] = [cursor.optionalAddress(), cursor.uint(4)];
  return address ? { address, index } : null;
}

export async function readHeapCollection(
  source: MetadataSource,
  address: number,
): Promise<HeapCollection> {
  // The collection's header and each object's are of the same size.
  const headerSize = alignUp(8 + source.sizes.lengthSize, ALIGNMENT);
  const header = await source.read(address, headerSize, STRUCTURE);
  header.signature("GCOL").version(1);
  const collection = await source.read(address, header.skip(3).length(), STRUCTURE);
  const starts = new Map<number, number>();
  for (let start = headerSize; start + headerSize <= collection.bytes.length; ) {
    const index = collection.seek(start).uint(2);
    const length = collection.skip(6).length();
    if (index !== FREE_SPACE_INDEX) starts.set(index, start);
    else if (length < headerSize) break;
    start += index === FREE_SPACE_INDEX ? length : headerSize + alignUp(length, ALIGNMENT);
  }
  return {
    object(index, structure) {
      const start = starts.get(index);
      if (start === undefined) throw collection.damaged(`has no object ${index}`);
      const length = collection.seek(start + 8).length();
      return collection.seek(start + headerSize).part(length, structure);
    },
  };
}
