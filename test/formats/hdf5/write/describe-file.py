"""Prints, as JSON, every object of an HDF5 file as h5py sees it."""
import hashlib
import json
import sys

import h5py
import numpy as np

try:
    import hdf5plugin  # noqa: F401
except ImportError:
    pass


def digest(dataset):
    """Of the bytes in the file's own type, so that no conversion can hide a difference."""
    file_type = dataset.id.get_type()
    data = np.zeros(dataset.shape, f"V{file_type.get_size()}")
    if data.size:
        dataset.id.read(h5py.h5s.ALL, h5py.h5s.ALL, data, mtype=file_type)
    return hashlib.sha256(data.tobytes()).hexdigest()


def describe(item):
    if isinstance(item, h5py.Group):
        return {"keys": list(item)}
    return {
        "shape": item.shape,
        "dtype": item.dtype.name,
        "chunks": item.chunks,
        "compression": item.compression,
        "level": item.compression_opts,
        "shuffle": item.shuffle,
        "fletcher32": item.fletcher32,
        "offset": item.id.get_offset(),
        "sources": [source.file_name for source in item.virtual_sources()] if item.is_virtual else None,
        "sha256": digest(item),
    }


with h5py.File(sys.argv[1], "r") as file:
    objects = {"": describe(file)}
    file.visititems(lambda name, item: objects.update({name: describe(item)}))
json.dump(objects, sys.stdout)
