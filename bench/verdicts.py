"""Measures how soon and how rightly kjit picks, beside Kernel Tuner on the same GPU.

    python3 bench/verdicts.py [--bin build/bin] [PART...]

It needs an NVIDIA GPU, and from PyPI kernel-tuner, cuda-bindings and cupy. Caches go in a
temporary folder. docs/reference/figures.md has the results.
"""

import json
import os
import statistics
import subprocess
import sys
import time
from concurrent.futures import ThreadPoolExecutor
from functools import cached_property
from typing import Any

from harness import BENCH, KERNELS, Bench, main, report
from independent import key_of

CASES = BENCH.parent / "tests" / "cases"


class GemvBench(Bench):
    @cached_property
    def truth(self) -> dict[str, float]:
        self.stop_daemons()
        times: dict[str, float] = json.loads(
            self.run([sys.executable, BENCH / "independent.py"])[0]
        )
        report("best by the independent loop", f"{min(times.values()):.3f} us")
        return times

    def loss(self, params: dict[str, Any]) -> float:
        """How much slower than the best a pick is, in percent, by the independent loop."""
        return 100 * (self.truth[key_of(params)] / min(self.truth.values()) - 1)

    def pick(self, seed: int, home: str = "warm") -> tuple[dict[str, Any], float]:
        results, seconds = self.sweep(CASES / "gemv.toml", "--seed", str(seed), home=home)
        problem = results["problems"][0]
        sound = [r for r in problem["results"] if r["status"] == "ok" and r["checked"]]
        if len(sound) != 240 or any(result["resumed"] for result in sound):
            sys.exit("not all 240 configurations were checked and timed")
        return problem["best"]["params"], seconds


def speed(bench: GemvBench) -> None:
    theirs = [bench.run([sys.executable, BENCH / "peer.py"], "peer") for _ in range(2)]
    cold, repeat = [], []
    for trial in range(3):
        cold.append(bench.pick(0, f"cold{trial}")[1])
        repeat.append(bench.pick(0, f"cold{trial}")[1])
        bench.stop_daemons()
    ours = {"cold": (cold, ">= 10"), "repeat": (repeat, ">= 15")}
    for (out, seconds), (name, (times, target)) in zip(theirs, ours.items(), strict=True):
        peer, middle = json.loads(out), statistics.median(times)
        report(
            f"Kernel Tuner / kjit, {name}",
            f"{seconds / middle:.1f}: {seconds:.1f} s and {middle:.2f} s",
            target,
        )
        report("  its pick", f"{bench.loss(peer['params']):.1f}% slower, of {peer['timed']} timed")


def picks(bench: GemvBench) -> None:
    def judge(what: str, picked: list[tuple[dict[str, Any], float]]) -> None:
        losses = [bench.loss(params) for params, _ in picked]
        summary = (
            f"worst {max(losses):.2f}%, median {statistics.median(losses):.2f}% of {len(losses)}"
        )
        report(f"pick's loss, {what}", summary, "<= 2% and <= 1%")

    judge("alone", [bench.pick(seed) for seed in range(10)])
    with ThreadPoolExecutor(2) as pool:
        homes = ["warm", "second"]
        runs = pool.map(lambda home: [bench.pick(seed, home) for seed in range(10)], homes)
        judge("two sweeps at once", [pick for run in runs for pick in run])
    spin = [sys.executable, "-c", "while True: pass"]
    hogs = [subprocess.Popen(spin) for _ in os.sched_getaffinity(0)]
    try:
        judge("every core busy", [bench.pick(seed) for seed in range(10)])
    finally:
        for hog in hogs:
            hog.kill()
            hog.wait()


