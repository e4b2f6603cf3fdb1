/**
 * The ranks of a job, and bytes between them. Every call here returns at once: MPI's blocking
 * calls spin on a core, and keep the process from exiting. `waiting.ts` polls instead.
 */
import { MillraceError } from "../base/errors.js";
import { MPI_TEXT_LENGTH, type Mpi, type RequestCell } from "../native/mpi.js";
import { addressOf, readCString } from "../native/pointers.js";
import { type Job, loadLibraryOf, mismatchError } from "./job.js";
import { watchingLocalRanks } from "./start-watch.js";

/** Drives a message on, and tells whether it is complete. It keeps the message's memory alive. */
export type Request = () => boolean;

/** The kinds of message between two ranks. */
export const TAGS = { data: 1, stop: 2 } as const;
type Tag = (typeof TAGS)[keyof typeof TAGS];

export class Communicator {
  readonly rank: number;
  readonly size: number;
  readonly #mpi: Mpi;
  /** MPI holds raw addresses, so memory stays here until its request completes. */
  readonly #lent = new Set<readonly ArrayBufferView[]>();

  /** Starts MPI. This one call blocks, until every rank has made it. */
  constructor(job: Job) {
    const mpi = start(job);
    const { functions, constants } = mpi;
    const [rank, size] = [[0], [0]];
    this.#mpi = mpi;
    this.#check(functions.setErrorHandler(constants.world, constants.errorsReturn));
    this.#check(functions.rank(constants.world, rank));
    this.#check(functions.size(constants.world, size));
    [this.rank, this.size] = [rank[0], size[0]];
    // A library that cannot talk to the launcher quietly makes each process a world of its own.
    if (this.size !== (job.size ?? this.size) || this.size <= job.rank) {
      throw mismatchError(job, mpi, `sees a world of ${this.size}`);
    }
  }

  send(bytes: Uint8Array, peer: number, tag: Tag): Request {
    return this.#post("send", bytes, peer, tag);
  }

  /** The message may be shorter than `bytes`. */
  receive(bytes: Uint8Array, peer: number, tag: Tag): Request {
    return this.#post("receive", bytes, peer, tag);
  }

  /** Fills `all` with the `own` of every rank, in order. They must have the same length. */
  allGather(own: Uint8Array, all: Uint8Array): Request {
    const { byte, world } = this.#mpi.constants;
    const source = [addressOf(own), own.length, byte] as const;
    const target = [addressOf(all), own.length, byte] as const;
    return this.#start([own, all], (cell) =>
      this.#mpi.functions.allGather(...source, ...target, world, cell),
    );
  }

  /** Like `allGather`, for contributions of these lengths, which go to these offsets. */
  allGatherUneven(
    own: Uint8Array,
    all: Uint8Array,
    lengths: Int32Array,
    offsets: Int32Array,
  ): Request {
    const { byte, world } = this.#mpi.constants;
    const source = [addressOf(own), own.length, byte] as const;
    const target = [addressOf(all), addressOf(lengths), addressOf(offsets), byte] as const;
    return this.#start([own, all, lengths, offsets], (cell) =>
      this.#mpi.functions.allGatherUneven(...source, ...target, world, cell),
    );
  }

  /** Whether any rank has sent a message of this kind that has not been received. */
  hasMessage(tag: Tag): boolean {
    const { anySource, world, statusIgnore } = this.#mpi.constants;
    const found = [0];
    this.#check(this.#mpi.functions.probe(anySource, tag, world, found, statusIgnore));
    return found[0] !== 0;
  }

  /** Ends MPI. It blocks until every rank does the same, so all must be known to be on their way. */
  finalize(): void {
    this.#mpi.functions.finalize();
  }

  /** Ends every rank. It does not return. */
  abort(status: number): void {
    this.#mpi.functions.abort(this.#mpi.constants.world, status);
  }

  #post(direction: "send" | "receive", bytes: Uint8Array, peer: number, tag: Tag): Request {
    const { byte, world } = this.#mpi.constants;
    const post = this.#mpi.functions[direction];
    return this.#start([bytes], (cell) =>
      post(addressOf(bytes), bytes.length, byte, peer, tag, world, cell),
    );
  }

  #start(memory: readonly ArrayBufferView[], begin: (cell: RequestCell) => number): Request {
    const cell = new BigUint64Array(new ArrayBuffer(BigUint64Array.BYTES_PER_ELEMENT));
    const complete = [0];
    this.#lent.add(memory);
    this.#check(begin(cell));
    return () => {
      if (complete[0]) return true;
      this.#check(this.#mpi.functions.test(cell, complete, this.#mpi.constants.statusIgnore));
      if (complete[0]) this.#lent.delete(memory);
      return complete[0] !== 0;
    };
  }

  #check(code: number): void {
    if (code === 0) return;
    const text = new Uint8Array(MPI_TEXT_LENGTH);
    this.#mpi.functions.errorString(code, text, [0]);
    throw new LostContact(readCString(text));
  }
}

/** MPI itself has failed, as when a rank is killed. No further message can be relied on. */
export class LostContact extends MillraceError {
  constructor(reason: string) {
    super("PEER_FAILED", `contact with the other ranks is lost. MPI says: ${reason}`);
  }
}

function start(job: Job): Mpi {
  const mpi = loadLibraryOf(job);
  const started = [0];
  mpi.functions.initialized(started);
  if (started[0]) {
    throw new MillraceError(
      "UNSUPPORTED",
      "MPI has been started already, by another thread or library of this process. " +
        "Use millrace/cluster from one thread only.",
    );
  }
  const code = watchingLocalRanks(() =>
    mpi.functions.initThread(0, 0, mpi.constants.threadFunneled, [0]),
  );
  if (code !== 0) throw mismatchError(job, mpi, `fails to start, with code ${code}`);
  return mpi;
}
