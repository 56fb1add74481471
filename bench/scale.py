"""Measures how a sweep's time and memory grow with its size. It needs NVRTC, but no GPU.

    python3 bench/scale.py [--bin build/bin] [compiled] [binaries] [timed]

On two cores it takes about 20 minutes. docs/reference/figures.md has the results.
"""

import json
import os
import subprocess
import sys
import time
from dataclasses import dataclass
from pathlib import Path

from harness import BENCH, Bench, main, report

COMPILE_ONLY = ["--compile-only", "--arch", "sm_90a"]


@dataclass
class Cost:
    wall_seconds: float
    cpu_seconds: float  # of kjit, kjitd and its workers
    client_bytes: int  # these two are peaks
    daemon_bytes: int

    def __str__(self) -> str:
        return (
            f"{self.wall_seconds:.1f} s, {self.cpu_seconds:.1f} s of CPU, "
            f"kjit {self.client_bytes / 1e6:.0f} MB, kjitd {self.daemon_bytes / 1e6:.0f} MB"
        )


def cpu_seconds_of_tree(pid: int) -> float:
    """Counts the process, the children that it has reaped, and those that still run."""
    process = Path(f"/proc/{pid}")
    try:
        ticks = sum(map(int, (process / "stat").read_text().rpartition(")")[2].split()[11:15]))
        children = " ".join(file.read_text() for file in process.glob("task/*/children"))
    except (FileNotFoundError, ProcessLookupError):
        return 0
    own = ticks / os.sysconf("SC_CLK_TCK")
    return own + sum(cpu_seconds_of_tree(int(child)) for child in children.split())


def peak_bytes(pid: int) -> int:
    return 1024 * int(Path(f"/proc/{pid}/status").read_text().split("VmHWM:")[1].split()[0])


def measure(bench: Bench, parameter: str, count: int, options: list[str]) -> Cost:
    """One sweep, with empty caches and a new daemon. It writes its results as JSON."""
    kjit = bench.programs / "kjit"
    home = f"home-{len(bench.homes)}"
    bench.run([kjit, "daemon", "start"], home)
    daemon = json.loads(bench.run([kjit, "daemon", "status", "--json", "-"], home)[0])["pid"]
    command = [str(kjit), "sweep", str(BENCH / "kernels" / "many.toml"), *options]
    command += ["--set", f"{parameter}=range({count})", "--json", str(bench.folder / "out.json")]
    start = time.perf_counter()
    environment = os.environ | {"KJIT_HOME": str(bench.folder / home)}
    client = subprocess.Popen(command, env=environment, stdout=subprocess.DEVNULL)
    _, status, usage = os.wait4(client.pid, 0)
    seconds = time.perf_counter() - start
    if status != 0:
        sys.exit(f"{command} failed")
    cpu = usage.ru_utime + usage.ru_stime + cpu_seconds_of_tree(daemon)
    cost = Cost(seconds, cpu, 1024 * usage.ru_maxrss, peak_bytes(daemon))
    bench.run([kjit, "daemon", "stop"], home)
    return cost


def tenfold(bench: Bench, what: str, parameter: str, count: int, options: list[str]) -> None:
    small, large = (measure(bench, parameter, size, options) for size in (count, 10 * count))
    report(f"{count} {what}", str(small))
    report(f"{10 * count} {what}", str(large))
    wall, cpu = large.wall_seconds / small.wall_seconds, large.cpu_seconds / small.cpu_seconds
    report("  the ratio", f"{wall:.1f} in wall time, {cpu:.1f} in CPU time", "<= 12")


def compiled(bench: Bench) -> None:
    tenfold(bench, "launches of one binary, compile-only", "ARGUMENT", 100_000, COMPILE_ONLY)


def binaries(bench: Bench) -> None:
    tenfold(bench, "binaries, compile-only", "VARIANT", 10_000, COMPILE_ONLY)


def timed(bench: Bench) -> None:
    tenfold(bench, "launches of one binary, timed", "ARGUMENT", 10_000, ["--cache", "warm"])


if __name__ == "__main__":
    main(__doc__, Bench, [compiled, binaries, timed])
