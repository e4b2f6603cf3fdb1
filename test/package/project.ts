// A user's project in an empty folder, outside the checkout.
import assert from "node:assert/strict";
import { existsSync, mkdirSync, readFileSync, symlinkSync, writeFileSync } from "node:fs";
import { dirname, join } from "node:path";
import { projectRoot, temporaryFolder } from "../support/files.js";
import { runNode } from "../support/processes.js";
import { skipUnless } from "../support/tools.js";

export const manifest = JSON.parse(readFileSync(join(projectRoot, "package.json"), "utf8"));

const compilerFolder = join(projectRoot, "node_modules/typescript");
export const needsCompiler = skipUnless(existsSync(compilerFolder), "TypeScript is not installed");

/** What a program can import: "millrace", "millrace/hdf5" and so on. */
export const entryPoints = Object.keys(manifest.exports)
  .filter((path) => !path.endsWith(".json"))
  .map((path) => manifest.name + path.slice(1));

export function emptyProject() {
  const folder = temporaryFolder();
  writeFileSync(join(folder, "package.json"), '{ "private": true, "type": "module" }');
  return folder;
}

/** Puts one of the checkout's folders in the place of a package. */
export function link(project, name, folder = join(projectRoot, "node_modules", name)) {
  const path = join(project, "node_modules", name);
  mkdirSync(dirname(path), { recursive: true });
  symlinkSync(folder, path);
}

/** Compiles in strict mode, each file to JavaScript beside it, and gives the compiler's messages. */
export async function compile(project, files, options = {}) {
  const compilerOptions = { strict: true, module: "nodenext", target: "es2022", ...options };
  writeFileSync(join(project, "tsconfig.json"), JSON.stringify({ compilerOptions, files }));
  const compiler = join(projectRoot, "node_modules/typescript/bin/tsc");
  const { status, stdout, stderr } = await runNode([compiler, "-p", "."], { cwd: project });
  assert.ok(status === 0 || stdout.includes("error TS"), stderr);
  return stdout;
}
