"""A device worker inside a Python process, where callables can be checked and timed as kernels."""

import ctypes
import math
import os
import resource
import traceback
from collections.abc import Callable
from functools import cached_property
from pathlib import Path
from typing import Any

from . import _installation
from ._callables import Parameter
from ._errors import Error
from ._frameworks import span_count
from ._pickling import unpickled

_Addresses = tuple[int, ...]

# These two follow daemon/device/callable.hpp.
_ACTIONS = "load", "warm_up", "launch", "deliver", "forget"
_Interpreter = ctypes.CFUNCTYPE(
    ctypes.c_void_p,
    ctypes.c_uint8,
    ctypes.c_char_p,
    ctypes.POINTER(ctypes.POINTER(ctypes.c_uint64)),
    ctypes.c_void_p,
)


def _memory_of(parameter: Parameter, address: int) -> Any:
    _, _, model, type, strides = parameter
    count = span_count(model.shape, strides) if strides else math.prod(model.shape)
    return model.framework.at_address(model, address, type, count)


def _tensor_in(parameter: Parameter, memory: Any) -> Any:
    model, strides = parameter.model, parameter.strides
    if strides:
        return model.framework.view(memory, 0, model.shape, strides)
    return memory.reshape(model.shape)


class _Callable:
    def __init__(self, file: Path, parameters: list[Parameter]) -> None:
        self.function: Callable[[dict[str, Any]], Any] = unpickled(file.read_bytes())
        self.parameters = parameters
        self.outputs: dict[_Addresses, list[tuple[Any, Any]]] = {}

    def call(self, memories: list[Any]) -> Any:
        pairs = zip(self.parameters, memories, strict=True)
        return self.function({one.name: _tensor_in(one, memory) for one, memory in pairs})

    def warm_up(self, addresses: _Addresses) -> None:
        framework = self.parameters[0].model.framework
        self.call([*map(framework.copy, map(_memory_of, self.parameters, addresses))])

    def launch(self, addresses: _Addresses) -> None:
        self.outputs.pop(addresses, None)
        self.outputs[addresses] = self.call([*map(_memory_of, self.parameters, addresses)])

    def deliver(self, addresses: _Addresses) -> None:
        for output, value in self.outputs[addresses]:
            output[...] = value.reshape(output.shape)


class _Worker:
    def __init__(self, folder: Path) -> None:
        self.folder = folder
        self.callables: dict[str, _Callable] = {}
        self.failure = ctypes.create_string_buffer(0)

    @cached_property
    def parameters(self) -> list[Parameter]:
        """Only now are the libraries imported, so a crash among other kernels costs little."""
        parameters, settings = unpickled((self.folder / "shared").read_bytes())
        for apply in settings:
            apply()
        return list(parameters)

    def perform(self, action: str, entry: str, arguments: Any, stream: int) -> None:
        if action == "load":
            self.callables[entry] = _Callable(self.folder / entry, self.parameters)
        elif action == "forget":
            self.callables[entry].outputs.clear()
        else:
            addresses = tuple(arguments[i][0] for i in range(len(self.parameters)))
            model = self.parameters[0].model
            with model.framework.on_stream(model, stream):
                getattr(self.callables[entry], action)(addresses)

    def answer(self, action: int, entry: bytes, arguments: Any, stream: int | None) -> int | None:
        try:
            self.perform(_ACTIONS[action], entry.decode(), arguments, stream or 0)
        except BaseException as error:  # even sys.exit costs only its own row
            self.failure = ctypes.create_string_buffer(_describe(error).encode(errors="replace"))
            return ctypes.addressof(self.failure)
        return None


def _describe(error: BaseException) -> str:
    if isinstance(error, Error):
        return str(error)
    where = traceback.extract_tb(error.__traceback__)[-1]
    return f"{type(error).__name__}: {error} (at {Path(where.filename).name}:{where.lineno})"


def serve(folder: str, socket: str) -> None:
    """It sends one byte once it is ready, and never returns."""
    resource.setrlimit(resource.RLIMIT_CORE, (0, 0))
    os.set_inheritable(int(socket), False)
    library = ctypes.CDLL(str(_installation.worker_library))
    os.write(int(socket), b"\0")
    library.kjit_serve_device(int(socket), _Interpreter(_Worker(Path(folder)).answer))
