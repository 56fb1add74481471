"""Where the package's own files are, and this interpreter's PyTorch, Triton and CUDA toolkit."""

import os
import sys
from pathlib import Path

programs = Path(__file__).absolute().parent / "bin"

worker_library = programs.parent / "lib" / "kjit" / "libkjit_worker.so"

kernel_sources = programs.parent / "share" / "kjit" / "kernel_sources"
"""The folder of the shipped kernels and their sweep files."""


def package_folders() -> str:
    """The folders in which kjitd should look first, joined as in PYTHONPATH."""
    return ":".join(
        os.path.abspath(folder)
        for folder in sys.path
        if any(os.path.isdir(os.path.join(folder, name)) for name in ("torch", "nvidia", "triton"))
    )
