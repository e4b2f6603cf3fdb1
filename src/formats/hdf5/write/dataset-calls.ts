/** Plans a writer's calls that add a dataset of any type, or fill a part of one. */
import { checkDType } from "../../../array/dtype.js";
import { checkShape, formatShape, type Shape } from "../../../array/shape.js";
import { invalidArgument } from "../../../base/arguments.js";
import type { ProgressOptions } from "../../../base/progress.js";
import { FILL_ATTRIBUTE } from "../../../dataset/values.js";
import type { Work } from "../../../dataset/write/call-queue.js";
import { hostDevice } from "../../../device/registry.js";
import type { DatasetBuilder } from "./dataset-builder.js";
import type { FileBuilder } from "./file-builder.js";
import { chooseType, type GivenData, type StoredData, storeAs } from "./given-data.js";
import type { Labels } from "./labels.js";
import { chooseStorage } from "./layout.js";
import type { DefineOptions, WriteOptions } from "./options.js";
import type { TreeObject } from "./tree/tree-object.js";
import { Elements } from "./values/elements.js";
import { numericType } from "./values/types.js";

/** The options that conversions and collective writes add to those of `define`. */
export interface DeclareOptions extends DefineOptions, Pick<Labels, "grows" | "marksMissing"> {
  /** Every element will be written, so a fill value needs no chunks. */
  readonly isWhole?: boolean;
  /** A chunk that holds only the fill value stays unwritten. */
  readonly skipsFill?: boolean;
}

export async function planWrite(
  file: FileBuilder,
  path: string,
  given: GivenData,
  labels: Labels,
  options: WriteOptions,
): Promise<Work> {
  if (options.parts !== undefined)
    throw invalidArgument("parts takes an NDArray, and no type or shape");
  const chosen = options.type === undefined ? undefined : await chooseType(file, options.type);
  const data = await storeAs(file, given, chosen, options.shape);
  const { type, shape, isNull, namedType } = data;
  const layout = chooseStorage(isNull ? [] : shape, type.size, options);
  const definition = { ...layout, shape, type, isNull, isPacked: true };
  const { add } = await file.planDataset(path, definition, { ...labels, namedType });
  return async () => {
    const dataset = (await add()).data as DatasetBuilder;
    await writeData(
      file,
      dataset,
      data,
      shape.map(() => 0),
      options,
    );
  };
}

export async function planDefine(
  file: FileBuilder,
  path: string,
  labels: Labels,
  options: DeclareOptions,
): Promise<() => Promise<TreeObject>> {
  const { dtype, type: typeOption, isWhole, skipsFill } = options;
  if ((dtype === undefined) === (typeOption === undefined))
    throw invalidArgument("give dtype or type");
  const { type, namedType } =
    typeOption === undefined
      ? { type: numericType(checkDType(dtype)), namedType: undefined }
      : await chooseType(file, typeOption);
  const shape = checkShape(options.shape);
  // Only a chunk can stay unwritten, and so read as the fill value.
  const hasFill = labels.fillValue !== undefined || labels.attributes?.has(FILL_ATTRIBUTE);
  const needsChunks = hasFill && !isWhole && shape.length > 0;
  const chunks = options.chunks ?? (needsChunks ? true : undefined);
  const layout = chooseStorage(shape, type.size, { ...options, chunks });
  const { add } = await file.planDataset(
    path,
    { ...layout, type, skipsFill },
    { ...labels, namedType },
  );
  return async () => {
    const object = await add();
    const fill = object.data?.definition.fill?.bytes;
    if (fill && shape.length === 0 && !isWhole)
      await object.data?.writeBytes(fill, { shape, offsets: [] });
    return object;
  };
}

export async function planSet(
  file: FileBuilder,
  dataset: DatasetBuilder,
  offsets: Shape,
  given: GivenData,
  options: ProgressOptions,
): Promise<Work> {
  const data = await storeAs(file, given, dataset.definition);
  if (offsets.length !== dataset.shape.length) {
    throw invalidArgument(
      `offsets of ${formatShape(offsets)} do not suit ${formatShape(dataset.shape)}`,
    );
  }
  using unused = hostDevice.alloc(0);
  await dataset.checkBlock({ memory: unused, shape: data.shape, offsets });
  return () => writeData(file, dataset, data, offsets, options);
}

async function writeData(
  file: FileBuilder,
  dataset: DatasetBuilder,
  { content, shape }: StoredData,
  offsets: Shape,
  { signal, onProgress }: ProgressOptions,
): Promise<void> {
  const options = { signal, onProgress };
  if (!(content instanceof Elements))
    return dataset.writeBlock({ memory: content, shape, offsets }, options);
  await dataset.writeBytes(await file.body.complete(content), { shape, offsets }, options);
}
