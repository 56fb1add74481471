"""Tunes a kernel on copies of the caller's tensors."""

import os
import re
import sys
import warnings
from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import contextmanager
from functools import partial
from typing import Any

from . import _core
from ._callables import callable_kernel, parameters_of, run_with_callables, to_deliver
from ._errors import ArgumentError
from ._frameworks import framework_of
from ._identity import identity_of
from ._op import Op
from ._pickling import pickled
from ._reference import Function, Functions, bind
from ._results import Problem, Results
from ._sweep import inputs_among, run
from ._sweep_text import write_sweep

Shape = Sequence[int | str] | int | str

_FILE_NAME = "<autotune>"


def out(
    shape: Shape | None = None, type: object = None, *, like: str | None = None, **keys: Any
) -> dict[str, Any]:
    """A buffer that the kernel writes in full. `like` names an input of its shape and type."""
    return {"role": "out", "shape": shape, "type": type, "like": like, **keys}


def inout(shape: Shape, type: object = None, **keys: Any) -> dict[str, Any]:
    """A buffer that the kernel changes in place."""
    return {"role": "inout", "shape": shape, "type": type, **keys}


def scratch(shape: Shape, type: object = None, **keys: Any) -> dict[str, Any]:
    """Working memory, which starts as zeros and is never checked."""
    return {"role": "scratch", "shape": shape, "type": type, **keys}


@contextmanager
def _without_line_numbers() -> Iterator[None]:
    """They are those of a sweep file that the user never sees."""
    try:
        yield
    except ArgumentError as error:
        error.args = (re.sub(rf"^.*{_FILE_NAME}[:0-9]*", "kjit.autotune:", str(error)),)
        raise


class AutotunedOp(Op):
    _functions: Functions
    _baseline: Function | None = None
    _with_kernel: Callable[[dict[str, Any]], _core.Sweep]  # the same sweep, with one more
    _warns_of_no_reference = False

    def _before_planning(self, arguments: dict[str, Any], is_capturing: bool) -> object:
        inputs = inputs_among(self._rules, arguments)
        self._functions.learn(inputs, is_capturing)
        return inputs

    def _tune(self, job: _core.Sweep, arguments: dict[str, Any]) -> Results:
        inputs = inputs_among(job.rules, arguments)
        self._functions.learn(inputs, is_capturing=False)
        results = self._tune_on(job, inputs)
        if not results._results.succeeded:  # as for the zeros of a warm-up
            random = {name: framework_of(one).randomize(one) for name, one in inputs.items()}
            results = self._tune_on(job, random)
        if self._warns_of_no_reference:
            warnings.warn(
                "kjit.autotune has no reference, so its winner may be wrong", stacklevel=2
            )
        return results

    def _check(self, arguments: dict[str, Any]) -> Results:
        """Against a reference that is a launch. It times and stores nothing."""
        job = self._job_for(arguments)
        job.use_data(inputs_among(job.rules, arguments), {})
        return Results(run(job, self._progress, check_only=True))

    def _tune_without_data_probes(self, arguments: dict[str, Any]) -> None:
        job = self._job_for(arguments)
        job.skip_data_probes()
        self._tune_now(job, arguments)

    def _copy_inputs(self, arguments: dict[str, Any]) -> dict[str, Any]:
        inputs = inputs_among(self._rules, arguments)
        copies = {name: framework_of(one).copy(one) for name, one in inputs.items()}
        for copy in copies.values():
            _core.wait_for(copy)
        return copies

    def _tune_on(self, job: _core.Sweep, inputs: dict[str, Any]) -> Results:
        with _without_line_numbers():
            return super()._tune(job, inputs)

    def _run(self, job: _core.Sweep, inputs: dict[str, Any]) -> _core.Results:
        """The baseline is one more kernel, which the stored winners know nothing of."""
        if self._baseline is None:
            self._functions.give_data(job, inputs)
            return super()._run(job, inputs)
        outputs = [one.name for one in job.rules.buffers if one.role == "out"]
        outputs = [name for name in outputs if job.shape.get(f"has_{name}", True)]
        table = callable_kernel("baseline", 0, [*inputs, *outputs]) | {"role": "baseline"}
        job = job.with_last_kernel_of(self._with_kernel(table))
        self._functions.give_to(job)
        self._functions.give_data(job, inputs)
        function = bind(self._baseline, inputs, job.shape)
        roles = self._functions.roles
        roles = {name: roles[name] for name in roles if name in inputs or name in outputs}

        def call(tensors: dict[str, Any]) -> list[tuple[Any, Any]]:
            returned = function({name: tensors[name] for name in tensors if name not in outputs})
            return to_deliver(returned, roles, tensors)

        parameters = parameters_of(job, self._functions, table["args"])
        results = run_with_callables(job, parameters, [pickled(call).data], self._progress)
        if self._progress:
            _tell_of_baseline(Results(results).problems[0])
        return results


