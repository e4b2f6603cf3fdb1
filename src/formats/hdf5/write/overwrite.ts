/** The rule that keeps a write from destroying more than it was meant to replace. */
import { stat } from "node:fs/promises";
import { describeValue } from "../../../base/arguments.js";
import { MillraceError, systemCodeOf, systemError } from "../../../base/errors.js";
import type { Group } from "../group.js";
import { open } from "../read.js";
import { splitPath } from "./names.js";

/** Gives whether the file exists. Fails with `EXISTS` if it does and holds more than `dataset`. */
export async function checkReplaceable(
  path: string,
  dataset: string | undefined,
): Promise<boolean> {
  try {
    await stat(path);
  } catch (error) {
    if (systemCodeOf(error) === "ENOENT") return false;
    throw systemError(`cannot examine ${path}`, error);
  }
  const refusal = (state: string, cause?: unknown): MillraceError => {
    const message = `${path} ${state}; pass overwrite: true to replace it`;
    return new MillraceError("EXISTS", message, cause ? { cause } : undefined);
  };
  if (dataset === undefined) throw refusal("exists");
  const isAlone = await fileHoldsOnly(path, splitPath(dataset)).catch((cause: unknown) => {
    // A failing disk or a lack of descriptors is no reason to advise overwriting.
    if (cause instanceof MillraceError && cause.code === "IO") throw cause;
    throw refusal("exists and cannot be read as HDF5", cause);
  });
  if (!isAlone) throw refusal(`holds something other than ${describeValue(dataset)}`);
  return true;
}

async function fileHoldsOnly(path: string, names: readonly string[]): Promise<boolean> {
  const file = await open(path, { route: "staged" });
  try {
    // A user block, such as MATLAB's, is content too.
    const { position } = file.location.file.metadata.source.superblock;
    return position === 0 && (await groupHoldsOnly(file, names));
  } finally {
    await file.close();
  }
}

async function groupHoldsOnly(group: Group, [name, ...rest]: readonly string[]): Promise<boolean> {
  const keys = await group.keys();
  if (keys.length !== 1 || keys[0] !== name || (await group.attributes()).length > 0) return false;
  const member = (await group.walk().next()).value?.object;
  if (rest.length === 0) return member?.kind === "dataset";
  return member?.kind === "group" && groupHoldsOnly(member, rest);
}
