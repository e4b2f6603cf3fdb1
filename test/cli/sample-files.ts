// Files for ls, show and convert, written by h5py, NumPy and the safetensors library.
import assert from "node:assert/strict";
import { temporaryFolder } from "../support/files.js";
import { runCommand } from "../support/processes.js";
import { needsPython, runPython } from "../support/tools.js";

/** Clears the screen, sets the title, starts a line, and reverses text. */
export const HOSTILE = "\x1b[2J\x1b]0;x\x07\x9b1m\r\n\u202e";

const WRITE_SAMPLES = `
import json, os, sys, h5py, ml_dtypes, numpy
from safetensors.numpy import save_file
os.chdir(sys.argv[1])
hostile = sys.argv[2]
cube = numpy.random.default_rng(1).normal(size=(20, 50, 70)).astype("float32")
cube[3, 4, 5:9] = numpy.nan
numpy.save("cube.npy", cube)
with open("fortran.bin", "wb") as file: numpy.save(file, numpy.asfortranarray(cube.astype(">f4")))
numpy.save("objects.npy", numpy.array([None]))
with h5py.File("tree.h5", "w") as file:
    file.attrs.update(title="run 7", step=numpy.int16(3))
    stored = file.create_dataset("fields/cube", data=cube, chunks=(7, 16, 16), compression="gzip", compression_opts=2, shuffle=True)
    stored.attrs.update(unit="K", scale=numpy.eye(2, dtype="float32") / 10, flags=[True, False], names=["a", "b"], big=numpy.uint64(2**64 - 1))
    file["fields/inner/mask"] = numpy.array([True, False])
    file["fields/link"] = h5py.SoftLink("/fields/cube")
    file["scalar"] = numpy.complex64(1 - 2j)
    file["wide"] = numpy.array([2**62 + 1, 2**62, 2**62 + 2, 2**62 + 1])
    file["words"] = [["one", "two"], ["three", "für"]]
    file["none"] = numpy.zeros((0, 3), "uint8")
    file.create_group("empty")
with h5py.File("odd.h5", "w", userblock_size=512) as file:
    file["a"] = numpy.arange(4)
    file["b"] = file["a"]
    file["cycle"] = file["/"]
    file["a"].attrs.update(pointer=file["a"].ref, latin=numpy.bytes_(b"\\xe9"), kept=1.5)
    file.create_dataset("colours", data=[1, 0], dtype=h5py.enum_dtype({"RED": 0, "BLUE": 1}, "int8"))
    file.create_dataset("lzf", data=numpy.arange(99), compression="lzf")
    file["external"] = h5py.ExternalLink("tree.h5", "/wide")
    file["null"] = h5py.Empty("float32")
    file["records"] = numpy.array([(1, 2.5)], [("x", "int32"), ("y", "float32")])
    file["type"] = numpy.dtype("float32")
with open("odd.h5", "r+b") as file: file.write(b'{"a": 1}'.ljust(512))
with h5py.File("growing.h5", "w") as file:
    file.create_dataset("filled", (4,), "float32", fillvalue=-999)
    file.create_dataset("log", data=[1, 2, 3], chunks=(512,), maxshape=(None,))
    file.create_dataset("names", data=["a", "b"], compression="gzip")
    file.create_dataset("unnamed", (0, 2), h5py.string_dtype())
    file.attrs.create("role", 1, dtype=h5py.enum_dtype({"sample": 0, "reference": 1}))
    file.attrs["absent"] = h5py.Empty("int16")
with h5py.File("unreadable.h5", "w") as file:
    words = file.create_dataset("words", (1,), "S4", compression=32099, allow_unknown_filter=True)
    words.id.write_direct_chunk((0,), b"what")
with h5py.File("elsewhere.h5", "w") as file:
    file["outside"] = h5py.ExternalLink("../outside.h5", "/")
    layout = h5py.VirtualLayout((2,), "int8")
    layout[:] = h5py.VirtualSource("missing.h5", "data", (2,))
    file.create_virtual_dataset("virtual", layout)
numpy.save("zeros.npy", [-0.0, 0.0])
with open("several.npy", "wb") as file:
    for array in [1], [2, 3]: numpy.save(file, array)
with h5py.File("hostile.h5", "w") as file:
    group = file.create_group(hostile)
    group.attrs[hostile] = hostile
    group["text"] = [hostile]
    group["record"] = numpy.zeros(1, [(hostile, "int8")])
    group.create_dataset("enum", data=[0], dtype=h5py.enum_dtype({hostile: 0}))
    group["soft"] = h5py.SoftLink(hostile)
    group["external"] = h5py.ExternalLink(hostile, hostile)
weights = {"cube": cube, "half": cube[0].astype("bfloat16"), "tiny": cube[0, 0].astype("float8_e4m3fn")}
save_file(weights, "model.safetensors", {"format": "pt"})
for name, array in weights.items(): save_file({name: array}, f"shard-{name}", {"format": "pt"})
json.dump({"weight_map": {name: f"shard-{name}" for name in weights}}, open("model.index.json", "w"))
names = [hostile, "../../escaped", "/tmp/absolute", "a", "a/b", "c//d", "", "nul\\0"]
save_file({name: numpy.arange(3) for name in names}, "hostile.safetensors", {hostile: hostile, "": "x"})
save_file({"disguise": numpy.frombuffer(b"\\x89HDF\\r\\n\\x1a\\n" * 600, "uint8")}, "disguised.h5")
`;

export const skip = needsPython(["h5py", "ml_dtypes", "numpy", "safetensors"]);
export const folder = temporaryFolder();
if (!skip) runPython(["-c", WRITE_SAMPLES, folder, HOSTILE]);

/** Runs the command in the folder of the samples, and checks its exit status. */
export async function millrace(parameters, status = 0) {
  const result = await runCommand(parameters, { cwd: folder });
  assert.equal(result.status, status, result.stderr);
  assert.doesNotMatch(result.stderr, /^\s+at /m);
  assert.doesNotMatch(result.stdout + result.stderr, /[^\P{Cc}\n]|\p{Bidi_Control}/u);
  return result;
}

export async function millraceJson(parameters, status = 0) {
  return JSON.parse((await millrace([...parameters, "--json"], status)).stdout);
}

/** Runs Python in the folder of the samples, with the oracles imported and `cube` loaded. */
export function oracle(source) {
  const prelude = `
import json, os, sys, h5py, ml_dtypes, numpy, safetensors, safetensors.numpy
os.chdir(sys.argv[1])
cube = numpy.load("cube.npy")
def same(left, right):
    left, right = numpy.asarray(left), numpy.asarray(right)
    assert (left.dtype, left.shape) == (right.dtype, right.shape), (left.dtype, left.shape, right.dtype, right.shape)
    assert left.tolist() == right.tolist() if left.dtype == object else left.tobytes() == right.tobytes()
`;
  return runPython(["-c", prelude + source, folder]);
}
