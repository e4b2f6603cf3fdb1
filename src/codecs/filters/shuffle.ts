/**
 * The byte shuffle: first every element's first byte, then every second byte, and so on. Bytes
 * past the last whole element stay where they are.
 *
 * Moving single bytes is slow, so four elements move at once as transposes of 32-bit words.
 */
import { badParameters, claim, dataViewOf } from "../codec.js";

const LOW_HALF = 0x0000ffff;
const HIGH_HALF = ~LOW_HALF;
const EVEN_BYTES = 0x00ff00ff;
const ODD_BYTES = ~EVEN_BYTES;

/** Where the four words of a transpose lie, and how far the next four are from them. */
interface Words {
  readonly view: DataView;
  readonly start: number;
  readonly spacing: number;
  readonly step: number;
}

export function decode(
  input: Uint8Array,
  output: Uint8Array,
  parameters: readonly number[],
): Uint8Array {
  return unshuffle(input, claim(output, input.length), elementSizeOf(parameters));
}

export function encode(
  input: Uint8Array,
  output: Uint8Array,
  parameters: readonly number[],
): Uint8Array {
  return shuffle(input, claim(output, input.length), elementSizeOf(parameters));
}

function elementSizeOf(parameters: readonly number[]): number {
  if (!(parameters[0] > 0)) throw badParameters(parameters);
  return parameters[0];
}

/** Fills and returns `elements`, which is as long as `planes`. */
export function unshuffle(planes: Uint8Array, elements: Uint8Array, size: number): Uint8Array {
  const count = size === 1 ? 0 : Math.floor(planes.length / size);
  const moved = moveWords(dataViewOf(planes), dataViewOf(elements), size, count, "join");
  for (let byte = 0; byte < size && moved < count; byte++) {
    for (let index = moved; index < count; index++) {
      elements[index * size + byte] = planes[byte * count + index];
    }
  }
  elements.set(planes.subarray(count * size), count * size);
  return elements;
}

function shuffle(elements: Uint8Array, planes: Uint8Array, size: number): Uint8Array {
  const count = size === 1 ? 0 : Math.floor(elements.length / size);
  const moved = moveWords(dataViewOf(planes), dataViewOf(elements), size, count, "split");
  for (let byte = 0; byte < size && moved < count; byte++) {
    for (let index = moved; index < count; index++) {
      planes[byte * count + index] = elements[index * size + byte];
    }
  }
  planes.set(elements.subarray(count * size), count * size);
  return planes;
}

/** Moves as many elements as go in fours, if their size suits, and gives their number. */
function moveWords(
  planes: DataView,
  elements: DataView,
  size: number,
  count: number,
  direction: "join" | "split",
): number {
  const groups = Math.floor(count / 4);
  if (groups === 0 || (size !== 2 && size % 4 !== 0)) return 0;
  if (size === 2) {
    (direction === "join" ? joinPairs : splitPairs)(planes, elements, count, groups);
    return 4 * groups;
  }
  for (let byte = 0; byte < size; byte += 4) {
    const inPlanes = { view: planes, start: byte * count, spacing: count, step: 4 };
    const inElements = { view: elements, start: byte, spacing: size, step: 4 * size };
    if (direction === "join") transpose(inPlanes, inElements, groups);
    else transpose(inElements, inPlanes, groups);
  }
  return 4 * groups;
}

/** Transposes `groups` matrices of 4 x 4 bytes. A DataView takes any alignment at no cost. */
function transpose(source: Words, target: Words, groups: number): void {
  const { view: input, spacing: inputSpacing, step: inputStep } = source;
  const { view: output, spacing: outputSpacing, step: outputStep } = target;
  let from = source.start;
  let to = target.start;
  for (let group = 0; group < groups; group++, from += inputStep, to += outputStep) {
    const row0 = input.getInt32(from, true);
    const row1 = input.getInt32(from + inputSpacing, true);
    const row2 = input.getInt32(from + 2 * inputSpacing, true);
    const row3 = input.getInt32(from + 3 * inputSpacing, true);
    const even01 = (row0 & EVEN_BYTES) | ((row1 << 8) & ODD_BYTES);
    const odd01 = ((row0 >>> 8) & EVEN_BYTES) | (row1 & ODD_BYTES);
    const even23 = (row2 & EVEN_BYTES) | ((row3 << 8) & ODD_BYTES);
    const odd23 = ((row2 >>> 8) & EVEN_BYTES) | (row3 & ODD_BYTES);
    output.setInt32(to, (even01 & LOW_HALF) | (even23 << 16), true);
    output.setInt32(to + outputSpacing, (odd01 & LOW_HALF) | (odd23 << 16), true);
    output.setInt32(to + 2 * outputSpacing, (even01 >>> 16) | (even23 & HIGH_HALF), true);
    output.setInt32(to + 3 * outputSpacing, (odd01 >>> 16) | (odd23 & HIGH_HALF), true);
  }
}

function joinPairs(planes: DataView, elements: DataView, count: number, groups: number): void {
  for (let index = 0; index < 4 * groups; index += 4) {
    const low = planes.getInt32(index, true);
    const high = planes.getInt32(count + index, true);
    const even = (low & EVEN_BYTES) | ((high << 8) & ODD_BYTES);
    const odd = ((low >>> 8) & EVEN_BYTES) | (high & ODD_BYTES);
    elements.setInt32(2 * index, (even & LOW_HALF) | (odd << 16), true);
    elements.setInt32(2 * index + 4, (even >>> 16) | (odd & HIGH_HALF), true);
  }
}

function splitPairs(planes: DataView, elements: DataView, count: number, groups: number): void {
  for (let index = 0; index < 4 * groups; index += 4) {
    const first = elements.getInt32(2 * index, true);
    const second = elements.getInt32(2 * index + 4, true);
    const even = (first & LOW_HALF) | (second << 16);
    const odd = (first >>> 16) | (second & HIGH_HALF);
    planes.setInt32(index, (even & EVEN_BYTES) | ((odd << 8) & ODD_BYTES), true);
    planes.setInt32(count + index, ((even >>> 8) & EVEN_BYTES) | (odd & ODD_BYTES), true);
  }
}
