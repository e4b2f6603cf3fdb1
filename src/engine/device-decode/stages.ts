/** What the GPU does to a chunk, in order: the undoing of its filters. */
import { type ErrorCode, MillraceError } from "../../base/errors.js";
import { GIB } from "../../base/sizes.js";
import { describeFilter, FILTER_IDS } from "../../codecs/registry.js";
import type { Compression } from "../../device/gpu/decompression-calls.js";
import { type ChunkStep, describeChunk } from "../plan.js";

export type Stage =
  | { readonly kind: "fletcher32" }
  | { readonly kind: "unshuffle"; readonly size: number }
  | { readonly kind: "swap"; readonly size: number };

export interface Pipeline {
  /** Those that work on the compressed bytes. */
  readonly before: readonly Stage[];
  readonly compression: Compression | undefined;
  readonly after: readonly Stage[];
  /** The length of a chunk when the stages of `after` begin. */
  readonly inflatedLength: number;
}

export const CHECKSUM_BYTES = 4;
/** The kernels index a chunk with 32 bits. */
const MAX_CHUNK_BYTES = 2 * GIB;

/** What the kernels can find wrong with a chunk, by the `Verdict` of kernels/chunks.cu. */
export const VERDICTS: readonly (readonly [ErrorCode, string] | undefined)[] = [
  undefined,
  ["BAD_FORMAT", "its compressed data has a bad header"],
  ["BAD_FORMAT", "its compressed data is damaged"],
  ["BAD_FORMAT", "it inflates to the wrong length"],
  ["CHECKSUM", "the checksum of its deflate stream does not match"],
  ["CHECKSUM", "its Fletcher-32 checksum does not match"],
];

export function chunkError(step: ChunkStep, code: ErrorCode, problem: string): MillraceError {
  return new MillraceError(code, `${describeChunk(step)}: ${problem}`);
}

export function refuseOnDevice(what: string): MillraceError {
  return new MillraceError("UNSUPPORTED", `decode: "device" ${what}; use decode: "host"`);
}

export function pipelineOf({ coding, filterMask, decodedLength }: ChunkStep): Pipeline {
  const before: Stage[] = [];
  const after: Stage[] = [];
  let compression: Compression | undefined;
  // In the writer's order, so the stages that come before the compression here are undone after it.
  for (const [index, { id, parameters, module }] of coding.filters.entries()) {
    if ((filterMask >>> index) & 1) continue;
    const stages = compression ? before : after;
    if (module) throw refuseOnDevice(`cannot run the registered decoder of ${describeFilter(id)}`);
    if (id === FILTER_IDS.fletcher32) stages.unshift({ kind: "fletcher32" });
    else if (id === FILTER_IDS.shuffle) stages.unshift(unshuffleStage(parameters[0]));
    else compression = compressionOf(id, compression);
  }
  const { conversion } = coding;
  if (conversion?.kind === "integer") throw refuseOnDevice("cannot widen integers of unusual size");
  if (conversion) after.push({ kind: "swap", size: conversion.width });
  if (decodedLength >= MAX_CHUNK_BYTES) throw refuseOnDevice("takes chunks below 2 GiB");
  return { before, compression, after, inflatedLength: decodedLength + checksumBytes(after) };
}

export function checksumBytes(stages: readonly Stage[]): number {
  return CHECKSUM_BYTES * stages.filter((stage) => stage.kind === "fletcher32").length;
}

function unshuffleStage(size: number | undefined): Stage {
  if (size !== undefined && Number.isInteger(size) && size > 0) return { kind: "unshuffle", size };
  throw new MillraceError("BAD_FORMAT", "the shuffle filter has no element size");
}

function compressionOf(id: number, earlier: Compression | undefined): Compression {
  const compression = (["deflate", "zstd"] as const).find((name) => FILTER_IDS[name] === id);
  if (!compression) throw refuseOnDevice(`cannot undo ${describeFilter(id)}`);
  if (earlier) throw refuseOnDevice("cannot undo two compressions of one chunk");
  return compression;
}
