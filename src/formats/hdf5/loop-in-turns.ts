/** Loops that let the event loop run, for lists that a file can make very long. */
import { isOverdue, pace } from "../../base/pacing.js";

export async function forEachInTurns<Item>(
  items: Iterable<Item>,
  visit: (item: Item, index: number) => void,
): Promise<void> {
  let index = 0;
  for (const item of items) {
    if (isOverdue()) await pace();
    visit(item, index++);
  }
}

export async function listInTurns<Item>(
  count: number,
  itemAt: (index: number) => Item,
): Promise<Item[]> {
  const items: Item[] = [];
  while (items.length < count) {
    if (isOverdue()) await pace();
    items.push(itemAt(items.length));
  }
  return items;
}

export function mapInTurns<Item, Result>(
  items: readonly Item[],
  transform: (item: Item) => Result,
): Promise<Result[]> {
  return listInTurns(items.length, (index) => transform(items[index]));
}
