/** The opened cuFile or hipFile of this thread, and everything registered with it. */
import { MillraceError } from "../../base/errors.js";
import { Limiter } from "../../base/limiter.js";
import { atExit } from "../../base/thread.js";
import type { GpuContext } from "../gpu/context.js";
import { callService } from "../gpu/service.js";
import type { GpuKind } from "../gpu/vendors.js";
import { REGISTERED_KINDS, type RegisteredKind, storageApi, storageCalls } from "./calls.js";
import { type Abilities, STORAGE_VENDORS, type StorageVendor } from "./vendors.js";

interface Registered {
  readonly kind: RegisteredKind;
  readonly key: number;
  readonly gpu: GpuContext;
}

const opening = new Map<GpuKind, Promise<StorageDriver>>();
const opened = new Map<GpuKind, StorageDriver>();

export function openStorageDriver(gpu: GpuContext): Promise<StorageDriver> {
  const driver = opening.get(gpu.identity.kind) ?? open(gpu);
  opening.set(gpu.identity.kind, driver);
  return driver;
}

/** The driver, if a file has needed it. */
export function openedStorageDriver(gpu: GpuContext): StorageDriver | undefined {
  return opened.get(gpu.identity.kind);
}

async function open(gpu: GpuContext): Promise<StorageDriver> {
  const hazard = STORAGE_VENDORS[gpu.identity.kind].hazard();
  if (hazard) throw new MillraceError("UNSUPPORTED", hazard);
  const driver = new StorageDriver(gpu, await callService(gpu, "openStorage"));
  opened.set(gpu.identity.kind, driver);
  return driver;
}

export class StorageDriver {
  readonly kind: GpuKind;
  readonly vendor: StorageVendor;
  readonly abilities: Abilities;
  readonly #gpu: GpuContext;
  readonly #registered = new Map<string, Registered>();
  readonly #streams = new Map<number, Promise<unknown>>();
  /** The promise is boxed, since a limiter would await a bare one and lend its value from then on. */
  readonly #batch: Limiter<{ readonly handle: Promise<number | undefined> }>;

  constructor(gpu: GpuContext, abilities: Abilities) {
    this.kind = gpu.identity.kind;
    this.vendor = STORAGE_VENDORS[this.kind];
    this.abilities = abilities;
    this.#gpu = gpu;
    this.#batch = new Limiter(1, () => ({ handle: this.#createBatch() }));
    // Left to the library's static destructors, closing crashes.
    atExit(() => this.#close());
  }

  async register(
    kind: RegisteredKind,
    subject: number,
    { gpu = this.#gpu, byteLength = 0 }: { gpu?: GpuContext; byteLength?: number } = {},
  ): Promise<number> {
    const key = await callService(gpu, "register", kind, subject, byteLength);
    this.#registered.set(`${kind} ${key}`, { kind, key, gpu });
    return key;
  }

  /** Does nothing for what is not registered. */
  async deregister(kind: RegisteredKind, key: number): Promise<void> {
    if (kind === "stream") this.#streams.delete(key);
    const entry = this.#registered.get(`${kind} ${key}`);
    if (!entry) return;
    this.#registered.delete(`${kind} ${key}`);
    await callService(entry.gpu, "deregister", kind, key).catch(() => undefined);
  }

  /** Registers a stream on its first use. The stream calls also work if that is refused. */
  async prepareStream(gpu: GpuContext, stream: number): Promise<void> {
    if (!this.#streams.has(stream)) {
      const registered = this.register("stream", stream, { gpu }).catch(() => undefined);
      this.#streams.set(stream, registered);
    }
    await this.#streams.get(stream);
  }

  /** Lends the one batch handle, which bounds the entries in flight; `undefined` if batches do not work. */
  withBatch<Result>(work: (batch: number | undefined) => Promise<Result>): Promise<Result> {
    if (this.abilities.batchLimit === 0) return work(undefined);
    return this.#batch.use(async ({ handle }) => work(await handle));
  }

  #createBatch(): Promise<number | undefined> {
    return this.register("batch", this.abilities.batchLimit).catch(() => undefined);
  }

  #close(): void {
    const entries = [...this.#registered.values()];
    for (const kind of REGISTERED_KINDS) {
      for (const { key, gpu } of entries.filter((entry) => entry.kind === kind)) {
        gpu.within(() => storageCalls.deregister(gpu, kind, key));
      }
    }
    this.#gpu.within(() => storageApi(this.#gpu).close());
  }
}
