/** The worker pool: threads that start on first need, and the segments that they are working on. */
import {
  checkAddressSpace,
  freeAddressSpace,
  spareAddressSpace,
} from "../../base/address-space.js";
import type { MillraceError } from "../../base/errors.js";
import type { Release } from "../../base/lifetime.js";
import { pace } from "../../base/pacing.js";
import { threadCount } from "../../base/placement.js";
import { THREAD_ADDRESS_SPACE, Thread } from "../../base/thread.js";
import { allocateStaging } from "../../device/gpu/staging-block.js";
import { ARGUMENT_BYTES, WORKER_BLOCK_BYTES } from "../limits.js";
import { ownRing } from "../ring/layout.js";
import { Claims } from "./claims.js";
import type { Computation, ComputedResult } from "./computation.js";
import { countWorkersWithDescriptors, roomToStart } from "./descriptor-room.js";
import type { Segment } from "./segment.js";
import type { Invitation, Report, WorkerSettings } from "./worker.js";

export interface PoolRequest {
  readonly segment: Segment | Computation;
  /** The most workers that can help. */
  readonly mostWorkers: number;
  /** Withdraws the tasks that have not begun. */
  readonly signal: AbortSignal;
  onResult(result: ComputedResult): void;
}

const BLOCK_BYTES = WORKER_BLOCK_BYTES + ARGUMENT_BYTES;
const WORKER_ADDRESS_SPACE = THREAD_ADDRESS_SPACE + 2 * BLOCK_BYTES;
/** Under `ulimit -v`, the rest is for the caller's arrays, the codecs, and Node's own growth. */
const SHARE_OF_ADDRESS_SPACE = 0.5;

const members = new Set<WorkerHandle>();
/** Staging blocks that no worker has, such as those that a dead one has left. */
const spareSettings: Omit<WorkerSettings, "ring">[] = [];
const lossListeners: ((workerNumber: number, error: MillraceError) => void)[] = [];
let lastStart: Promise<void> = Promise.resolve();
let nextWorkerNumber = 0;
let nextJobId = 0;
let runningJobs = 0;
let size: number | undefined;

export function poolSize(): number {
  size ??= Math.min(threadCount(), Math.max(1, countWorkersThatFit()));
  return size;
}

function countWorkersThatFit(): number {
  const room = freeAddressSpace() * SHARE_OF_ADDRESS_SPACE;
  return Math.min(Math.floor(room / WORKER_ADDRESS_SPACE), countWorkersWithDescriptors());
}

export function isPoolRunning(): boolean {
  return members.size > 0;
}

export function runningJobCount(): number {
  return runningJobs;
}

/** `listener` hears of each worker that dies, or cannot start. */
export function onWorkerLost(listener: (typeof lossListeners)[number]): void {
  lossListeners.push(listener);
}

/** Starts workers ahead of their first job, which hides their start behind other waiting. */
export function startWorkers(count: number): void {
  while (members.size < Math.min(count, poolSize()) && mayGrow()) members.add(new WorkerHandle());
}

/** The first worker is always tried, so that a job learns why there is none. */
function mayGrow(): boolean {
  return members.size === 0 || spareAddressSpace() >= WORKER_ADDRESS_SPACE;
}

/**
 * Settles when no worker touches the segment any more. It rejects only if a worker has died,
 * or none could start.
 */
export function runOnPool(request: PoolRequest): Promise<void> {
  return new Promise((resolve, reject) => {
    const firstNewWorker = nextWorkerNumber;
    const workers = chooseWorkers(request.mostWorkers);
    const job = new Job(request, workers.length, (error) => (error ? reject(error) : resolve()));
    workers.forEach((member, firstLane) => {
      member.invite({ job, firstLane, firstNewWorker });
    });
  });
}

/** The least busy workers. */
function chooseWorkers(count: number): WorkerHandle[] {
  const idleCount = [...members].filter((member) => member.load === 0).length;
  startWorkers(members.size + count - idleCount);
  return membersByLoad().slice(0, count);
}

