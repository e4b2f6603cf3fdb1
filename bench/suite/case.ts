/** What a file under cases/ declares. */
import type { Bench } from "./bench.js";
import type { FixtureName } from "./fixtures.js";

/** A row of the final table. Its keys name measurements of the case, or with a leading slash of any. */
export interface Figure {
  readonly title: string;
  readonly ours: string;
  /** If this was measured in several variants, the fastest stands for it. */
  readonly peer?: string;
  /** Targets bound the ratio to the peer, or without a peer the value itself. */
  readonly atLeast?: number;
  readonly atMost?: number;
}

export interface Case {
  readonly name: string;
  readonly fixtures: readonly FixtureName[];
  readonly figures: readonly Figure[];
  /** One of the figures for a machine with no GPU. It runs on the host whatever the device. */
  readonly onHost?: boolean;
  /** It times nothing, so it can run while fixtures are being made. */
  readonly untimed?: boolean;
  /** In units of the usual time-out. */
  readonly patience?: number;
  run(bench: Bench): Promise<void>;
}

export const CEILING = "/ceiling/pinned copy";
