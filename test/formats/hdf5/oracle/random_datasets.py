"""Usage: FOLDER SEED COUNT. Writes random datasets, and prints what h5py reads from each."""
import hashlib
import json
import random
import sys
from pathlib import Path

import h5py
import numpy as np
from library import FORMATS, call, create_file

folder, seed, count = Path(sys.argv[1]), int(sys.argv[2]), int(sys.argv[3])
DTYPES = ["?", "i1", "u1", "i2", "u2", "i4", "u4", "i8", "u8", "f2", "f4", "f8", "c8", "c16"]
UNLIMITED = h5py.h5s.UNLIMITED
RAW_EDGE_CHUNKS = 2


def random_shape():
    rank = random.choice([0, 1, 1, 2, 2, 2, 3, 3, 4])
    longest = [0, 6000, 90, 20, 8][rank]
    return tuple(random.choice([random.randint(1, longest)] * 9 + [0, 1, 1]) for _ in range(rank))


def random_dtype():
    return np.dtype(random.choice("<<>") + random.choice(DTYPES))


def random_values(shape, dtype):
    return np.random.randint(0, 2 if dtype == bool else 120, shape).astype(dtype)


def random_slices(shape):
    return tuple(slice(*sorted(random.randint(0, size) for _ in "ab")) for size in shape)


def stored_type(dtype):
    """Now and then an integer of unusual size, precision and offset."""
    stored = h5py.h5t.py_create(dtype, logical=True)
    if dtype.kind in "iu" and dtype.itemsize > 1 and random.random() < 0.3:
        stored = stored.copy()
        stored.set_precision(8 * dtype.itemsize - random.randint(4, 7))
        stored.set_offset(random.randint(0, 4))
    return stored


def add_chunking(creation, shape, stored):
    small = random.random() < 0.5
    creation.set_chunk(tuple(random.randint(1, max(1, min(3, size) if small else size)) for size in shape))
    filters = [
        lambda: creation.set_deflate(1),
        creation.set_shuffle,
        creation.set_fletcher32,
        lambda: creation.set_filter(h5py.h5z.FILTER_LZF, h5py.h5z.FLAG_OPTIONAL),
    ]
    if stored.get_class() == h5py.h5t.INTEGER and random.random() < 0.2:
        creation.set_filter(h5py.h5z.FILTER_NBIT, h5py.h5z.FLAG_OPTIONAL)
    for add in random.sample(filters, random.choice([0, 0, 1, 2, 3])):
        add()
    if random.random() < 0.2:
        creation.set_alloc_time(h5py.h5d.ALLOC_TIME_EARLY)
    if random.random() < 0.4 and 0 not in shape:
        return shape
    return tuple(random.choice([UNLIMITED, size + 3, size + random.randint(3, 40)]) for size in shape)