def _tell_of_baseline(problem: Problem) -> None:
    for one in problem.comparisons:
        if one.kernel == "baseline":
            words = f"takes {one.ratio.value:.2f} times as long as {one.against}"
            return print(f"kjit: the baseline {words}", file=sys.stderr)
    row = problem.results[-1]
    print(f"kjit: the baseline has no time ({row.status}): {row.message}", file=sys.stderr)


def autotune(
    *,
    buffers: Mapping[str, Shape | Mapping[str, Any]],
    reference: Function | Mapping[str, Any] | None = None,
    check: Function | Mapping[str, Any] | None = None,
    baseline: Function | None = None,
    tuning: str = "if_unserved",
    strategy: str | None = None,
    budget: int | str = "",
    progress: bool = True,
    **keys: Any,
) -> Op:
    """An Op that tunes at its first call, in kjit's worker, on copies of that call's tensors.

    The keys are those of a sweep file and its kernel, such as `source`, `entry`, `params`, `grid`,
    `block`, `args`, `where` and `rtol`. An input in `buffers` may be just its shape, as in
    {"x": ["M", "W"]}. `problem` gives further dimensions, such as scalars, with their defaults.

    `reference` takes the inputs and returns the outputs. `check` is for outputs with many right
    answers: it takes the inputs and the outputs, and returns whether those are right. Both are also
    called on data and shapes that kjit makes up. `baseline` is like `reference`, and is checked and
    timed with the configurations. `tuning` is as in `kjit.load`. Winners last until the code or an
    argument changes.
    """
    given = dict(locals()) | keys
    del given["keys"]
    is_judged = reference is not None or check is not None
    op = make_op(given, None, is_judged)
    op._make = partial(autotune, **given)
    op._warns_of_no_reference = not is_judged
    return op


def make_op(given: Mapping[str, Any], job_name: str | None, is_judged: bool) -> AutotunedOp:
    """From the arguments of `autotune`. With no `job_name`, the name follows from those."""
    keys = dict(given)
    baseline, progress = keys.pop("baseline", None), keys.pop("progress")
    tuning = keys.pop("tuning", "if_unserved")
    options = _core.SweepOptions(strategy=keys.pop("strategy"), budget=str(keys.pop("budget")))
    judges = {key: keys.get(key) for key in ("reference", "check")}
    for key, judge in judges.items():
        if not (judge is None or callable(judge) or isinstance(judge, Mapping)):
            raise ArgumentError(f"kjit.autotune: {key} is {judge!r}, but should be a function")
    functions = {key: judge for key, judge in judges.items() if callable(judge)}
    keys |= dict.fromkeys(functions)
    name, text = write_sweep(keys, "".join(map(identity_of, functions.values())), job_name)

    def read(text: str) -> _core.Sweep:
        return _core.Sweep.from_text(text, os.path.abspath(_FILE_NAME), options)

    with _without_line_numbers():
        job = read(text)
        wrapped = Functions(job.rules, functions.get("reference"), functions.get("check"))
        wrapped.give_to(job)
        op = AutotunedOp(job, "", is_judged, True, tuning)
    op._sweep, op._progress, op._name = job, progress, name
    op._functions, op._baseline = wrapped, baseline
    op._with_kernel = lambda table: read(write_sweep(keys, "", name, table)[1])
    return op
