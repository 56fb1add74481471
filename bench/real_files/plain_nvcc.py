"""Compiles a file with nvcc alone, to learn whether it is valid and what kernels it holds."""

import re
import subprocess
import sysconfig
import tempfile
from dataclasses import dataclass, field
from pathlib import Path

from corpus import KernelFile

ARCH = "sm_90a"
TIME_LIMIT_S = 240


@dataclass
class Expected:
    refusal: str = ""  # why the file cannot be in the comparison
    entry: str = ""
    parameter_bytes: list[int] = field(default_factory=list)
    shared_bytes: int = 0


def entry_of(lowered_name: str) -> str:
    """The expression that names a kernel: its demangled name without type and parameters."""
    name = subprocess.check_output(["c++filt", lowered_name], text=True).strip()
    name = re.sub(r"\(anonymous namespace\)::|_INTERNAL_\w+::", "", name).removeprefix("void ")
    depth = 0
    for at, character in enumerate(name):
        depth += (character == "<") - (character == ">")
        if character == "(" and depth == 0:
            return name[:at]
    return name


def parameter_bytes(declarations: str) -> list[int]:
    found = re.findall(r"\.[bsuf](\d+)\s[^,\[]*(?:\[(\d+)\])?", declarations)
    return [int(bits) // 8 * int(count or 1) for bits, count in found]


def first_own_kernel(file: KernelFile, ptx: str, log: str) -> Expected:
    text = file.path.read_text(errors="replace")
    kernels = re.findall(r"\.entry (\S+?)\(([^)]*)\)", ptx)
    entries = [entry_of(lowered_name) for lowered_name, _ in kernels]
    for entry, (lowered_name, parameters) in zip(entries, kernels, strict=True):
        name = entry.split("<")[0].split("::")[-1]
        definitions = re.findall(rf"__global__[^;{{]*\b{re.escape(name)}\([^;{{]*{{", text)
        is_overloaded = entries.count(entry) > 1 or ("<" not in entry and len(definitions) > 1)
        can_be_named = not is_overloaded and not re.search(r"[{$]|\)::", entry)
        if can_be_named and re.search(rf"\b{re.escape(name)}\b", text):
            usage = log.split(f"entry function '{lowered_name}'")[1].split("Compiling entry")[0]
            shared = re.search(r"(\d+) bytes smem", usage)
            return Expected("", entry, parameter_bytes(parameters), int(shared[1]) if shared else 0)
    return Expected("it instantiates no kernel of its own that can be named")


def compile_plainly(file: KernelFile, torch_include: Path) -> Expected:
    includes = [torch_include, torch_include / "torch/csrc/api/include"]
    includes.append(Path(sysconfig.get_paths()["include"]))
    command = ["nvcc", "-cubin", f"-arch={ARCH}", "-std=c++20", "--expt-relaxed-constexpr"]
    command += ["--extended-lambda", "-Xptxas=-v", "--keep", *file.flags]
    command += [*(f"-I{folder}" for folder in includes), str(file.path)]
    with tempfile.TemporaryDirectory() as folder:
        run = subprocess.run(
            ["timeout", str(TIME_LIMIT_S), *command], cwd=folder, capture_output=True, text=True
        )
        if run.returncode != 0:
            errors = [line for line in run.stderr.splitlines() if "error" in line]
            return Expected(errors[0] if errors else f"nvcc exited with {run.returncode}")
        return first_own_kernel(file, next(Path(folder).glob("*.ptx")).read_text(), run.stderr)
