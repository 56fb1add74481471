"""Tunes the int4 GEMM over a range, bundles it, and measures the bundle. It needs a Hopper GPU."""

import json
import random
import statistics
from typing import Any

from harness import KERNELS, Bench, main, report

LAYERS = [(17408, 5120), (8192, 5120), (7168, 5120), (5120, 8704), (5120, 5120)]


def as_text(params: dict[str, Any]) -> str:
    return " ".join(f"{name}={json.dumps(value)}" for name, value in params.items())


def untuned_shapes(results: Any) -> list[tuple[int, int, int]]:
    tuned = {tuple(problem["values"][name] for name in "MNK") for problem in results["problems"]}
    shapes = [(m, n, k) for n, k in LAYERS for m in range(1, 257) if (m, n, k) not in tuned]
    return random.Random(1).sample(shapes, 40)


def sweep_in_full(bench: Bench, shapes: list[tuple[int, int, int]], cache: str) -> Any:
    problems = ", ".join(f"{{ M = {m}, N = {n}, K = {k} }}" for m, n, k in shapes)
    file = bench.folder / "untuned.toml"
    common = json.dumps(str(KERNELS / "quantized/common.toml"))
    file.write_text(f'include = {common}\nproblem = [{problems}]\nkernel.extends = "int4"\n')
    return bench.sweep(file, "--cache", cache, home="range")[0]["problems"]


def result_of(problem: Any, pick: str) -> Any:
    return next(one for one in problem["results"] if as_text(one["params"]) == pick)


def losses(bench: Bench, shapes: list[tuple[int, int, int]], picks: list[str]) -> list[float]:
    found = []
    for problem, pick in zip(sweep_in_full(bench, shapes, "rotate"), picks, strict=True):
        picked = result_of(problem, pick)
        found.append(max(0.0, picked["time_us"] / problem["best"]["time_us"] - 1))
        if found[-1] > 0.03:
            best = as_text(problem["best"]["params"])
            print(f"  {as_text(problem['values'])}: {pick} loses {found[-1]:.1%} to {best}")
    return found


def int4(bench: Bench) -> None:
    _, listed = bench.sweep(KERNELS / "quantized/int4.toml", home="listed")
    results, ranged = bench.sweep(KERNELS / "quantized/int4_range.toml", home="range")
    times = f"{ranged / listed:.2f} ({ranged:.0f} and {listed:.0f} s)"
    report("tuning the range / int4.toml", times, "<= 3")

    saved, bundle = bench.folder / "int4.json", bench.folder / "int4.kjit"
    saved.write_text(json.dumps(results))
    print(bench.run([bench.programs / "kjit", "bundle", saved, "-o", bundle], "range")[0], end="")
    report("the bundle's size", f"{bundle.stat().st_size / 1e6:.2f} MB", "< 5")
    bench.stop_daemons()
    print(bench.run([bench.programs / "bench_op", "costs", bundle])[0], end="", flush=True)
    hidden = ["env", "KJIT_CUDA_PATH=/nonexistent", "KJIT_DAEMON=/nonexistent"]
    example = [bench.programs / "example_run_bundle", bundle, "37", "6000", "4096"]
    print(bench.run([*hidden, *example])[0], end="", flush=True)

    shapes = untuned_shapes(results)
    sizes = [str(size) for shape in shapes for size in shape]
    lines = bench.run([bench.programs / "bench_op", "picks", bundle, *sizes])[0].splitlines()
    picks = [line.partition(" ")[2] for line in lines]
    lost = losses(bench, shapes, picks)
    report("loss on 40 untuned shapes, mean", f"{statistics.mean(lost):.2%}", "<= 2%")
    report("loss on 40 untuned shapes, worst", f"{max(lost):.2%}", "<= 8%")

    ratios = [
        float(line.split()[0]) / result_of(problem, pick)["time_us"]
        for problem, pick, line in zip(
            sweep_in_full(bench, shapes[:10], "warm"), picks, lines, strict=False
        )
    ]
    spread = f"{statistics.median(ratios):.3f} ({min(ratios):.3f} to {max(ratios):.3f})"
    report("a kernel's time in a Call / in a sweep", spread, "about 1")


if __name__ == "__main__":
    main(__doc__, Bench, [int4])
