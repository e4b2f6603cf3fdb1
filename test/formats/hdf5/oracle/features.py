"""Usage: FOLDER. Writes small files that between them hold every structure that the reader knows."""
import ctypes
import sys
from pathlib import Path

import h5py
import numpy as np
from library import call, create_file, libhdf5, predefined

folder = Path(sys.argv[1])
UNLIMITED = h5py.h5s.UNLIMITED
EVERY_SHAREABLE_MESSAGE = 0x182A
TEXT = h5py.string_dtype()
GRID = np.arange(120, dtype="<i2").reshape(10, 12)
RECORD = np.dtype([("id", ">u8"), ("name", "S5"), ("at", "f4", (2, 2)), ("inner", [("z", "c8"), ("ok", "?")])])


def ragged():
    rows = np.empty(3, h5py.vlen_dtype("<i4"))
    rows[:] = [np.arange(length, dtype="<i4") for length in (2, 0, 5)]
    return rows


def samples():
    return {
        "text": np.array(["plain", "", "größe ✓"], TEXT),
        "fixed": np.array([[b"a", b"bcd"], [b"", b"\xff\xfe"]]),
        "records": np.array([(2**63 + 1, b"ab", [[1, 2], [3, np.inf]], (1 - 2j, True))] * 2, RECORD),
        "named": np.array([("x", 1)], [("label", TEXT), ("__proto__", "i1")]),
        "colour": np.array([0, 2, 9], h5py.enum_dtype({"RED": 0, "BLUE": 2}, ">i2")),
        "ragged": ragged(),
        "opaque": np.void(b"\x01\x00\x02"),
        "long": np.array([1.5, -1e300, 5e-324, np.nan, -np.inf, 0], np.longdouble),
        "half": np.float16(0.333),
        "nothing": h5py.Empty("f4"),
        "none": np.zeros((2, 0)),
    }


def write_types(file):
    for name, value in samples().items():
        file[name] = value


def write_attributes(file):
    for name, value in samples().items():
        file.attrs[name] = value


def write_huge_attribute(file):
    file.attrs["huge"] = np.arange(9000.0)


def write_references(file):
    file["grid"] = GRID
    file["point"] = RECORD
    file.create_dataset("committed", (1,), file["point"]).attrs.create("same", np.zeros(1, RECORD), dtype=file["point"])
    file["objects"] = np.array([file["grid"].ref, h5py.Reference(), file.ref], h5py.ref_dtype)
    file["regions"] = np.array([file["grid"].regionref[2:5, 3:4]], h5py.regionref_dtype)


def write_links(file):
    file["a/b/data"] = GRID[0]
    file["a/b/loop"] = file["a"]
    file["soft"] = h5py.SoftLink("a/b")
    file["beside"] = h5py.ExternalLink("links-latest.h5", "/a/b/data")
    for number in range(40):
        file[f"many/link {number}"] = file["a/b/data"]


def chunk_writer(**options):
    def write(file):
        dataset = file.create_dataset("data", GRID.shape, GRID.dtype, fillvalue=7, **options)
        dataset[:9] = GRID[:9]

    return write


def write_shared(file):
    for name in "abc":
        dataset = file.create_dataset(name, data=GRID, compression=1, fillvalue=3)
        for number in range(10):
            dataset.attrs[f"n{number}"] = number


def write_filtered_group(file):
    creation = h5py.h5p.create(h5py.h5p.GROUP_CREATE)
    call("H5Pset_deflate", creation, 6)
    group = h5py.Group(h5py.h5g.create(file.id, b"group", gcpl=creation))
    file["data"] = GRID[0]
    for number in range(60):
        group[f"a rather long name {number}"] = file["data"]
    group["x" * 6000] = file["data"]


def unlimited(shape, start, count, stride, block):
    space = h5py.h5s.create_simple(shape, (UNLIMITED,) + shape[1:])
    space.select_hyperslab((start, 0), (count, 1), (stride, 1), (block, shape[1]))
    return space


def create_virtual(file, name, mappings):
    creation = h5py.h5p.create(h5py.h5p.DATASET_CREATE)
    creation.set_fill_value(np.array(-1, "<i2"))
    for virtual, source_name, source in mappings:
        creation.set_virtual(virtual, b".", source_name, source)
    space = h5py.h5s.create_simple((0, 12), (UNLIMITED, 12))
    h5py.h5d.create(file.id, name, h5py.h5t.STD_I16LE, space, creation)


def write_unlimited(file):
    for name, rows in [(b"even", GRID[:7]), (b"odd%", GRID[7:])]:
        file.create_dataset(name, data=rows, maxshape=(None, 12))
    whole = unlimited((0, 12), 0, 1, 1, UNLIMITED)
    starts = {b"even": 0, b"odd%%": 3}
    mappings = [(unlimited((0, 12), starts[name], UNLIMITED, 5, 2), name, whole) for name in starts]
    create_virtual(file, b"interleaved", mappings)


def write_series(file):
    for number in [0, 1, 2, 4]:
        file[f"part{number}"] = GRID[2 * number : 2 * number + 2]
    mapping = (unlimited((0, 12), 1, UNLIMITED, 3, 2), b"part%b", h5py.h5s.create_simple((2, 12)))
    create_virtual(file, b"series", [mapping])


