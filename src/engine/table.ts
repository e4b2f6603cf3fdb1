/** Rows of numbers in one typed array, which other threads read in place. */
import { addressOf, viewMemory } from "../native/pointers.js";

const FIRST_CAPACITY = 8;
const GROWTH = 4;
const CELL_BYTES = Float64Array.BYTES_PER_ELEMENT;

export class Table {
  readonly width: number;
  cells: Float64Array;
  rowCount = 0;

  constructor(width: number, expectedRows: number = FIRST_CAPACITY) {
    this.width = width;
    this.cells = new Float64Array(expectedRows * width);
  }

  /** Adds a row, and gives the index of its first cell. `cells` may be a new array afterwards. */
  append(): number {
    const start = this.rowCount * this.width;
    if (start === this.cells.length) {
      const larger = new Float64Array(GROWTH * start);
      larger.set(this.cells);
      this.cells = larger;
    }
    this.rowCount += 1;
    return start;
  }

  get(row: number, column: number): number {
    return this.cells[row * this.width + column];
  }

  get address(): number {
    return addressOf(this.cells);
  }
}

/** Some rows of the table at `address`, which its owner keeps alive. */
export function viewRows(address: number, width: number, first: number, end: number): Float64Array {
  const rowBytes = width * CELL_BYTES;
  return new Float64Array(viewMemory(address + first * rowBytes, (end - first) * rowBytes).buffer);
}
