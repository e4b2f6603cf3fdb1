/** Local heaps, which hold the names in old groups and in lists of external files. */
import type { Cursor } from "./cursor.js";
import type { MetadataSource } from "./source.js";

/** Gives the heap's data segment. `seek` to an offset finds a name. */
export async function readLocalHeap(source: MetadataSource, address: number): Promise<Cursor> {
  const { offsetSize, lengthSize } = source.sizes;
  const header = await source.read(address, 8 + 2 * lengthSize + offsetSize, "local heap");
  header.signature("HEAP").version(0);
  const length = header.skip(3).length();
  return source.read(header.skip(lengthSize).address(), length, "local heap's data");
}
