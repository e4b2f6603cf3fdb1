/** Lends out a bounded number of reusable things, first come, first served. */

interface Waiter<Item> {
  readonly resolve: (item: Item) => void;
  next?: Waiter<Item>;
}

export class Limiter<Item> {
  readonly #create: () => Item;
  readonly #idle: Item[] = [];
  #uncreated: number;
  #first: Waiter<Item> | undefined;
  #last: Waiter<Item> | undefined;

  constructor(capacity: number, create: () => Item) {
    this.#uncreated = capacity;
    this.#create = create;
  }

  async use<Result>(work: (item: Item) => Promise<Result>): Promise<Result> {
    const item = this.#take() ?? (await this.#wait());
    try {
      return await work(item);
    } finally {
      this.#giveBack(item);
    }
  }

  #take(): Item | undefined {
    if (this.#idle.length > 0 || this.#uncreated === 0) return this.#idle.pop();
    const item = this.#create();
    this.#uncreated -= 1;
    return item;
  }

  #wait(): Promise<Item> {
    return new Promise((resolve) => {
      const waiter = { resolve };
      if (this.#first && this.#last) this.#last.next = waiter;
      else this.#first = waiter;
      this.#last = waiter;
    });
  }

  #giveBack(item: Item): void {
    const waiter = this.#first;
    this.#first = waiter?.next;
    if (waiter) waiter.resolve(item);
    else this.#idle.push(item);
  }
}
