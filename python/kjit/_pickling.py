"""Sends a callable to another process, even if it is a closure or was typed into a notebook."""

import importlib
import inspect
import io
import linecache
import marshal
import pickle
import sys
from collections.abc import Callable
from contextlib import suppress
from functools import partial
from operator import attrgetter
from types import ModuleType
from typing import Any, NamedTuple

from ._errors import ArgumentError
from ._frameworks import is_tensor

# Under torch.backends. PyTorch refuses to read some of them once others have been set.
_TORCH_SETTINGS = (
    "cuda.matmul.allow_tf32",
    "cuda.matmul.fp32_precision",
    "cuda.matmul.allow_fp16_reduced_precision_reduction",
    "cuda.matmul.allow_bf16_reduced_precision_reduction",
    "cuda.matmul.allow_fp16_accumulation",
    "cudnn.allow_tf32",
    "cudnn.conv.fp32_precision",
    "cudnn.benchmark",
    "cudnn.deterministic",
    "cudnn.enabled",
)


class Pickled(NamedTuple):
    data: bytes
    tensor_bytes: int  # of those that it holds; 0 if it could not be pickled


def _reduce_python(value: Any) -> Any:
    """cloudpickle drops the name of code's file, and refuses PyTorch's subclasses of module."""
    if inspect.iscode(value):
        return marshal.loads, (marshal.dumps(value),)
    if inspect.ismodule(value) and type(value) is not ModuleType:
        return importlib.import_module, (value.__name__,)
    return None


def _find_operator(name: str) -> Any:
    return attrgetter(name)(importlib.import_module("torch").ops)


def _reduce_operator(value: Any) -> Any:
    ops, own = sys.modules.get("torch._ops"), sys.modules.get("kjit._operators")
    if ops and isinstance(value, ops.OpOverload | ops.OpOverloadPacket):
        return _find_operator, (str(value),)
    if own and isinstance(value, own._OpOperator):
        return value._op.__reduce__()
    return None


def _compile_again(original: Any, backend: Any, dynamic: bool | None) -> Any:
    return sys.modules["torch"].compile(original, backend=backend, dynamic=dynamic)


def _reduce_compiled(value: Any) -> Any:
    """What torch.compile returned is made again there, and compiles at its first call."""
    frames = sys.modules.get("torch._dynamo.eval_frame")
    if frames and isinstance(value, frames.OptimizedModule):
        original, context = value._orig_mod, value.dynamo_ctx
    elif frames and inspect.isfunction(value) and value.__globals__ is vars(frames):
        original = getattr(value, "_torchdynamo_orig_callable", None)
        context = inspect.getclosurevars(value).nonlocals.get("self")
    else:
        return None
    if not isinstance(context, frames.OptimizeContext):
        return None
    backend = context.callback
    while inner := getattr(backend, "_torchdynamo_orig_backend", None) or getattr(
        backend, "_torchdynamo_orig_callable", None
    ):
        backend = inner
    return _compile_again, (original, backend, context._dynamic)


def _reduce_triton(value: Any) -> Any:
    """A kernel holds locks and binaries, so it is decorated again there."""
    jit = sys.modules.get("triton.runtime.jit")
    if jit and isinstance(value, jit.JITFunction):
        names = "do_not_specialize", "do_not_specialize_on_alignment", "debug", "noinline"
        decorator: Any = type(value)
        return partial(decorator, **{name: getattr(value, name) for name in names}), (value.fn,)
    if jit and isinstance(value, jit.ConstexprFunction):
        return type(value), (value.fn,)
    return None


def _refuse(message: str) -> None:
    raise ArgumentError(message)


class _Refusal(NamedTuple):
    message: str

    def __reduce__(self) -> tuple[Any, ...]:
        return _refuse, (self.message,)


