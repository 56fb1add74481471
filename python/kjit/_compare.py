"""Checks and times any callables, as the kernels of one sweep."""

import inspect
import os
from collections.abc import Callable, Mapping, Sequence
from typing import Any

from . import _core
from ._callables import callable_kernel, leaves_of, parameters_of, run_with_callables, to_deliver
from ._errors import ArgumentError
from ._frameworks import framework_of, is_tensor, type_of
from ._memory import Place, place, span_of, tensors_in
from ._op import Op
from ._pickling import pickled, unpickled
from ._reference import Function, Functions
from ._results import Results
from ._sweep_text import write_sweep

_Tensors = dict[str, Any]

_SMALL_STATE_BYTES = 64 << 10  # if a callable holds more, its time depends on what is cached


class _Inputs:
    """Makes the user's inputs again from any copies of their buffers. It holds none of those."""

    def __init__(
        self, items: dict[str, list[str] | None], places: dict[str, Place], others: dict[str, Any]
    ) -> None:
        self.items = items  # for an input that is a list of tensors, the names of those
        self.places, self.others = places, others

    def tensors(self, buffers: _Tensors) -> _Tensors:
        return tensors_in(self.places, self.others | buffers)

    def arguments(self, tensors: _Tensors) -> dict[str, Any]:
        values = self.others | tensors
        return {
            name: values[name] if items is None else [values[item] for item in items]
            for name, items in self.items.items()
        }

    def buffers_taken_by(self, function: Function) -> set[str]:
        positional, keywords = _match(function, [*self.items])
        tensors = (one for name in positional + keywords for one in self.items[name] or [name])
        return {self.places[name].buffer for name in tensors if name in self.places}

    def bind(self, function: Function, outputs: Sequence[str] = ()) -> Callable[[_Tensors], Any]:
        """A parameter that has an input's name gets it, and the others get the rest in order."""
        positional, keywords = _match(function, [*self.items, *outputs])

        def call(tensors: _Tensors) -> Any:
            values = tensors | self.arguments(tensors)
            return function(
                *map(values.get, positional), **{name: values[name] for name in keywords}
            )

        return call


def _match(function: Function, names: list[str]) -> tuple[list[str], list[str]]:
    """Which of these to pass in order, and which by name."""
    op = getattr(function, "_op", function)
    if isinstance(op, Op):
        known = {*op._rules.dimensions, *(one.name for one in op._rules.buffers)}
        return ([], names) if known.issuperset(names) else (names, [])
    try:
        parameters = inspect.signature(function).parameters
    except ValueError:  # a function of C++
        return names, []
    kinds = {one.kind for one in parameters.values()}
    rest = [name for name in names if name not in parameters]
    positional: list[str] = []
    is_all_named = all(
        name in names or one.default is not one.empty for name, one in parameters.items()
    )
    for name, one in parameters.items():
        if (
            one.kind > one.POSITIONAL_OR_KEYWORD
            or name not in names
            and (not rest or is_all_named and positional)
        ):
            break
        positional.append(name if name in names else rest.pop(0))
    keywords = [name for name in names if name in parameters and name not in positional]
    if inspect.Parameter.VAR_POSITIONAL in kinds:
        return positional + rest, keywords
    return positional, keywords + rest * (inspect.Parameter.VAR_KEYWORD in kinds)


def _split(inputs: Mapping[str, Any]) -> tuple[_Inputs, _Tensors]:
    """Into the buffers, and all else."""
    items: dict[str, list[str] | None] = dict.fromkeys(inputs)
    flat = dict(inputs)
    for name, value in inputs.items():
        if isinstance(value, list | tuple) and any(map(is_tensor, value)):
            own = {f"{name}_{index}": item for index, item in enumerate(flat.pop(name))}
            items[name] = list(own)
            flat |= own
    tensors = {name: one for name, one in flat.items() if is_tensor(one) and 0 not in one.shape}
    if not tensors:
        raise ArgumentError("kjit.compare needs at least one tensor in `inputs`")
    places, values = place(tensors, [span_of(name, one) for name, one in tensors.items()])
    buffers = {name: values.pop(name) for name in tensors if name in values}
    others = {name: one for name, one in flat.items() if name not in tensors}
    return _Inputs(items, places, others | values), buffers


def _name_outputs(returned: Any, given: _Tensors) -> _Tensors:
    """One that is an input, as after `x.add_(1)`, keeps that name."""
    if returned is None or isinstance(returned, Mapping):
        return dict(returned or {})
    values = leaves_of(returned)
    own = ["output"] if len(values) == 1 else [f"output{i}" for i in range(len(values))]
    names = {id(value): name for name, value in given.items()}
    return {
        names.get(id(value), name + "_" * (name in given)): value
        for name, value in zip(own, values, strict=True)
    }


