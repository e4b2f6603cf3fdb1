/** The sweep of one config or job list, from taking the locks to replacing the results. */

import { MillraceError } from "../base/errors.js";
import { pace } from "../base/pacing.js";
import { secondsSince } from "./clock.js";
import { type Assignment, Dispatcher, rangeOf, schedulerOptionsOf } from "./dispatcher.js";
import { Guardian } from "./guardian.js";
import type { History } from "./journal.js";
import { lockPath, type Waiting } from "./locks.js";
import { forecast } from "./scheduler.js";
import { notifier } from "./settings.js";
import { homeOf, peekAtLatest, SweepState, stemOf } from "./state.js";
import type { SweepFailure, SweepRange, SweepReport } from "./types.js";
import { statusOf, wasCutShort } from "./work.js";

const STATUS_OF_FAILURE = 1;

export async function planOne(assignment: Assignment): Promise<SweepReport> {
  const { work, settings, devices, finished } = assignment;
  const home = await homeOf(work, settings.stateDir, settings.cwd);
  const latest = settings.resume ? await peekAtLatest(home, work) : undefined;
  if (latest) await replay(assignment, latest);
  const ranges: SweepRange[] = [];
  for (const range of forecast(schedulerOptionsOf(assignment))) {
    ranges.push(rangeOf(assignment, range));
    await pace(settings.signal);
  }
  return {
    source: work.source,
    complete: false,
    status: 0,
    total: work.costs.length,
    finished: finished.size,
    resumed: finished.size,
    failures: [],
    devices: devices.map((device) => ({ device, launches: 0, finished: 0, busySeconds: 0 })),
    ranges,
    outputs: [],
    seconds: 0,
  };
}

export async function sweepOne(assignment: Assignment): Promise<SweepReport> {
  const { settings } = assignment;
  const waiting = { signal: settings.signal, notify: notifier(settings) };
  await using lock = settings.lock ? await lockPath(settings.lock, waiting) : undefined;
  await using state = await openState(assignment, waiting);
  await using guardian = await Guardian.start([state.handle.fd, lock?.fd ?? []].flat());
  return await runAndPublish(assignment, state, guardian);
}

async function openState({ work, settings }: Assignment, waiting: Waiting): Promise<SweepState> {
  const home = await homeOf(work, settings.stateDir, settings.cwd);
  if (settings.resume) {
    const resumed = await SweepState.resume(home, work, waiting);
    if (resumed) return resumed;
    waiting.notify(`${work.source} has no sweep to resume, so it starts from the beginning`);
  }
  return SweepState.create(home, work, waiting);
}

/** Takes over what earlier clients finished. Gives the highest status among those that did it all. */
async function replay(
  { work, finished }: Assignment,
  { folder, history }: { folder: string; history: History },
): Promise<number> {
  let highestStatus = 0;
  for (const { exit, ...shard } of history.shards) {
    const harvest = await work.collect(
      { ...shard, stem: stemOf(folder, work, shard.id, shard) },
      exit,
    );
    for (const position of harvest.finished) finished.add(position);
    if (exit && !wasCutShort(exit) && harvest.fault === undefined) {
      highestStatus = Math.max(highestStatus, statusOf(exit));
    }
  }
  return highestStatus;
}

async function runAndPublish(
  assignment: Assignment,
  state: SweepState,
  guardian: Guardian,
): Promise<SweepReport> {
  const { work, settings, devices, finished } = assignment;
  const startedAt = performance.now();
  const earlierStatus = await replay(assignment, state);
  const scope = { source: work.source, total: work.costs.length, resumed: finished.size };
  settings.onEvent?.({ type: "begin", ...scope, devices });

  const dispatcher = new Dispatcher(assignment, state, guardian);
  await dispatcher.run();
  let failures = dispatcher.ledger.failures();
  if (failures.length === 0) {
    const isRepeat = state.history.published && dispatcher.ranges.length === 0;
    failures = await publish(assignment, state, isRepeat);
  }

  const complete = failures.length === 0;
  const statuses = [earlierStatus, dispatcher.highestStatus, dispatcher.ledger.highestFailedStatus];
  return {
    ...scope,
    complete,
    status: Math.max(...statuses, complete ? 0 : STATUS_OF_FAILURE),
    finished: finished.size,
    failures,
    devices: dispatcher.uses,
    ranges: dispatcher.ranges,
    outputs: complete ? work.outputs : [],
    folder: state.folder,
    seconds: secondsSince(startedAt),
  };
}

/** A merge that is refused, or finds the disk full, is reported so that other configs still run. */
async function publish(
  { work }: Assignment,
  state: SweepState,
  isRepeat: boolean,
): Promise<SweepFailure[]> {
  try {
    await work.publish(isRepeat);
  } catch (error) {
    if (!(error instanceof MillraceError)) throw error;
    return [{ problems: [], reason: error.message }];
  }
  await state.record({ type: "published" });
  await state.removeSuperseded();
  return [];
}
