"""Chooses a configuration for each of Triton's keys, and launches it.

Triton's keys are coarser than its specialisations, and a grid is any function of a call. So one
sweep chooses a configuration for a key. Each specialisation of that choice is then an op of its
own, which gathers the evidence for its launches.
"""

import copy
import sys
import threading
import warnings
from collections.abc import Mapping
from functools import partial
from typing import Any, NamedTuple

import triton

from .. import _core
from .._autotune import AutotunedOp
from .._errors import ArgumentError, CompileError, Unsupported
from .._frameworks import framework_of
from .._kernel import PathLike
from .._reference import Function
from .._results import Results
from . import _graphs
from ._launch import Call, Kernel, Launch, Repeat
from ._signature import Signature, specialise
from ._tuning import Tuning, tensor_in

_tritons_run = triton.runtime.Autotuner.run  # which `install` replaces


class _Choice(NamedTuple):
    config: Any
    op: AutotunedOp | None = None  # None if there was nothing to launch


class Autotuner(triton.KernelInterface):  # type: ignore[misc]
    """It has the attributes of Triton's, but is no subclass: torch.compile would take the kernel
    out of one, and tune it unchecked."""

    def __init__(
        self,
        tritons_own: Any,
        reference: Function | None,
        settings: Mapping[str, Any],
        falls_back: bool,
    ) -> None:
        self._own = tritons_own
        self._reference, self._settings = reference, settings
        self._falls_back, self._has_fallen_back = falls_back, False
        self._kernel = Kernel(tritons_own.fn)
        self._lock = threading.RLock()
        self._tuning: Tuning | None = None
        self._forget()
        self._tracer = _graphs.Tracer(self, self._kernel, tritons_own.configs)

    def __getattr__(self, name: str) -> Any:
        return getattr(self._own, name)

    def __reduce__(self) -> tuple[Any, ...]:
        own = copy.copy(self._own)
        vars(own).pop("kjit", None)  # which `install` adds, and which is this very object
        return Autotuner, (own, self._reference, self._settings, self._falls_back)

    @property
    def best_config(self) -> Any:
        """Of the last call."""
        return self._repeats.last.config

    @property
    def results(self) -> Results | None:
        """Of the last sweep that chose a configuration; None if it has only used stored choices."""
        return self._tuning.results if self._tuning else None

    def save_bundle(self, path: PathLike, *, force: bool = False) -> None:
        """Writes the configuration and specialisation of the last call, for `kjit.load` and C++."""
        if not self._repeats.last or self._repeats.last.op is None:
            raise ArgumentError("call the kernel before you save its bundle")
        self._repeats.last.op.save_bundle(path, force=force)

    def __getitem__(self, grid: Any) -> Any:
        if "torch" in sys.modules and sys.modules["torch"].compiler.is_dynamo_compiling():
            return partial(self._tracer.trace, grid)
        return partial(self._repeats.call, self._first_call, grid)

    def run(self, /, *positional: Any, grid: Any, warmup: bool = False, **keywords: Any) -> Any:
        if warmup:
            return _tritons_run(self._own, *positional, grid=grid, warmup=True, **keywords)
        return self[grid](*positional, **keywords)

    def _first_call(self, grid: Any, positional: tuple[Any, ...], keywords: dict[str, Any]) -> Any:
        """One that is like no earlier call."""
        if self._tuning is not None and not self._tuning.source.is_current():
            self._tuning = None
            self._forget()
        if not self._has_fallen_back:
            try:
                call = self._kernel.bind(positional, keywords, grid)
                return self._choose_and_launch(call, _core.AnyCall(positional, keywords))
            except Unsupported as error:
                if not self._falls_back:
                    raise
                warnings.warn(f"Triton will tune {self.base_fn.__name__}: {error}", stacklevel=3)
                self._has_fallen_back = True
        return _tritons_run(self._own, *positional, grid=grid, warmup=False, **keywords)

    def _written_by(
        self, grid: Any, positional: tuple[Any, ...], keywords: dict[str, Any]
    ) -> set[str]:
        """The tensors that a call may write, whichever configuration it gets."""
        launches = self._prune(self._kernel.bind(positional, keywords, grid))
        return self._current_tuning().written_by(launches) if launches else set()

    def _current_tuning(self) -> Tuning:
        if self._tuning is None:
            self._tuning = Tuning(self._kernel, self._own, self._reference, self._settings)
        return self._tuning

    def _forget(self) -> None:
        self._choices: dict[object, list[Any]] = {}
        self._refusals: dict[object, int] = {}  # how many of its key's choices a call skips
        self._ops: dict[object, tuple[AutotunedOp, set[str]]] = {}
        self._repeats = _core.Repeats()

    def _choose_and_launch(self, call: Call, read: _core.AnyCall) -> None:
        """A choice that is refused for a call, as when it is wrong on that shape, keeps its other
        calls. That call gets the key's next choice."""
        tuning = self._current_tuning()
        if len(self.configs) == 1:
            return self._launch(tuning, self.configs[0], call, read)
        given = call.given()
        key = (
            *(given[name] for name in self.keys if name in given),
            *(getattr(tensor_in(given.get(name)), "dtype", None) for name in self.arg_names),
        )
        choices = self._choices.setdefault(key, [])
        index = self._refusals.get((key, _sizes_of(given)), 0) if len(choices) > 1 else 0
        while True:
            is_for_this_call = is_probed = False
            with self._lock:
                if index >= len(choices):
                    if not (launches := self._prune(call)):
                        return None
                    index = len(choices)
                    choice, is_for_this_call, is_probed = tuning.choose(launches, (key, index))
                    choices.append(choice)
            try:
                return self._launch(tuning, choices[index], call, read, is_probed)
            except (ArgumentError, CompileError):
                if is_for_this_call:
                    del choices[index:]
                    raise
                index = self._refusals[key, _sizes_of(given)] = index + 1

    def _prune(self, call: Call) -> list[Launch]:
        """Those with any work to do."""
        self._own.nargs = call.positional
        try:
            configs = self._own.prune_configs(call.keywords | {"grid": call.grid, "warmup": False})
        finally:
            self._own.nargs = None
        launches = (self._kernel.apply(config, call) for config in configs)
        return [launch for launch in launches if 0 not in launch.grid()]

    def _launch(
        self, tuning: Tuning, config: Any, call: Call, read: _core.AnyCall, is_probed: bool = False
    ) -> None:
        """`is_probed` says that this very launch has just passed the probes of data."""
        launch = self._kernel.apply(config, call)
        self._repeats.last = _Choice(config)
        if config.pre_hook is not None:
            config.pre_hook(launch.values)
        signature = specialise(self._kernel.function.params, launch.values)
        if 0 in launch.grid():
            return
        if (key := signature.key()) not in self._ops:
            self._ops[key] = tuning.op_for(launch, signature)
        op, written = self._ops[key]
        arguments = signature.arguments | launch.named_grid()
        for name in written:  # autograd does not see Triton's writes, and libraries count on that
            arguments[name] = framework_of(arguments[name]).untracked(arguments[name])
        if is_probed:
            op._tune_without_data_probes(arguments)
        op(**arguments)
        choice = self._repeats.last = _Choice(config, op)
        if read.can_repeat and _can_repeat(call, signature):
            passed = signature.passed.items()
            owners = {one.place.buffer: launch.values[name] for name, one in passed if one.place}
            if bound := op._repeatable(arguments, read, owners):
                self._repeats.watch(tuning.source.globals())
                self._repeats.add(read, bound, Repeat.of(self._kernel, call, launch, choice))


def _sizes_of(arguments: Mapping[str, Any]) -> tuple[Any, ...]:
    return tuple(
        tuple(one.shape) if hasattr(one, "shape") else repr(one) for one in arguments.values()
    )


def _can_repeat(call: Call, signature: Signature) -> bool:
    """A key knows a descriptor or a list only by its identity, and those can change."""
    given = call.given()
    return (
        not signature.descriptors()
        and not any(isinstance(value, list) for value in given.values())
        and all(name in given for name, one in signature.passed.items() if one.place)
    )