def _settings_of_module(value: Any) -> dict[str, dict[str, Any]]:
    """The public numbers, flags and texts of a module of the user's, or of a function's module."""
    module = inspect.getmodule(value) if inspect.isfunction(value) else value
    if type(module) is not ModuleType or module.__name__ == "__main__":
        return {}
    package = module.__name__.partition(".")[0]
    if package in {"kjit", *sys.stdlib_module_names} or "-packages" in str(module.__spec__):
        return {}
    public = ((name, one) for name, one in vars(module).items() if not name.startswith("_"))
    return {
        module.__name__: {name: one for name, one in public if type(one) in (bool, int, float, str)}
    }


def pickled(value: Any) -> Pickled:
    """If it cannot be pickled, `unpickled` raises an error that says why."""
    import cloudpickle

    tensor_bytes = 0
    modules: dict[str, dict[str, Any]] = {}

    class Pickler(cloudpickle.Pickler):  # type: ignore[misc]
        def reducer_override(self, value: Any) -> Any:
            nonlocal tensor_bytes
            if not isinstance(value, type) and is_tensor(value):
                tensor_bytes += getattr(value, "nbytes", 0)
            modules.update(_settings_of_module(value))
            for reduce in _reduce_python, _reduce_operator, _reduce_compiled, _reduce_triton:
                if reduced := reduce(value):
                    return reduced
            return super().reducer_override(value)

    try:
        Pickler(file := io.BytesIO()).dump(value)
    except Exception as error:
        advice = "make that object inside the callable, or in a module that can be imported"
        message = f"it cannot be sent to kjit's worker ({error}); {advice}"
        return Pickled(pickle.dumps(_Refusal(message)), 0)
    pickle.dump(modules, file)
    return Pickled(file.getvalue(), tensor_bytes)


def unpickled(data: bytes) -> Any:
    """A module is imported afresh, and then gets the settings that the program had given it."""
    value = pickle.load(file := io.BytesIO(data))
    for name, settings in pickle.load(file).items():
        if name in sys.modules:
            vars(sys.modules[name]).update(settings)
    return value


def _set_up_torch(
    values: dict[str, Any], dtype: Any, device: Any, autocasts: dict[str, Any]
) -> None:
    import torch

    for path, value in values.items():
        with suppress(RuntimeError):
            if attrgetter(path)(torch.backends) != value:
                owner, _, name = path.rpartition(".")
                setattr(attrgetter(owner)(torch.backends), name, value)
    torch.set_default_dtype(dtype)
    if device.type != "cpu":
        torch.set_default_device(device)
    for kind, narrow in autocasts.items():
        torch.autocast(kind, narrow, cache_enabled=False).__enter__()


def _add_sources(sources: dict[str, Any]) -> None:
    linecache.cache.update(sources)


def process_settings() -> list[Callable[[], object]]:
    """Functions that make another process treat callables as this one does."""
    # Triton reads a kernel's text, and a notebook's cells are in no file.
    cells: dict[str, Any] = dict(linecache.cache)
    cells = {name: one for name, one in cells.items() if len(one) == 4 and one[1] is None}
    settings: list[Callable[[], object]] = [partial(_add_sources, cells)]
    if sys.modules.get("triton"):  # its compiler aborts if it is loaded after CuTe has compiled
        settings.append(partial(__import__, "triton"))
    if torch := sys.modules.get("torch"):
        values = {}
        for path in _TORCH_SETTINGS:
            with suppress(AttributeError, RuntimeError):
                values[path] = attrgetter(path)(torch.backends)
        kinds = filter(torch.is_autocast_enabled, ("cpu", "cuda"))
        autocasts = {kind: torch.get_autocast_dtype(kind) for kind in kinds}
        defaults = torch.get_default_dtype(), torch.get_default_device()
        settings.append(partial(_set_up_torch, values, *defaults, autocasts))
    if (own := sys.modules.get("kjit.triton")) and own.installed_with is not None:
        settings.append(partial(own.install, **own.installed_with))
    return settings
