/** What a case measures with. Each measurement is printed as it is made, so a crash loses no other. */
import { statSync } from "node:fs";
import { join } from "node:path";
import { setTimeout as sleep } from "node:timers/promises";
import { type Device, type DeviceBuffer, getDevice, type NDArray } from "millrace";
import { messageOf } from "../../src/base/errors.js";
import type { DecoderName } from "../../src/codecs/stages.js";
import { GpuDecoder } from "../../src/engine/chunks/gpu-decoder.js";
import { type Fixture, type FixtureName, fixtureOf, type PatternName } from "./fixtures.js";
import { measurementOf, type Reading, rateOf, timed } from "./measurement.js";
import { Pattern } from "./pattern.js";
import { failureOf, printRecord, recordFrom, runProcess } from "./processes.js";
import { programPath, type Settings, scaledBytes, sourcePath } from "./settings.js";

export interface Trial<Result> {
  readonly bytes: number;
  readonly parameters?: Reading["parameters"];
  run(): Promise<Result>;
  /** Checks and frees, outside the timing. */
  after(result: Result, isLast: boolean): Promise<void>;
}

interface Runs {
  /** The default is 5. One more comes first, to start the workers; it is recorded apart. */
  readonly runs?: number;
}

/** What a peer prints for each way in which it did the job, once it has checked the bytes. */
interface PeerRecord {
  readonly variant?: string;
  readonly bytes: number;
  readonly seconds: number[];
}

const USUAL_RUNS = 5;
/** The driver clears freed memory in the background, 2 ms a GiB, and copies wait behind that. */
const CLEARING_MILLISECONDS = 50;

export class Bench {
  readonly settings: Settings;
  /** For each process that the case starts: less than the case's own, so that it can go on. */
  readonly timeoutSeconds: number;
  readonly #caseName: string;
  readonly #patterns = new Map<PatternName, Promise<Pattern>>();

  constructor(caseName: string, settings: Settings, timeoutSeconds: number) {
    this.#caseName = caseName;
    this.settings = settings;
    this.timeoutSeconds = timeoutSeconds;
  }

  get onGpu(): boolean {
    return this.settings.device !== "host";
  }

  device(): Promise<Device> {
    return getDevice(this.settings.device);
  }

  fixture(name: FixtureName): Fixture {
    return fixtureOf(this.settings, name);
  }

  bytes(fullSize: number): number {
    return scaledBytes(this.settings, fullSize);
  }

  count(fullCount: number, minimum: number): number {
    return Math.max(minimum, Math.round(fullCount * this.settings.scale));
  }

  async pattern(name: PatternName = "noise"): Promise<Pattern> {
    const device = await this.device();
    const pattern = this.#patterns.get(name) ?? Pattern.load(this.settings, name, device);
    this.#patterns.set(name, pattern);
    return pattern;
  }

  /** Fails unless `actual` holds the first `bytes` of a fixture, and then overwrites it. */
  async verify(fixture: Fixture, actual: DeviceBuffer, bytes: number): Promise<void> {
    const pattern = await this.pattern(fixture.pattern);
    await pattern.verify(actual, bytes, 0, fixture.repeats);
  }

  /** The driver compiles the kernel once on each machine, and the CPU would decode meanwhile. */
  async loadDecoder(name: DecoderName = "deflate"): Promise<void> {
    if (this.onGpu)
      await GpuDecoder.of(await this.device())
        .kernel(name)
        .load();
  }

