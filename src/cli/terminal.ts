/** Output that is safe to show: text from a file must never act on the terminal. */
import { randomUUID } from "node:crypto";

/** Control characters, line separators and the marks that reorder text. */
const UNPRINTABLE = /[\p{Cc}\p{Zl}\p{Zp}\p{Bidi_Control}]/gu;

function escapeCharacter(character: string): string {
  return `\\u${character.charCodeAt(0).toString(16).padStart(4, "0")}`;
}

export function printable(text: string): string {
  return text.replace(UNPRINTABLE, escapeCharacter);
}

export function counted(count: number, noun: string): string {
  return `${count} ${noun}${count === 1 ? "" : "s"}`;
}

export function printLine(line: string = ""): void {
  process.stdout.write(`${line}\n`);
}

/** Prints JSON. Values that JSON lacks (BigInts, NaN, infinities) become strings. */
export function printJson(value: unknown): void {
  // JSON has a negative zero, but `stringify` drops the sign. No file can foresee this stand-in.
  const standIn = randomUUID();
  const replace = (_key: string, item: unknown) =>
    Object.is(item, -0) ? standIn : representable(item);
  const text = JSON.stringify(value, replace, 2).replaceAll(`"${standIn}"`, "-0.0");
  printLine(text.split("\n").map(printable).join("\n"));
}

function representable(value: unknown): unknown {
  if (typeof value === "bigint") {
    return Number.isSafeInteger(Number(value)) ? Number(value) : String(value);
  }
  if (typeof value === "number" && !Number.isFinite(value)) return String(value);
  if (ArrayBuffer.isView(value)) return Array.from(value as unknown as ArrayLike<unknown>);
  return value;
}
