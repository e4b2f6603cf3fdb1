/** Child processes that cannot outlast their time. */
import { spawn } from "node:child_process";

export interface Outcome {
  readonly status: number | null;
  readonly signal: NodeJS.Signals | null;
  readonly timedOut: boolean;
  /** The lines of standard output that were JSON objects. Libraries print other things there. */
  readonly records: unknown[];
  readonly stderr: string;
}

export interface ProcessOptions {
  readonly timeoutSeconds: number;
  readonly env?: NodeJS.ProcessEnv;
  /** Gives the child a process group, which is ended with it. Only the top process asks for this. */
  readonly ownGroup?: boolean;
}

const KEPT_STDERR_CHARACTERS = 1500;
/** Output is not waited for longer than this, since a stray grandchild can hold the pipes open. */
const PIPE_PATIENCE_MILLISECONDS = 1000;

const killers = new Set<() => void>();
process.on("exit", () => {
  for (const kill of killers) kill();
});

export function runProcess(
  command: string,
  parameters: readonly string[],
  { timeoutSeconds, env, ownGroup = false }: ProcessOptions,
): Promise<Outcome> {
  const child = spawn(command, parameters, {
    env: { ...process.env, ...env },
    detached: ownGroup,
    stdio: ["ignore", "pipe", "pipe"],
  });
  let [stdout, stderr, timedOut] = ["", "", false];
  child.stdout.setEncoding("utf8").on("data", (text) => {
    stdout += text;
  });
  child.stderr.setEncoding("utf8").on("data", (text) => {
    stderr = (stderr + text).slice(-KEPT_STDERR_CHARACTERS);
  });
  const kill = (): void => {
    if (ownGroup && child.pid) killGroup(child.pid);
    else child.kill("SIGKILL");
  };
  killers.add(kill);
  return new Promise((resolve) => {
    const finish = (): void => {
      clearTimeout(timer);
      if (killers.delete(kill)) kill();
      child.stdout.destroy();
      child.stderr.destroy();
      const { exitCode: status, signalCode: signal } = child;
      resolve({ status, signal, timedOut, records: parseRecords(stdout), stderr });
    };
    const timer = setTimeout(() => {
      timedOut = true;
      kill();
      setTimeout(finish, PIPE_PATIENCE_MILLISECONDS).unref();
    }, timeoutSeconds * 1000);
    child.on("error", (error) => {
      stderr = error.message;
    });
    child.on("exit", () => setTimeout(finish, PIPE_PATIENCE_MILLISECONDS).unref());
    child.on("close", finish);
  });
}

function killGroup(leader: number): void {
  try {
    process.kill(-leader, "SIGKILL");
  } catch {
    // The group is empty already.
  }
}

function parseRecords(stdout: string): unknown[] {
  const lines = stdout.split("\n").filter((line) => line.startsWith('{"') && line.endsWith("}"));
  return lines.map((line) => JSON.parse(line));
}

export function printRecord(record: object): void {
  process.stdout.write(`${JSON.stringify(record)}\n`);
}

/** Why a process failed, or `undefined` if it did not. */
export function failureOf({ status, signal, timedOut, stderr }: Outcome): string | undefined {
  if (status === 0 && !timedOut) return undefined;
  const ending = timedOut ? "timed out" : `ended with ${signal ?? `status ${status}`}`;
  return stderr.trim() ? `${ending}: ${stderr.trim()}` : ending;
}

/** Runs a program that must succeed, and gives the last record that it printed. */
export async function recordFrom<Record>(
  command: string,
  parameters: readonly string[],
  options: ProcessOptions,
): Promise<Record> {
  const outcome = await runProcess(command, parameters, options);
  const failure = failureOf(outcome);
  if (failure) throw new Error(`${command} ${failure}`);
  return outcome.records.at(-1) as Record;
}
