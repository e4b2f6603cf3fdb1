/** The global heap block of a virtual dataset, versions 0 and 1: which source supplies what. */

import { isOverdue, pace } from "../../../base/pacing.js";
import { checkLimit } from "../limits.js";
import type { Cursor } from "../metadata/cursor.js";
import { parseSelection, type StoredSelection } from "./dataspace-selection.js";

export interface StoredMapping {
  /** In both names `%b` stands for a block's number, and `%%` for a percent sign. */
  readonly fileName: string;
  readonly datasetName: string;
  readonly sourceSelection: StoredSelection;
  readonly virtualSelection: StoredSelection;
}

export const SAME_FILE = ".";

const REPEATS_FILE_NAME = 0x01;
const REPEATS_DATASET_NAME = 0x02;
const IS_IN_SAME_FILE = 0x04;

export async function parseVirtualMappings(block: Cursor): Promise<StoredMapping[]> {
  await block.verifyInTurns();
  const version = block.version(0, 1);
  const count = checkLimit("virtualSources", block.length());
  const mappings: StoredMapping[] = [];
  const parseName = (field: "fileName" | "datasetName", isRepeated: number): string => {
    if (!isRepeated) return block.name();
    const earlier = mappings[block.length()];
    if (!earlier) throw block.damaged("takes a name from a mapping that does not precede it");
    return earlier[field];
  };
  while (mappings.length < count) {
    if (isOverdue()) await pace();
    const flags = version === 0 ? 0 : block.uint(1);
    mappings.push({
      fileName:
        flags & IS_IN_SAME_FILE ? SAME_FILE : parseName("fileName", flags & REPEATS_FILE_NAME),
      datasetName: parseName("datasetName", flags & REPEATS_DATASET_NAME),
      sourceSelection: await parseSelection(block),
      virtualSelection: await parseSelection(block),
    });
  }
  return mappings;
}