def ties(bench: GemvBench) -> None:
    for extra, what, target in [(0, "identical arms", "<= 5"), (2, "2% more bytes", ">= 95")]:
        pairs = []
        for seed in range(10):
            options = ["--set", f"EXTRA={extra}", "--seed", str(seed)]
            results, _ = bench.sweep(BENCH / "kernels" / "planted.toml", *options)
            pairs += [problem["results"] for problem in results["problems"]]
        told = sum(
            not b["tied_with_best"] or (extra == 0 and not a["tied_with_best"]) for a, b in pairs
        )
        ratio = statistics.median(b["time_us"] / a["time_us"] for a, b in pairs)
        report(
            f"called different, {what}",
            f"{told} of {len(pairs)}, at a ratio of {ratio:.4f}",
            target,
        )


def faults(bench: GemvBench) -> None:
    def seconds(modes: str) -> float:
        time.sleep(2)  # both start with a spare worker ready
        return bench.sweep(
            CASES / "faults.toml", "--set", f"MODE={modes}", "--set", "n=range(1000, 1010)"
        )[1]

    seconds("0,2")
    cost = (seconds("0,2") - seconds("0")) / 10
    report("cost of a fault, ten in a row", f"{cost:.2f} s", "< 1 s")


def rotation(bench: GemvBench) -> None:
    file = KERNELS / "bandwidth" / "read.toml"
    for mode in ["rotate", "warm", "flush"]:
        results, _ = bench.sweep(file, "--cache", mode)
        problem = results["problems"][0]
        best = problem["results"][problem["best"]["index"]]
        peak = results["device"]["peak_gb_per_s"]
        report(
            f"45 MB read, {mode}",
            f"{best['time_us']:.2f} us, {best['gb_per_s']:.0f} GB/s; the peak is {peak:.0f}",
        )


def durations(bench: GemvBench) -> None:
    for problem in bench.sweep(BENCH / "kernels" / "durations.toml")[0]["problems"]:
        report(f"a spin of {problem['values']['us']} us", f"{problem['best']['time_us']:.2f} us")


def warm_starts(bench: GemvBench) -> None:
    """Replays each shape's full sweep under a budget, starting from the other shapes' times."""
    gemv, kjit = CASES / "gemv.toml", bench.programs / "kjit"
    shapes = [(256, 16384), (1024, 1024), (2048, 5120), (4096, 14336), (16384, 512), (28672, 4096)]
    files = {shape: bench.folder / f"{shape[0]}.json" for shape in shapes}
    for (n, k), file in files.items():
        bench.run([kjit, "sweep", gemv, f"--set=N={n}", f"--set=K={k}", "--json", file])
        bench.run([kjit, "report", file, "--format=t4", "-o", file.with_suffix(".t4")])

    def mean_ratio(shape: tuple[int, int], *options: str) -> float:
        times = files[shape].with_suffix(".t4")
        replay = [f"--set=N={shape[0]}", f"--set=K={shape[1]}", f"--replay={times}"]

        def best(*more: str) -> float:
            return float(bench.sweep(gemv, *replay, *more)[0]["problems"][0]["best"]["time_us"])

        with ThreadPoolExecutor(os.cpu_count()) as pool:
            found = pool.map(lambda seed: best(*options, f"--seed={seed}"), range(20))
            return statistics.mean(found) / best()

    report("the shapes", " ".join(f"{n}x{k}" for n, k in shapes))
    for budget in 16, 32:
        for what, starts in ("nothing", {}), ("the other shapes", files):
            means = []
            for shape in shapes:
                others = [f"--start-from={file}" for one, file in starts.items() if one != shape]
                means.append(mean_ratio(shape, f"--budget={budget}", *others))
            each = " ".join(f"{mean:.3f}" for mean in means)
            report(f"{budget}, starting from {what}", f"{statistics.mean(means):.3f} ({each})")


def launches(bench: GemvBench) -> None:
    print(bench.run([bench.programs / "bench_launch"])[0], end="", flush=True)


if __name__ == "__main__":
    parts = [speed, picks, ties, faults, rotation, durations, warm_starts, launches]
    main(__doc__, GemvBench, parts)
