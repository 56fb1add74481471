"""Lets a Python script play a CUDA program, on the doubles of the driver and of CUPTI.

Device memory is host memory, and a kernel is a Python function. The script's folder must have each
kernel's cubin.
"""

import ctypes as c
import os
import sys
import types
from pathlib import Path

cuda = c.CDLL("libcuda.so.1")
cupti = c.CDLL("libcupti.so.13")
c.CDLL(os.environ["CUDA_INJECTION64_PATH"]).InitializeInjection()


def handle(function, *arguments):
    made = c.c_void_p()
    assert function(c.byref(made), *arguments) == 0
    return made


cuda.cuCtxSetCurrent(handle(cuda.cuDevicePrimaryCtxRetain, 0))
stream = handle(cuda.cuStreamCreate, 1)


def floats(values):
    memory = handle(cuda.cuMemAlloc_v2, c.c_size_t(4 * len(values)))
    array = (c.c_float * len(values)).from_address(memory.value)
    array[:] = values
    return array


def at(array, index=0):
    return c.addressof(array) + 4 * index


def tensor_map(address, rows, columns):
    descriptor = c.create_string_buffer(address.to_bytes(8, "little") + b"\xff" * 120, 128)
    cupti.report_tensor_map(descriptor, c.c_void_p(address), c.c_uint64(rows), c.c_uint64(columns))
    return descriptor.raw


def begin_graph():
    cuda.cuStreamBeginCapture_v2(stream, 0)


def pretend_to_be_pytorch(*tensors):
    """Each tensor is an address and a number of bytes."""
    blocks = [
        {"address": address, "size": 512, "requested_size": size, "state": "active_allocated"}
        for address, size in tensors
    ]
    sys.modules["torch"] = types.SimpleNamespace(
        cuda=types.SimpleNamespace(memory_snapshot=lambda: [{"blocks": blocks}])
    )


class Kernel:
    def __init__(self, name, symbol):
        cubin = Path(f"{name}.cubin").read_bytes()
        self.symbol = symbol.encode()
        self.module = handle(cuda.cuModuleLoadData, cubin)
        self.function = handle(cuda.cuModuleGetFunction, self.module, self.symbol)
        self.has_parameters = False
        cupti.report_module(cubin, c.c_size_t(len(cubin)))

    def table(self):
        size = c.c_size_t()
        address = handle(cuda.cuModuleGetGlobal_v2, c.byref(size), self.module, b"table")
        return (c.c_float * 16).from_address(address.value)

    def launch(self, grid, block, arguments, work, cluster=1):
        for argument in [] if self.has_parameters else arguments:
            cuda.add_parameter(self.function, c.c_size_t(len(argument)))
        self.has_parameters = True
        pointers = (c.c_char_p * len(arguments))(*arguments)
        kernel = c.CFUNCTYPE(None)(work)
        cupti.report_launch(
            self.symbol, self.function, grid, block, cluster, stream, pointers, kernel
        )
