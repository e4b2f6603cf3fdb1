"""Has h5py read back all of a written file, on every core, and fails unless it is right."""
import json
import multiprocessing
import sys
from concurrent.futures import ProcessPoolExecutor

import h5py
import numpy
from pattern import CORES, DATASET, ROW_BYTES, ROW_LENGTH, verify, windows


def check_window(request, start, size):
    with h5py.File(request["path"], "r") as file:
        dataset = file[DATASET]
        shape = (request["bytes"] // ROW_BYTES, ROW_LENGTH)
        if dataset.shape != shape or dataset.dtype != numpy.float32:
            raise ValueError(f"the dataset is {dataset.dtype} of shape {dataset.shape}")
        verify(request["pattern"], dataset[start // ROW_BYTES : (start + size) // ROW_BYTES], start)


if __name__ == "__main__":
    request = json.loads(sys.argv[1])
    with ProcessPoolExecutor(CORES, multiprocessing.get_context("fork")) as processes:
        checks = [processes.submit(check_window, request, *each) for each in windows(request["bytes"])]
        for check in checks:
            check.result()
