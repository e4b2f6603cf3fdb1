/**
 * The MPI library. MPI has three binary interfaces, which differ in the type of a handle and in
 * the value of every constant, so a file is first recognised and then bound.
 */
import { MillraceError } from "../base/errors.js";
import { Library, type LibraryTable } from "./library.js";
import { readCString } from "./pointers.js";
import { setNativeVariable } from "./system.js";

export type MpiAbi = "openmpi" | "mpich" | "standard";

/** Room for an `MPI_Request`, which only the library reads. */
export type RequestCell = BigUint64Array;

type Post = (
  address: number,
  count: number,
  type: number,
  peer: number,
  tag: number,
  communicator: number,
  request: RequestCell,
) => number;

export interface MpiFunctions {
  initialized(flag: number[]): number;
  initThread(argc: number, argv: number, required: number, provided: number[]): number;
  finalize(): number;
  abort(communicator: number, status: number): number;
  rank(communicator: number, rank: number[]): number;
  size(communicator: number, size: number[]): number;
  setErrorHandler(communicator: number, handler: number): number;
  errorString(code: number, text: Uint8Array, length: number[]): number;
  send: Post;
  receive: Post;
  allGather(
    source: number,
    sourceCount: number,
    sourceType: number,
    target: number,
    targetCount: number,
    targetType: number,
    communicator: number,
    request: RequestCell,
  ): number;
  allGatherUneven(
    source: number,
    sourceCount: number,
    sourceType: number,
    target: number,
    targetCounts: number,
    targetOffsets: number,
    targetType: number,
    communicator: number,
    request: RequestCell,
  ): number;
  probe(peer: number, tag: number, communicator: number, flag: number[], status: number): number;
  test(request: RequestCell, flag: number[], status: number): number;
}

export interface MpiConstants {
  readonly world: number;
  readonly byte: number;
  readonly errorsReturn: number;
  readonly statusIgnore: number;
  readonly anySource: number;
  readonly threadFunneled: number;
}

export interface Mpi {
  readonly abi: MpiAbi;
  readonly file: string;
  /** The first line of the library's description of itself. */
  readonly version: string;
  readonly functions: MpiFunctions;
  readonly constants: MpiConstants;
}

interface Identification {
  libraryVersion(text: Uint8Array, length: number[]): number;
  abiVersion?(major: number[], minor: number[]): number;
}

export const MPI_LIBRARY_VARIABLE = "MILLRACE_MPI_LIBRARY";

/** Debian renames MPICH's library, and Cray and Intel follow MPICH. */
export const MPI_FILES: Readonly<Record<MpiAbi, readonly string[]>> = {
  openmpi: ["libmpi.so.40"],
  mpich: ["libmpi.so.12", "libmpich.so.12", "libmpi_cray.so.12"],
  standard: ["libmpi_abi.so.1"],
};

/** The largest `MPI_MAX_LIBRARY_VERSION_STRING` and `MPI_MAX_ERROR_STRING` of any library. */
export const MPI_TEXT_LENGTH = 8192;

const MPICH_FAMILY = /MPICH|MVAPICH|Intel\(R\) MPI/i;

const MPICH_CONSTANTS: MpiConstants = {
  world: 0x44000000,
  byte: 0x4c00010d,
  errorsReturn: 0x54000001,
  statusIgnore: 1,
  anySource: -2,
  threadFunneled: 1,
};

const STANDARD_CONSTANTS: MpiConstants = {
  world: 0x101,
  byte: 0x247,
  errorsReturn: 0x143,
  statusIgnore: 0,
  anySource: -1,
  threadFunneled: 1024,
};

/** Settings without which MPI's transports crash Node. The user's own take precedence. */
const TRANSPORT_SETTINGS = {
  // UCX tries out its memory hooks by moving the heap's end, under the feet of V8's other threads.
  UCX_MEM_EVENTS: "no",
  // They would take over SIGSEGV, which V8 needs for WebAssembly's bounds checks.
  UCX_ERROR_SIGNALS: "",
  UCX_DEBUG_SIGNO: "0",
  IPATH_NO_BACKTRACE: "1",
  HFI_NO_BACKTRACE: "1",
};

