/** The `*.safetensors.index.json` of a sharded checkpoint, which says what file each tensor is in. */
import { isAbsolute } from "node:path";
import { describeValue } from "../../base/arguments.js";
import { MillraceError } from "../../base/errors.js";
import type { ByteSource } from "../byte-source.js";
import { checkHeaderLength } from "./header.js";
import { parseMembers, parseString } from "./json-members.js";

/** A header's length can start with the same bytes, but then zeros follow, which JSON never has. */
export function startsLikeIndex(start: Buffer): boolean {
  return /^\s*\{\s*["}]/.test(start.toString("latin1")) && !start.includes(0);
}

/** Gives the shard of each tensor, as a path that stays inside the folder of the index. */
export async function parseShardIndex(source: ByteSource): Promise<Map<string, string>> {
  const json = await source.readBytes(0, checkHeaderLength(await source.size()));
  const weightMap = (await parseMembers(json, (value) => value)).get("weight_map");
  if (!weightMap) {
    throw new MillraceError("BAD_FORMAT", "it has no weight_map, so it is not a safetensors index");
  }
  return parseMembers(weightMap, (value) => checkShardName(parseString(value)));
}

/** Only the name is judged: in a download cache, every shard is a symbolic link to elsewhere. */
function checkShardName(name: string): string {
  const leavesFolder = isAbsolute(name) || name.split(/[/\\]/).includes("..");
  if (name !== "" && !name.includes("\0") && !leavesFolder) return name;
  const message = `the shard ${describeValue(name)} is not a file inside the folder of the index`;
  throw new MillraceError("BAD_FORMAT", message);
}
