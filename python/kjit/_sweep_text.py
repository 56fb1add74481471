"""Writes the arguments of kjit.autotune as a sweep file, so that one reader checks both."""

import os
import re
from collections.abc import Iterable, Mapping
from numbers import Integral, Real
from typing import Any

from . import _core
from ._core import TomlValue
from ._errors import ArgumentError
from ._frameworks import type_of

_FILE_KEYS = ("seed", "timeout", "cache", "probe_shapes", "include", "template")
_TOLERANCE_KEYS = ("rtol", "atol", "exact")


def _as_key(name: object) -> str:
    return name if isinstance(name, str) else str(name)


def _as_toml(value: Any, key: str) -> TomlValue:
    if getattr(value, "ndim", None) == 0:  # such as x.max()
        value = value.item()
    if isinstance(value, bool):
        return TomlValue.boolean(value)
    if isinstance(value, Real):
        return TomlValue.number(repr(int(value) if isinstance(value, Integral) else float(value)))
    if isinstance(value, str | os.PathLike):
        return TomlValue.string(os.fspath(value))
    if isinstance(value, Mapping):
        given = ((name, item) for name, item in value.items() if item is not None)
        return TomlValue.table([(_as_key(name), _as_toml(item, key)) for name, item in given])
    if isinstance(value, Iterable):
        return TomlValue.list([_as_toml(item, key) for item in value])
    raise ArgumentError(
        f"kjit.autotune: {key} has {value!r}, "
        "which is not a number, a string, a list or a dictionary"
    )


def _is_input(buffer: Mapping[str, Any]) -> bool:
    return buffer.get("role", "in") in ("in", "inout") and "pointers" not in buffer


def _complete_buffers(
    declared: Mapping[str, Any], tolerance: dict[str, Any]
) -> dict[str, dict[str, Any]]:
    """An input's type defaults to its tensor's, and any other buffer's to the first input's."""
    buffers = {
        name: {key: item for key, item in value.items() if item is not None}
        if isinstance(value, Mapping)
        else {"shape": value}
        for name, value in declared.items()
    }
    inputs = [name for name, buffer in buffers.items() if _is_input(buffer)]
    for name in inputs:
        buffers[name].setdefault("type", f"{{{name}_type}}")
    for name, buffer in buffers.items():
        if (model := buffer.get("like")) is not None:
            if model not in inputs:
                raise ArgumentError(
                    f"kjit.autotune: '{name}' is like '{model}', which is not an input"
                )
            sizes = () if {"shape", "count"} & buffer.keys() else ("shape", "count")
            if not sizes:
                del buffer["like"]
            buffers[name] = buffer = {
                key: buffers[model][key] for key in ("type", *sizes) if key in buffers[model]
            } | buffer
        if not isinstance(buffer.get("type", ""), str):
            buffer["type"] = type_of(buffer["type"])
        if inputs and "pointers" not in buffer:
            buffer.setdefault("type", buffers[inputs[0]]["type"])
        if buffer.get("role") in ("out", "inout") and not buffer.keys() & _TOLERANCE_KEYS:
            buffer |= tolerance
    return buffers


def _dimensions(
    buffers: dict[str, dict[str, Any]], kernels: list[dict[str, Any]]
) -> dict[str, Any]:
    """The names that stand alone in the inputs' shapes. Their values come with the tensors."""
    defined = {
        name
        for kernel in kernels
        for key in ("params", "derive", "constants")
        for name in kernel.get(key, {})
    }
    defined |= {
        name for kernel in kernels for config in kernel.get("configs", []) for name in config
    }
    dimensions: dict[str, Any] = {}
    for name, buffer in buffers.items():
        if not _is_input(buffer):
            continue
        shape = buffer.get("shape", buffer.get("count"))
        for axis in shape if isinstance(shape, list | tuple) else [shape]:
            if isinstance(axis, str) and axis.isidentifier() and axis not in defined:
                dimensions[axis] = 1
        if buffer["type"] == f"{{{name}_type}}":
            dimensions[f"{name}_type"] = ["f32"]
    return dimensions


def _with_fixed_macros(kernel: dict[str, Any]) -> dict[str, Any]:
    """`defines` may be a dictionary, as in kjit.compile. Each is a parameter with one value."""
    if not isinstance(macros := kernel.get("defines"), Mapping):
        return kernel
    params = {name: [value] for name, value in macros.items()} | kernel.get("params", {})
    return kernel | {"defines": list(macros), "params": params}


def write_sweep(
    keys: dict[str, Any],
    reference_identity: str,
    name: str | None,
    added: dict[str, Any] | None = None,
) -> tuple[str, str]:
    """Returns the sweep's name and text. Winners are stored under the name, so it must not change.

    With `kernel`, a list, the other keys of a kernel are what its entries share. The kernel
    that is `added` shares only the reference and the check.
    """
    shared = {key: value for key, value in keys.items() if value is not None}
    top = {key: shared.pop(key) for key in _FILE_KEYS if key in shared}
    tolerance = {key: shared.pop(key) for key in _TOLERANCE_KEYS if key in shared}
    buffers = _complete_buffers(shared.pop("buffers"), tolerance)
    problem = shared.pop("problem", {})
    own = shared.pop("kernel", {})
    kernels = [
        _with_fixed_macros(shared | dict(one))
        for one in ([own] if isinstance(own, Mapping) else own)
    ]
    if added:
        kernels.append(added | {key: shared[key] for key in shared.keys() & {"reference", "check"}})
    top |= {"problem": _dimensions(buffers, kernels) | dict(problem), "buffers": buffers}

    tables = [
        [(_as_key(key), _as_toml(value, key)) for key, value in table.items()]
        for table in (top, *kernels)
    ]
    digest = _core.digest(_core.write_sweep("", tables[0], tables[1:]) + reference_identity)
    stem = re.search(r"\w+", keys.get("name") or keys.get("entry") or keys.get("launcher") or "")
    name = name or f"{stem[0] if stem else 'autotune'}-{digest[:10]}"
    return name, _core.write_sweep(name, tables[0], tables[1:])
