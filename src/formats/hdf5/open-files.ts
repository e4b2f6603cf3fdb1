/** The file that a caller opened and all that it has led to. They are closed together. */
import { checkPath } from "../../base/arguments.js";
import { withContext } from "../../base/errors.js";
import { Lifetime, type Release } from "../../base/lifetime.js";
import { type FileOptions, Storage } from "../../io/storage.js";
import { type FilePlace, FilePolicy, type PolicyOptions, placeOf } from "./file-policy.js";
import { type LinkTable, openLinkTable } from "./messages/link.js";
import { Cache } from "./metadata/cache.js";
import { FileMetadata } from "./metadata/file-metadata.js";

export interface OpenOptions extends PolicyOptions, FileOptions {}

const CACHED_GROUPS = 64;

/** One HDF5 file. */
export class OpenFile {
  /** For messages. */
  readonly name: string;
  readonly place: FilePlace;
  readonly storage: Storage;
  readonly metadata: FileMetadata;
  readonly others: OpenFiles;
  readonly #linkTables = new Cache<number, LinkTable>(CACHED_GROUPS);

  constructor(fields: Omit<OpenFile, "links">) {
    this.name = fields.name;
    this.place = fields.place;
    this.storage = fields.storage;
    this.metadata = fields.metadata;
    this.others = fields.others;
  }

  links(groupAddress: number): Promise<LinkTable> {
    return this.#linkTables.get(groupAddress, async () =>
      openLinkTable(this.metadata.source, await this.metadata.header(groupAddress)),
    );
  }
}

export class OpenFiles {
  readonly policy: FilePolicy;
  readonly options: FileOptions;
  readonly #firstPlace: FilePlace;
  readonly #lifetime: Lifetime;
  readonly #opened: Storage[] = [];
  readonly #storages = new Cache<string, Storage>(Number.POSITIVE_INFINITY);
  readonly #files = new Cache<string, OpenFile>(Number.POSITIVE_INFINITY);
  /** Reading a source again then costs no search, and finds the same file. */
  readonly #places = new Cache<string, FilePlace>(Number.POSITIVE_INFINITY);

  static async openFirst(path: string, options: OpenOptions): Promise<OpenFile> {
    const policy = new FilePolicy(options);
    const files = new OpenFiles(path, await placeOf(checkPath(path)), policy, options);
    try {
      return await files.#file(files.#firstPlace, path);
    } catch (error) {
      await files.close();
      throw error;
    }
  }

  private constructor(name: string, place: FilePlace, policy: FilePolicy, options: OpenOptions) {
    this.policy = policy;
    this.options = { route: options.route, direct: options.direct };
    this.#firstPlace = place;
    this.#lifetime = new Lifetime(name, closing(this.#opened));
  }

  /** The HDF5 file that `naming` calls `name`, if the policy allows it. */
  async open(naming: OpenFile, name: string): Promise<OpenFile> {
    const place = await this.#locate(naming, name);
    return this.#file(place, place.named);
  }

  /** Likewise, a file of raw data. */
  async openRaw(naming: OpenFile, name: string): Promise<Storage> {
    const place = await this.#locate(naming, name);
    return this.#storage(place, place.real);
  }

  hold(): Release {
    return this.#lifetime.hold();
  }

  close(): Promise<void> {
    return this.#lifetime.dispose();
  }

  #locate({ place }: OpenFile, name: string): Promise<FilePlace> {
    return this.#places.get(`${place.real}\0${name}`, () =>
      this.policy.locate(name, place, this.#firstPlace),
    );
  }

  #storage({ real }: FilePlace, path: string): Promise<Storage> {
    return this.#storages.get(real, async () => {
      const storage = await Storage.open(path, "r", this.options);
      this.#opened.push(storage);
      return storage;
    });
  }

  #file(place: FilePlace, name: string): Promise<OpenFile> {
    return this.#files.get(place.real, async () => {
      // What the policy checked is the real path, so a file that another names is opened by that.
      const storage = await this.#storage(place, place === this.#firstPlace ? name : place.real);
      try {
        const metadata = await FileMetadata.open(storage);
        return new OpenFile({ name, place, storage, metadata, others: this });
      } catch (error) {
        throw withContext(name, error);
      }
    });
  }
}

function closing(storages: readonly Storage[]): () => Promise<void> {
  return async () => {
    await Promise.all(storages.map((storage) => storage.close()));
  };
}
