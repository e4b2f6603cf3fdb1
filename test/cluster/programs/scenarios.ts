// What the rank programs share. Each scenario asserts on every rank, and reports as a line of JSON.
import assert from "node:assert/strict";
import { getWorld } from "../../../src/cluster/session.js";

export const { rank, size } = getWorld();
export const last = size - 1;
/** Shared by the ranks. */
export const folder = process.argv[2];

const LONGEST_REPORT = 1500;

export async function scenario(name, body, { ranks = 1 } = {}) {
  if (size < ranks) return;
  try {
    await body();
    console.log(JSON.stringify({ scenario: name, rank }));
  } catch (error) {
    const text = String(error?.stack ?? error).slice(0, LONGEST_REPORT);
    console.log(JSON.stringify({ scenario: name, rank, error: text }));
    // The ranks are out of step, so later scenarios would say nothing.
    throw error;
  }
}

/** Expects `code` on the rank that caused a failure, `PEER_FAILED` elsewhere, and the cause on all. */
export async function rejectsFrom(culprit, code, cause, promise) {
  await assert.rejects(promise, (error) => {
    assert.equal(error.code, rank === culprit ? code : "PEER_FAILED", error.stack);
    assert.match(error.message, cause);
    if (size > 1) assert.match(error.message, new RegExp(`rank ${culprit}\\b`));
    if (rank !== culprit) assert.equal(error.cause.code, code);
    return true;
  });
}
