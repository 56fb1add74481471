"""Runs the shipped sweeps, and holds their results against the project's targets.

    python3 bench/studies.py [--bin build/bin] [PART...]

It needs an H100 or H200. Each ratio is of two times from the same rounds. The results are in
docs/reference/kernel-figures.md.
"""

import json
import shutil
import statistics
import sys
from collections.abc import Iterator
from typing import Any

from harness import BENCH, KERNELS, Bench, main, report


def title_of(problem: Any) -> str:
    return " ".join(f"{name}={value}" for name, value in problem["values"].items())


def winners(bench: Bench, file: str, *options: str) -> Iterator[tuple[Any, dict[str, Any]]]:
    """Each problem, and each kernel's best result on it."""
    results, _ = bench.sweep(KERNELS / file, *options)
    require_sound(results)
    for problem in results["problems"]:
        best = problem["best_by_kernel"]
        yield problem, {kernel: problem["results"][best[kernel]["index"]] for kernel in best}


def require_sound(results: Any) -> None:
    for problem in results["problems"]:
        for result in problem["results"]:
            passed = result["status"] == "ok" and result["checked"]
            if not passed and result["status"] not in ("pruned", "skipped"):
                sys.exit(f"{problem['values']}: {result}")


def ratio(best: dict[str, Any], kernel: str, against: str) -> str:
    ours, theirs = best[kernel]["time_us"], best[against]["time_us"]
    return f"{ours / theirs:.3f}: {ours:.2f} us and {theirs:.2f} us"


def params(result: Any) -> str:
    return " ".join(f"{name}={value}" for name, value in result["params"].items())


def int4(bench: Bench) -> None:
    results, seconds = bench.sweep(KERNELS / "quantized/int4.toml", home="cold")
    require_sound(results)
    timed = sum(r["status"] == "ok" for problem in results["problems"] for r in problem["results"])
    counts = f"{len(results['problems'])} problems, {timed} timed, {results['compiled']} compiled"
    report("int4.toml from a cold cache", f"{seconds:.1f} s: {counts}", "< 60 s")
    for problem in results["problems"]:
        best = problem["best"]
        report(
            f"  {problem['name']} M={problem['values']['M']}",
            f"{best['time_us']:.2f} us, {params(best)}",
        )
    saved = bench.folder / "int4.json"
    saved.write_text(json.dumps(results))
    # Only the policy's figures are wanted, so it does not matter that nvcc would build the header.
    export = [bench.programs / "kjit", "export", saved, "--force", "-o", bench.folder / "int4.hpp"]
    print(bench.run(export, "cold")[0], end="")


READ_TARGETS = {
    ("int4", "gate_up"): "<= 1",
    ("int4", "down"): "<= 1",
    ("int4", "out"): "<= 1.1",
    ("mxfp4", "gate_up"): "<= 1.08",
    ("mxfp4", "down"): "<= 1.08",
}
PDL_READ_TARGETS = {"gate_up": "<= 1.15", "down": "<= 1.25", "out": "<= 1.35"}  # int4, at M = 8


def baselines(bench: Bench) -> None:
    times = {}
    for problem, best in winners(bench, "quantized/baselines.toml"):
        title, layer, m = title_of(problem), problem["name"], problem["values"]["M"]
        for kernel in ("int4", "mxfp4"):
            if f"read_{kernel}" in best:
                target = READ_TARGETS.get((kernel, layer), "")
                report(f"{title}, {kernel} / read", ratio(best, kernel, f"read_{kernel}"), target)
                target = PDL_READ_TARGETS.get(layer, "") if (kernel, m) == ("int4", 8) else ""
                over_floor = ratio(best, kernel, f"read_{kernel}_pdl")
                report(f"{title}, {kernel} / PDL read", over_floor, target)
        target = "<= 0.87" if m == 128 else ""
        report(f"{title}, int4 / cuBLASLt", ratio(best, "int4", "cublaslt_fp8"), target)
        times[layer, m] = best["int4"]["time_us"]
    for layer in PDL_READ_TARGETS:
        report(f"{layer}, M=128 / M=64", f"{times[layer, 128] / times[layer, 64]:.3f}", "<= 1.3")


