"""kjit.triton beside Triton's autotuner, from empty caches. It needs an NVIDIA GPU and the wheel.

Run: python3 bench/triton_tuning.py [--download] [--packages FOLDER] [PART...]
"""

import argparse
import json
import multiprocessing
import os
import random
import statistics
import subprocess
import sys
import tempfile
import time
from collections.abc import Callable
from concurrent.futures import ProcessPoolExecutor
from functools import partial
from pathlib import Path
from typing import Any

import torch
import triton
import triton_problems
from harness import BENCH, report
from triton_problems import Problem

import kjit.triton

MOE_TOKENS = 96
MOE_BUDGET = "35s"


def seconds_of(work: Callable[[], object]) -> float:
    torch.cuda.synchronize()
    start = time.perf_counter()
    work()
    torch.cuda.synchronize()
    return time.perf_counter() - start


def tuned_by_kjit(problem: Problem, **settings: Any) -> tuple[Any, float]:
    tune = kjit.triton.autotune(problem.configs, [], reference=problem.reference, **settings)
    kernel = tune(problem.kernel)
    return kernel, seconds_of(partial(problem.new_launch(), kernel))


def judge(problem: Problem, configs: list[Any]) -> dict[Any, float]:
    """Microseconds by a loop that shares nothing with kjit: Triton's launches, in graphs."""
    launches = [problem.new_launch() for _ in range(problem.copies)]
    graphs: dict[Any, Any] = {}
    for config in configs:
        try:
            launches[0](problem.kernel, **config.all_kwargs())
        except triton.OutOfResources:
            continue
        with torch.cuda.graph(graphs.setdefault(config, torch.cuda.CUDAGraph())):
            for launch in launches:
                launch(problem.kernel, **config.all_kwargs())

    samples: dict[Any, list[float]] = {config: [] for config in graphs}
    events = [torch.cuda.Event(enable_timing=True) for _ in range(2)]
    for _ in range(100):
        for config in random.sample(list(graphs), len(graphs)):
            for event in events:  # the first replay keeps the GPU busy for the second
                graphs[config].replay()
                event.record()
            events[1].synchronize()
            samples[config].append(1e3 * events[0].elapsed_time(events[1]) / len(launches))
    return {config: statistics.median(times) for config, times in samples.items()}


def loss(times: dict[Any, float], config: Any) -> str:
    return f"{times[config] / min(times.values()) - 1:.1%}"


def host_us(launch: Callable[[], object]) -> float:
    """The batches are short, so that the GPU's queue never fills."""
    times = []
    for _ in range(30):
        torch.cuda.synchronize()
        start = time.perf_counter()
        for _ in range(100):
            launch()
        times.append(1e4 * (time.perf_counter() - start))
    return statistics.median(times)


def second_process() -> tuple[bool, float]:
    kernel, seconds = tuned_by_kjit(triton_problems.matmul())
    return kernel.results is not None, seconds


def compiled_so_far() -> int:
    command = [sys.executable, "-m", "kjit", "cache", "stats", "--json", "-"]
    return int(json.loads(subprocess.check_output(command))["misses"])


def matmul(_: Path) -> None:
    problem = triton_problems.matmul()
    ours, seconds = tuned_by_kjit(problem)
    theirs = triton.autotune(problem.configs, [])(problem.kernel)
    launch = problem.new_launch()
    their_seconds = seconds_of(partial(launch, theirs))
    figures = f"{seconds:.1f} s against {their_seconds:.1f} s: {their_seconds / seconds:.1f} times"
    report(f"{len(problem.configs)} configurations, all checked", figures, "10")

    us = [host_us(partial(launch, kernel)) for kernel in (ours, theirs)]
    report(
        "host time of a launch", f"{us[0]:.1f} against {us[1]:.1f} us: {us[0] / us[1]:.2f}", "0.25"
    )

    before = compiled_so_far()
    with ProcessPoolExecutor(1, multiprocessing.get_context("spawn")) as pool:
        has_swept, seconds = pool.submit(second_process).result()
    figures = f"{compiled_so_far() - before} compiles, {int(has_swept)} sweeps, {seconds:.2f} s"
    report("a second process", figures, "none")


def fastest(kernel: Any, configs: list[Any], count: int) -> list[Any]:
    """By kjit's times. Triton compiles for the judge one at a time, so it gets only these."""
    results = zip(kernel.results.problems[0].results, configs, strict=True)
    timed = [(one.time_us, config) for one, config in results if one.time_us]
    return [config for _, config in sorted(timed, key=lambda one: one[0])[:count]]


def picks(_: Path) -> None:
    problem = triton_problems.matmul()
    # Another time limit makes it another sweep, with the same binaries.
    runs = [tuned_by_kjit(problem, timeout=10 + run)[0] for run in range(10)]
    chosen = [one.best_config for one in runs]
    times = judge(problem, list({*chosen, *fastest(runs[0], problem.configs, 16)}))
    report("ten picks, behind the best", " ".join(loss(times, one) for one in chosen), "1%")


def may_be_best(config: Any) -> bool:
    """The others need too much shared memory, or twice as many registers as a thread has."""
    m, n, k = (config.kwargs[f"BLOCK_SIZE_{axis}"] for axis in "MNK")
    return bool(
        2 * (m + n) * k * (config.num_stages - 1) <= 227 << 10
        and m * n < 512 * 32 * config.num_warps
    )


def moe(packages: Path) -> None:
    problem = triton_problems.moe(packages, MOE_TOKENS)
    searched, seconds = tuned_by_kjit(problem, budget=MOE_BUDGET)
    tried = len(searched.results.problems[0].results)
    report(
        f"a search of {len(problem.configs)} configurations",
        f"{seconds:.1f} s, {tried} tried",
        "60",
    )

    configs = list(filter(may_be_best, problem.configs))
    whole, seconds = tuned_by_kjit(problem._replace(configs=configs))
    report(f"all {len(configs)} that may be the best", f"{seconds:.1f} s more")
    times = judge(problem, list({searched.best_config, *fastest(whole, configs, 12)}))
    figures = f"{loss(times, searched.best_config)} behind {min(times.values()):.1f} us"
    report("the search's pick", figures, "1%")


def main() -> None:
    parts = {part.__name__: part for part in (matmul, picks, moe)}
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--packages", type=Path, default=BENCH.parent / "build" / "sglang")
    parser.add_argument("--download", action="store_true", help="only download SGLang's kernels")
    parser.add_argument("parts", nargs="*", metavar="PART", help=", ".join(parts))
    arguments = parser.parse_args()
    if not arguments.packages.exists():
        triton_problems.download_moe(arguments.packages)
    for name in [] if arguments.download else arguments.parts or parts:
        with tempfile.TemporaryDirectory() as folder:
            os.environ |= {"KJIT_HOME": f"{folder}/kjit", "TRITON_CACHE_DIR": f"{folder}/triton"}
            report("GPU", torch.cuda.get_device_name())
            try:
                parts[name](arguments.packages)
            finally:
                subprocess.run(
                    [sys.executable, "-m", "kjit", "daemon", "stop"], capture_output=True
                )


if __name__ == "__main__":
    main()
