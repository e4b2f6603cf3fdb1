"""The benchmark's data, as suite/pattern.ts describes it, and the settings of the run."""
import functools
import json
import os

import numpy

SETTINGS = json.loads(os.environ["MILLRACE_BENCH_SETTINGS"])
WINDOW_BYTES = SETTINGS["windowBytes"]
PERIOD_BYTES = SETTINGS["periodBytes"]
DATASET = "data"
ROW_BYTES = 4096
ROW_LENGTH = ROW_BYTES // 4
CORES = len(os.sched_getaffinity(0))


def pattern_path(name):
    return os.path.join(SETTINGS["folder"], f"{name}.pattern")


@functools.cache
def two_periods(name):
    return numpy.asarray(numpy.memmap(pattern_path(name), numpy.uint8, "r"))


def window(name, start, length):
    """The bytes from `start` on. There may be no more of them than WINDOW_BYTES."""
    start %= PERIOD_BYTES
    return two_periods(name)[start : start + length]


def windows(length):
    """The start and the length of each window."""
    return [(start, min(WINDOW_BYTES, length - start)) for start in range(0, length, WINDOW_BYTES)]


def verify(name, actual, start):
    """Fails unless a host array of at most one window holds the data from `start` on."""
    words = actual.reshape(-1).view(numpy.uint32)
    if not numpy.array_equal(words, window(name, start, actual.nbytes).view(numpy.uint32)):
        raise ValueError(f"wrong bytes in the window at {start}")
