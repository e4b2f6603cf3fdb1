/**
 * A round: every rank makes a statement, and learns everybody's.
 *
 * Rounds are the only collective operation that MPI ever sees, and all begin alike. Ranks that are
 * in different calls, have failed or are exiting therefore still meet, and can tell each other so.
 */
import type { Communicator, Request } from "./communicator.js";
import type { Statement } from "./verdict.js";

const LENGTH_FIELD = 4;
/** Holds nearly every statement. If one is longer, all are gathered again, now that lengths are known. */
const SLOT = 256;

export class Round {
  /** By rank. Empty until `poll` has given true. */
  statements: Statement[] = [];
  readonly #steps: Generator<Request, void>;
  #request: Request | undefined;

  constructor(communicator: Communicator, own: Statement) {
    this.#steps = this.#gather(communicator, Buffer.from(JSON.stringify(own)));
  }

  /** Drives the round on, and tells whether it is complete. */
  readonly poll = (): boolean => {
    while (!this.#request || this.#request()) {
      const step = this.#steps.next();
      if (step.done) return true;
      this.#request = step.value;
    }
    return false;
  };

  *#gather(communicator: Communicator, text: Buffer): Generator<Request, void> {
    const { size } = communicator;
    const slot = Buffer.alloc(SLOT);
    slot.writeUInt32LE(text.length);
    text.copy(slot, LENGTH_FIELD);
    let all = Buffer.alloc(SLOT * size);
    yield communicator.allGather(slot, all);

    const lengths = new Int32Array(size).map((_, rank) => all.readUInt32LE(rank * SLOT));
    const offsets = lengths.map((_, rank) => rank * SLOT + LENGTH_FIELD);
    if (lengths.some((length) => LENGTH_FIELD + length > SLOT)) {
      let total = 0;
      for (const [rank, length] of lengths.entries()) {
        offsets[rank] = total;
        total += length;
      }
      all = Buffer.alloc(total);
      yield communicator.allGatherUneven(text, all, lengths, offsets);
    }
    this.statements = Array.from(offsets, (offset, rank) =>
      JSON.parse(all.toString("utf8", offset, offset + lengths[rank])),
    );
  }
}
