/** BloscLZ, Blosc's own compressor: LZF's instructions with longer matches and distances. */
import { MatchCopier } from "./match-copier.js";

const LOW_BITS = 0x1f;
const EXTENDED = 7;
/** This distance announces two more bytes, which are added to it. */
const FAR = 0x1fff;

export function decodeBloscLzBlock(input: Uint8Array, output: Uint8Array): Uint8Array {
  const copier = new MatchCopier(input, output);
  // The first instruction is a literal, and its high bits hold a version.
  copier.copyLiteral((copier.nextByte() & LOW_BITS) + 1);
  while (!copier.atEnd) {
    const control = copier.nextByte();
    let length = control >> 5;
    if (length === 0) {
      copier.copyLiteral(control + 1);
      continue;
    }
    if (length === EXTENDED) length += copier.nextExtension();
    let distance = ((control & LOW_BITS) << 8) | copier.nextByte();
    if (distance === FAR) distance += (copier.nextByte() << 8) | copier.nextByte();
    copier.copyMatch(distance + 1, length + 2);
  }
  return copier.result;
}
