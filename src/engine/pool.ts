/** The worker pool: threads that start on first need, and the segments that they are working on. */
import type { MillraceError } from "../base/errors.js";
import type { Release } from "../base/lifetime.js";
import { pace } from "../base/pacing.js";
import { threadCount } from "../base/placement.js";
import { Thread } from "../base/thread.js";
import { allocateStaging } from "../device/gpu/staging-block.js";
import { Claims } from "./claims.js";
import { ARGUMENT_BYTES, WORKER_BLOCK_BYTES } from "./limits.js";
import type { Segment, TaskResult } from "./segment.js";
import type { Invitation, Report, WorkerSettings } from "./worker.js";

export interface PoolRequest {
  readonly segment: Segment;
  /** The most workers that can help. */
  readonly seats: number;
  /** Withdraws the tasks that have not begun. */
  readonly signal: AbortSignal;
  onResult(result: TaskResult): void;
}

const MIN_WORKERS_TO_LINGER = 8;

const members = new Set<Member>();
/** What dead workers have left to their successors. */
const spareSettings: WorkerSettings[] = [];
let lastStart: Promise<void> = Promise.resolve();
let nextJobId = 0;
let runningJobs = 0;
let size: number | undefined;

export function poolSize(): number {
  size ??= threadCount();
  return size;
}

export function isPoolRunning(): boolean {
  return members.size > 0;
}

export function runningJobCount(): number {
  return runningJobs;
}

/** Starts workers ahead of their first job, which hides their start behind other waiting. */
export function startWorkers(count: number): void {
  while (members.size < Math.min(count, poolSize())) members.add(new Member());
}

/** Settles when no worker touches the segment any more. It rejects only if a worker has died. */
export function runOnPool(request: PoolRequest): Promise<void> {
  return new Promise((resolve, reject) => {
    const crew = chooseCrew(request.seats);
    const job = new Job(request, crew.length, (error) => (error ? reject(error) : resolve()));
    crew.forEach((member, seat) => {
      member.invite(job, seat);
    });
  });
}

/** The least busy workers. */
function chooseCrew(seats: number): Member[] {
  const idleCount = [...members].filter((member) => member.load === 0).length;
  startWorkers(members.size + seats - idleCount);
  return [...members].sort((left, right) => left.load - right.load).slice(0, seats);
}

class Job {
  readonly id = nextJobId++;
  readonly request: PoolRequest;
  readonly claims: Claims;
  readonly #holds: Release[] = [];
  #settle: ((error?: MillraceError) => void) | undefined;
  #unreported: number;
  #present: number;
  #death: MillraceError | undefined;

  constructor(request: PoolRequest, crewSize: number, settle: (error?: MillraceError) => void) {
    this.request = request;
    this.claims = new Claims(request.segment.laneEnds);
    this.#settle = settle;
    this.#unreported = request.segment.laneEnds.at(-1) ?? 0;
    this.#present = crewSize;
    runningJobs += 1;
    request.signal.addEventListener("abort", this.#withdraw);
  }

  /** Keeps the process alive, through this thread, until the job has settled. */
  keepAlive(thread: Thread<Invitation, Report>): void {
    if (this.#settle) this.#holds.push(thread.hold());
  }

  receive({ results, left }: Report): void {
    for (const result of results) this.request.onResult(result);
    this.#unreported -= results.length;
    if (left) this.#present -= 1;
    this.#settleIfDrained();
  }

  loseWorker(error: MillraceError): void {
    this.#death ??= error;
    this.#present -= 1;
    this.#withdraw();
  }

  readonly #withdraw = (): void => {
    this.#unreported -= this.claims.withdraw();
    this.#settleIfDrained();
  };

  /** A dead worker never reports what it had claimed; then the others must all have left. */
  #settleIfDrained(): void {
    if (!this.#settle || (this.#unreported > 0 && this.#present > 0)) return;
    this.request.signal.removeEventListener("abort", this.#withdraw);
    for (const release of this.#holds) release();
    this.#settle(this.#death);
    this.#settle = undefined;
    runningJobs -= 1;
  }
}

class Member {
  readonly #settings: WorkerSettings;
  readonly #jobs = new Map<number, Job>();
  #thread: Thread<Invitation, Report> | undefined;
  /** Invitations that came before the thread had started. */
  readonly #waiting: [Job, number][] = [];

  constructor() {
    this.#settings = spareSettings.pop() ?? {
      blocks: [allocateBlock(), allocateBlock()],
      busyGpus: [],
      mayLinger: poolSize() >= MIN_WORKERS_TO_LINGER,
    };
    // A start takes the event loop milliseconds, and a large pool would take them all at once.
    lastStart = lastStart.then(() => pace()).then(() => this.#start());
  }

  get load(): number {
    return this.#jobs.size;
  }

  invite(job: Job, seat: number): void {
    this.#jobs.set(job.id, job);
    if (!this.#thread) {
      this.#waiting.push([job, seat]);
      return;
    }
    const { segment } = job.request;
    job.keepAlive(this.#thread);
    this.#thread.post({ job: job.id, segment, counters: job.claims.counters, seat });
  }

  #start(): void {
    try {
      this.#thread = new Thread<Invitation, Report>({
        module: new URL("./worker.js", import.meta.url),
        settings: this.#settings,
        onMessage: (report) => this.#receive(report),
        onDeath: (error) => this.#bury(error),
      });
    } catch (error) {
      this.#bury(error as MillraceError);
      return;
    }
    for (const [job, seat] of this.#waiting.splice(0)) this.invite(job, seat);
  }

  #receive(report: Report): void {
    const job = this.#jobs.get(report.job);
    if (report.left) this.#jobs.delete(report.job);
    job?.receive(report);
  }

  #bury(error: MillraceError): void {
    members.delete(this);
    const jobs = [...this.#jobs.values()];
    const busyGpus = jobs.flatMap((job) => job.request.segment.gpu ?? []);
    const inherited = this.#thread ? [] : this.#settings.busyGpus;
    spareSettings.push({ ...this.#settings, busyGpus: [...inherited, ...busyGpus] });
    for (const job of jobs) job.loseWorker(error);
  }
}

function allocateBlock(): number {
  return allocateStaging(WORKER_BLOCK_BYTES + ARGUMENT_BYTES);
}
