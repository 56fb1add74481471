"""Tunes CUDA and HIP kernels, and runs the checked winner on your tensors.

kjit.compile runs one kernel as it is. kjit.autotune finds its fastest right configuration on your
tensors. kjit.sweep and kjit.load do the same from a sweep file or a bundle. kjit.compare checks and
times any callables.
"""

import sys

from . import _core, _installation
from ._autotune import autotune, inout, out, scratch
from ._background import wait_for_tuning
from ._compare import compare
from ._custom_op import custom_op
from ._errors import ArgumentError, CompileError, Error
from ._installation import kernel_sources
from ._kernel import Kernel, compile, inline
from ._op import Op, Pick, Prepared, load
from ._results import Estimate, Problem, Result, Results, Winner, read_results
from ._sweep import sweep

__version__ = _core.version
__all__ = [
    "ArgumentError",
    "CompileError",
    "Error",
    "Estimate",
    "Kernel",
    "Op",
    "Pick",
    "Prepared",
    "Problem",
    "Result",
    "Results",
    "Winner",
    "autotune",
    "compare",
    "compile",
    "custom_op",
    "inline",
    "inout",
    "kernel_sources",
    "load",
    "out",
    "read_results",
    "scratch",
    "sweep",
    "wait_for_tuning",
]

_core.set_installation(
    str(_installation.programs / "kjitd"), _installation.package_folders(), sys.executable
)
