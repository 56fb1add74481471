"""Measures the guided search on the Auto-Tuning Association's recorded spaces. It needs no GPU.

    KJIT_TUNING_DATA=FOLDER python3 bench/search.py [--bin build/bin]

The folder has T1 and T4 files from their benchmark_hub. docs/figures.md has the results.
"""

import os
import statistics
import sys
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

from harness import Bench, main, report

SPACES = [f"convolution-{gpu}" for gpu in ("A100", "A6000", "MI250X", "W6600")]
SPACES.append("dedispersion-A100")


def replay(bench: Bench, name: str, *options: str) -> tuple[float, int]:
    """The best time that it finds, and how many configurations it tried."""
    folder = Path(os.environ["KJIT_TUNING_DATA"])
    space = folder / f"{name.split('-')[0]}.t1.json"
    problem = bench.sweep(space, "--replay", str(folder / f"{name}.t4.json.gz"), *options)[0][
        "problems"
    ][0]
    return problem["best"]["time_us"], len(problem["results"])


def ratios(bench: Bench, name: str, optimum: float, strategy: str, budget: int) -> list[float]:
    options = ["--strategy", strategy, "--budget", str(budget), "--seed"]
    with ThreadPoolExecutor(os.cpu_count()) as pool:
        runs = [pool.submit(replay, bench, name, *options, str(seed)) for seed in range(20)]
    return [run.result()[0] / optimum for run in runs]


def replays(bench: Bench) -> None:
    convolutions = []
    for name in SPACES:
        optimum, size = replay(bench, name)
        report(name, f"{size} configurations")
        for strategy, budget in ("random", 200), ("guided", 100), ("guided", 200):
            found = ratios(bench, name, optimum, strategy, budget)
            text = f"{statistics.mean(found):.4f}, at worst {max(found):.3f}"
            report(f"  {strategy} with {budget}, over the optimum", text)
            if budget == 100 and name.startswith("convolution"):
                convolutions += found
    report("all convolutions with 100", f"{statistics.mean(convolutions):.4f}", "<= 1.04")


if __name__ == "__main__":
    if "KJIT_TUNING_DATA" not in os.environ:
        print("Skipped: KJIT_TUNING_DATA is not set.")
        sys.exit()
    main(__doc__, Bench, [replays])
