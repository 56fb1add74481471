"""Puts a call into the graph of torch.compile, as an operator that runs kjit's autotuner.

A grid is a function, which no graph can hold. So the graph has the grid of every configuration.
"""

import sys
import weakref
from collections.abc import Sequence
from concurrent.futures import ThreadPoolExecutor
from functools import cache
from typing import Any, NamedTuple

from .._errors import Unsupported
from ._launch import Kernel

_SCHEMA = (
    "triton(int site, Tensor(a!)[] written, Tensor[] read, SymInt[] integers, float[] floats, "
    "SymInt[] grids) -> ()"
)


def _torch() -> Any:
    return sys.modules["torch"]


class _Site(NamedTuple):
    """One call in the traced code, without what the graph supplies."""

    autotuner: Any
    positional: int  # how many of the arguments have no name
    kinds: dict[str, str]  # of each argument, as `_kind_of` gives it
    constants: tuple[Any, ...]
    written: set[str]

    def arguments(
        self, tensors: list[Any], integers: list[int], floats: list[float], grids: list[int]
    ) -> tuple[Any, tuple[Any, ...], dict[str, Any]]:
        def grid(meta: dict[str, Any]) -> Sequence[int]:
            for index, config in enumerate(self.autotuner._tracer.configs):
                if all(meta.get(name) == value for name, value in config.items()):
                    return grids[3 * index : 3 * index + 3]
            raise Unsupported("under torch.compile, pruning cannot make new configurations")

        lists = {"tensor": tensors, "int": integers, "float": floats, "constant": self.constants}
        sources = {kind: iter(values) for kind, values in lists.items()}
        named = [(name, next(sources[kind])) for name, kind in self.kinds.items()]
        positional = tuple(value for _, value in named[: self.positional])
        return grid, positional, dict(named[self.positional :])

    def tensor_names(self) -> list[str]:
        return [name for name, kind in self.kinds.items() if kind == "tensor"]


_autotuners: weakref.WeakValueDictionary[int, Any] = weakref.WeakValueDictionary()
_sites: list[_Site] = []


def _run(index: int, written: list[Any], read: list[Any], *numbers: list[Any]) -> None:
    site, sources = _sites[index], (iter(read), iter(written))
    tensors = [next(sources[name in site.written]) for name in site.tensor_names()]
    grid, positional, keywords = site.arguments(tensors, *numbers)
    site.autotuner[grid](*positional, **keywords)


def _find_written(site: _Site, tensors: list[Any], *numbers: list[Any]) -> set[str]:
    """It needs tensors that have memory, so it runs on a thread where PyTorch traces nothing."""

    def examples(values: Sequence[Any]) -> list[Any]:
        return [(one.node.hint or 1) if hasattr(one, "node") else one for one in values]

    def find() -> set[str]:
        real = [
            _torch().empty_strided(shape, strides, dtype=one.dtype, device=one.device).zero_()
            for one, shape, strides in layouts
        ]
        return set(site.autotuner._written_by(*site.arguments(real, *map(examples, numbers))))

    layouts = [(one, examples(one.shape), examples(one.stride())) for one in tensors]
    with ThreadPoolExecutor(1) as thread:
        return thread.submit(find).result()


def _add_to_graph(index: int, tensors: list[Any], *numbers: list[Any]) -> None:
    site = _sites[index]
    if not site.written:
        site.written.update(_find_written(site, tensors, *numbers))
    written: list[Any] = []
    read: list[Any] = []
    for name, tensor in zip(site.tensor_names(), tensors, strict=True):
        (written if name in site.written else read).append(tensor.detach())
    _torch().ops.kjit.triton(index, written, read, *numbers)


@cache
def _define_operator() -> object:
    torch = _torch()
    library = torch.library.Library("kjit", "FRAGMENT")
    library.define(_SCHEMA, tags=[torch.Tag.needs_exact_strides])
    library.impl("triton", _run, "CompositeExplicitAutograd")
    torch.library.register_fake("kjit::triton", lambda *_: None, lib=library)
    torch.compiler.allow_in_graph(_add_to_graph)
    return library


def _add_site(autotuner: int, positional: int, kinds: Any, *constants: Any) -> int:
    _define_operator()
    _sites.append(_Site(_autotuners[autotuner], positional, dict(kinds), constants, set()))
    return len(_sites) - 1


# What torch.compiler.assume_constant_result does, without importing Dynamo.
vars(_add_site)["_dynamo_marked_constant"] = True


def _kind_of(value: Any) -> str:
    if isinstance(value, _torch().Tensor):
        return "tensor"
    if isinstance(value, bool) or not isinstance(value, (int, float)):  # noqa: UP038
        return "constant"
    return "int" if isinstance(value, int) else "float"


class Tracer:
    """Dynamo traces its methods, so they read only plain values."""

    def __init__(self, autotuner: Any, kernel: Kernel, configs: Sequence[Any]) -> None:
        self.autotuner = id(autotuner)
        _autotuners[self.autotuner] = autotuner
        parameters = getattr(kernel.function, "params", [])
        self.names = [one.name for one in parameters]
        self.defaults = {one.name: one.default for one in parameters if one.has_default}
        self.configs = [config.all_kwargs() for config in configs]
        self.heuristics = kernel.heuristics

    def grids(self, grid: Any, given: dict[str, Any]) -> list[Any]:
        sizes = []
        for config in self.configs:
            meta = {**given, **config}
            for name, heuristic in self.heuristics if callable(grid) else []:
                meta[name] = heuristic(meta)
            sizes += [*(grid({**self.defaults, **meta}) if callable(grid) else grid), 1, 1][:3]
        return sizes

    def trace(self, grid: Any, /, *positional: Any, **keywords: Any) -> None:
        given = {**dict(zip(self.names, positional, strict=False)), **keywords}
        kinds = tuple((name, _kind_of(value)) for name, value in given.items())
        lists: dict[str, list[Any]] = {"tensor": [], "int": [], "float": [], "constant": []}
        for name, kind in kinds:
            value = given[name]
            if isinstance(value, bool):  # one that follows from a size becomes a guard
                value = True if value else False  # noqa: SIM210
            lists[kind].append(value)
        index = _add_site(self.autotuner, len(positional), kinds, *lists["constant"])
        _add_to_graph(index, lists["tensor"], lists["int"], lists["float"], self.grids(grid, given))
