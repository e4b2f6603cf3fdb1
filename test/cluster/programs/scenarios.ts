// What the rank programs share. Each scenario asserts on every rank, and reports as a line of JSON.
import assert from "node:assert/strict";
import { getWorld } from "../../../src/cluster/session.js";
import { assertSameBytes } from "../../support/bytes.js";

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

export function counting(length, first = 0) {
  return Int32Array.from({ length }, (_, index) => first + index);
}

/** Checks that a sharded array is `values`, evenly split, both in its shards and when gathered. */
export async function assertHolds(array, shape, values) {
  assert.deepEqual(array.shape, shape);
  let own = values;
  if (shape.length > 0) {
    const [least, longer] = [Math.floor(shape[0] / size), shape[0] % size];
    const rowCount = least + (rank < longer ? 1 : 0);
    assert.equal(array.rowOffset, rank * least + Math.min(rank, longer));
    assert.deepEqual(array.local.shape, shape.with(0, rowCount));
    const rowLength = values.length / (shape[0] || 1);
    own = values.subarray(array.rowOffset * rowLength, (array.rowOffset + rowCount) * rowLength);
  }
  assertSameBytes(await array.local.toTypedArray(), own, "this rank's rows");
  assertSameBytes(await (await array.gather()).toTypedArray(), values, "the gathered array");
}