function membersByLoad(): WorkerHandle[] {
  return [...members].sort((left, right) => left.load - right.load);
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

  constructor(request: PoolRequest, workerCount: number, settle: (error?: MillraceError) => void) {
    this.request = request;
    this.claims = new Claims(request.segment.laneEnds);
    this.#settle = settle;
    this.#unreported = request.segment.laneEnds.at(-1) ?? 0;
    this.#present = workerCount;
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

  /** A worker that never started has claimed nothing, so the others do its tasks. */
  goOnWithout(error: MillraceError): void {
    if (this.#present === 1 && this.#unreported > 0) this.loseWorker(error);
    else this.receive({ job: this.id, results: [], left: true });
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

/** A worker's place in a job. */
interface Assignment {
  readonly job: Job;
  readonly firstLane: number;
  /** Workers from this number on were started after the job had come. */
  readonly firstNewWorker: number;
}

class WorkerHandle {
  readonly #number = nextWorkerNumber++;
  readonly #assignments = new Map<number, Assignment>();
  #thread: Thread<Invitation, Report> | undefined;

  constructor() {
    // A start takes the event loop milliseconds, and a large pool would take them all at once.
    lastStart = lastStart
      .then(roomToStart)
      .then(() => pace())
      .then(() => this.#start());
  }

  get load(): number {
    return this.#assignments.size;
  }

  invite(assignment: Assignment): void {
    const { job, firstLane } = assignment;
    this.#assignments.set(job.id, assignment);
    if (!this.#thread) return;
    const { segment } = job.request;
    job.keepAlive(this.#thread);
    this.#thread.post({ job: job.id, segment, counters: job.claims.counters, firstLane });
  }

  #start(): void {
    try {
      // They stay spare until a thread has them.
      if (spareSettings.length === 0) spareSettings.push(newSettings());
      const { buffer } = ownRing();
      const ring = { buffer, workerNumber: this.#number, mostWatchers: poolSize() - 1 };
      const settings = { ...spareSettings[0], ring };
      this.#thread = new Thread<Invitation, Report>({
        module: new URL("./worker.js", import.meta.url),
        settings,
        onMessage: (report) => this.#receive(report),
        onDeath: (error, hadLoaded) => {
          if (hadLoaded) return this.#bury(settings, error);
          spareSettings.push(settings);
          this.#passJobsOn(error);
        },
      });
      spareSettings.shift();
    } catch (error) {
      this.#passJobsOn(error as MillraceError);
      return;
    }
    for (const assignment of this.#assignments.values()) this.invite(assignment);
  }

  #receive(report: Report): void {
    const assignment = this.#assignments.get(report.job);
    if (report.left) this.#assignments.delete(report.job);
    assignment?.job.receive(report);
  }

  /** This worker could not start, or died while it loaded. The pool goes on without it. */
  #passJobsOn(error: MillraceError): void {
    members.delete(this);
    for (const assignment of this.#assignments.values()) {
      const { job, firstNewWorker } = assignment;
      // What stopped a worker that is older than the job may have passed before the job came.
      if (this.#number < firstNewWorker) startWorkers(members.size + 1);
      const substitute = membersByLoad().find((member) => !member.#assignments.has(job.id));
      if (substitute) substitute.invite(assignment);
      else job.goOnWithout(error);
    }
    for (const listener of lossListeners) listener(this.#number, error);
  }

  #bury(settings: WorkerSettings, error: MillraceError): void {
    members.delete(this);
    const jobs = [...this.#assignments.values()].map(({ job }) => job);
    const busyGpus = jobs.flatMap(
      ({ request: { segment } }) => ("gpu" in segment && segment.gpu) || [],
    );
    spareSettings.push({ ...settings, busyGpus });
    for (const job of jobs) job.loseWorker(error);
    for (const listener of lossListeners) listener(this.#number, error);
  }
}

function newSettings(): Omit<WorkerSettings, "ring"> {
  checkAddressSpace(2 * BLOCK_BYTES, "a worker thread");
  return {
    blocks: [allocateStaging(BLOCK_BYTES), allocateStaging(BLOCK_BYTES)],
    busyGpus: [],
  };
}
