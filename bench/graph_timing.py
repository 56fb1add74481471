"""Times PyTorch callables in CUDA graphs, with nothing of kjit's."""

import math
import statistics
from collections.abc import Callable, Sequence
from typing import Any

import torch

Side = tuple[Sequence[Callable[..., Any]], tuple[Any, ...], Any]  # copies, arguments, right answer


def copies_of(weights: Any) -> int:
    """How many keep each other out of the cache."""
    return math.ceil(float(3 * torch.cuda.get_device_properties().L2_cache_size / weights.nbytes))


def _checked_graph(side: Side, tolerance: float) -> Any:
    copies, arguments, expected = side
    copies[0](*arguments)
    graph = torch.cuda.CUDAGraph()
    graph.capture_begin()
    for run in (*copies, *copies):
        output = run(*arguments)
    graph.capture_end()
    output.fill_(math.nan)
    graph.replay()
    assert (output - expected).norm() < tolerance * expected.norm()
    return graph


def us_of_each(sides: list[Side], tolerance: float = 0.01) -> list[float]:
    """The median time of one call. The sides take turns, on a stream that is not the default."""
    order = 9 * [_checked_graph(side, tolerance) for side in sides]
    events = [torch.cuda.Event(enable_timing=True) for _ in order]
    for graph, event in zip(order, events, strict=True):
        graph.replay()
        event.record()
    torch.cuda.synchronize()
    times = [1e3 * a.elapsed_time(b) for a, b in zip(events, events[1:], strict=False)]
    return [
        statistics.median(times[len(sides) - 1 + i :: len(sides)]) / (2 * len(copies))
        for i, (copies, _, _) in enumerate(sides)
    ]
