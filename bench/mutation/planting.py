"""Writes mutated copies of the shipped kernels, and the sweep files that run them."""

import json
import re
from pathlib import Path

from catalog import FOLDER, BenchmarkError, Mutant, Subject

KERNELS = FOLDER.parent.parent / "kernel_sources"
TIMEOUT_SECONDS = 3


def read_with_headers(file: str) -> dict[str, str]:
    """The texts of a shipped source and of the headers that it includes, by relative path."""
    texts: dict[str, str] = {}
    waiting = [KERNELS / file]
    while waiting:
        path = waiting.pop().resolve()
        name = str(path.relative_to(KERNELS))
        if name not in texts:
            texts[name] = path.read_text()
            headers = re.findall(r'^#include "(.+)"', texts[name], re.MULTILINE)
            waiting += [path.parent / header for header in headers]
    return texts


def mutate(texts: dict[str, str], mutant: Mutant) -> dict[str, str]:
    if mutant.file not in texts:
        raise BenchmarkError(f"{mutant.name}: the kernel does not include {mutant.file}")
    text = texts[mutant.file]
    for old, new in mutant.edits:
        if (count := text.count(old)) != 1:
            raise BenchmarkError(
                f"{mutant.name}: {mutant.file} must contain {old!r} once, but has it {count} times"
            )
        text = text.replace(old, new)
    return texts | {mutant.file: f"{mutant.preamble}\n{text}"}


def verify_edits(subject: Subject) -> None:
    texts = read_with_headers(subject.source)
    for mutant in subject.mutants:
        mutate(texts, mutant)


def quoted(text: str | Path) -> str:
    return json.dumps(str(text), ensure_ascii=False)


def kernel_table(name: str, source: Path) -> str:
    return f'[[kernel]]\nextends = "subject"\nname = {quoted(name)}\nsource = {quoted(source)}\n'


def write_sweep(subject: Subject, backend: str, folder: Path) -> Path:
    """A sweep of the unmutated kernel, under the subject's name, and of each of its mutants.

    Each mutant is a [[kernel]] of its own, so any that passes its first check is a finalist.
    """
    included = FOLDER / "sweeps" / f"{subject.name}.toml"
    tables = [
        f"include = {quoted(included)}\ntimeout = {TIMEOUT_SECONDS}\n",
        kernel_table(subject.name, KERNELS / subject.source),
    ]
    texts = read_with_headers(subject.source)
    for number, mutant in enumerate(subject.mutants):
        if not mutant.shows_on(backend):
            continue
        copy = folder / f"{subject.name}-{number}"
        for name, text in mutate(texts, mutant).items():
            (copy / name).parent.mkdir(parents=True, exist_ok=True)
            (copy / name).write_text(text)
        tables.append(kernel_table(mutant.name, copy / subject.source))
    path = folder / f"{subject.name}.toml"
    path.write_text("\n".join(tables))
    return path
