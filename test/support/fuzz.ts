// A seeded mutation fuzzer for parsers: every input must give a result or a MillraceError, promptly.
import assert from "node:assert/strict";
import { MillraceError } from "../../src/base/errors.js";

const PROMPT_MS = 20_000;
const MOST_MUTATIONS = 4;
const EDGE_BYTES = [0, 1, 2, 3, 4, 7, 8, 16, 32, 33, 64, 0x7f, 0x80, 0xfe, 0xff];
const EDGE_WORDS = [0n, 1n, 2n ** 15n, 2n ** 16n, 2n ** 31n, 2n ** 32n, 2n ** 53n, 2n ** 63n];

/** Gives `random(n)`: an integer below n, from a sequence that the seed decides. */
export function seededRandom(seed) {
  let counter = Math.imul(seed + 1, 0x2c1b3c6d);
  return (limit) => {
    counter = (counter + 0x9e3779b9) | 0;
    let mixed = Math.imul(counter ^ (counter >>> 16), 0x85ebca6b);
    mixed = Math.imul(mixed ^ (mixed >>> 13), 0xc2b2ae35);
    return Math.floor((((mixed ^ (mixed >>> 16)) >>> 0) / 2 ** 32) * limit);
  };
}

export function pick(random, choices) {
  return choices[random(choices.length)];
}

function writeEdgeWord(bytes, at, random) {
  const word = BigUint64Array.of(pick(random, EDGE_WORDS) - BigInt(random(2)));
  const width = Math.min(pick(random, [2, 4, 8]), bytes.length - at);
  bytes.set(new Uint8Array(word.buffer, 0, width), at);
}

const MUTATIONS = [
  (bytes, at, random) => bytes.set([bytes[at] ^ (1 << random(8))], at),
  (bytes, at, random) => bytes.set([random(256)], at),
  (bytes, at, random) => bytes.set([pick(random, EDGE_BYTES)], at),
  (bytes, at, random) => bytes.set([bytes[at] + random(9) - 4], at),
  writeEdgeWord,
  // Copying a field from elsewhere makes plausible addresses, and so cycles.
  (bytes, at, random, position) => {
    const from = position();
    bytes.copyWithin(at, from, from + 1 + random(8));
  },
];

/** A copy of `sample` with a few changes, at `positions` if given, and now and then cut short. */
export function mutate(sample, random, positions = undefined) {
  const bytes = Uint8Array.from(sample);
  if (bytes.length === 0) return bytes;
  const position = () => (positions ? pick(random, positions) : random(bytes.length));
  for (let left = 1 + random(MOST_MUTATIONS); left > 0; left--) {
    pick(random, MUTATIONS)(bytes, position(), random, position);
  }
  return random(32) === 0 ? bytes.subarray(0, random(bytes.length)) : bytes;
}

async function promptly(work) {
  let timer: NodeJS.Timeout;
  const late = new Promise((_, reject) => {
    timer = setTimeout(() => reject(new Error(`no answer in ${PROMPT_MS} ms`)), PROMPT_MS);
  });
  try {
    await Promise.race([work, late]);
  } finally {
    clearTimeout(timer);
  }
}

/**
 * Calls `check(input, sample)` with mutations of `samples`, and gives how often each outcome came:
 * "ok" or an error code. `make(sample, random)` makes an input; it is the place to repair checksums.
 * MILLRACE_TEST_FUZZ_RUNS replaces `runs`, and MILLRACE_TEST_FUZZ_SEED is the first input's seed.
 */
export async function fuzz({ samples, check, runs, make = mutate }) {
  const count = Number(process.env.MILLRACE_TEST_FUZZ_RUNS ?? runs);
  const firstSeed = Number(process.env.MILLRACE_TEST_FUZZ_SEED ?? 0);
  const outcomes = {};
  for (let seed = firstSeed; seed < firstSeed + count; seed++) {
    const random = seededRandom(seed);
    const sample = pick(random, samples);
    const input = make(sample, random);
    let outcome = "ok";
    try {
      await promptly(check(input, sample));
    } catch (error) {
      const replay = `MILLRACE_TEST_FUZZ_SEED=${seed} MILLRACE_TEST_FUZZ_RUNS=1`;
      assert.ok(error instanceof MillraceError, `${replay} gives ${error?.stack ?? error}`);
      outcome = error.code;
    }
    outcomes[outcome] = (outcomes[outcome] ?? 0) + 1;
  }
  return outcomes;
}
