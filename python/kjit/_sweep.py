"""Runs sweep files."""

import os
import warnings
from collections.abc import Callable, Iterable, Mapping
from typing import Any

from . import _core
from ._background import UntilExit
from ._errors import ArgumentError
from ._kernel import PathLike, as_cxx
from ._progress import open_display
from ._results import Results


def run(
    job: _core.Sweep,
    progress: bool,
    resume: bool = False,
    check_only: bool = False,
    start_worker: Callable[[], int] | None = None,
) -> _core.Results:
    display = UntilExit() if _core.is_in_background() else open_display(progress)
    try:
        results = job.run(resume, check_only, display, start_worker)
    finally:
        display.close()
    for notice in _core.daemon_notices():  # Python shows each text once
        warnings.warn(f"kjit: {notice}", stacklevel=1)
    return results


def inputs_among(rules: _core.Rules, arguments: Mapping[str, Any]) -> dict[str, Any]:
    """In the order in which the buffers are declared."""
    names = [buffer.name for buffer in rules.buffers if buffer.role in ("in", "inout")]
    return {name: arguments[name] for name in names if arguments.get(name) is not None}


def as_overrides(values: Mapping[str, object] | None) -> list[str]:
    def listed(value: object) -> Iterable[object]:
        return value if isinstance(value, Iterable) and not isinstance(value, str) else [value]

    return [
        f"{name}={','.join(map(as_cxx, listed(value)))}" for name, value in (values or {}).items()
    ]


def _as_starts(start_from: object) -> list[str]:
    if isinstance(start_from, str):
        return [start_from]
    if isinstance(start_from, os.PathLike):  # a file, even if it is named "history"
        return [os.path.abspath(start_from)]
    if isinstance(start_from, Iterable):
        return [start for one in start_from for start in _as_starts(one)]
    raise ArgumentError(
        f'start_from takes "history" or the paths of results, not {type(start_from).__name__}'
    )


def sweep(
    file: PathLike,
    *,
    set: Mapping[str, object] | None = None,
    tensors: Mapping[str, Any] | None = None,
    backend: str = "auto",
    device: int = 0,
    arch: str = "",
    compiler: str = "auto",
    compile_only: bool = False,
    cache: str | None = None,
    seed: int | None = None,
    timeout: float | None = None,
    strategy: str | None = None,
    budget: int | str = "",
    sanitize: bool = False,
    resume: bool = False,
    kernel: str | Iterable[str] = (),
    check_only: bool = False,
    objective: str = "time",
    start_from: PathLike | Iterable[PathLike] = (),
    progress: bool = True,
) -> Results:
    """Checks and times a sweep file's configurations. The options are those of `kjit sweep`.

    `set` replaces the values of dimensions or parameters, as in {"N": [4096, 8192]}. With
    `tensors`, by buffer name, the sweep runs on copies of them, for their shape and device.
    """
    options = _core.SweepOptions(
        overrides=as_overrides(set),
        backend=backend,
        arch=arch,
        compile_only=compile_only,
        seed=seed,
        timeout=timeout,
        cache=cache,
        strategy=strategy,
        budget=str(budget),
        sanitize=sanitize,
        compiler=compiler,
        kernels=[kernel] if isinstance(kernel, str) else list(kernel),
        objective=objective,
        start_from=_as_starts(start_from),
    )
    job = _core.Sweep.from_file(os.fspath(file), options, device)
    if tensors is not None:
        job = job.on(dict(tensors))
        job.use_data(inputs_among(job.rules, tensors), {})
    return Results(run(job, progress, resume, check_only))
