"""Runs a sweep whose kernels include Python callables. _worker.py is the other side."""

import math
import os
import signal
import socket
import subprocess
import sys
import tempfile
from collections.abc import Sequence
from contextlib import suppress
from pathlib import Path
from typing import Any, NamedTuple

from . import _core, _installation
from ._errors import ArgumentError, Error
from ._frameworks import Model, framework_of, is_tensor, type_of
from ._pickling import pickled, process_settings
from ._reference import Functions, outputs_by_name
from ._sweep import run

_START = "import sys; sys.path[:] = sys.argv[3:]; import kjit._worker as w; w.serve(*sys.argv[1:3])"


class Parameter(NamedTuple):
    """How a callable gets one buffer."""

    name: str
    role: str
    model: Model
    type: str
    strides: tuple[int, ...]  # empty if it is contiguous


def callable_kernel(name: str, index: int, buffers: Sequence[str]) -> dict[str, Any]:
    """Its table in a sweep. `index` is its place in the list for `run_with_callables`."""
    return {"name": name, "library": "<python>", "entry": f"callable{index}", "args": buffers}


def parameters_of(job: _core.Sweep, functions: Functions, names: Sequence[str]) -> list[Parameter]:
    rules, shape = job.rules, job.shape
    buffers, shapes = {one.name: one for one in rules.buffers}, rules.shapes({}, shape, "")
    first = next(iter(functions.models.values()))
    if first.framework.is_immutable or first.framework.rank == 0:
        raise ArgumentError("a callable needs the tensors of PyTorch, CuPy or NumPy")
    parameters = []
    for name in names:
        if name not in shapes:
            raise ArgumentError(f"a callable cannot take '{name}', whose shape is tuned")
        type, sizes = shapes[name]
        model = functions.model_for(name, sizes, first)
        type = "bool" if buffers[name].is_bool else type
        strides = rules.strides(buffers[name], shape)
        parameters.append(Parameter(name, buffers[name].role, model, type, strides))
    return parameters


def leaves_of(value: Any) -> list[Any]:
    """Modules return nested tuples, with None for what was not asked for."""
    if isinstance(value, tuple | list):
        return [leaf for item in value for leaf in leaves_of(item)]
    return [] if value is None else [value]


def _squeezed(tensor: Any) -> list[int]:
    return [size for size in tensor.shape if size != 1]


def to_deliver(
    returned: Any, roles: dict[str, str], tensors: dict[str, Any]
) -> list[tuple[Any, Any]]:
    """Pairs of one of `tensors` and what a callable returned for it. The rest it wrote in place."""
    if isinstance(returned, tuple | list):
        returned = leaves_of(returned)
    elif "out" not in roles.values() and not isinstance(returned, dict):
        returned = returned if is_tensor(returned) else None  # such as Triton's compiled kernel
    values = outputs_by_name(returned, roles, "it")
    pairs = []
    for name in (name for name in roles if roles[name] == "out" or name in values):
        value: Any = values.get(name)
        output = tensors[name]
        if not hasattr(value, "dtype"):
            raise ArgumentError(f"it gave {value!r} for '{name}', but should give a tensor")
        if is_tensor(value) and framework_of(value) is not framework_of(output):
            raise ArgumentError(f"it gave a tensor of another library for '{name}'")
        if _squeezed(output) not in (_squeezed(value), [math.prod(value.shape)]):
            sizes = f"{tuple(value.shape)}, and the reference's is {tuple(output.shape)}"
            raise ArgumentError(f"its shape for '{name}' is {sizes}")
        if value.dtype != output.dtype and value.dtype.itemsize <= output.dtype.itemsize:
            raise ArgumentError(
                f"it gave {type_of(value.dtype)} for '{name}', and the reference gives "
                f"{type_of(output.dtype)}; convert the reference's result if that is enough"
            )
        pairs.append((output, value))
    return pairs


class _Workers:
    """Starts each in a process group of its own, so that Ctrl-C reaches only the caller."""

    def __init__(self, folder: Path) -> None:
        self.folder = folder
        self.process: subprocess.Popen[bytes] | None = None

    def start(self) -> int:
        self.stop()
        ours, theirs = socket.socketpair()
        paths = filter(None, [os.environ.get("PYTHONPATH"), _installation.package_folders()])
        with ours, theirs, (self.folder / "output").open("wb") as output:
            self.process = subprocess.Popen(
                [sys.executable, "-c", _START, self.folder, str(theirs.fileno()), *sys.path],
                stdin=subprocess.DEVNULL,
                stdout=subprocess.DEVNULL,
                stderr=output,
                pass_fds=[theirs.fileno()],
                env=os.environ | {"PYTHONPATH": ":".join(paths)},
                start_new_session=True,
            )
            theirs.close()
            if not ours.recv(1):
                text = (self.folder / "output").read_text(errors="replace")
                raise Error(f"cannot start {sys.executable} for the callables:\n{text}")
            return ours.detach()

    def stop(self) -> None:
        if self.process is not None:
            with suppress(ProcessLookupError):
                os.killpg(self.process.pid, signal.SIGKILL)
            self.process.wait()
        self.process = None


def run_with_callables(
    job: _core.Sweep, parameters: list[Parameter], pickles: list[bytes], progress: bool
) -> _core.Results:
    """Each pickle is of a function that takes the buffers by name, and ends with `to_deliver`."""
    with tempfile.TemporaryDirectory(prefix="kjit-") as name:
        folder = Path(name)
        (folder / "shared").write_bytes(pickled((parameters, process_settings())).data)
        for index, data in enumerate(pickles):
            (folder / f"callable{index}").write_bytes(data)
        workers = _Workers(folder)
        try:
            return run(job, progress, start_worker=workers.start)
        finally:
            workers.stop()
