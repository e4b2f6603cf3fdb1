/** Sorting for links and attributes, of which a group or an object can have very many. */
import { isOverdue, pace } from "../../base/pacing.js";

/** Sorting this many takes about a millisecond. */
const ITEMS_A_TURN = 1024;

/** A merge sort that lets the event loop run. */
export async function sortInTurns<Item>(
  items: readonly Item[],
  compare: (left: Item, right: Item) => number,
): Promise<Item[]> {
  await pace();
  if (items.length <= ITEMS_A_TURN) return items.toSorted(compare);
  const left = await sortInTurns(items.slice(0, items.length >> 1), compare);
  const right = await sortInTurns(items.slice(left.length), compare);
  const merged: Item[] = [];
  let [fromLeft, fromRight] = [0, 0];
  while (fromLeft < left.length && fromRight < right.length) {
    const isLeftFirst = compare(left[fromLeft], right[fromRight]) <= 0;
    merged.push(isLeftFirst ? left[fromLeft++] : right[fromRight++]);
    if (merged.length % ITEMS_A_TURN === 0 && isOverdue()) await pace();
  }
  return merged.concat(left.slice(fromLeft), right.slice(fromRight));
}
