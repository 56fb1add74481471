"""A call of a Triton kernel, and what one configuration makes of it."""

from typing import Any, NamedTuple

import triton
from triton.runtime.autotuner import Heuristics

from .._frameworks import is_tensor

GRID = ("grid_x", "grid_y", "grid_z")


class Call(NamedTuple):
    positional: dict[str, Any]  # by the parameters' names
    keywords: dict[str, Any]
    grid: Any

    def given(self) -> dict[str, Any]:
        return self.positional | self.keywords


class Launch(NamedTuple):
    config: Any
    values: dict[str, Any]  # of every parameter, and of the compiler's options
    sizes: Any  # of the grid, as the caller gave them

    def grid(self) -> tuple[int, ...]:
        return (*map(int, self.sizes), 1, 1)[:3]

    def named_grid(self) -> dict[str, int]:
        return dict(zip(GRID, self.grid(), strict=True))


class Kernel:
    """A JITFunction, with the heuristics that come after the autotuner."""

    def __init__(self, decorated: Any) -> None:
        self.heuristics: list[tuple[str, Any]] = []
        while isinstance(decorated, Heuristics):
            self.heuristics += decorated.values.items()
            decorated = decorated.fn
        self.function = decorated

    def bind(self, positional: tuple[Any, ...], keywords: dict[str, Any], grid: Any) -> Call:
        named = dict(zip(self.function.arg_names, positional, strict=False))
        if len(named) < len(positional) or not named.keys().isdisjoint(keywords):
            self.function.signature.bind_partial(*positional, **keywords)  # which raises
        return Call(named, keywords, grid)

    def apply(self, config: Any, call: Call) -> Launch:
        chosen = config.all_kwargs()
        if twice := chosen.keys() & call.keywords.keys():
            raise ValueError(f"both the call and its configuration give {', '.join(twice)}")
        values = call.given() | chosen
        for name, heuristic in self.heuristics:
            values[name] = heuristic(values)
        for parameter in self.function.params:
            if parameter.name not in values:
                if not parameter.has_default:
                    raise TypeError(f"{self.function.__name__} needs the argument {parameter.name}")
                values[parameter.name] = parameter.default
        if self.function.debug or triton.knobs.runtime.debug:
            values.setdefault("debug", True)
        return Launch(config, values, call.grid(values) if callable(call.grid) else call.grid)


class Repeat(NamedTuple):
    """What _core.Repeats needs to know whether a later call makes the same launch."""

    values: dict[str, Any]  # they keep the objects in the call's key alive, but not its tensors
    tensor_names: list[str]  # in the order of the call
    heuristics: list[tuple[str, Any, Any]]  # each with the value that it gave
    grid_sizes: tuple[int, ...]
    pre_hook: Any
    choice: Any

    @staticmethod
    def of(kernel: Kernel, call: Call, launch: Launch, choice: Any) -> "Repeat":
        given = call.given()
        tensors = [name for name, value in given.items() if is_tensor(value)]
        return Repeat(
            launch.values | given | dict.fromkeys(tensors),
            tensors,
            [(name, one, launch.values[name]) for name, one in kernel.heuristics],
            tuple(launch.sizes),
            launch.config.pre_hook,
            choice,
        )
