"""Plants ordinary bugs in the shipped kernels, and counts how many kjit still calls ok and checked.

    python3 bench/mutation/run.py [--bin build/bin] [--backend host|cuda] [OPTION...] [KERNEL...]

Beside kjit's count, it gives what an allclose after one launch catches; see allclose.cpp.
catalog.py describes the tables of mutants. Caches go in a temporary folder. The exit status is 1
if kjit accepts a mutant, or if the benchmark itself is broken. It needs Python 3.11 or later.
"""

import argparse
import json
import os
import sys
import tempfile
import time
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

sys.path.append(str(Path(__file__).resolve().parent.parent))

from catalog import BACKENDS, BenchmarkError, Subject, one_of_each_kind, read_subjects
from harness import BENCH, Bench
from outcomes import allclose_widening, judge, parse_allclose
from planting import verify_edits, write_sweep
from summary import Summary

CORES_PER_SWEEP = 4


def measure(
    bench: Bench, subjects: list[Subject], backend: str, *, with_allclose: bool, is_sample: bool
) -> Summary:
    start = time.perf_counter()
    # This covers GPU-only mutants too, so a run without a GPU notices one that no longer applies.
    for subject in subjects:
        verify_edits(subject)
    needing_gpu = [subject for subject in subjects if subject.needs_gpu and backend == "host"]
    runnable = [subject for subject in subjects if subject not in needing_gpu]
    if not runnable:
        raise BenchmarkError("these kernels need a GPU; use --backend cuda")
    if is_sample:
        runnable = one_of_each_kind(runnable, backend)
    files = [write_sweep(subject, backend, bench.folder) for subject in runnable]
    with ThreadPoolExecutor(max(len(os.sched_getaffinity(0)) // CORES_PER_SWEEP, 1)) as pool:
        sweeps = list(pool.map(lambda file: bench.sweep(file, "--backend", backend)[0], files))
    # Judged once before allclose runs, so that a mutant that does not compile is named.
    for subject, sweep in zip(runnable, sweeps, strict=True):
        judge(subject, backend, sweep, None)
    errors = None
    if with_allclose:
        errors = parse_allclose(bench.run([bench.programs / "bench_allclose", backend, *files])[0])
    return Summary(
        backend=backend,
        outcomes=[
            outcome
            for subject, sweep in zip(runnable, sweeps, strict=True)
            for outcome in judge(subject, backend, sweep, errors)
        ],
        needing_gpu=needing_gpu,
        hidden=[m for subject in runnable for m in subject.mutants if not m.shows_on(backend)],
        allclose_widenings={s.name: allclose_widening(s, errors) for s in runnable if errors},
        seconds=time.perf_counter() - start,
    )


def parse_arguments(names: list[str]) -> argparse.Namespace:
    parser = argparse.ArgumentParser(
        description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter
    )
    parser.add_argument("--bin", type=Path, default=BENCH.parent / "build" / "bin")
    parser.add_argument("--backend", choices=BACKENDS, default="host")
    parser.add_argument("--json", type=Path, metavar="FILE", help="write each mutant's outcome")
    parser.add_argument("--no-allclose", action="store_true", help="count only what kjit catches")
    parser.add_argument(
        "--one-of-each-kind", action="store_true", help="run one mutant for each kind of bug"
    )
    parser.add_argument("kernels", nargs="*", metavar="KERNEL", help=", ".join(names))
    arguments = parser.parse_args()
    if unknown := set(arguments.kernels) - set(names):
        parser.error(f"unknown kernel: {', '.join(unknown)}")
    for program in ["kjit"] if arguments.no_allclose else ["kjit", "bench_allclose"]:
        if not (arguments.bin / program).is_file():
            parser.error(f"{arguments.bin} has no {program}; build it, or change --bin")
    return arguments


def main() -> int:
    subjects = read_subjects()
    arguments = parse_arguments([subject.name for subject in subjects])
    if arguments.kernels:
        subjects = [subject for subject in subjects if subject.name in arguments.kernels]
    with tempfile.TemporaryDirectory() as folder:
        bench = Bench(arguments.bin.resolve(), Path(folder))
        try:
            summary = measure(
                bench,
                subjects,
                arguments.backend,
                with_allclose=not arguments.no_allclose,
                is_sample=arguments.one_of_each_kind,
            )
        finally:
            bench.stop_daemons()
    if arguments.json:
        arguments.json.write_text(json.dumps(summary.as_json(), indent=2) + "\n")
    print(summary.as_text())
    return 1 if summary.survivors else 0


if __name__ == "__main__":
    try:
        sys.exit(main())
    except BenchmarkError as error:
        sys.exit(f"the benchmark is broken: {error}")
