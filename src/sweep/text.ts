/** Reads the text files that people write, configs and job lists, however an editor saved them. */
import { createReadStream } from "node:fs";
import { checkPath } from "../base/arguments.js";
import { MillraceError, systemError } from "../base/errors.js";
import { formatBytes, MIB } from "../base/sizes.js";

const MAX_TEXT_BYTES = 64 * MIB;
const LINE = /([^\r\n]*)(?:\r\n?|\n|$)/g;
/** A NUL, or what the decoder puts in place of bytes that are not text. */
const NOT_TEXT = /[\0\uFFFD]/;

export interface Line {
  /** Counted from 1. */
  readonly number: number;
  readonly text: string;
}

export async function readText(path: string): Promise<Uint8Array> {
  const pieces: Buffer[] = [];
  try {
    for await (const piece of createReadStream(checkPath(path), { end: MAX_TEXT_BYTES })) {
      pieces.push(piece);
    }
  } catch (error) {
    throw systemError(`cannot read ${path}`, error);
  }
  const bytes = Buffer.concat(pieces);
  if (bytes.length <= MAX_TEXT_BYTES) return bytes;
  throw new MillraceError("LIMIT", `${path} is larger than ${formatBytes(MAX_TEXT_BYTES)}`);
}

/** Trimmed lines. Trimming also drops the byte-order marks of files that were joined. */
export function* splitLines(bytes: Uint8Array): Generator<Line> {
  const text = new TextDecoder(encodingOf(bytes)).decode(bytes);
  let number = 0;
  for (const [, line] of text.matchAll(LINE)) yield { number: ++number, text: line.trim() };
}

function encodingOf(bytes: Uint8Array): string {
  if (bytes[0] === 0xff && bytes[1] === 0xfe) return "utf-16le";
  if (bytes[0] === 0xfe && bytes[1] === 0xff) return "utf-16be";
  return "utf-8";
}

/** Comments may be in any encoding, so each parser checks only the text that it keeps. */
export function checkIsText(path: string, { number, text }: Line): void {
  if (NOT_TEXT.test(text)) throw badLine(path, number, "this is not text; save the file as UTF-8");
}

export function badLine(path: string, number: number, cause: string): MillraceError {
  return new MillraceError("BAD_FORMAT", `${path}, line ${number}: ${cause}`);
}
