"""Tunes a kernel that stores a few rows in a cache of 2 GiB, on an NVIDIA GPU that is 90% full.

    python3 bench/large_cache.py

It needs PyTorch.
"""

import time
from collections.abc import Callable
from functools import partial
from typing import Any

import torch
from harness import report

import kjit

SOURCE = kjit.inline("""
    __global__ void store(uint4* cache, const uint4* x, const long long* slots, int words) {
      for (int i = threadIdx.x; i < words; i += blockDim.x)
        cache[slots[blockIdx.x] * words + i] = x[size_t(blockIdx.x) * words + i];
    }""")
SLOTS, WIDTH, TOKENS = 1 << 20, 1024, 32
BLOCKS = [32, 128, 512]


def reference(cache: Any, x: Any, slots: Any) -> None:
    if len(slots.unique()) < len(slots):
        raise ValueError("each slot may be written only once")
    cache[slots] = x


def time_in_graph(launch: Callable[[], None]) -> float:
    """In microseconds."""
    launches, graph = 1000, torch.cuda.CUDAGraph()
    with torch.cuda.graph(graph):
        for _ in range(launches):
            launch()
    events = [torch.cuda.Event(enable_timing=True) for _ in range(2)]
    for event in events:
        graph.replay()
        event.record()
    events[1].synchronize()
    return 1e3 * float(events[0].elapsed_time(events[1])) / launches


def main() -> None:
    cache = torch.randn(SLOTS, WIDTH, device="cuda", dtype=torch.bfloat16)
    x = torch.randn(TOKENS, WIDTH, device="cuda", dtype=torch.bfloat16)
    slots = torch.randperm(SLOTS, device="cuda")[:TOKENS].clone()
    reference(x.clone(), x, torch.arange(TOKENS, device="cuda"))  # PyTorch loads its kernels
    kernel = kjit.compile(SOURCE, "store")  # the daemon starts
    torch.cuda.empty_cache()
    free, total = torch.cuda.mem_get_info()
    ballast = torch.empty(free - total // 10, dtype=torch.uint8, device="cuda")
    op = kjit.autotune(
        source=SOURCE,
        entry="store",
        params={"BLOCK": BLOCKS},
        where="W % 8 == 0",
        buffers={"cache": kjit.inout(["S", "W"]), "x": ["T", "W"], "slots": ["T"]},
        grid="T",
        block="BLOCK",
        args=["cache", "x", "slots", "i32(W // 8)"],
        reference=reference,
    )
    start = time.perf_counter()
    try:
        outcome, results = "tuning", op.tune(cache, x, slots).problems[0].results
    except kjit.Error as error:  # where a tenth of the memory is too little
        print(error)
        outcome, results = "failing", []
    seconds = time.perf_counter() - start
    report(f"{outcome} with {total / 10 / 2**30:.1f} GiB free", f"{seconds:.2f} s", "<= 3")
    del ballast
    for block, result in zip(BLOCKS, results, strict=False):
        assert result.time_us, result.message
        in_graph = time_in_graph(partial(kernel[TOKENS, block], cache, x, slots, WIDTH // 8))
        figure = f"{result.time_us / in_graph:.3f} ({result.time_us:.2f} and {in_graph:.2f} us)"
        report(f"BLOCK={block}, its time / a graph's", figure, "0.9 to 1.1")


if __name__ == "__main__":
    main()
