// Mutations for formats that are text. Random bytes seldom get past the syntax; these do.
import { mutate, pick } from "./fuzz.js";

const TOKEN = /\w+|[^\w]/g;
const NUMBERS = [
  "0",
  "-0",
  "1",
  "2",
  "3",
  "-1",
  "33",
  "4294967296",
  "9007199254740991",
  "9007199254740993",
  "1e3",
  "0.5",
  "9".repeat(400),
];
const WORDS = [
  "",
  ",",
  ":",
  "...",
  "null",
  "None",
  "True",
  "[]",
  "()",
  "{}",
  "__proto__",
  "constructor",
  "\\",
  "\\ud800",
  "../",
  "[".repeat(500),
];

/** Replaces a few tokens: numbers mostly by other numbers, the rest by odd words or by each other. */
export function mutateText(text, random) {
  if (random(4) === 0) return Buffer.from(mutate(Buffer.from(text), random)).toString("latin1");
  const tokens = text.match(TOKEN) ?? [""];
  const numbers = [...tokens.keys()].filter((index) => /^\d+$/.test(tokens[index]));
  for (let left = 1 + random(3); left > 0; left--) {
    if (numbers.length > 0 && random(3) > 0) tokens[pick(random, numbers)] = pick(random, NUMBERS);
    else tokens[random(tokens.length)] = pick(random, random(2) ? WORDS : tokens);
  }
  return tokens.join("");
}
