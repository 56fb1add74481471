"""A sweep's winners, called on tensors."""

import os
import warnings
from collections.abc import Callable, Iterable, Mapping
from functools import partial
from typing import Any, NamedTuple

from . import _background, _core
from ._errors import ArgumentError
from ._examples import best_overall, points_to_check, points_to_tune
from ._kernel import PathLike
from ._results import Problem, Results, Value
from ._sweep import as_overrides, run

Prepared = dict[str, Any]
"""The tensors that an Op's set-ups filled, and text under "layout" that identifies them."""


class Pick(NamedTuple):
    kernel: str
    params: dict[str, Value]
    shape: dict[str, Value]
    checked: bool


class Op(_core.Op):
    """Runs the fastest right configuration for the shape of its tensors.

    Call it with its inputs and scalars, in order or by name, and with any dimension that their
    shapes do not give. It allocates the outputs that are not passed, and returns the outputs.
    """

    results: Results | None = None
    """Of the last sweep that this Op ran; None if it has only used stored winners."""

    _sweep: _core.Sweep | None = None
    _progress = True
    _name: str
    _make: Callable[[], "Op"]

    def __repr__(self) -> str:
        return f"<kjit.Op {self._name}({', '.join(one.name for one in self._rules.buffers)})>"

    def __reduce__(self) -> tuple[Callable[[], "Op"], tuple[()]]:
        return self._make, ()

    def __deepcopy__(self, _: object) -> "Op":
        return self

    def prepare(self, /, *allocate: str, **arguments: Any) -> Prepared:
        """Runs the kernel's set-ups. Pass the result first to each call: `op(prepared, x=x)`.

        `allocate` names the buffers that the set-ups fill, such as repacked weights.
        """
        return self._prepare(list(allocate), arguments)

    def pick(self, /, *positional: Any, **arguments: Any) -> Pick:
        """The configuration that a call with these arguments would run. It may tune."""
        return Pick(*self._pick(self._by_name(positional, arguments)))

    def tune(self, /, *positional: Any, **arguments: Any) -> Results:
        """Runs a sweep for the shape of these arguments, even if a stored winner serves it."""
        arguments = self._by_name(positional, arguments)
        return self._tune_now(self._job_for(arguments), arguments)

    def tune_on_all(self, examples: Iterable[Any], /) -> None:
        """Tunes on each example, which is a call's arguments as a tuple or a dictionary.

        Examples of one shape get the configuration whose mean slowdown on them is the least.
        """
        by_shape: dict[str, list[tuple[dict[str, Any], Problem]]] = {}
        for arguments in map(self._example_arguments, examples):
            problem = self.tune(**arguments).problems[0]
            by_shape.setdefault(repr(problem.values), []).append((arguments, problem))
        for tuned in (one for one in by_shape.values() if len(one) > 1):
            slowest = max(tuned, key=lambda one: one[1].best.time_us if one[1].best else 0)[0]
            job = self._job_for(slowest)
            for kernel, params in best_overall([problem for _, problem in tuned]).items():
                job.keep_only(kernel, params)
            self._tune_now(job, slowest)

    def tune_ahead(self, example: Callable[..., Any], /, **ranges: tuple[int, int]) -> None:
        """Makes the Op ready for every value of some sizes, so that no call has to tune or check.

        `ranges` gives the least and the greatest of each, as in `tokens=(1, 4096)`. `example` takes
        a value for each, and returns the arguments of a call, as a tuple or a dictionary.
        """
        for point in points_to_tune(ranges):
            arguments = self._example_arguments(example(**point))
            if not self._is_tuned_for(arguments):
                self.tune(**arguments)
        for point in points_to_check(ranges):
            self.pick(**self._example_arguments(example(**point)))

    def _job_for(self, arguments: dict[str, Any]) -> _core.Sweep:
        if self._sweep is None:
            raise ArgumentError("a bundle cannot tune; load its sweep file")
        return self._sweep.on(arguments)

    def _tune_now(self, job: _core.Sweep, arguments: dict[str, Any]) -> Results:
        try:
            self._tune(job, arguments)._results.require_proof()
        finally:
            self._forget()  # the sweep may have found the present winner wrong
        assert self.results is not None
        return self.results

    def _example_arguments(self, example: Any) -> dict[str, Any]:
        return self._by_name(example if isinstance(example, tuple) else (example,), {})

    def save_bundle(self, path: PathLike, *, force: bool = False) -> None:
        """Writes all the stored winners for the last device that it ran on, for `kjit.load`.

        `force` accepts unchecked winners, and those that were timed on the CPU.
        """
        _core.save_file(path, _core.FileKind.bundle, self._bundle(force))

    # The base class calls the first for each new shape, and the others for one that needs a sweep.

    def _before_planning(self, arguments: dict[str, Any], is_capturing: bool) -> object:
        """Returns the inputs that a check of the shape should have, or None for the file's own."""
        return None

    def _tune(self, job: _core.Sweep, arguments: dict[str, Any]) -> Results:
        self.results = results = Results(self._run(job, arguments))
        results._results.require_winner()
        return results

    def _run(self, job: _core.Sweep, arguments: dict[str, Any]) -> _core.Results:
        return run(job, self._progress)

    def _start_tuning(self, arguments: dict[str, Any], outgrown: list[str], refusal: str) -> bool:
        """Returns False if a later call should try again."""
        if refusal:
            warnings.warn(
                f"kjit will not tune {self._name} in the background: {refusal}; call its `tune` "
                "on real data when there is room",
                stacklevel=2,
            )
            return True
        job, inputs = self._job_for(arguments), self._copy_inputs(arguments)
        return _background.start(
            self._name,
            lambda: self._tune_in_background(
                job, outgrown, lambda one_shape: self._tune(one_shape, inputs)._results
            ),
        )

    def _copy_inputs(self, arguments: dict[str, Any]) -> dict[str, Any]:
        """Those that `_tune` needs, for another thread."""
        return {}


def load(
    file: PathLike | bytes,
    *,
    set: Mapping[str, object] | None = None,
    kernel: str = "",
    backend: str = "auto",
    tuning: str = "if_unserved",
    any_model: bool = False,
    progress: bool = True,
) -> Op:
    """The winners of a sweep file (.toml or .json), or of a bundle or its bytes.

    A sweep file uses the winners that are stored on this machine. `tuning` says when a call runs a
    sweep: "if_unserved" if no winner can run on its shape, "every_shape", or "never". "background"
    is like "if_unserved", but also tunes the other shapes while their calls go on.
    A bundle needs no daemon or compiler. With `any_model`, it also runs on other GPU models of the
    same architecture.
    """
    name = "the bundle" if isinstance(file, bytes) else os.fspath(file)
    file = file if isinstance(file, bytes) else os.path.abspath(file)
    if isinstance(file, str) and file.lower().endswith((".toml", ".json")):
        options = _core.SweepOptions(overrides=as_overrides(set), backend=backend)
        job = _core.Sweep.from_file(file, options, 0)
        op = Op(job, kernel, False, False, tuning)
        op._sweep, op._progress = job, progress
    elif kernel or set:
        raise ArgumentError("`kernel` and `set` are for sweep files, and this is a bundle")
    else:
        op = Op(file if isinstance(file, bytes) else _core.read_bundle(file), name, any_model)
    op._name = name
    op._make = partial(
        load,
        file,
        set=set,
        kernel=kernel,
        backend=backend,
        tuning=tuning,
        any_model=any_model,
        progress=progress,
    )
    return op
