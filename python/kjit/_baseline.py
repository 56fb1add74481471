"""Times a PyTorch callable against a winner, as a sweep times its finalists."""

import random
import time
from collections.abc import Callable, Mapping
from typing import Any

import torch

Arm = Callable[[Mapping[str, Any]], Any]

_ROUNDS = 32


def _sampler(
    arm: Arm, copies: list[dict[str, Any]], launches: int, on_gpu: bool
) -> Callable[[], float]:
    """Gives a function that returns the microseconds of one launch."""
    outputs: list[Any] = [None] * len(copies)  # kept, so that they rotate too

    def queue() -> None:
        for launch in range(launches):
            outputs[launch % len(copies)] = arm(copies[launch % len(copies)])

    def sample_cpu() -> float:
        start = time.perf_counter()
        queue()
        return 1e6 * (time.perf_counter() - start) / launches

    arm(copies[0])  # a first call may set up a library, which a graph cannot hold
    if not on_gpu:
        return sample_cpu
    graph = torch.cuda.CUDAGraph()
    with torch.cuda.graph(graph, capture_error_mode="thread_local"):
        queue()

    def sample_gpu() -> float:
        # The first replay keeps the GPU busy while the timed one is submitted.
        events = [torch.cuda.Event(enable_timing=True) for _ in range(2)]
        for event in events:
            graph.replay()
            event.record()
        events[1].synchronize()
        return 1e3 * float(events[0].elapsed_time(events[1])) / launches

    return sample_gpu


def time_arms(
    arms: list[Arm], inputs: dict[str, Any], rotated: set[str], copy_count: int, launches: int
) -> list[list[float]]:
    """Each arm's samples, from shuffled rounds over the same rotated copies of the inputs."""
    device = next(iter(inputs.values())).device
    on_gpu = device.type == "cuda"
    with torch.no_grad(), torch.cuda.device(device if on_gpu else -1):
        shared = {name: tensor.clone() for name, tensor in inputs.items() if name not in rotated}
        copies = [
            {
                name: tensor.clone() if name in rotated else shared[name]
                for name, tensor in inputs.items()
            }
            for _ in range(copy_count)
        ]
        whole_turns = -(-launches // copy_count) * copy_count
        samplers = [_sampler(arm, copies, whole_turns, on_gpu) for arm in arms]
        samples: list[list[float]] = [[] for _ in arms]
        order = random.Random(0)
        for _ in range(_ROUNDS):
            for index in order.sample(range(len(arms)), len(arms)):
                samples[index].append(samplers[index]())
    return samples
