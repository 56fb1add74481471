"""Measures the guided search on the Auto-Tuning Association's recorded spaces. It needs no GPU.

    KJIT_TUNING_DATA=FOLDER python3 bench/search.py [--bin build/bin] [replays] [warm_starts]

The folder has T1 and T4 files from their benchmark_hub. docs/reference/figures.md has the results.
"""

import json
import os
import statistics
import sys
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path
from typing import Any

from harness import Bench, main, report

CONVOLUTIONS = [f"convolution-{gpu}" for gpu in ("A100", "A6000", "MI250X", "W6600")]
SPACES = [*CONVOLUTIONS, "dedispersion-A100"]
SEEDS = range(20)


def recording(name: str) -> Path:
    return Path(os.environ["KJIT_TUNING_DATA"]) / f"{name}.t4.json.gz"


def replay(bench: Bench, name: str, *options: str) -> Any:
    space = recording(name).with_name(f"{name.split('-')[0]}.t1.json")
    return bench.sweep(space, "--replay", str(recording(name)), *options)[0]


def best_time(results: Any) -> float:
    return float(results["problems"][0]["best"]["time_us"])


def ratios(bench: Bench, name: str, optimum: float, *options: str) -> list[float]:
    """For each seed, the best time that the search finds, over the optimum."""
    with ThreadPoolExecutor(os.cpu_count()) as pool:
        runs = [pool.submit(replay, bench, name, *options, "--seed", str(seed)) for seed in SEEDS]
    return [best_time(run.result()) / optimum for run in runs]


def replays(bench: Bench) -> None:
    convolutions = []
    for name in SPACES:
        whole = replay(bench, name)
        optimum = best_time(whole)
        report(name, f"{len(whole['problems'][0]['results'])} configurations")
        for strategy, budget in ("random", 200), ("guided", 100), ("guided", 200):
            found = ratios(bench, name, optimum, "--strategy", strategy, "--budget", str(budget))
            text = f"{statistics.mean(found):.4f}, at worst {max(found):.3f}"
            report(f"  {strategy} with {budget}, over the optimum", text)
            if budget == 100 and name in CONVOLUTIONS:
                convolutions += found
    report("all convolutions with 100", f"{statistics.mean(convolutions):.4f}", "<= 1.04")


def warm_starts(bench: Bench) -> None:
    """Each GPU's search starts from the other three GPUs' times, and never from its own."""
    searched = {name: bench.folder / f"{name}.json" for name in CONVOLUTIONS}
    for name, file in searched.items():
        file.write_text(json.dumps(replay(bench, name, "--budget", "100", "--seed", "1000")))
    optima = {name: best_time(replay(bench, name)) for name in CONVOLUTIONS}
    starts = {
        "nothing": {},
        "searches of 100": searched,
        "whole spaces": {name: recording(name) for name in CONVOLUTIONS},
    }
    report("the GPUs", " ".join(CONVOLUTIONS))
    for budget in 25, 50, 100:
        for what, files in starts.items():
            means = []
            for name, optimum in optima.items():
                options = [f"--start-from={file}" for gpu, file in files.items() if gpu != name]
                found = ratios(bench, name, optimum, "--budget", str(budget), *options)
                means.append(statistics.mean(found))
            each = " ".join(f"{mean:.3f}" for mean in means)
            report(f"{budget}, starting from {what}", f"{statistics.mean(means):.3f} ({each})")


if __name__ == "__main__":
    if "KJIT_TUNING_DATA" not in os.environ:
        print("Skipped: KJIT_TUNING_DATA is not set.")
        sys.exit()
    main(__doc__, Bench, [replays, warm_starts])