def early_reads(bench: Bench) -> None:
    """The shipped GEMMs, and a copy whose feeder fetches the activations without waiting."""
    planted = shutil.copytree(KERNELS, bench.folder / "planted") / "quantized"
    loop = planted / "main_loop.cuh"
    loop.write_text(loop.read_text().replace("wait_for_previous_kernel();", "", 1))
    file = planted / "early.toml"
    file.write_text(
        f"""include = {json.dumps(str(KERNELS / "quantized/common.toml"))}
        problem = {{ M = 8, N = 5120, K = 5120, BITS = 2 }}
        template.gemm.params = {{ DWN = [4, 12], KS = [1, 3], DEPTH = 128, STAGES = 4 }}
        kernel = [
          {{ extends = "int4" }}, {{ extends = "mxfp4" }}, {{ extends = "trellis" }},
          {{ extends = "int4", name = "planted", source = "gemm.cu" }},
        ]"""
    )
    sweeps = [bench.sweep(file, "--seed", str(seed))[0]["problems"][0] for seed in range(20)]

    def statuses(problem: Any, is_planted: bool) -> set[str]:
        """A verdict of `wrong` lasts, but each sweep is to find the bug for itself."""
        return {
            "missed" if r["message"].startswith("an earlier sweep") else r["status"]
            for r in problem["results"]
            if (r["kernel"] == "planted") == is_planted
        }

    caught = sum(statuses(problem, True) == {"wrong"} for problem in sweeps)
    blamed = sum(statuses(problem, False) != {"ok"} for problem in sweeps)
    report("sweeps that call the planted GEMM wrong", f"{caught} of {len(sweeps)}", "all")
    report("sweeps that fail a shipped GEMM", f"{blamed} of {len(sweeps)}", "none")


def energy(bench: Bench) -> None:
    results, _ = bench.sweep(BENCH / "kernels/energy.toml", "--objective", "energy")
    joules = {r["kernel"]: r["joules"] for r in results["problems"][0]["results"]}
    for kernel, one in joules.items():
        report(f"  {kernel}", "{value:.4f} J ({low:.4f} to {high:.4f})".format(**one))
    for kernel, target in [("same", "0.97 to 1.03"), ("double", "about 2")]:
        times = joules[kernel]["value"] / joules["once"]["value"]
        report(f"energy, {kernel} / once", f"{times:.3f}", target)


def formats(bench: Bench) -> None:
    for file, rate in [("formats", "gb_per_s"), ("prefill", "tflop_per_s")]:
        for problem, best in winners(bench, f"quantized/{file}.toml"):
            report(f"{title_of(problem)}, trellis / MXFP4", ratio(best, "trellis", "mxfp4"))
            for kernel, result in best.items():
                report(
                    f"  {kernel}",
                    f"{result[rate]:.0f} {rate}, {result['blocks']} blocks, {params(result)}",
                )


def ladder(bench: Bench) -> None:
    for problem, best in winners(bench, "gemm/ladder.toml"):
        print(title_of(problem))
        for kernel, result in sorted(best.items(), key=lambda item: -item[1]["time_us"]):
            share = best["cublas"]["time_us"] / result["time_us"]
            report(
                f"  {kernel}",
                f"{result['tflop_per_s']:.1f} TFLOP/s, {share:.2f} of cuBLAS, {params(result)}",
            )


def training(bench: Bench) -> None:
    speeds = []
    for problem, best in winners(bench, "gemm/training_shapes.toml"):
        speeds.append(best["cublas"]["time_us"] / best["hopper"]["time_us"])
        top = best["hopper"]
        report(
            f"{title_of(problem)}, cuBLAS / top rung",
            f"{ratio(best, 'cublas', 'hopper')}, {top['tflop_per_s']:.0f} TFLOP/s, {params(top)}",
        )
    report("geometric mean", f"{statistics.geometric_mean(speeds):.3f}", ">= 0.95")
    report("best", f"{max(speeds):.3f}", "> 1")


def recurrence(bench: Bench) -> None:
    for problem in bench.sweep(KERNELS / "recurrence/delta_net.toml")[0]["problems"]:
        noise = problem["noise"]
        report(
            f"snapshots: {problem['values']['SNAPSHOTS']}",
            "noise floor {value:.4f} ({low:.4f} to {high:.4f})".format(**noise),
        )
        baseline = problem["best_by_kernel"]["baseline"]["time_us"]
        for result in problem["results"]:
            found = f"{result['status']}, largest error {result['max_error']:.2g}"
            if result["finalist"]:
                found += (
                    f", {result['time_us']:.1f} us, speed-up {baseline / result['time_us']:.2f}"
                )
            resources = f"{result['registers']} registers, {result['stack_bytes']} of stack"
            report(f"  {result['kernel']} {params(result)}", f"{found}, {resources}")


def smoke(bench: Bench) -> None:
    out, seconds = bench.run(
        [bench.programs / "kjit", "smoke", "-o", bench.folder / "smoke.md"], "smoke"
    )
    print(out, end="")
    report("kjit smoke from a cold cache", f"{seconds:.1f} s", "< 10 s")


if __name__ == "__main__":
    main(
        __doc__,
        Bench,
        [smoke, int4, baselines, early_reads, energy, formats, ladder, training, recurrence],
    )
