// Merges the compiled modules that load together, since Node takes longer to find and link a module
// than to run it. Each module's own file stays, and re-exports from its bundle, so that the tests
// and the programs that we start by path run the very code that ships.
import { readdirSync } from "node:fs";
import { dirname, join, relative, resolve } from "node:path";
import { rollup } from "rollup";

const FOLDER = resolve("dist/src");
const PACKAGE_NAME = /^[^./]/;
/** A module of types alone is empty, and the compiler's helpers for `using` read a top-level `this`. */
const EXPECTED_WARNINGS = ["EMPTY_BUNDLE", "THIS_IS_UNDEFINED"];

/** What a process imports on its way to a first read. Only what these need at once is merged. */
const FIRST_IMPORTS = [
  "index",
  "formats/hdf5/index",
  "formats/hdf5/group",
  "formats/open",
  "engine/schedule/transfer",
];
/** Threads and child processes. No bundle brings one of them a module that it could never load. */
const PROGRAMS = [
  "engine/workers/worker",
  "device/gpu/service-calls",
  "array/compute/host/tasks",
  "base/thread-entry",
  "cli/main",
  "cluster/preload",
  "codecs/plugins/program",
  "sweep/processes/guardian-main",
];

const fileOf = (name) => join(FOLDER, `${name}.js`);

function reachedFrom(name, importsOf) {
  const reached = new Set([fileOf(name)]);
  for (const id of reached) for (const imported of importsOf(id)) reached.add(imported);
  return reached;
}

/**
 * Gives the bundle of each module that has one. Modules share a bundle if the same roots reach them.
 * Those roots also reach what a module imports, so bundles never import each other in a circle.
 */
function groupModules(moduleInfo) {
  const atOnce = (id) => moduleInfo(id).importedIds;
  const ever = (id) => [...atOnce(id), ...moduleInfo(id).dynamicallyImportedIds];
  const needed = [...FIRST_IMPORTS, ...PROGRAMS].map((name) => reachedFrom(name, atOnce));
  const reaches = [...needed, ...PROGRAMS.map((name) => reachedFrom(name, ever))];
  const names = new Map();
  const bundleOf = (id) => {
    const roots = reaches.map((modules) => Number(modules.has(id))).join("");
    if (!names.has(roots)) names.set(roots, String(names.size));
    return names.get(roots);
  };
  const merged = new Set(needed.flatMap((modules) => [...modules]));
  // In a bundle, a program would run for whoever imports one of its neighbours there.
  for (const name of PROGRAMS) merged.delete(fileOf(name));
  return new Map([...merged].map((id) => [id, bundleOf(id)]));
}

/** Modules find their neighbours, the kernels and the WebAssembly by their own place. */
const keepModuleUrls = {
  name: "keep-module-urls",
  resolveImportMeta(property, { chunkId, moduleId }) {
    if (property !== "url") return null;
    const path = relative(join(FOLDER, dirname(chunkId)), moduleId);
    return `new URL("./${path}", import.meta.url).href`;
  },
};

const files = readdirSync(FOLDER, { recursive: true }).filter((path) => path.endsWith(".js"));
const names = files.sort().map((path) => path.slice(0, -".js".length));
const modules = await rollup({
  input: Object.fromEntries(names.map((name) => [name, fileOf(name)])),
  external: PACKAGE_NAME,
  treeshake: false,
  plugins: [keepModuleUrls],
  onwarn(warning) {
    if (!EXPECTED_WARNINGS.includes(warning.code)) throw new Error(warning.message);
  },
});
let bundles;
await modules.write({
  dir: FOLDER,
  manualChunks(id, { getModuleInfo }) {
    bundles ??= groupModules(getModuleInfo);
    return bundles.get(id);
  },
  onlyExplicitManualChunks: true,
  chunkFileNames: "bundles/[name].js",
  hoistTransitiveImports: false,
  minifyInternalExports: false,
});
