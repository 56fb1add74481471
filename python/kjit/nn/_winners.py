"""The one op that every layer calls, from the shipped sweep file or from a bundle."""

from collections.abc import Callable
from typing import Any

import torch

from .._custom_op import custom_op
from .._examples import points_to_check
from .._installation import kernel_sources
from .._kernel import PathLike
from .._op import load
from .._sweep import sweep

SWEEP_FILE = kernel_sources / "quantized" / "linear.toml"
# The sweep file's steps, and two for the batches beyond them.
BATCH_STEPS = (8, 16, 32, 48, 64, 80, 96, 112, 128, 160, 192, 224, 256, 512, 2048)

op = load(SWEEP_FILE)
operator = custom_op("kjit::int4_linear", op)


def tune(example: Callable[[int], dict[str, Any]], max_batch: int) -> None:
    """`example` gives a layer's arguments for a batch. One sweep takes all the untuned steps."""
    steps = sorted({min(step, max_batch) for step in BATCH_STEPS})
    if untuned := [rows for rows in steps if not op._is_tuned_for(example(rows))]:
        device = example(1)["x"].device
        backend = "host" if device.type == "cpu" else "hip" if torch.version.hip else "cuda"
        shapes = op._job_for(example(1)).shape | {"M": untuned}
        sweep(SWEEP_FILE, set=shapes, backend=backend, device=device.index or 0)
        op._forget()
    ends = sorted({0, *steps, max_batch})
    for below, last in zip(ends, ends[1:], strict=False):
        for point in points_to_check({"rows": (below + 1, last)}):
            op.pick(**example(point["rows"]))


def save_bundle(path: PathLike, *, force: bool = False) -> None:
    """Writes the stored winners of all layers, for the device that a layer last ran on."""
    op.save_bundle(path, force=force)


def use_bundle(file: PathLike | bytes, *, any_model: bool = False) -> None:
    """From now on, all layers launch the bundle's winners, and need no daemon or compiler."""
    global op, operator
    op = load(file, any_model=any_model)
    operator = custom_op("kjit::int4_linear", op)