def write_stored(file, number):
    shape, dtype = random_shape(), random_dtype()
    stored, maximum = stored_type(dtype), shape
    byte_length = int(np.prod(shape)) * dtype.itemsize
    creation = h5py.h5p.create(h5py.h5p.DATASET_CREATE)
    has_raw_edges = random.random() < 0.15
    layout = random.choice(["chunked"] * 6 + ["contiguous", "compact", "external"])
    if layout == "chunked" and shape:
        maximum = add_chunking(creation, shape, stored)
        if has_raw_edges:
            call("H5Pset_chunk_opts", creation, RAW_EDGE_CHUNKS)
    elif layout == "compact" and byte_length < 60000:
        creation.set_layout(h5py.h5d.COMPACT)
    elif layout == "external" and shape:
        for part in range(3):
            path = folder / f"{number}-{part}.raw"
            path.touch()
            length = random.randint(1, byte_length // 2 + 1) if part < 2 else h5py.h5f.UNLIMITED
            creation.set_external(str(path).encode(), random.randint(0, 9), length)
    if random.random() < 0.5:
        creation.set_fill_value(random_values((), dtype))
    space = h5py.h5s.create_simple(shape, maximum)
    dataset = h5py.Dataset(h5py.h5d.create(file.id, b"data", stored, space, creation))
    parts = [()] if random.random() < 0.6 else [random_slices(shape) for _ in range(random.randint(0, 3))]
    for part in parts if byte_length else []:
        dataset[part] = random_values(np.empty(shape)[part].shape, dtype)
    if maximum != shape and not has_raw_edges and random.random() < 0.3:
        # Shrinking takes chunks out of the index, and growing again leaves holes in their place.
        dataset.resize([random.randint(0, size) for size in shape])
        dataset.resize(shape)
        if byte_length:
            part = random_slices(shape)
            dataset[part] = random_values(np.empty(shape)[part].shape, dtype)


def random_pattern(length):
    """(start, count, stride, block) with `length` indexes, and the size of an axis that holds it."""
    block = random.choice([size for size in range(1, length + 1) if length % size == 0])
    start, stride = random.randint(0, 5), block + random.choice([0, 0, 1, 2, 5])
    return (start, length // block, stride, block), start + (length // block - 1) * stride + block


def select(shape, axes):
    space = h5py.h5s.create_simple(shape)
    space.select_hyperslab(*zip(*(pattern for pattern, _ in axes)))
    return space


def write_source(file, path, name, shape, dtype):
    """Gives the name of its file: the virtual dataset's own, or one beside it."""
    options = random.choice([{}, {"chunks": tuple(random.randint(1, size) for size in shape), "compression": 1}])
    if dtype.kind in "iuf" and dtype.name != "float16" and random.random() < 0.2:
        dtype = np.dtype(random.choice(["u1", "i2", "i8", "f4", "f8"]))
    values = random_values(shape, dtype.newbyteorder(random.choice("<>")))
    if path is None:
        file.create_dataset(name, data=values, **options)
        return b"."
    with h5py.File(path, "a") as other:
        other.create_dataset(name, data=values, **options)
    return path.name.encode()


def write_virtual(file, number):
    rank, dtype = random.randint(1, 3), random_dtype()
    mappings = []
    for _ in range(random.randint(1, 4)):
        lengths = [random.choice([1, 2, 4, 6, 12]) for _ in range(rank)]
        total = int(np.prod(lengths))
        source = random.choice([lengths, lengths, [1] + lengths, lengths[::-1], [total]])
        mappings.append(([random_pattern(n) for n in lengths], [random_pattern(n) for n in source]))
    shape = tuple(max(virtual[axis][1] for virtual, _ in mappings) for axis in range(rank))
    creation = h5py.h5p.create(h5py.h5p.DATASET_CREATE)
    creation.set_fill_value(np.ones((), dtype))
    for index, (virtual, source) in enumerate(mappings):
        source_shape = tuple(size for _, size in source)
        path = random.choice([None, folder / f"{number}-source.h5"])
        name = write_source(file, path, f"source{index}", source_shape, dtype)
        creation.set_virtual(select(shape, virtual), name, f"source{index}".encode(), select(source_shape, source))
    stored = h5py.h5t.py_create(dtype, logical=True)
    h5py.h5d.create(file.id, b"data", stored, h5py.h5s.create_simple(shape), creation)


def read_virtual(dataset):
    """libhdf5 skips the fill when overlapping mappings add up to the dataset's size."""
    values = np.ones(dataset.shape, dataset.dtype)
    dataset.read_direct(values)
    return values


def random_index(size):
    if size and random.random() < 0.2:
        return str(random.randint(-size, size - 1))
    step = random.choice([1, 1, 1, 2, 3, 7, 50, -1, -2, -5])
    bounds = sorted((random.randint(0, size + 1) for _ in "ab"), reverse=step < 0)
    return ":".join(["" if random.random() < 0.4 else str(bound) for bound in bounds] + [str(step)])


def describe(values):
    values = np.asarray(values)
    little = values.astype(values.dtype.newbyteorder("<"))
    return {"shape": values.shape, "sha256": hashlib.sha256(little.tobytes()).hexdigest()}


for number in range(seed, seed + count):
    random.seed(number)
    np.random.seed(number)
    path = folder / f"{number}.h5"
    creation = h5py.h5p.create(h5py.h5p.FILE_CREATE)
    creation.set_userblock(random.choice([0, 0, 0, 512, 2048]))
    creation.set_sizes(random.choice([8, 8, 4]), 8)
    with create_file(path, random.choice(FORMATS), creation) as file:
        (write_virtual if number % 4 == 0 else write_stored)(file, number)
    with h5py.File(path) as file:
        dataset = file["data"]
        whole = read_virtual(dataset) if dataset.is_virtual else np.asarray(dataset[()])
    texts = [""] + [", ".join(random_index(size) for size in whole.shape) for _ in range(3)]
    reads = [{"select": text, **describe(eval(f"whole[{text or '...'}]"))} for text in texts]
    case = {"path": str(path), "dtype": whole.dtype.name, "reads": reads}
    if whole.ndim and len(whole):
        rows = [random.randint(-len(whole), len(whole) - 1) for _ in range(random.randint(0, 40))]
        case["take"] = {"rows": rows, **describe(whole[np.array(rows, int)])}
    print(json.dumps(case))
