"""Captures real programs, runs `kjit run` under NVIDIA's tools, and times the edit loop.

    python3 bench/diagnosis.py [--bin build/bin] [PART...]

It needs a Hopper GPU, PyTorch and the whole CUDA toolkit. The results are in
docs/reference/figures.md.
"""

import difflib
import os
import shutil
import statistics
import subprocess
import sys
import time
from pathlib import Path
from typing import Any

from harness import BENCH, Bench, main, report

CASES = BENCH.parent / "tests" / "cases"


class DiagnosisBench(Bench):
    def environment(self) -> dict[str, str]:
        self.homes.add("warm")
        return os.environ | {"KJIT_HOME": str(self.folder / "warm")}

    def show(self, *command: Any) -> subprocess.CompletedProcess[str]:
        """Runs a command that may fail, and prints its output. "kjit" stands for the program."""
        words = [str(self.programs / word if word == "kjit" else word) for word in command]
        done = subprocess.run(
            words, env=self.environment(), cwd=self.folder, capture_output=True, text=True
        )
        print("$", *command, f"\n{done.stdout}{done.stderr}exit {done.returncode}\n", flush=True)
        return done

    def capture(self, pattern: str, folder: str, *rest: Any) -> subprocess.CompletedProcess[str]:
        done = self.show("kjit", "capture", "--kernel", pattern, "-o", folder, *rest)
        matches = done.stderr.count("its replay matches")
        report(f"{folder}: replays that match", f"{matches} of {done.stderr.count('wrote ')}")
        return done

    def tune(self, file: Path, edits: dict[str, str]) -> None:
        """Each edit replaces the first line that starts with its key."""
        before = file.read_text().splitlines()
        after = list(before)
        for start, line in edits.items():
            after[next(i for i, old in enumerate(after) if old.startswith(start))] = line
        file.write_text("\n".join(after) + "\n")
        print(file.read_text())
        self.show("kjit", "sweep", file, "--top", "3")
        edited = sum(line.startswith("+ ") for line in difflib.ndiff(before, after))
        report(f"{file.stem}: lines edited", str(edited), "at most 5")


def program(bench: DiagnosisBench) -> None:
    source = CASES / "capture" / "program.cu"
    bench.run(["nvcc", "-arch=sm_90a", source, "-lcuda", "-o", bench.folder / "program"])
    plain = bench.show("./program")
    captured = bench.capture(".", "nvcc", "--source", source, "--", "./program")
    is_same = (plain.stdout, plain.returncode) == (captured.stdout, captured.returncode)
    report("output and exit status unchanged", str(is_same))
    bench.show("kjit", "capture", "--", "./program")
    print((bench.folder / "nvcc" / "double_tiles.toml").read_text())
    bench.show("kjit", "sweep", "nvcc/double_tiles.toml")
    edits = {
        "params.BLOCK": "params.BLOCK = [32, 128, 256]",
        "params.ROWS": "params.ROWS = [1, 2, 4]",
        "grid =": 'grid = ["ceil_div(width, BLOCK)", "ceil_div(height, ROWS)"]',
        "block =": 'block = "BLOCK"',
    }
    bench.tune(bench.folder / "nvcc" / "blur.toml", edits)


def pytorch(bench: DiagnosisBench) -> None:
    command = [sys.executable, CASES / "capture" / "pytorch_program.py"]
    bench.capture("Gelu|softmax|SoftMax|reduce_kernel|CUDAFunctor_add", "pytorch", "--", *command)
    bench.show("kjit", "capture", "--top", "5", "--", *command)


def extension(bench: DiagnosisBench) -> None:
    source = CASES / "capture" / "rmsnorm.cu"
    command = [sys.executable, CASES / "capture" / "pytorch_program.py", "extension"]
    bench.capture("rmsnorm", "extension", "--source", source, "--", *command)
    edits = {"params.THREADS": "params.THREADS = [64, 256, 1024]", "block =": 'block = "THREADS"'}
    bench.tune(bench.folder / "extension" / "rmsnorm.toml", edits)


def tools(bench: DiagnosisBench) -> None:
    slow = CASES / "diagnosis" / "why-slow" / "s.toml"
    run = ["kjit", "run", slow, "--config", "U=1"]
    bench.stop_daemons()
    bench.show("ncu", "--clock-control", "none", "--metrics", "gpu__time_duration.sum", *run)
    bench.show("kjit", "explain", slow, "--config", "U=1", "--config", "U=64")
    bench.show("compute-sanitizer", *run)
    steps = ["set cuda break_on_launch application", "run", "info cuda kernels", "continue"]
    bench.show("cuda-gdb", "-batch", *(f"--eval-command={step}" for step in steps), "--args", *run)


def watch(bench: DiagnosisBench) -> None:
    folder = shutil.copytree(CASES / "diagnosis" / "why-slow", bench.folder / "watched")
    command = [f"{bench.programs}/kjit", "sweep", f"{folder}/s.toml", "--set", "U=64", "--watch"]
    with subprocess.Popen(
        command, env=bench.environment(), stdout=subprocess.PIPE, stderr=subprocess.STDOUT
    ) as watching:
        assert watching.stdout is not None
        seconds = []
        for edit in range(8):
            start = time.perf_counter()
            for line in watching.stdout:
                if b"Best: " in line:
                    seconds.append(time.perf_counter() - start)
                if b"Ctrl-C stops" in line:
                    break
            with (folder / "k.cu").open("a") as source:
                source.write(f"constexpr int edit_{edit} = 0;\n")
        watching.terminate()
    median, worst = statistics.median(seconds[1:]), max(seconds[1:])
    report("from a save to its verdict", f"{median:.2f} s, at worst {worst:.2f}", "under 0.5")


if __name__ == "__main__":
    main(__doc__, DiagnosisBench, [program, pytorch, extension, tools, watch])
