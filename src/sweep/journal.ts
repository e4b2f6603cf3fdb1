/**
 * The journal of a sweep: one JSON record a line, only ever appended to.
 *
 * This is a stored format, described in docs/sweeps.md. Every later release must read version 1.
 * Records and fields that a reader does not know are passed over, so adding some needs no new version.
 */
import { createHash } from "node:crypto";
import { MillraceError } from "../base/errors.js";
import { badLine } from "./text.js";
import type { Exit, Shard, Work } from "./work.js";

const FORMAT = "millrace-sweep";
const VERSION = 1;

export type JournalRecord =
  | ({ readonly type: "launch" } & Omit<Shard, "stem">)
  | ({ readonly type: "exit"; readonly id: number } & Exit)
  | { readonly type: "published" };

export interface PastShard extends Omit<Shard, "stem"> {
  readonly exit?: Exit;
}

export interface History {
  readonly shards: readonly PastShard[];
  /** The outputs were written, and no client has run since. */
  readonly published: boolean;
}

export function sha256(text: string): string {
  return createHash("sha256").update(text).digest("hex");
}

export function journalHeader({ kind, content }: Work): string {
  return `${JSON.stringify({ format: FORMAT, version: VERSION, kind, sha256: sha256(content) })}\n`;
}

/** `lines` are whole lines: a torn last one says nothing. Refuses the journal of other work. */
export function parseJournal(path: string, lines: readonly string[], work: Work): History {
  const [header, ...records] = lines.map((line, index) => parseRecord(path, line, index + 1));
  checkHeader(path, header, work);
  const shards = new Map<unknown, PastShard>();
  let published = false;
  for (const [index, record] of records.entries()) {
    const launched = shards.get(record.id);
    if (record.type === "launch" && isLaunch(record, work)) {
      shards.set(record.id, record);
      published = false;
    } else if (record.type === "exit" && launched && isExit(record)) {
      shards.set(record.id, { ...launched, exit: record });
    } else if (record.type === "launch" || record.type === "exit") {
      throw damaged(path, index + 2);
    } else if (record.type === "published") {
      published = true;
    }
  }
  return { shards: [...shards.values()], published };
}

type Fields = Record<string, unknown>;

function parseRecord(path: string, line: string, number: number): Fields {
  let record: unknown;
  try {
    record = JSON.parse(line);
  } catch {
    throw damaged(path, number);
  }
  if (typeof record !== "object" || record === null) throw damaged(path, number);
  return record as Fields;
}

function checkHeader(path: string, header: Fields | undefined, work: Work): void {
  if (header?.format !== FORMAT || !isCount(header.version)) throw damaged(path, 1);
  if (header.version !== VERSION) {
    throw new MillraceError(
      "UNSUPPORTED",
      `${path} is a journal of version ${header.version}; resume it with a later millrace`,
    );
  }
  if (header.kind !== work.kind || header.sha256 !== sha256(work.content)) {
    throw new MillraceError(
      "INVALID_ARGUMENT",
      `cannot resume: ${work.source} has changed since its sweep began; ` +
        "undo the change, or start again without --resume",
    );
  }
}

function isCount(value: unknown): value is number {
  return Number.isSafeInteger(value) && (value as number) >= 0;
}

function isLaunch(record: Fields, work: Work): record is Fields & PastShard {
  const { id, device, start, count } = record;
  if (!isCount(id) || !isCount(device) || !isCount(start) || !isCount(count)) return false;
  return count > 0 && start + count <= work.costs.length;
}

function isExit(record: Fields): record is Fields & Exit {
  const { status, signal, timedOut } = record;
  const hasStatus = status === null || isCount(status);
  return (
    hasStatus && (signal === null || typeof signal === "string") && typeof timedOut === "boolean"
  );
}

function damaged(path: string, line: number): MillraceError {
  return badLine(path, line, "the journal is damaged; start again without --resume");
}
