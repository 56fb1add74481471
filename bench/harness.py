"""What the benchmark scripts share: running kjit with throwaway caches, and a command line."""

import argparse
import json
import os
import subprocess
import sys
import tempfile
import time
from collections.abc import Callable, Sequence
from pathlib import Path
from typing import Any, TypeVar

BENCH = Path(__file__).resolve().parent
KERNELS = BENCH.parent / "kernel_sources"


def report(what: str, result: str, target: str = "") -> None:
    print(f"{what:44} {result}" + (f"  (target {target})" if target else ""), flush=True)


class Bench:
    def __init__(self, programs: Path, folder: Path) -> None:
        self.programs = programs
        self.folder = folder
        self.homes: set[str] = set()

    def run(self, command: list[Any], home: str = "warm") -> tuple[str, float]:
        """Standard output and wall-clock seconds. `home` names the caches that it uses."""
        self.homes.add(home)
        caches = {
            "KJIT_HOME": str(self.folder / home),
            "CUDA_CACHE_PATH": str(self.folder / f"{home}-cuda"),
        }
        start = time.perf_counter()
        done = subprocess.run(command, env=os.environ | caches, capture_output=True, text=True)
        if done.returncode != 0:
            sys.exit(f"{command} failed:\n{done.stdout}{done.stderr}")
        return done.stdout, time.perf_counter() - start

    def sweep(self, file: Path, *options: str, home: str = "warm") -> tuple[Any, float]:
        out, seconds = self.run(
            [self.programs / "kjit", "sweep", file, "--json", "-", *options], home
        )
        return json.loads(out), seconds

    def stop_daemons(self) -> None:
        for home in list(self.homes):
            self.run([self.programs / "kjit", "daemon", "stop"], home)


Kind = TypeVar("Kind", bound=Bench)


def main(
    description: str | None, kind: type[Kind], parts: Sequence[Callable[[Kind], None]]
) -> None:
    """Runs the parts that the command line names, or all of them."""
    by_name = {part.__name__: part for part in parts}
    parser = argparse.ArgumentParser(description=description)
    parser.add_argument("--bin", type=Path, default=BENCH.parent / "build" / "bin")
    parser.add_argument("parts", nargs="*", metavar="PART", help=", ".join(by_name))
    arguments = parser.parse_args()
    if unknown := set(arguments.parts) - set(by_name):
        parser.error(f"unknown part: {', '.join(unknown)}")
    with tempfile.TemporaryDirectory() as folder:
        bench = kind(arguments.bin.resolve(), Path(folder))
        try:
            print(bench.run([bench.programs / "kjit", "devices"])[0], flush=True)
            for name in arguments.parts or by_name:
                by_name[name](bench)
        finally:
            bench.stop_daemons()
