"""Triton's autotuner, with kjit's compile service, checks and timer. See docs/guides/triton.md."""

from collections.abc import Callable, Sequence
from typing import Any

import triton

if tuple(map(int, triton.__version__.split(".")[:2])) < (3, 6):
    raise ImportError(f"kjit.triton needs Triton 3.6 or later, and this is {triton.__version__}")

from .._errors import Unsupported
from ._autotuner import Autotuner

__all__ = ["Autotuner", "Unsupported", "autotune", "install"]

installed_with: dict[str, Any] | None = None


def autotune(
    configs: Sequence[Any],
    key: Sequence[str],
    *positional: Any,
    reference: Callable[..., Any] | None = None,
    rtol: float | None = None,
    atol: float | None = None,
    timeout: float | None = None,
    strategy: str | None = None,
    budget: int | str = "",
    progress: bool = True,
    **keywords: Any,
) -> Callable[[Any], Autotuner]:
    """Stands in for `triton.autotune`, and takes its arguments.

    `reference` takes any of the kernel's arguments by name, and returns a dictionary of what the
    written tensors should hold. The other keywords are as in `kjit.autotune`.
    """
    own = triton.autotune(configs, key, *positional, **keywords)
    settings = {
        "rtol": rtol,
        "atol": atol,
        "timeout": timeout,
        "strategy": strategy,
        "budget": budget,
        "progress": progress,
    }
    return lambda kernel: Autotuner(own(kernel), reference, settings, falls_back=False)


def install(*, strategy: str | None = None, budget: int | str = "", progress: bool = True) -> None:
    """Has kjit run all of Triton's autotuners, whenever they were made, and their subclasses too.

    A kernel that kjit cannot handle is left to Triton, with a warning.
    """
    global installed_with
    installed_with = settings = {"strategy": strategy, "budget": budget, "progress": progress}

    def run(self: Any, *positional: Any, **keywords: Any) -> Any:
        if "kjit" not in vars(self):
            self.kjit = Autotuner(self, None, settings, falls_back=True)
        returned = self.kjit.run(*positional, **keywords)
        self.best_config = getattr(self.kjit, "best_config", None)
        return returned

    triton.runtime.Autotuner.run = run
