"""Calls the user's reference or baseline."""

import math
from collections.abc import Callable, Mapping
from typing import Any

from . import _core
from ._errors import ArgumentError
from ._frameworks import framework_of, is_tensor

Function = Callable[..., Any]


def bind(
    function: Function, inputs: Mapping[str, Any], shape: Mapping[str, Any]
) -> Callable[[Mapping[str, Any]], Any]:
    """Passes the inputs by name if its parameters have their names, and otherwise in order."""
    import inspect

    try:
        parameters = list(inspect.signature(function).parameters.values())
    except ValueError:  # a function of C++, such as torch.relu
        parameters = []
    named = [one for one in parameters if one.kind in (one.POSITIONAL_OR_KEYWORD, one.KEYWORD_ONLY)]
    wanted = [one.name for one in named if one.name in inputs or one.name in shape]
    if wanted and all(one.name in wanted or one.default is not one.empty for one in named):
        return lambda tensors: function(
            **{name: tensors.get(name, shape.get(name)) for name in wanted}
        )
    required = [one.name for one in named if one.default is one.empty]
    if len(required) > len(inputs):
        raise ArgumentError(
            f"{getattr(function, '__name__', 'the function')} takes {', '.join(required)}, "
            f"but the call has {', '.join([*inputs, *shape])}"
        )
    return lambda tensors: function(*tensors.values())


def _by_name(returned: Any, roles: dict[str, str]) -> dict[str, Any]:
    if returned is None or isinstance(returned, Mapping):
        return dict(returned or {})
    values = list(returned) if isinstance(returned, tuple | list) else [returned]
    names = (
        list(roles)
        if len(values) == len(roles)
        else [name for name in roles if roles[name] == "out"]
    )
    if len(values) != len(names):
        raise ArgumentError(
            f"the reference returned {len(values)} values, but the outputs are {', '.join(roles)}"
        )
    return dict(zip(names, values, strict=True))


def expected_outputs(
    reference: Function, job: _core.Sweep, inputs: dict[str, Any]
) -> dict[str, Any]:
    """Runs it on copies. An inout buffer that it does not return is taken as it left the copy."""
    rules = job.rules
    roles = {
        buffer.name: buffer.role for buffer in rules.buffers if buffer.role in ("out", "inout")
    }
    if not roles:
        raise ArgumentError("there is no output to check; declare one with kjit.out or kjit.inout")
    copies = {name: framework_of(tensor).copy(tensor) for name, tensor in inputs.items()}
    values = copies | _by_name(bind(reference, copies, job.shape)(copies), roles)
    shapes = rules.shapes({}, job.shape, {})
    expected = {}
    for name in roles:
        value: Any = values.get(name)
        if hasattr(value, "__array_interface__"):
            value = value[...]  # NumPy's reductions give scalars
        if not is_tensor(value):
            raise ArgumentError(
                f"the reference gave {value!r} for '{name}', but should give a tensor"
            )
        if (
            name in shapes
            and getattr(value, "shape", None) == ()
            and math.prod(shapes[name][1]) == 1
        ):
            value = value.reshape(shapes[name][1])
        expected[name] = (
            framework_of(value).convert(value, shapes[name][0]) if name in shapes else value
        )
    return expected