def write_irregular(file):
    file["grid"] = GRID
    virtual, source = h5py.h5s.create_simple((6, 6)), h5py.h5s.create_simple(GRID.shape)
    virtual.select_hyperslab((0, 0), (3, 2))
    virtual.select_hyperslab((1, 3), (4, 3), op=h5py.h5s.SELECT_OR)
    source.select_hyperslab((1, 1), (1, 10))
    source.select_hyperslab((4, 2), (2, 4), op=h5py.h5s.SELECT_OR)
    creation = h5py.h5p.create(h5py.h5p.DATASET_CREATE)
    creation.set_virtual(virtual, b".", b"grid", source)
    h5py.h5d.create(file.id, b"irregular", h5py.h5t.STD_I16BE, virtual, creation)


def write_virtual_text(file):
    layout = h5py.VirtualLayout((4,), TEXT)
    layout[1:] = h5py.VirtualSource("types-latest.h5", "text", (3,))
    file.create_virtual_dataset("text", layout)


def write_external(file):
    paths = [folder / f"external-{part}.raw" for part in "ab"]
    slots = [(str(paths[0]), 3, 101), (str(paths[1]), 0, h5py.h5f.UNLIMITED)]
    file.create_dataset("data", data=GRID.astype(">i4"), external=slots)


def write_revised_references(file):
    file["grid"] = GRID
    file["grid"].attrs["unit"] = 1
    references = (ctypes.c_char * 64 * 4)()
    region = file["grid"].id.get_space()
    region.select_hyperslab((2, 3), (3, 1))
    default = ctypes.c_int64(0)
    call("H5Rcreate_object", file.id, b"grid", default, references[0])
    call("H5Rcreate_region", file.id, b"grid", ctypes.c_int64(region.id), default, references[1])
    call("H5Rcreate_attr", file.id, b"grid", b"unit", default, references[2])
    stored = predefined("H5T_STD_REF")
    dataset = h5py.h5d.create(file.id, b"references", stored, h5py.h5s.create_simple((4,)))
    call("H5Dwrite", dataset, ctypes.c_int64(stored.id), default, default, default, references)
    for reference in references[:3]:
        libhdf5.H5Rdestroy(reference)


def write_new_types(file):
    """Each holds 1.5 and -2 in a type that HDF5 2 added, if this libhdf5 has it."""
    contents = {
        "FLOAT_BFLOAT16BE": bytes([0x3F, 0xC0, 0xC0, 0x00]),
        "FLOAT_F8E4M3": bytes([0x3C, 0xC0]),
        "FLOAT_F8E5M2": bytes([0x3E, 0xC0]),
        "FLOAT_F4E2M1": bytes([0x3, 0xC]),
        "COMPLEX_IEEE_F32BE": np.array([1.5, -2], ">f4").tobytes(),
        "COMPLEX_IEEE_F16LE": np.array([1.5, -2], "<f2").tobytes(),
    }
    for name, content in contents.items():
        if stored := predefined("H5T_" + name):
            space = h5py.h5s.create_simple((len(content) // stored.get_size(),))
            dataset = h5py.h5d.create(file.id, name.encode(), stored, space)
            dataset.write(h5py.h5s.ALL, h5py.h5s.ALL, np.frombuffer(content, "u1"), stored)
    if stored := predefined("H5T_FLOAT_F8E4M3"):
        # The fields of float8_e4m3fnuz, to which these bytes would be NaN and 128.
        stored = stored.copy()
        stored.set_ebias(8)
        dataset = h5py.h5d.create(file.id, b"bias 8", stored, h5py.h5s.create_simple((2,)))
        dataset.write(h5py.h5s.ALL, h5py.h5s.ALL, np.array([0x80, 0x78], "u1"), stored)


IN_EVERY_FORMAT = {
    "types": write_types,
    "attributes": write_attributes,
    "references": write_references,
    "links": write_links,
    "single": chunk_writer(chunks=GRID.shape, compression=1, fletcher32=True),
    "fixed": chunk_writer(chunks=(3, 5), compression="lzf", shuffle=True),
    "extensible": chunk_writer(chunks=(1, 2), maxshape=(12, None)),
    "tree": chunk_writer(chunks=(1, 1), maxshape=(None, None)),
    "unlimited": write_unlimited,
    "series": write_series,
    "irregular": write_irregular,
    "virtual-text": write_virtual_text,
    "external": write_external,
}
IN_LATEST_FORMAT = {
    "huge": write_huge_attribute,
    "filtered-group": write_filtered_group,
    "revised": write_revised_references,
    "new-types": write_new_types,
}

for version, writers in [("latest", IN_EVERY_FORMAT | IN_LATEST_FORMAT), ("earliest", IN_EVERY_FORMAT)]:
    for name, write in writers.items():
        with create_file(folder / f"{name}-{version}.h5", version) as file:
            write(file)

sharing = h5py.h5p.create(h5py.h5p.FILE_CREATE)
call("H5Pset_shared_mesg_nindexes", sharing, 1)
call("H5Pset_shared_mesg_index", sharing, 0, EVERY_SHAREABLE_MESSAGE, 0)
with create_file(folder / "shared-latest.h5", "latest", sharing) as file:
    write_shared(file)
