"""Prints the versions of the Python peers."""
import importlib.metadata
import json
import platform

import h5py

versions = {"python": platform.python_version(), "hdf5": h5py.version.hdf5_version}
for name in ["h5py", "numpy", "safetensors", "torch", "cupy", "cupy-cuda12x", "cupy-cuda13x"]:
    try:
        versions[name] = importlib.metadata.version(name)
    except importlib.metadata.PackageNotFoundError:
        pass
print(json.dumps(versions))
