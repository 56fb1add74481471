"""Calls the user's reference or baseline."""

from collections.abc import Callable, Mapping
from types import CodeType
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
            f"{name_of(function)} takes {', '.join(required)}, "
            f"but the call has {', '.join([*inputs, *shape])}"
        )
    return lambda tensors: function(*tensors.values())


def name_of(function: Function) -> str:
    return getattr(function, "__name__", type(function).__name__)


def identity_of(function: Function) -> str:
    """Changes with the function's own code, but not with its place in a file."""

    def describe(code: CodeType) -> str:
        constants = [
            describe(one)
            if isinstance(one, CodeType)
            else sorted(map(repr, one))
            if isinstance(one, frozenset)
            else one
            for one in code.co_consts
        ]
        return repr((code.co_code, code.co_names, code.co_varnames, constants))

    code = getattr(function, "__code__", None)
    return describe(code) if isinstance(code, CodeType) else name_of(function)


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
        expected[name] = (
            framework_of(value).convert(value, shapes[name][0]) if name in shapes else value
        )
    return expected
