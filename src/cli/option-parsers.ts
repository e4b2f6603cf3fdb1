/** Parsers of option values. What they throw is reported as bad usage. */
import { InvalidArgumentError } from "commander";
import { checkSelectionSyntax } from "../array/selection.js";
import { GIB, KIB, MIB } from "../base/sizes.js";

const SIZE_UNITS: Readonly<Record<string, number>> = { "": 1, k: KIB, m: MIB, g: GIB };

export function integerAtLeast(minimum: number): (text: string) => number {
  return (text) => {
    const value = /^\d+$/.test(text.trim()) ? Number(text) : Number.NaN;
    if (Number.isSafeInteger(value) && value >= minimum) return value;
    throw new InvalidArgumentError(`Expected an integer of at least ${minimum}.`);
  };
}

export function integerBetween(minimum: number, maximum: number): (text: string) => number {
  return (text) => {
    const value = integerAtLeast(minimum)(text);
    if (value <= maximum) return value;
    throw new InvalidArgumentError(`Expected at most ${maximum}.`);
  };
}

/** For an option that may be repeated. */
export function appended(value: string, earlier: string[] = []): string[] {
  return [...earlier, value];
}

export function integerList(minimum: number): (text: string) => number[] {
  return (text) => {
    if (/^[\d\s,]*$/.test(text)) return text.split(",").map(integerAtLeast(minimum));
    throw new InvalidArgumentError("Expected integers with commas between them.");
  };
}

/** A number of bytes, such as `4096`, `64K`, `256MiB` or `1.5G`. Units are powers of 1024. */
export function byteSize(text: string): number {
  const match = /^(\d+(?:\.\d+)?)\s*(?:([kmg])i?)?b?$/i.exec(text.trim());
  const bytes = match ? Number(match[1]) * SIZE_UNITS[(match[2] ?? "").toLowerCase()] : 0;
  if (bytes >= 1 && bytes <= Number.MAX_SAFE_INTEGER) return Math.floor(bytes);
  throw new InvalidArgumentError("Expected a size such as 4096, 64K, 256M or 4G.");
}

export function selectionText(text: string): string {
  try {
    checkSelectionSyntax(text);
    return text;
  } catch {
    throw new InvalidArgumentError('Expected a NumPy index, such as "2:6, ::2".');
  }
}
