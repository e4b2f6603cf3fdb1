// The package as users get it: from a fresh clone, from `npm pack` and from a git URL.
import assert from "node:assert/strict";
import { spawnSync } from "node:child_process";
import { cpSync, existsSync, readFileSync, symlinkSync } from "node:fs";
import { join } from "node:path";
import { before, describe, test } from "node:test";
import { projectRoot, temporaryFolder } from "../support/files.js";
import { start } from "../support/processes.js";
import { needsStandIns, standInEnvironment } from "../support/stand-ins.js";
import { needsProgram, skipUnless } from "../support/tools.js";
import { compile, emptyProject, manifest } from "./project.js";

const NOT_IN_A_CLONE = ["node_modules", "dist", ".git", "shared"];
/** All that the commands below may find: no compiler, no make and no Python. */
const PROGRAMS = ["npm", "git", "sh", "env", "sed", "uname", "basename", "dirname", "bash"];

function needsRegistry() {
  const patience = ["--fetch-retries=0", "--fetch-timeout=15000"];
  const { status } = spawnSync("npm", ["view", "koffi", "version", "--prefer-online", ...patience]);
  return skipUnless(status === 0, "npm cannot reach its registry");
}

function barePath() {
  const folder = temporaryFolder();
  symlinkSync(process.execPath, join(folder, "node"));
  for (const name of PROGRAMS) {
    const found = spawnSync("sh", ["-c", 'command -v "$0"', name], { encoding: "utf8" });
    if (found.status === 0) symlinkSync(found.stdout.trim(), join(folder, name));
  }
  return folder;
}

/** `npm test` tells its children where the checkout is, which a user's shell would not. */
const fromNpm = Object.keys(process.env).filter((name) =>
  /^npm_(package|lifecycle|config_local_prefix)/.test(name),
);
const environment = {
  ...Object.fromEntries(fromNpm.map((name) => [name, undefined])),
  PATH: barePath(),
  MILLRACE_DEVICE: "host",
  // From a cache of mixed ages, a new koffi comes without the package that has its binary.
  npm_config_prefer_online: "true",
  npm_config_audit: "false",
  npm_config_fund: "false",
};

async function run(cwd, [program, ...parameters], env = {}) {
  const options = { cwd, env: { ...environment, ...env }, timeout: 600_000 };
  const { status, stdout, stderr } = await start(program, parameters, options).finished;
  assert.equal(status, 0, `${program} ${parameters.join(" ")}\n${stdout}${stderr}`);
  return stdout;
}

/** The working tree as a repository of its own, so that what is not committed yet is tested too. */
async function snapshot() {
  const folder = temporaryFolder();
  const leftOut = NOT_IN_A_CLONE.map((name) => join(projectRoot, name));
  cpSync(projectRoot, folder, { recursive: true, filter: (path) => !leftOut.includes(join(path)) });
  const author = ["-c", "user.name=test", "-c", "user.email=test@example.invalid"];
  await run(folder, ["git", "init", "--quiet"]);
  await run(folder, ["git", "add", "--all"]);
  await run(folder, ["git", ...author, "commit", "--quiet", "--no-gpg-sign", "-m", "Snapshot"]);
  return folder;
}

async function checkInstallOf(source, env) {
  const project = emptyProject();
  await run(project, ["npm", "install", source]);
  cpSync(join(projectRoot, "test/package/consumer.ts"), join(project, "consumer.ts"));
  for (const skipLibCheck of [true, false]) {
    assert.equal(await compile(project, ["consumer.ts"], { skipLibCheck }), "");
  }
  const output = await run(project, ["node", "consumer.js"], env);
  assert.equal(output, "true NOT_FOUND function function\n");
  const command = join(project, "node_modules/.bin/millrace");
  assert.equal(await run(project, [command, "--version"]), `${manifest.version}\n`);
  assert.match(await run(project, [command, "ls", "a.h5"]), /data.*float32/);
  assert.ok(!existsSync(join(project, "node_modules/millrace/dist/test")));
}

test("the lock file names no registry", () => {
  const { packages } = JSON.parse(readFileSync(join(projectRoot, "package-lock.json"), "utf8"));
  assert.deepEqual(
    Object.values(packages).filter((entry) => entry.resolved),
    [],
  );
  assert.deepEqual(packages[""].dependencies, manifest.dependencies);
});

describe("the package", { skip: needsProgram("git") || needsRegistry() }, () => {
  const clone = temporaryFolder();
  let repository = "";

  before(async () => {
    repository = await snapshot();
    await run(clone, ["git", "clone", "--quiet", repository, "."]);
  });

  test("npm start works on a fresh clone, and changes no file", async () => {
    assert.match(await run(clone, ["npm", "start", "--", "--size", "16MiB"]), /^gzip .*GB\/s/m);
    assert.equal(await run(clone, ["git", "status", "--porcelain"]), "");
  });

  test("npm pack gives a library, its types, its kernels and the command", async () => {
    const [{ filename }] = JSON.parse(await run(clone, ["npm", "pack", "--json"]));
    const onGpu = needsStandIns ? {} : { ...standInEnvironment(), MILLRACE_DEVICE: "cuda" };
    await checkInstallOf(join(clone, filename), onGpu);
  });

  test("so does a git URL", () => checkInstallOf(`git+file://${repository}`));
});
