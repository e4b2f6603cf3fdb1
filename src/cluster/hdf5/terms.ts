/** What ranks must agree on to mean the same dataset. */
import { resolve } from "node:path";
import { checkPath } from "../../base/arguments.js";
import { absolutePath } from "../../formats/hdf5/paths.js";

/** The path is made absolute, because ranks may have different working folders. */
export function datasetTerms(
  path: string,
  name: string,
): { paths: string; "dataset names": string } {
  return { paths: resolve(checkPath(path)), "dataset names": absolutePath(name) };
}
