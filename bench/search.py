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

TARGETS = {
    "convolution-A100": "< 1.036",
    "convolution-MI250X": "< 1.059",
    "dedispersion-A100": "<= 1.01",
}


def replay(bench: Bench, name: str, *options: str) -> tuple[float, int]:
    """The best time that it finds, and how many configurations it tried."""
    folder = Path(os.environ["KJIT_TUNING_DATA"])
    space = folder / f"{name.split('-')[0]}.t1.json"
    problem = bench.sweep(space, "--replay", str(folder / f"{name}.t4.json.gz"), *options)[0][
        "problems"
    ][0]
    return problem["best"]["time_us"], len(problem["results"])


def replays(bench: Bench) -> None:
    for name, target in TARGETS.items():
        optimum, size = replay(bench, name)
        report(name, f"{size} configurations")
        for strategy in ("random", "guided"):
            with ThreadPoolExecutor(os.cpu_count()) as pool:
                options = ["--strategy", strategy, "--budget", "200", "--seed"]
                runs = [pool.submit(replay, bench, name, *options, str(seed)) for seed in range(20)]
            ratios = [run.result()[0] / optimum for run in runs]
            found = f"{statistics.mean(ratios):.4f}, at worst {max(ratios):.3f}"
            report(f"  {strategy}, over the optimum", found, target if strategy == "guided" else "")


if __name__ == "__main__":
    if "KJIT_TUNING_DATA" not in os.environ:
        print("Skipped: KJIT_TUNING_DATA is not set.")
        sys.exit()
    main(__doc__, Bench, [replays])
