/** The external data files message: contiguous data that lies in other, raw files. */
import { listLimiter } from "../limits.js";
import type { Cursor } from "../metadata/cursor.js";
import { readLocalHeap } from "../metadata/local-heap.js";
import type { MetadataSource } from "../metadata/source.js";

/** The dataset's bytes are those of its slots, end to end. */
export interface ExternalSlot {
  readonly name: string;
  readonly position: number;
  /** The last slot's may be Infinity. */
  readonly length: number;
}

export async function readExternalSlots(
  source: MetadataSource,
  message: Cursor,
): Promise<ExternalSlot[]> {
  message.version(1);
  const count = message.skip(5).uint(2);
  const names = await readLocalHeap(source, message.address());
  const limited = listLimiter();
  return message.list(count, () =>
    limited({
      name: names.seek(message.length()).name(),
      position: message.length(),
      length: message.countOrUnlimited(source.sizes.lengthSize),
    }),
  );
}
