/**
 * A new process that reads one dataset, as a user's would. Until the array has arrived it loads
 * nothing of the suite's, and nothing but what such a program imports.
 */
import type { Fixture } from "../suite/fixtures.js";

export interface FirstReadRequest {
  readonly fixture: Fixture;
  readonly dataset: string;
  /** The default is all of them. */
  readonly rows?: number;
  /** Opens the device before the read, so that each has a time of its own. They overlap otherwise. */
  readonly deviceFirst?: boolean;
  /** A file to read before that, which starts the workers. */
  readonly primer?: string;
}

export interface FirstRead {
  /** When the array was whole, in milliseconds since 1970. */
  readonly finishedAt: number;
  readonly phases: Readonly<Record<"node" | "imports" | "device" | "read", number>>;
  readonly bytes: number;
  readonly peakResidentBytes: number;
}

const booted = performance.now();
const request: FirstReadRequest = JSON.parse(process.argv[2]);
const { fixture, rows } = request;
const [{ getDevice, openFile }, { fromFile }] = await Promise.all([
  import("millrace"),
  import("millrace/hdf5"),
]);
const imported = performance.now();
if (request.deviceFirst) await getDevice();
if (request.primer) await prime(request.primer);
const opened = performance.now();
const array = await fromFile(fixture.path, request.dataset, rows ? { select: `:${rows}` } : {});
const finished = performance.now();
const finishedAt = Date.now();

const { peakResidentBytes } = await import("../suite/host-memory.js");
const record: FirstRead = {
  finishedAt,
  phases: {
    node: booted / 1000,
    imports: (imported - booted) / 1000,
    device: (opened - imported) / 1000,
    read: (finished - opened) / 1000,
  },
  bytes: array.byteLength,
  peakResidentBytes: peakResidentBytes(),
};
const { Pattern } = await import("../suite/pattern.js");
const { inheritedSettings } = await import("../suite/settings.js");
const { ROW_BYTES } = await import("../suite/fixtures.js");
const pattern = await Pattern.load(inheritedSettings(), fixture.pattern, array.device);
await pattern.verify(array.buffer, rows ? rows * ROW_BYTES : fixture.bytes);
console.log(JSON.stringify(record));

async function prime(path: string): Promise<void> {
  const file = await openFile(path);
  const buffer = (await getDevice()).alloc(await file.size());
  await file.read(buffer);
  await file.close();
}
