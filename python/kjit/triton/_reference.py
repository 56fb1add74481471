"""Turns a reference over a kernel's arguments into one over a sweep's buffers and dimensions."""

import inspect
from collections.abc import Mapping
from typing import Any

from .._errors import ArgumentError
from .._frameworks import framework_of, is_tensor
from .._memory import tensors_in
from .._reference import Function
from ._signature import Signature


def names_taken_by(reference: Function, signature: Signature) -> list[str]:
    offered = list(signature.constants | signature.passed)
    parameters = inspect.signature(reference).parameters.values()
    if any(one.kind is one.VAR_KEYWORD for one in parameters):
        return offered
    for one in parameters:
        if one.name not in offered and one.default is one.empty:
            raise ArgumentError(
                f"the reference takes '{one.name}', but the kernel has {', '.join(offered)}"
            )
    return [one.name for one in parameters if one.name in offered]


def over_buffers(
    reference: Function,
    signature: Signature,
    written: list[str],
    inputs: list[str],
    dimensions: list[str],
) -> Function:
    """`written` has the kernel's parameters. Of the sweep's `inputs`, the result takes only those
    that the reference needs, so that probes know which they are."""
    taken = names_taken_by(reference, signature)
    places, constants, passed = signature.places(), signature.constants, signature.passed

    def answer(**given: Any) -> dict[str, Any]:
        found = given | tensors_in(places, given | dict.fromkeys(signature.variant_offsets(), 0))
        values = constants | {name: found.get(one.name) for name, one in passed.items()}
        returned = reference(**{name: values[name] for name in taken})
        if is_tensor(returned) and len(written) == 1:
            returned = {written[0]: returned}
        if not isinstance(returned, Mapping | None) or set(returned or ()) - set(written):
            raise ArgumentError(
                "the reference should return a dictionary of the tensors that the kernel writes, "
                f"which are {', '.join(written)}"
            )
        if missing := set(written) - {*(returned or ()), *taken}:
            raise ArgumentError(
                f"the kernel writes '{min(missing)}', so the reference must return it too, or take "
                "it and change it in place"
            )
        # One that is not returned is taken as the reference left it.
        expected = {}
        for name in written:
            buffer, value = places[passed[name].name].buffer, (returned or {}).get(name)
            if value is not None and buffer in given:
                values[name][...] = framework_of(value).copy(value).reshape(values[name].shape)
            expected[buffer] = given.get(buffer, value)
        return expected

    needed = {
        one.place.buffer for name, one in passed.items() if one.place and name in taken + written
    }
    names = [*(name for name in inputs if name in needed), *dimensions]
    keyword = inspect.Parameter.KEYWORD_ONLY
    parameters = [inspect.Parameter(name, keyword) for name in names]
    vars(answer).update(__signature__=inspect.Signature(parameters), __wrapped__=reference)
    return answer
