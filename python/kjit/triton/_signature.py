"""Specialises a call as Triton does: on types, on alignment, and on integers that are 1."""

from collections.abc import Mapping, Sequence
from typing import Any, NamedTuple

import triton.language as tl
from triton.tools.tensor_descriptor import TensorDescriptor

from .._errors import Unsupported
from .._frameworks import is_tensor, type_of
from .._memory import ALIGNMENT, Place, Span, place, span_of
from ._descriptors import base_name, descriptor_values

# Triton's name for each of kjit's types.
TRITON_TYPES = {
    **{f"{sign}{bits}": f"{sign}{bits}" for sign in "iu" for bits in (8, 16, 32, 64)},
    **{f"f{bits}": f"fp{bits}" for bits in (16, 32, 64)},
    "bf16": "bf16",
    "f8e4m3": "fp8e4nv",
    "f8e5m2": "fp8e5",
    "f8e4m3fnuz": "fp8e4b8",
    "bool": "u1",
}
_KJIT_TYPES = {theirs: ours for ours, theirs in TRITON_TYPES.items()} | {"i1": "bool"}

LARGEST_SMALL_BUFFER = 2**31 - 1  # in bytes; AMD's buffer instructions can address it

# These mean something else in a sweep's problem, its expressions or a call of its op.
_RESERVED = {"name", "layout", "null", "true", "false", "inf", "nan"}


class Argument(NamedTuple):
    """One that is passed at each launch, and is not compiled in."""

    name: str  # in the sweep
    type: str  # kjit's name for the number, or for the elements
    triton_type: str
    hints: str = ""  # Triton's letters: D if 16 divides it, and S for a small buffer
    descriptor_rank: int = 0
    place: Place | None = None
    has_variants: bool = False  # each configuration has its own offset in the buffer


class Signature(NamedTuple):
    passed: dict[str, Argument]
    constants: dict[str, Any]  # and the compiler's options
    arguments: dict[str, Any]  # for an op

    def key(self) -> tuple[Any, ...]:
        """Equal for calls that one op can serve."""
        return *self.passed.items(), *self.constants, *map(_frozen, self.constants.values())

    def types(self) -> dict[str, tuple[str, str]]:
        """What the compiler is told of each argument."""
        return {name: (one.triton_type, one.hints) for name, one in self.passed.items()}

    def descriptors(self) -> list[str]:
        return [name for name, one in self.passed.items() if one.descriptor_rank]

    def variant_offsets(self) -> list[str]:
        return [f"{one.name}_offset" for one in self.passed.values() if one.has_variants]

    def places(self) -> dict[str, Place]:
        return {one.name: one.place for one in self.passed.values() if one.place}


def _frozen(value: Any) -> object:
    """1, 1.0 and True are equal in Python, but compile to different code."""
    if type(value) is int or callable(value) and not isinstance(value, tl.constexpr):
        return value
    if isinstance(value, tl.constexpr):
        return "constexpr", _frozen(value.value)
    return tuple(map(_frozen, value)) if isinstance(value, tuple | list) else repr(value)


def _sweep_name(parameter: Any) -> str:
    return str(parameter.name + "_" * (parameter.name in _RESERVED))


def _element_type(parameter: Any, tensor: Any) -> str:
    if (kind := type_of(tensor.dtype)) not in TRITON_TYPES:
        raise Unsupported(f"kjit cannot pass '{parameter.name}', whose type is {kind}")
    return kind


def _takes_hint(parameter: Any) -> bool:
    return not (parameter.do_not_specialize or parameter.do_not_specialize_on_alignment)


def _pointer(parameter: Any, tensor: Any, span: Span) -> Argument:
    kind = _element_type(parameter, tensor)
    pointer = parameter.annotation_type or f"*{'k' * parameter.is_const}{TRITON_TYPES[kind]}"
    hints = "D" * (_takes_hint(parameter) and span.start % ALIGNMENT == 0)
    hints += "S" * (span.end - span.start <= LARGEST_SMALL_BUFFER)
    return Argument(span.name, kind, pointer, hints)


def _number(parameter: Any, value: Any, varies: bool) -> Argument:
    if type(value) is int and -(2**63) <= value < 2**63:
        kind = "i32" if -(2**31) <= value < 2**31 else "i64"
    elif isinstance(value, bool | float):
        kind = "u1" if isinstance(value, bool) else "fp32"
    else:
        raise Unsupported(f"kjit cannot pass a {type(value).__name__}, as for '{parameter.name}'")
    kind = parameter.annotation_type or kind
    if kind not in _KJIT_TYPES:
        raise Unsupported(f"kjit cannot pass the number '{parameter.name}' as a {kind}")
    is_divisible = type(value) is int and kind[0] in "iu" and value % 16 == 0
    hints = "D" * (is_divisible and not varies and _takes_hint(parameter))
    return Argument(_sweep_name(parameter), _KJIT_TYPES[kind], kind, hints)


def _is_constant(parameter: Any, value: Any, varies: bool) -> bool:
    if type(value) is int and not parameter.is_constexpr:
        return value == 1 and not (
            varies or parameter.do_not_specialize or parameter.annotation_type
        )
    return bool(
        parameter.is_constexpr
        or value is None
        or isinstance(value, str | tl.constexpr)
        or callable(value)
    )


def specialise(
    parameters: Sequence[Any], values: Mapping[str, Any], varying: Sequence[str] = ()
) -> Signature:
    """`values` has every parameter, and any options. Numbers in `varying` are not specialised."""
    constants = dict(values)
    passed: dict[str, Argument] = {}
    arguments: dict[str, Any] = {}
    tensors, spans = {}, []
    for parameter in parameters:
        name, value = parameter.name, values[parameter.name]
        if _is_constant(parameter, value, name in varying):
            continue
        del constants[name]
        if isinstance(value, TensorDescriptor):
            kind = _element_type(parameter, value.base)
            start = f"tensordesc<{TRITON_TYPES[kind]}"  # the block's shape completes it
            passed[name] = Argument(base_name(name), kind, start, "D", len(value.shape))
            constants[name], tensors[base_name(name)] = tuple(value.block_shape), value.base
            spans.append(span_of(base_name(name), value.base))
            arguments |= descriptor_values(name, value)
        elif type(value) not in (int, float) and is_tensor(value):
            spans.append(span := span_of(_sweep_name(parameter), value))
            passed[name], tensors[span.name] = _pointer(parameter, value, span), value
        else:
            passed[name] = number = _number(parameter, value, name in varying)
            arguments[number.name] = float(value) if "f" in number.type else value
    places, buffers = place(tensors, spans)
    for name, argument in passed.items():
        if argument.name in places:
            passed[name] = argument._replace(place=places[argument.name])
    return Signature(passed, constants, arguments | buffers)
