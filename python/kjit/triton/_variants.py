"""Gives a sweep an input that depends on the configuration, as a fused MoE's sorted tokens do.

Its distinct values lie one after another in one buffer, and each configuration has an offset.
"""

import math
from typing import Any

from .._errors import Unsupported
from .._frameworks import framework_of, type_of
from .._memory import Place, view_dimensions
from ._launch import Launch
from ._signature import Signature

_ALIGNMENT = 256  # in elements


def gather_variants(
    parameter: str, launches: list[Launch], signature: Signature
) -> tuple[list[Launch], Signature]:
    """The signature shows the first configuration's tensor, which is what a reference gets."""
    argument, first = signature.passed[parameter], launches[0].values[parameter]
    name, framework = argument.name, framework_of(first)
    if argument.place != Place(name, first.ndim) or any(
        other.place and other.place.buffer == name and other is not argument
        for other in signature.passed.values()
    ):
        raise Unsupported(f"kjit cannot tune '{parameter}', which is empty, a view or an alias")
    distinct: list[tuple[int, Any]] = []
    offsets: dict[int, int] = {}
    count = 0
    for tensor in (launch.values[parameter] for launch in launches):
        if id(tensor) in offsets:
            continue
        if type_of(tensor.dtype) != argument.type:
            raise Unsupported(f"kjit cannot tune the type of '{parameter}'")
        flat = tensor.reshape(-1)
        same = (
            at for at, one in distinct if one.shape == flat.shape and framework.equal(one, flat)
        )
        offsets[id(tensor)] = next(same, count)
        if offsets[id(tensor)] == count:
            distinct.append((count, flat))
            count += math.ceil(len(flat) / _ALIGNMENT) * _ALIGNMENT
    whole = framework.allocate(first, (count,), argument.type, zeroed=True)
    for offset, flat in distinct:
        whole[offset : offset + len(flat)] = flat

    layout = 0, *first.shape, *framework.layout(first)[2]
    view = dict(zip(view_dimensions(name, first.ndim), layout, strict=True))
    gathered = argument._replace(place=Place(name, first.ndim, True), has_variants=True)
    return [
        one._replace(values=one.values | {f"{name}_offset": offsets[id(one.values[parameter])]})
        for one in launches
    ], signature._replace(
        passed=signature.passed | {parameter: gathered},
        arguments=signature.arguments | view | {name: whole},
    )
