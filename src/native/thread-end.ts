/**
 * Gives native resources back when an application's worker thread ends. After `terminate()` no
 * JavaScript runs, so Node is asked to make the C calls itself, as it does for addons. It makes
 * them latest first, when the thread's own threads have stopped and its background calls are over.
 */
import { endsBeforeProcess } from "../base/thread-life.js";
import { Library } from "./library.js";

interface NodeApi {
  isolate(): number;
  addHook(isolate: number, call: number, argument: number): void;
  removeHook(isolate: number, call: number, argument: number): void;
}

const node = new Library<NodeApi>({
  title: "Node's interface for addons",
  files: [null],
  install: "use Node on Linux",
  prototypes: {
    isolate: "uintptr_t _ZN2v87Isolate10GetCurrentEv()",
    addHook:
      "void _ZN4node25AddEnvironmentCleanupHookEPN2v87IsolateEPFvPvES3_(uintptr_t, uintptr_t, uintptr_t)",
    removeHook:
      "void _ZN4node28RemoveEnvironmentCleanupHookEPN2v87IsolateEPFvPvES3_(uintptr_t, uintptr_t, uintptr_t)",
  },
});

/** A C function of at most one argument, which can be booked for the end of this thread. */
export class LastCall<Functions> {
  readonly #node = endsBeforeProcess ? node.find() : undefined;
  readonly #address: number;

  constructor(library: Library<Functions>, name: keyof Functions) {
    const [prototype] = [library.table.prototypes[name]].flat() as string[];
    const symbol = /(\w+)\(/.exec(prototype)?.[1] as string;
    this.#address = this.#node ? (library.symbolAddress(symbol) as number) : 0;
  }

  /** Booking a call again moves it to the front. */
  book(argument: number): void {
    // Node aborts on a duplicate.
    this.cancel(argument);
    this.#node?.addHook(this.#node.isolate(), this.#address, argument);
  }

  cancel(argument: number): void {
    this.#node?.removeHook(this.#node.isolate(), this.#address, argument);
  }
}