def _find_outputs(
    reference: Callable[[_Tensors], Any], inputs: _Inputs, buffers: _Tensors
) -> tuple[dict[str, str], dict[str, dict[str, Any]]]:
    """Runs the reference. Gives the role of each thing that a callable may return, and declares
    the sweep's buffers."""

    def declare(tensor: Any, role: str) -> dict[str, Any]:
        # No probe misaligns them, since a callable may compile again for that.
        shape = list(tensor.shape)
        return {"shape": shape, "type": type_of(tensor.dtype), "role": role, "align": 256}

    copies = {name: framework_of(one).copy(one) for name, one in buffers.items()}
    given = inputs.tensors(copies)
    returned = _name_outputs(reference(given), given)
    if wrong := [name for name, one in returned.items() if not hasattr(one, "dtype")]:
        raise ArgumentError(
            f"the reference gave a {type(returned[wrong[0]]).__name__}, but should give tensors"
        )
    roles = {name: "inout" if name in inputs.places else "out" for name in returned}
    for name, before in inputs.tensors(buffers).items():
        framework = framework_of(before)
        if not framework.equal(before, given[name]):
            roles[name] = "inout"
    written = {inputs.places[name].buffer for name in roles if name in inputs.places}
    if not roles:
        raise ArgumentError("the reference returned nothing, and changed none of its inputs")
    declared = {
        name: declare(one, "inout" if name in written else "in") for name, one in buffers.items()
    }
    outputs = {name: declare(one, "out") for name, one in returned.items() if roles[name] == "out"}
    return roles, declared | outputs


def compare(
    callables: Mapping[str, Function],
    /,
    *,
    inputs: Mapping[str, Any],
    reference: Function,
    check: Function | None = None,
    rtol: float | None = None,
    atol: float | None = None,
    domain: Mapping[str, Sequence[float] | str] | None = None,
    cache: str | None = None,
    timeout: float | None = None,
    progress: bool = True,
) -> Results:
    """Checks each callable against `reference`, and times those that pass in one interleaved run.

    All of them take `inputs`, by name or else in order, and return their outputs or change inputs
    in place. They run in a worker process, on copies of the tensors, so a crash costs one row.
    With `check`, that judges the outputs, and `reference` only shows their shapes. `domain` limits
    the values that probes give an input, as in {"p": (0, 1)}. The rest are keys of a sweep file.
    """
    if not isinstance(callables, Mapping) or not callables:
        raise ArgumentError('kjit.compare takes callables by name, as in {"mine": f, "theirs": g}')
    for name, one in {**callables, "reference": reference}.items():
        if not callable(one):
            raise ArgumentError(f"kjit.compare: '{name}' is a {type(one).__name__}, not a callable")
    layout, buffers = _split(inputs)
    # Made-up data must not reach the state of the user's own module, such as its running means.
    copy = pickled(reference)
    expected = layout.bind(unpickled(copy.data) if copy.tensor_bytes else reference)
    roles, declared = _find_outputs(expected, layout, buffers)
    for name, limits in (domain or {}).items():
        if name not in layout.places:
            raise ArgumentError(f"kjit.compare: `domain` has '{name}', which is no tensor input")
        declared[layout.places[name].buffer]["domain"] = limits

    def answer(*copies: Any) -> _Tensors:
        given = layout.tensors(dict(zip(buffers, copies, strict=True)))
        returned = _name_outputs(expected(given), given)
        for name in returned.keys() & given.keys():
            given[name][...] = framework_of(given[name]).copy(returned.pop(name))
        return returned

    def judge(*given: Any) -> Any:
        assert check is not None
        tensors = dict(zip(declared, given, strict=True))
        outputs = [name for name in roles if roles[name] == "out"]
        return layout.bind(check, outputs)(tensors | layout.tensors(tensors))

    def in_worker(function: Callable[[_Tensors], Any]) -> Callable[[_Tensors], Any]:
        def call(tensors: _Tensors) -> Any:
            given = layout.tensors(tensors)
            return to_deliver(function(given), roles, tensors | given)

        return call

    pickles = [pickled(in_worker(layout.bind(one))) for one in callables.values()]
    if cache is None and max(one.tensor_bytes for one in pickles) > _SMALL_STATE_BYTES:
        cache = "flush"
    kernels = [callable_kernel(name, i, list(declared)) for i, name in enumerate(callables)]
    keys = {"rtol": rtol, "atol": atol, "cache": cache, "timeout": timeout, "probe_shapes": False}
    text = write_sweep(keys | {"buffers": declared, "kernel": kernels}, "", "compare")[1]
    job = _core.Sweep.from_text(text, os.path.abspath("<compare>"), _core.SweepOptions())
    job = job.on(buffers)
    job.store_nothing()
    functions = Functions(job.rules, None, judge) if check else Functions(job.rules, answer, None)
    taken = layout.buffers_taken_by(reference)
    functions.unread = [name for name in buffers if name not in taken]
    functions.learn(buffers, is_capturing=False)
    functions.give_to(job)
    functions.give_data(job, buffers)
    parameters = parameters_of(job, functions, list(declared))
    return Results(run_with_callables(job, parameters, [one.data for one in pickles], progress))
