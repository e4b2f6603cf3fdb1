/** A list of shell commands as work. A job is finished when it exits with status 0. */
import { MillraceError } from "../base/errors.js";
import { MAX_PROBLEMS } from "./problems.js";
import { badLine, checkIsText, type Line, splitLines } from "./text.js";
import {
  type Command,
  type Exit,
  type Harvest,
  type Shard,
  type Work,
  wasCutShort,
} from "./work.js";

const SHELL = "/bin/sh";
/** An odd number of backslashes at the end. */
const CONTINUED = /(?<!\\)(?:\\\\)*\\$/;

export class JobWork implements Work {
  readonly kind = "jobs";
  readonly source: string;
  readonly content: string;
  readonly costs: Float64Array;
  readonly outputs: readonly string[] = [];
  readonly #jobs: readonly Line[];
  readonly #environmentOf: (device: number) => NodeJS.ProcessEnv;

  constructor(
    path: string,
    bytes: Uint8Array,
    environmentOf: (device: number) => NodeJS.ProcessEnv,
  ) {
    const jobs = [...splitLines(bytes)].filter(({ text }) => text !== "" && !text.startsWith("#"));
    for (const job of jobs) checkCommand(path, job);
    if (jobs.length === 0) throw new MillraceError("BAD_FORMAT", `${path} has no commands to run`);
    if (jobs.length > MAX_PROBLEMS) {
      throw new MillraceError("LIMIT", `${path} has more than ${MAX_PROBLEMS} commands`);
    }
    this.source = path;
    this.content = jobs.map(({ text }) => `${text}\n`).join("");
    this.costs = new Float64Array(jobs.length).fill(1);
    this.#jobs = jobs;
    this.#environmentOf = environmentOf;
  }

  numberOf(position: number): number {
    return this.#jobs[position].number;
  }

  async prepare({ start, device }: Shard): Promise<Command> {
    const parameters = ["-c", this.#jobs[start].text];
    return { program: SHELL, parameters, env: this.#environmentOf(device), steps: 1 };
  }

  async collect({ start }: Shard, exit: Exit | undefined): Promise<Harvest> {
    if (exit?.status === 0 && !wasCutShort(exit)) return { finished: [start] };
    return { finished: [], fault: this.#jobs[start].text, culprit: start };
  }

  /** Jobs write their own files, so there is nothing to merge. */
  async publish(): Promise<void> {}
}

/** The first half of a continued command would run without its last arguments, and could succeed. */
function checkCommand(path: string, job: Line): void {
  checkIsText(path, job);
  if (!CONTINUED.test(job.text)) return;
  throw badLine(path, job.number, "it ends in a backslash, but each job must be on one line");
}
