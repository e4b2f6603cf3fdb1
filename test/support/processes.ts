import { spawn } from "node:child_process";
import { join } from "node:path";
import { projectRoot } from "./files.js";

export const commandPath = join(projectRoot, "dist/src/cli/main.js");
const HANG_AFTER_MS = 180_000;

/** Starts a program. `finished` gives `{ status, signal, stdout, stderr }`. A hung one is killed. */
export function start(program, parameters, { env, ...options } = {}) {
  const { NODE_TEST_CONTEXT: _, ...inherited } = process.env;
  const child = spawn(program, parameters, {
    env: { ...inherited, ...env },
    timeout: HANG_AFTER_MS,
    killSignal: "SIGKILL",
    ...options,
  });
  const output = { stdout: "", stderr: "" };
  for (const name of ["stdout", "stderr"]) {
    child[name]?.setEncoding("utf8").on("data", (text) => {
      output[name] += text;
    });
  }
  const finished = new Promise((resolve, reject) => {
    child.on("error", reject);
    child.on("close", (status, signal) => resolve({ status, signal, ...output }));
  });
  return { child, finished };
}

export function runNode(parameters, options) {
  return start(process.execPath, parameters, options).finished;
}

export function runCommand(parameters, options) {
  return runNode([commandPath, ...parameters], options);
}

/** Runs module source that can import "millrace". */
export function runScript(source, options) {
  return runNode(["--input-type=module", "-e", source], { cwd: projectRoot, ...options });
}
