"""Opens the handle from `array.share()` in CuPy and PyTorch, and changes the array in place."""

import json
import sys

import cupy
import torch
from cupy.cuda import runtime

shared = json.loads(sys.argv[1])

with cupy.cuda.Device(runtime.deviceGetByPCIBusId(shared["busId"])):
    base = runtime.ipcOpenMemHandle(bytes.fromhex(shared["handle"]))
    memory = cupy.cuda.UnownedMemory(base, shared["offset"] + shared["byteLength"], None)
    pointer = cupy.cuda.MemoryPointer(memory, shared["offset"])
    array = cupy.ndarray(tuple(shared["shape"]), shared["dtype"], pointer)

    array *= 2
    print("CuPy sees a maximum of", float(array.max()))

    tensor = torch.from_dlpack(array)
    tensor += 1
    print("PyTorch sees a mean of", float(tensor.double().mean()))

    # The owner reads the result as soon as this process ends.
    torch.cuda.synchronize()
    runtime.ipcCloseMemHandle(base)
