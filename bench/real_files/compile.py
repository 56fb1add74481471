"""How many kernel files from public packages kjit takes unchanged, of those that nvcc takes.

Run: python3 bench/real_files/compile.py --bin build/bin --work build/real-files
"""

import argparse
import dataclasses
import hashlib
import json
import os
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from corpus import KernelFile, draw
from plain_nvcc import ARCH, Expected, compile_plainly


@dataclass
class Outcome:
    file: KernelFile
    expected: Expected
    compiler: str = ""  # the one that took it
    disagreement: str = ""


def disagreement(result: dict[str, Any], expected: Expected) -> str:
    if result["parameter_bytes"] != expected.parameter_bytes:
        return f"parameter sizes are {result['parameter_bytes']}, not {expected.parameter_bytes}"
    # ptxas rounds static shared memory up to 16 bytes if any kernel in the module has dynamic.
    if expected.shared_bytes not in (result["shared_bytes"], -(-result["shared_bytes"] // 16) * 16):
        return f"shared memory is {result['shared_bytes']}, not {expected.shared_bytes}"
    return ""


class Benchmark:
    def __init__(self, kjit: Path, work: Path, compilers: list[str]) -> None:
        self.kjit = kjit
        self.work = work
        self.compilers = compilers
        self.environment = {
            **os.environ,
            "PYTHONPATH": str(work / "torch"),
            "KJIT_HOME": str(work / "home"),
        }

    def expected(self, file: KernelFile) -> Expected:
        """nvcc takes most of the time, so its answers are kept for later runs."""
        name = hashlib.sha256(repr(file).replace(str(self.work), "").encode()).hexdigest()
        kept = self.work / "nvcc" / f"{name}.json"
        if not kept.exists():
            found = compile_plainly(file, self.work / "torch/torch/include")
            kept.parent.mkdir(exist_ok=True)
            kept.write_text(json.dumps(dataclasses.asdict(found)))
        return Expected(**json.loads(kept.read_text()))

    def compile(self, file: KernelFile, entry: str, compiler: str) -> dict[str, Any]:
        command = [str(self.kjit), "compile", str(file.path), "--entry", entry, "--arch", ARCH]
        command += ["--compiler", compiler, "--json", "-", "--option=-std=c++20"]
        command += [f"--option={flag}" for flag in file.flags]
        run = subprocess.run(command, env=self.environment, capture_output=True, text=True)
        result: dict[str, Any] = json.loads(run.stdout or "{}")
        return result or {"status": "refused", "log": run.stderr}

    def try_file(self, file: KernelFile) -> Outcome:
        outcome = Outcome(file, self.expected(file))
        notes = [outcome.expected.refusal]
        for compiler in [] if outcome.expected.refusal else self.compilers:
            result = self.compile(file, outcome.expected.entry, compiler)
            if result["status"] != "ok":
                notes.append(f"{compiler}: {result['log'].splitlines()[0]}")
                continue
            outcome.compiler = compiler
            outcome.disagreement = disagreement(result, outcome.expected)
            break
        label = "left out" if outcome.expected.refusal else outcome.compiler or "FAILED"
        lines = [f"{label:9}{file.path.relative_to(self.work)}", *notes, outcome.disagreement]
        print("\n         ".join(filter(None, lines)), flush=True)
        return outcome


def summarize(outcomes: list[Outcome]) -> str:
    rows = ["| Package | Drawn | nvcc takes | kjit takes | Without nvcc |", "|---|---|---|---|---|"]
    packages = sorted({outcome.file.package for outcome in outcomes})
    for name in [*packages, "all"]:
        drawn = [one for one in outcomes if name in (one.file.package, "all")]
        valid = sum(not one.expected.refusal for one in drawn)
        taken = sum(bool(one.compiler) for one in drawn)
        fast = sum(one.compiler == "nvrtc" for one in drawn)
        rows.append(f"| {name} | {len(drawn)} | {valid} | {taken} | {fast} |")
    differing = sum(bool(outcome.disagreement) for outcome in outcomes)
    return "\n".join([*rows, f"\n{differing} differ from nvcc in parameter sizes or shared memory"])


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--bin", type=Path, required=True, help="the folder that holds kjit")
    parser.add_argument("--work", type=Path, required=True, help="where the packages are kept")
    parser.add_argument("--packages", type=Path, default=Path(__file__).with_name("packages.toml"))
    parser.add_argument("--count", type=int, default=130)
    parser.add_argument("--seed", type=int, default=1)
    parser.add_argument("--jobs", type=int, default=os.cpu_count())
    parser.add_argument("--compilers", nargs="*", default=["nvrtc", "auto"], help="tried in order")
    options = parser.parse_args()

    work = options.work.resolve()
    work.mkdir(parents=True, exist_ok=True)
    files = draw(options.packages, work, options.count, options.seed)
    benchmark = Benchmark(options.bin.resolve() / "kjit", work, options.compilers)
    with ThreadPoolExecutor(options.jobs) as pool:
        outcomes = list(pool.map(benchmark.try_file, files))
    subprocess.run([benchmark.kjit, "daemon", "stop"], env=benchmark.environment, check=False)
    print(summarize(outcomes))
    return int(any(outcome.disagreement for outcome in outcomes))


if __name__ == "__main__":
    sys.exit(main())
