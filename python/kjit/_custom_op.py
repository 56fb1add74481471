"""Makes an Op an operator of PyTorch."""

import math
from typing import Any

from . import _core
from ._errors import ArgumentError
from ._frameworks import DTYPES, type_of
from ._op import Op

_SCHEMA_TYPES = {bool: "bool", int: "SymInt", float: "float", str: "str"}


def _example_of(size: Any) -> int:
    """The value that a size has in the call that is being traced. This does not fix it."""
    hint = size if isinstance(size, int) else size.node.hint
    if hint is None:
        raise ArgumentError("a custom op cannot take a size that depends on a tensor's data")
    return int(hint)


def _fake_outputs(
    rules: _core.Rules, arguments: dict[str, Any], fallback: dict[str, Any]
) -> list[Any]:
    """Empty tensors. A size stays symbolic if an argument has the very same expression."""
    import torch

    tensors = {name: value for name, value in arguments.items() if isinstance(value, torch.Tensor)}
    stated = {name: value for name, value in arguments.items() if name not in tensors}
    known = [({name}, name, value) for name, value in stated.items()]
    for buffer in rules.buffers:
        if (tensor := tensors.get(buffer.name)) is not None:
            sizes = [tensor.numel()] if buffer.is_flat else tensor.shape
            known += [
                (axis.dimensions, axis.text, size)
                for axis, size in zip(buffer.axes, sizes, strict=False)
            ]
    shapes = rules.shapes(
        {
            name: (
                type_of(tensor.dtype),
                list(map(_example_of, tensor.shape)),
            )
            for name, tensor in tensors.items()
        },
        {
            name: _example_of(value) if isinstance(value, torch.SymInt) else value
            for name, value in stated.items()
        },
        fallback,
    )

    def size_of(axis: _core.Axis, example: int) -> Any:
        for _, text, size in known:
            if text == axis.text:
                return size
        for dimensions, _, size in known:
            if dimensions & axis.dimensions and isinstance(size, torch.SymInt):
                int(size)  # so that another size is traced again
        return example

    outputs = []
    for buffer in rules.buffers:
        if buffer.role != "out":
            continue
        if buffer.name not in shapes:
            raise ArgumentError(
                f"a custom op's output cannot depend on parameters, as '{buffer.name}' does"
            )
        type, examples = shapes[buffer.name]
        shape = [
            size_of(axis, example) for axis, example in zip(buffer.axes, examples, strict=True)
        ]
        if buffer.like in tensors and math.prod(
            map(_example_of, tensors[buffer.like].shape)
        ) == math.prod(examples):
            shape = tensors[buffer.like].shape
        outputs.append(
            next(iter(tensors.values())).new_empty(shape, dtype=getattr(torch, DTYPES[type]))
        )
    return outputs


def custom_op(name: str, op: Op, prepared: _core.Prepared | None = None) -> Any:
    """Registers `op` with PyTorch as `name`, such as "mine::rms_norm", for use under torch.compile.

    The result is called as `op` is, but always allocates its outputs.
    """
    import torch

    rules = op._rules
    mutated = [buffer.name for buffer in rules.buffers if buffer.role == "inout"]
    inputs = [buffer.name for buffer in rules.buffers if buffer.role == "in"]
    output_count = sum(buffer.role == "out" for buffer in rules.buffers)
    parameters = [f"Tensor(a{index}!) {buffer}" for index, buffer in enumerate(mutated)]
    parameters += [f"Tensor? {buffer}=None" for buffer in inputs]
    parameters += [
        f"{_SCHEMA_TYPES[type(value)]}? {one}=None" for one, value in rules.dimensions.items()
    ]
    returns = "Tensor" if output_count == 1 else f"({', '.join(['Tensor'] * output_count)})"
    first = [] if prepared is None else [prepared]

    def by_name(values: tuple[Any, ...]) -> dict[str, Any]:
        pairs = zip([*mutated, *inputs, *rules.dimensions], values, strict=False)
        return {key: value for key, value in pairs if value is not None}

    def real(*values: Any) -> Any:
        arguments = by_name(values)
        for name in arguments.keys() & inputs:  # the compiler chooses their layout
            if not arguments[name].is_contiguous() or arguments[name].data_ptr() % 16 != 0:
                arguments[name] = arguments[name].clone(memory_format=torch.contiguous_format)
        return op(*first, **arguments)

    def fake(*values: Any) -> Any:
        outputs = _fake_outputs(rules, by_name(values), prepared.shape if prepared else {})
        return outputs[0] if output_count == 1 else tuple(outputs) or None

    schema = f"({', '.join(parameters)}) -> {returns}"
    registered = torch.library.custom_op(name, real, mutates_args=mutated, schema=schema)
    registered.register_fake(fake)
    return registered
