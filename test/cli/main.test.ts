import assert from "node:assert/strict";
import { closeSync, openSync } from "node:fs";
import { test } from "node:test";
import { runCommand } from "../support/processes.js";
import { fileOf, npyBytes, npyDictionary } from "../support/raw-files.js";

test("a result that cannot be written is a failure, told in one line", async () => {
  const file = fileOf(npyBytes(npyDictionary("'|u1'", "(2,)"), [1, 2]));
  const full = openSync("/dev/full", "w");
  const { status, stderr } = await runCommand(["show", file], { stdio: ["ignore", full, "pipe"] });
  closeSync(full);
  assert.equal(status, 1);
  assert.match(stderr, /^millrace: cannot write to standard output: .*ENOSPC.*\n$/);
});
