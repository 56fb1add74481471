"""Groups a call's tensors into the buffers of a sweep.

A Triton kernel or a callable finds a tensor's elements as it likes. So a view's buffer is all the
memory from its first element to its last, and tensors that overlap share one.
"""

from collections.abc import Mapping
from typing import Any, NamedTuple

from ._errors import Unsupported
from ._frameworks import framework_of, span_count

ALIGNMENT = 16  # in bytes; Triton specialises on it


class Place(NamedTuple):
    buffer: str  # empty for a tensor with no elements, which is passed as null
    rank: int
    is_view: bool = False  # of a flat buffer, as the dimensions from `view_dimensions` say


class Span(NamedTuple):
    start: int  # an address
    end: int
    name: str
    is_contiguous: bool


def view_dimensions(name: str, rank: int) -> list[str]:
    axes = [f"{name}_{what}{axis}" for what in ("size", "stride") for axis in range(rank)]
    return [f"{name}_offset", *axes]


def span_of(name: str, tensor: Any) -> Span:
    address, item_bytes, strides = framework_of(tensor).layout(tensor)
    dense, is_contiguous = 1, True
    for size, stride in zip(reversed(tensor.shape), reversed(strides), strict=True):
        if stride < 0:
            raise Unsupported(f"kjit cannot pass '{name}', since a stride is negative")
        is_contiguous &= size == 1 or stride == dense
        dense *= size
    return Span(
        address, address + span_count(tensor.shape, strides) * item_bytes, name, is_contiguous
    )


def _overlapping(tensors: Mapping[str, Any], spans: list[Span]) -> list[list[Span]]:
    """An op deals with tensors of different types that overlap."""
    groups: list[list[Span]] = []
    latest: dict[object, list[Span]] = {}
    for span in sorted(spans):
        dtype = tensors[span.name].dtype
        if dtype in latest and any(span.start < other.end for other in latest[dtype]):
            latest[dtype].append(span)
        else:
            latest[dtype] = [span]
            groups.append(latest[dtype])
    return groups


def place(tensors: Mapping[str, Any], spans: list[Span]) -> tuple[dict[str, Place], dict[str, Any]]:
    """Where each tensor is, and an op's arguments: the buffers, and the dimensions of the views."""
    places = {span.name: Place("", tensors[span.name].ndim) for span in spans}
    arguments: dict[str, Any] = {}
    for group in _overlapping(tensors, [span for span in spans if span.end > span.start]):
        lowest, buffer = tensors[group[0].name], min(span.name for span in group)
        if all(
            span.is_contiguous
            and span.start == group[0].start
            and tensors[span.name].shape == lowest.shape
            for span in group
        ):
            arguments[buffer] = lowest
            places |= {span.name: Place(buffer, lowest.ndim) for span in group}
            continue
        # The worker's copy is aligned, and must leave each tensor as aligned as it is here.
        framework = framework_of(lowest)
        item_bytes = framework.layout(lowest)[1]
        start = group[0].start - (group[0].start % ALIGNMENT if len(group) > 1 else 0)
        count = (max(span.end for span in group) - start) // item_bytes
        before = (group[0].start - start) // item_bytes
        arguments[buffer] = framework.view(lowest, -before, (count,), (1,))
        for span in group:
            tensor = tensors[span.name]
            places[span.name] = Place(buffer, tensor.ndim, True)
            values = (span.start - start) // item_bytes, *tensor.shape, *framework.layout(tensor)[2]
            arguments |= zip(view_dimensions(span.name, tensor.ndim), values, strict=True)
    return places, arguments


def tensors_in(places: Mapping[str, Place], arguments: Mapping[str, Any]) -> dict[str, Any]:
    """The inverse of `place`, for those whose buffers are among the arguments."""
    tensors = {}
    for name, (buffer, rank, is_view) in places.items():
        if buffer not in arguments:
            continue
        tensors[name] = whole = arguments[buffer]
        if is_view:
            offset, *axes = (arguments[one] for one in view_dimensions(name, rank))
            tensors[name] = framework_of(whole).view(whole, offset, axes[:rank], axes[rank:])
    return tensors