function prototypesFor(abi: MpiAbi): LibraryTable<MpiFunctions>["prototypes"] {
  const handle = abi === "mpich" ? "int" : "uintptr_t";
  const data = `uintptr_t, int, ${handle}`;
  return {
    initialized: "int MPI_Initialized(_Out_ int *)",
    initThread: "int MPI_Init_thread(uintptr_t, uintptr_t, int, _Out_ int *)",
    finalize: "int MPI_Finalize()",
    abort: `int MPI_Abort(${handle}, int)`,
    rank: `int MPI_Comm_rank(${handle}, _Out_ int *)`,
    size: `int MPI_Comm_size(${handle}, _Out_ int *)`,
    setErrorHandler: `int MPI_Comm_set_errhandler(${handle}, ${handle})`,
    errorString: "int MPI_Error_string(int, void *, _Out_ int *)",
    send: `int MPI_Isend(${data}, int, int, ${handle}, void *)`,
    receive: `int MPI_Irecv(${data}, int, int, ${handle}, void *)`,
    allGather: `int MPI_Iallgather(${data}, ${data}, ${handle}, void *)`,
    allGatherUneven: `int MPI_Iallgatherv(${data}, uintptr_t, uintptr_t, uintptr_t, ${handle}, ${handle}, void *)`,
    probe: `int MPI_Iprobe(int, int, ${handle}, _Out_ int *, uintptr_t)`,
    test: "int MPI_Test(void *, _Out_ int *, uintptr_t)",
  };
}

/** Loads the file that `MILLRACE_MPI_LIBRARY` names, or else the first of `files` that exists. */
export function loadMpi(files: readonly string[]): Mpi {
  for (const [name, value] of Object.entries(TRANSPORT_SETTINGS)) {
    if (process.env[name] === undefined) setNativeVariable(name, value);
  }
  const table = {
    title: `the MPI library ${process.env[MPI_LIBRARY_VARIABLE] || files.join(" or ")}`,
    files,
    variable: MPI_LIBRARY_VARIABLE,
    install: `install the launcher's MPI, or set ${MPI_LIBRARY_VARIABLE} to the path of its library`,
  };
  const unknown = new Library<Identification>({
    ...table,
    optional: ["abiVersion"],
    prototypes: {
      libraryVersion: "int MPI_Get_library_version(void *, _Out_ int *)",
      abiVersion: "int MPI_Abi_get_version(_Out_ int *, _Out_ int *)",
    },
  });
  const text = new Uint8Array(MPI_TEXT_LENGTH);
  unknown.require().libraryVersion(text, [0]);
  const version = readCString(text).split(/[\n,]/)[0].replace(/\s+/g, " ").trim();
  const { file } = unknown.status() as { file: string };
  const { abi, constants } = recognise(unknown, file, version);
  const library = new Library<MpiFunctions>({
    ...table,
    files: [file],
    prototypes: prototypesFor(abi),
  });
  return { abi, file, version, constants, functions: library.require() };
}

function recognise(
  library: Library<Identification>,
  file: string,
  version: string,
): Pick<Mpi, "abi" | "constants"> {
  // A library with an interface of its own may have this function too, and then answers -1.
  const major = [-1];
  library.require().abiVersion?.(major, [0]);
  if (major[0] === 1) return { abi: "standard", constants: STANDARD_CONSTANTS };

  const [world, byte, errorsReturn] = ["comm_world", "byte", "errors_return"].map((name) =>
    library.symbolAddress(`ompi_mpi_${name}`),
  );
  if (world && byte && errorsReturn) {
    const numbers = { statusIgnore: 0, anySource: -1, threadFunneled: 1 };
    return { abi: "openmpi", constants: { world, byte, errorsReturn, ...numbers } };
  }
  if (major[0] < 0 && MPICH_FAMILY.test(version)) {
    return { abi: "mpich", constants: MPICH_CONSTANTS };
  }
  throw new MillraceError(
    "UNSUPPORTED",
    `${file} (${version}) has the binary interface of neither Open MPI, MPICH nor the MPI-5 standard`,
  );
}
