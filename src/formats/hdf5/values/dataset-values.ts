/** A dataset's elements as JavaScript values: read into host memory as any array is, then decoded. */
import { resolveSelection, type Selection } from "../../../array/selection.js";
import { elementCount } from "../../../array/shape.js";
import type { ProgressOptions } from "../../../base/progress.js";
import { forEachRun } from "../../../device/box.js";
import { hostDevice } from "../../../device/registry.js";
import { checkLimit } from "../limits.js";
import type { OpenFile } from "../open-files.js";
import { planRanges } from "../plan/requests.js";
import { runSteps } from "../plan/run.js";
import { placementOf, type Slab } from "../plan/slab.js";
import type { StoredDataset } from "../stored-dataset.js";
import { type DecodingOptions, type Value, ValueDecoder } from "./decoder.js";

export interface ValuesOptions extends DecodingOptions, ProgressOptions {
  readonly select?: Selection;
}

export async function readValues(stored: StoredDataset, options: ValuesOptions): Promise<Value[]> {
  const { file, type, form, shape } = stored.readableFacts();
  const decoder = new ValueDecoder(options);
  const selection = resolveSelection(options.select, shape);
  const count = checkLimit("values", elementCount(selection.shape));
  const memory = hostDevice.alloc(checkLimit("valueBytes", count * form.size));

  // An element of a virtual dataset refers to the heaps and objects of the file that it came from.
  let origins: (OpenFile | undefined)[] | undefined;
  const noteOrigin = (source: OpenFile, slabs: readonly Slab[]): void => {
    origins ??= new Array(count);
    for (const slab of slabs) {
      const { box } = placementOf(slab, { itemSize: form.size, strides: slab.axes.map(() => 0) });
      forEachRun(box, (_, offset) => {
        (origins as OpenFile[])[offset / form.size] = source;
      });
    }
  };

  try {
    const { signal, onProgress } = options;
    await runSteps(stored, memory.byteLength, { signal, onProgress }, (context) =>
      planRanges(stored, selection.ranges, memory, {
        ...context,
        onSource: form.dtype ? undefined : noteOrigin,
      }),
    );
    const bytes = await memory.download({ signal });
    return await decoder.decodeAll(type, bytes, (index) => origins?.[index] ?? file, signal);
  } finally {
    memory.dispose();
  }
}
