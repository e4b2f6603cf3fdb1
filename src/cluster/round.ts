/**
 * A round: every rank makes a statement, and learns everybody's.
 *
 * Rounds are the only collective operation that MPI ever sees, and all begin alike. Ranks that are
 * in different calls, have failed or are exiting therefore still meet, and can tell each other so.
 */
import type { Communicator, Request } from "./communicator.js";
import type { Statement } from "./verdict.js";

const LENGTH_FIELD = 4;
/** Holds nearly every statement. If one is longer, all are gathered again, in slots that fit it. */
const FIRST_SLOT = 256;

export class Round {
  /** By rank. Empty until `poll` has given true. */
  statements: Statement[] = [];
  readonly #communicator: Communicator;
  readonly #text: Buffer;
  #slots: Buffer = Buffer.alloc(0);
  #request: Request;

  constructor(communicator: Communicator, own: Statement) {
    this.#communicator = communicator;
    this.#text = Buffer.from(JSON.stringify(own));
    this.#request = this.#gather(FIRST_SLOT);
  }

  /** Drives the round on, and tells whether it is complete. */
  readonly poll = (): boolean => {
    if (this.statements.length > 0) return true;
    if (!this.#request()) return false;
    const { size } = this.#communicator;
    const slot = this.#slots.length / size;
    const lengths = Array.from({ length: size }, (_, rank) =>
      this.#slots.readUInt32LE(rank * slot),
    );
    const needed = LENGTH_FIELD + lengths.reduce((longest, length) => Math.max(longest, length));
    if (needed > slot) {
      this.#request = this.#gather(needed);
      return false;
    }
    this.statements = lengths.map((length, rank) => {
      const start = rank * slot + LENGTH_FIELD;
      return JSON.parse(this.#slots.toString("utf8", start, start + length));
    });
    return true;
  };

  #gather(slot: number): Request {
    const own = Buffer.alloc(slot);
    own.writeUInt32LE(this.#text.length);
    this.#text.copy(own, LENGTH_FIELD);
    this.#slots = Buffer.alloc(slot * this.#communicator.size);
    return this.#communicator.allGather(own, this.#slots);
  }
}
