/** The filters that we know, each loaded on first use, and those that users add. */
import { resolve } from "node:path";
import { pathToFileURL } from "node:url";
import { checkInteger, checkPath, describeValue, invalidArgument } from "../base/arguments.js";
import { MillraceError } from "../base/errors.js";
import { lazyModule } from "../base/lazy-module.js";
import { libbz2, libdeflate, liblz4, libsz, libzstd } from "../native/compression.js";
import type { Library } from "../native/library.js";
import type { Codec } from "./codec.js";
import type { Filter } from "./coding.js";
import { loadUserFilter } from "./user-filter.js";

/** Identifiers from The HDF Group's registry of filters. */
export const FILTER_IDS = {
  deflate: 1,
  shuffle: 2,
  fletcher32: 3,
  szip: 4,
  nbit: 5,
  scaleoffset: 6,
  bzip2: 307,
  lzf: 32000,
  blosc: 32001,
  lz4: 32004,
  bitshuffle: 32008,
  zstd: 32015,
} as const;

type BuiltInName = keyof typeof FILTER_IDS;

const LOADERS: Readonly<Record<BuiltInName, () => Promise<Codec>>> = {
  deflate: lazyModule(() => import("./filters/deflate.js")),
  shuffle: lazyModule(() => import("./filters/shuffle.js")),
  fletcher32: lazyModule(() => import("./filters/fletcher32.js")),
  szip: lazyModule(() => import("./filters/szip.js")),
  nbit: lazyModule(() => import("./filters/nbit.js")),
  scaleoffset: lazyModule(() => import("./filters/scaleoffset.js")),
  bzip2: lazyModule(() => import("./filters/bzip2.js")),
  lzf: lazyModule(() => import("./filters/lzf.js")),
  blosc: lazyModule(() => import("./filters/blosc.js")),
  lz4: lazyModule(() => import("./filters/lz4.js")),
  bitshuffle: lazyModule(() => import("./filters/bitshuffle.js")),
  zstd: lazyModule(() => import("./filters/zstd.js")),
};

const BUILT_IN_NAMES = new Map<number, BuiltInName>(
  Object.entries(FILTER_IDS).map(([name, id]) => [id, name as BuiltInName]),
);

/** Filters that we cannot decode, named for messages: files need not record a filter's name. */
const OTHER_NAMES = new Map([
  [305, "lzo"],
  [32013, "zfp"],
  [32017, "sz"],
  [32018, "fcidecomp"],
  [32019, "jpeg"],
  [32020, "vbz"],
  [32024, "sz3"],
  [32026, "blosc2"],
]);

const LARGEST_FILTER_ID = 0xffff;

export interface CodecLibrary {
  readonly library: Pick<Library<never>, "status"> & {
    readonly table: { readonly title: string; readonly install: string };
  };
  /** What having it does, such as "speeds up deflate". */
  readonly purpose: string;
}

export const codecLibraries: readonly CodecLibrary[] = [
  { library: libdeflate, purpose: "speeds up deflate (gzip)" },
  { library: libzstd, purpose: "speeds up zstd" },
  { library: liblz4, purpose: "speeds up LZ4, Blosc and bitshuffle" },
  { library: libbz2, purpose: "enables bzip2" },
  { library: libsz, purpose: "enables szip" },
];

export interface FilterRegistration {
  /** The number under which files record the filter. */
  readonly id: number;
  /** For messages. */
  readonly name: string;
  /** The URL or path of an ES module that exports `decode`. Worker threads import it. */
  readonly module: string | URL;
}

const userFilters = new Map<number, { name: string; module: string }>();

/** Adds a filter for reading. It takes the place of any other with its id, built-in ones too. */
export function registerFilter(registration: FilterRegistration): void {
  const { id, name, module } = registration ?? {};
  if (checkInteger("a filter's id", id, 1) > LARGEST_FILTER_ID) {
    throw invalidArgument(`a filter's id must be at most ${LARGEST_FILTER_ID}, not ${id}`);
  }
  if (typeof name !== "string" || name === "") {
    throw invalidArgument(`a filter's name must be a non-empty string, not ${describeValue(name)}`);
  }
  userFilters.set(Number(id), { name, module: moduleUrl(module) });
}

function moduleUrl(module: unknown): string {
  if (module instanceof URL) return module.href;
  const path = checkPath(module);
  return /^(file|data):/.test(path) ? path : pathToFileURL(resolve(path)).href;
}

/** The usual name of a filter, if we know it. */
export function filterName(id: number): string | undefined {
  return userFilters.get(id)?.name ?? BUILT_IN_NAMES.get(id) ?? OTHER_NAMES.get(id);
}

/** Such as "the deflate filter". */
export function describeFilter(id: number): string {
  const name = filterName(id);
  return name ? `the ${name} filter` : `filter ${id}`;
}

function unsupportedFilter(id: number, storedName?: string): MillraceError {
  const name = filterName(id) ?? (storedName ? describeValue(storedName) : undefined);
  const subject = name ? `the ${name} filter (${id})` : `filter ${id}`;
  const message = `${subject} is not supported; registerFilter can add a decoder for it`;
  return new MillraceError("UNSUPPORTED", message);
}

/** Turns a file's pipeline into one that workers can run, or names the filter that we lack. */
export function resolveFilters(
  filters: readonly { id: number; parameters: readonly number[]; name?: string }[],
): Filter[] {
  return filters.map(({ id, parameters, name }) => {
    const module = userFilters.get(id)?.module;
    if (module) return { id, parameters, module };
    if (!BUILT_IN_NAMES.has(id)) throw unsupportedFilter(id, name);
    return { id, parameters };
  });
}

const loaded = new Map<number | string, Codec>();

export async function loadCodec({ id, module }: Filter): Promise<Codec> {
  let codec = loaded.get(module ?? id);
  if (!codec) {
    codec = await (module ? loadUserFilter(module) : loadBuiltIn(id));
    loaded.set(module ?? id, codec);
  }
  return codec;
}

function loadBuiltIn(id: number): Promise<Codec> {
  const name = BUILT_IN_NAMES.get(id);
  if (!name) throw unsupportedFilter(id);
  return LOADERS[name]();
}
