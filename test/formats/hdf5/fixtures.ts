// Files for the reader's tests, written by libhdf5: through h5wasm always, through h5py if it is there.
import assert from "node:assert/strict";
import { readdirSync } from "node:fs";
import { join } from "node:path";
import h5wasm from "h5wasm/node";
import { MillraceError } from "../../../src/base/errors.js";
import { open } from "../../../src/formats/hdf5/index.js";
import { projectRoot, temporaryFolder } from "../../support/files.js";
import { needsPython, runPython } from "../../support/tools.js";

await h5wasm.ready;

export const needsH5py = needsPython(["h5py", "numpy"]);

/** Runs a script of oracle/, and gives the JSON of each line that it prints. */
export function runOracle(script, parameters) {
  const path = join(projectRoot, "test/formats/hdf5/oracle", script);
  const lines = runPython(["-B", path, ...parameters.map(String)]).split("\n");
  return lines.filter(Boolean).map((line) => JSON.parse(line));
}

/** The files of oracle/features.py. */
export function writeFeatureFiles() {
  const folder = temporaryFolder();
  runOracle("features.py", [folder]);
  const names = readdirSync(folder).filter((name) => name.endsWith(".h5"));
  return { folder, paths: names.sort().map((name) => join(folder, name)) };
}

/** Gives the path of a file that `write` has filled. */
export function writeWithH5wasm(write, options = {}) {
  const { libver = "earliest", path = join(temporaryFolder(), "file.h5") } = options;
  const file = new h5wasm.File(path, "w", { libver: [libver, "latest"] });
  try {
    write(file);
  } finally {
    file.close();
  }
  return path;
}

/** A file whose `/data` holds 0, 1, 2 and so on as int32. */
export function writeCounting(shape, settings = {}, options = {}) {
  const data = new Int32Array(shape.reduce((product, size) => product * size, 1));
  for (let index = 0; index < data.length; index++) data[index] = index;
  const write = (file) => file.create_dataset({ name: "data", data, shape, ...settings });
  return writeWithH5wasm(write, options);
}

/** What a counting dataset holds at every combination of these indexes. */
export function countingAt(shape, indexes) {
  let values = [0];
  for (const [axis, size] of shape.entries()) {
    values = values.flatMap((value) => indexes[axis].map((index) => value * size + index));
  }
  return Int32Array.from(values);
}

export function range(start, stop, step = 1) {
  return Array.from({ length: Math.ceil((stop - start) / step) }, (_, at) => start + at * step);
}

export async function withFile(path, use, options = {}) {
  const file = await open(path, options);
  try {
    return await use(file);
  } finally {
    await file.close();
  }
}

export function withDataset(path, name, use, options = {}) {
  return withFile(path, async (file) => use(await file.dataset(name)), options);
}

/** The array's elements. It is disposed. */
export async function contentOf(array) {
  const content = await array.toTypedArray();
  array.dispose();
  return content;
}

export function assertFails(promise, code, pattern = /./) {
  return assert.rejects(promise, (error) => {
    assert.ok(error instanceof MillraceError, error?.stack);
    assert.equal(error.code, code, error.message);
    assert.match(error.message, pattern);
    return true;
  });
}
