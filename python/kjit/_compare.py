"""Checks and times any callables, as the kernels of one sweep."""

import os
from collections.abc import Callable, Mapping, Sequence
from typing import Any

from . import _core
from ._callables import callable_kernel, parameters_of, run_with_callables, to_deliver
from ._errors import ArgumentError
from ._frameworks import framework_of, is_tensor, type_of
from ._memory import Place, place, span_of, tensors_in
from ._op import Op
from ._pickling import pickled
from ._reference import Function, Functions, bind
from ._results import Results
from ._sweep_text import write_sweep

_Tensors = dict[str, Any]

_SMALL_STATE_BYTES = 64 << 10  # if a callable holds more, its time depends on what is cached


class _Inputs:
    """Makes the user's inputs again from any copies of their buffers. It holds none of those."""

    def __init__(self, names: list[str], places: dict[str, Place], others: dict[str, Any]) -> None:
        self.names, self.places, self.others = names, places, others

    def of(self, buffers: _Tensors) -> _Tensors:
        values = self.others | tensors_in(self.places, self.others | buffers)
        return {name: values[name] for name in self.names}

    def bind(self, function: Function) -> Callable[[_Tensors], Any]:
        if isinstance(function, Op):
            rules = function._rules
            if set(self.names) <= {*rules.dimensions, *(one.name for one in rules.buffers)}:
                return lambda inputs: function(**inputs)
        return bind(function, dict.fromkeys(self.names), {})


def _split(inputs: Mapping[str, Any]) -> tuple[_Inputs, _Tensors]:
    """Into the buffers, and all else."""
    tensors = {name: one for name, one in inputs.items() if is_tensor(one) and 0 not in one.shape}
    if not tensors:
        raise ArgumentError("kjit.compare needs at least one tensor in `inputs`")
    places, values = place(tensors, [span_of(name, one) for name, one in tensors.items()])
    buffers = {name: values.pop(name) for name in tensors if name in values}
    others = {name: one for name, one in inputs.items() if name not in tensors}
    return _Inputs(list(inputs), places, others | values), buffers


def _name_outputs(returned: Any, given: _Tensors) -> _Tensors:
    """One that is an input, as after `x.add_(1)`, keeps that name."""
    if returned is None or isinstance(returned, Mapping):
        return dict(returned or {})
    values = list(returned) if isinstance(returned, tuple | list) else [returned]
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
    given = inputs.of(copies)
    returned = _name_outputs(reference(given), given)
    if wrong := [name for name, one in returned.items() if not hasattr(one, "dtype")]:
        raise ArgumentError(f"the reference gave {returned[wrong[0]]!r}, but should give tensors")
    roles = {name: "inout" if name in inputs.places else "out" for name in returned}
    for name, before in inputs.of(buffers).items():
        framework = framework_of(before)
        if name in inputs.places and not framework.equal(before, given[name]):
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
    `domain` limits the values that probes give an input, as in {"p": (0, 1)}. The other keywords
    are those of a sweep file.
    """
    if not isinstance(callables, Mapping) or not callables:
        raise ArgumentError('kjit.compare takes callables by name, as in {"mine": f, "theirs": g}')
    for name, one in {**callables, "reference": reference}.items():
        if not callable(one):
            raise ArgumentError(f"kjit.compare: '{name}' is a {type(one).__name__}, not a callable")
    layout, buffers = _split(inputs)
    expected = layout.bind(reference)
    roles, declared = _find_outputs(expected, layout, buffers)
    for name, limits in (domain or {}).items():
        if name not in layout.places:
            raise ArgumentError(f"kjit.compare: `domain` has '{name}', which is no tensor input")
        declared[layout.places[name].buffer]["domain"] = limits

    def answer(*copies: Any) -> _Tensors:
        given = layout.of(dict(zip(buffers, copies, strict=True)))
        returned = _name_outputs(expected(given), given)
        for name in returned.keys() & given.keys():
            given[name][...] = framework_of(given[name]).copy(returned.pop(name))
        return returned

    def in_worker(function: Callable[[_Tensors], Any]) -> Callable[[_Tensors], Any]:
        def call(tensors: _Tensors) -> Any:
            given = layout.of(tensors)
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
    functions = Functions(job.rules, answer, None)
    functions.learn(buffers, is_capturing=False)
    functions.give_to(job)
    functions.give_data(job, buffers)
    parameters = parameters_of(job, functions, list(declared))
    return Results(run_with_callables(job, parameters, [one.data for one in pickles], progress))
