/** A dataset's elements as JavaScript values: read into host memory as any array is, then decoded. */
import { resolveSelection, type Selection } from "../../../array/selection.js";
import { elementCount } from "../../../array/shape.js";
import type { ProgressOptions } from "../../../base/progress.js";
import { hostDevice } from "../../../device/registry.js";
import { checkLimit } from "../limits.js";
import { planRanges } from "../plan/requests.js";
import { runSteps } from "../plan/run.js";
import type { StoredDataset } from "../stored-dataset.js";
import { type DecodingOptions, type Value, ValueDecoder } from "./decoder.js";
import { Origins } from "./origins.js";

export interface ValuesOptions extends DecodingOptions, ProgressOptions {
  readonly select?: Selection;
}

export async function readValues(stored: StoredDataset, options: ValuesOptions): Promise<Value[]> {
  const { file, type, form, shape } = stored.readableFacts();
  const decoder = new ValueDecoder(options);
  const selection = resolveSelection(options.select, shape);
  const count = checkLimit("values", elementCount(selection.shape));
  const memory = hostDevice.alloc(checkLimit("valueBytes", count * form.size));

  const origins = new Origins(file, count, form.size);
  try {
    const { signal, onProgress } = options;
    await runSteps(stored, memory.byteLength, { signal, onProgress }, (context) =>
      planRanges(stored, selection.ranges, memory, {
        ...context,
        onSource: form.dtype ? undefined : (source, slabs) => origins.note(source, slabs),
      }),
    );
    const bytes = await memory.download({ signal });
    return await decoder.decodeAll(type, bytes, (index) => origins.fileOf(index), signal);
  } finally {
    memory.dispose();
  }
}