  record(name: string, reading: Reading): void {
    printRecord(measurementOf(this.#key(name), reading));
  }

  skip(name: string, reason: string): void {
    printRecord({ key: this.#key(name), skipped: reason });
  }

  /** Records a failure of `work` under `name`, and lets the case go on. */
  async attempt(name: string, work: () => Promise<void>): Promise<void> {
    try {
      await work();
    } catch (error) {
      printRecord({ key: this.#key(name), error: messageOf(error) });
    }
  }

  rate<Result>(name: string, { runs, ...trial }: Trial<Result> & Runs): Promise<void> {
    return this.attempt(name, () => this.ratesInTurns({ [name]: trial }, runs));
  }

  /** The trials take turns, so that a slow moment of the machine hits all alike. */
  async ratesInTurns(
    trials: Record<string, Trial<unknown>>,
    runs: number = USUAL_RUNS,
  ): Promise<void> {
    const sides = Object.entries(trials).map(([name, trial]) => ({
      name,
      trial,
      times: [] as number[],
    }));
    for (let run = 0; run <= runs; run++) {
      for (const { trial, times } of sides) times.push(await this.#time(trial, run === runs));
    }
    for (const { name, trial, times } of sides) {
      const [warmUpSeconds, ...seconds] = times;
      this.record(name, rateOf(trial.bytes, seconds, { warmUpSeconds, ...trial.parameters }));
    }
  }

  async #time(trial: Trial<unknown>, isLast: boolean): Promise<number> {
    // Waits until freed memory is back with the system, so that every run pays for its own.
    await (await this.device()).memoryInfo();
    if (this.onGpu) await sleep(CLEARING_MILLISECONDS * this.settings.scale);
    const [seconds, result] = await timed(trial.run);
    await trial.after(result, isLast);
    return seconds;
  }

  /** A trial in which `read` gives a whole fixture as a new array. */
  wholeRead(fixture: Fixture, read: () => Promise<NDArray>): Trial<NDArray> {
    const { bytes, fileBytes } = fixture;
    const after = async (array: NDArray): Promise<void> => {
      await this.verify(fixture, array.buffer, bytes);
      array.dispose();
    };
    return { bytes, parameters: { fileBytes }, run: read, after };
  }

  readRate(
    name: string,
    fixture: Fixture,
    read: () => Promise<NDArray>,
    runs?: number,
  ): Promise<void> {
    return this.rate(name, { ...this.wholeRead(fixture, read), runs });
  }

  /** Runs a program under programs/, and gives its record. */
  program<Record>(name: string, request: object): Promise<Record> {
    const parameters = [programPath(`programs/${name}`), JSON.stringify(request)];
    return recordFrom(process.execPath, parameters, { timeoutSeconds: this.timeoutSeconds });
  }

  /** Runs a Python program under peers/, and gives its record. */
  python<Record>(script: string, request: object): Promise<Record> {
    const parameters = [sourcePath(`peers/${script}`), JSON.stringify(request)];
    return recordFrom(this.settings.python, parameters, { timeoutSeconds: this.timeoutSeconds });
  }

  /** Builds a C++ program under peers/, and gives its path. */
  async compilePeer(name: string): Promise<string> {
    const program = join(this.settings.folder, `${name}-peer`);
    const sources = [`${name}.cpp`, "driver.h"].map((file) => sourcePath(`peers/${file}`));
    const builtAt = statSync(program, { throwIfNoEntry: false })?.mtimeMs ?? 0;
    if (sources.some((source) => statSync(source).mtimeMs > builtAt)) {
      const parameters = ["-O2", "-std=c++17", "-pthread", sources[0], "-o", program, "-ldl"];
      await recordFrom("g++", parameters, { timeoutSeconds: this.timeoutSeconds });
    }
    return program;
  }

  /** Records every variant that a peer finishes, even if it then fails. */
  async peer(
    name: string,
    command: string,
    parameters: readonly string[],
    env?: NodeJS.ProcessEnv,
  ): Promise<void> {
    if (!this.settings.peers) return;
    await this.attempt(`${name}/process`, async () => {
      const { timeoutSeconds } = this;
      const outcome = await runProcess(command, parameters, { timeoutSeconds, env });
      for (const { variant, bytes, seconds, ...rest } of outcome.records as PeerRecord[]) {
        this.record(variant ? `${name}/${variant}` : name, rateOf(bytes, seconds, rest));
      }
      const failure = failureOf(outcome);
      if (failure) throw new Error(failure);
    });
  }

  /** Runs a job of peers/python_peers.py. */
  pythonPeer(name: string, job: string, request: object): Promise<void> {
    const { python, device } = this.settings;
    const argument = JSON.stringify({ ...request, job, device });
    return this.peer(name, python, [sourcePath("peers/python_peers.py"), argument]);
  }

  #key(name: string): string {
    return `${this.#caseName}/${name}`;
  }
}
