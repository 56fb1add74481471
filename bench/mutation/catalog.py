"""Reads the tables in mutants/, and adds the mutants that general rules make.

mutants/NAME.toml lists the bugs to plant in the kernel that sweeps/NAME.toml launches. Its keys:

    source           the kernel's source, relative to kernel_sources/
    needs_gpu        true if the kernel is not run on the host back end
    first_statement  the start of the kernel's body, where the general rules insert their code
    stops_after      for each of these numbers, a mutant works for only that many launches
    [[mutant]]
      kind, bug      one of KINDS, and what is wrong in a few words
      file           the file to edit, if it is not `source`
      old, new       the text to replace, which must occur exactly once, and its replacement; or
                     two lists, for several edits
      preamble       text to put at the top of the file
      only, because  the one back end on which the bug shows, and why the other hides it

The mutants are model-labelled: each was judged from the code to give a wrong result at its sweep's
sizes, or to damage memory, and kjit's verdict plays no part in that. If one turns out to be
harmless, change the sizes or remove it.
"""

import tomllib
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

FOLDER = Path(__file__).resolve().parent
BACKENDS = ["host", "cuda"]
KINDS = [
    "off by one",
    "missing guard",
    "read past the end",
    "write past the end",
    "misaligned access",
    "dropped tail",
    "swapped index",
    "wrong stride",
    "missing barrier",
    "missing shuffle step",
    "non-atomic update",
    "stale scratch",
    "counter not reset",
    "unwritten shared memory",
    "uninitialised accumulator",
    "adds to the output",
    "changed input",
    "skipped work",
    "does nothing",
    "stops after some launches",
    "skips a finished output",
    "constant output",
    "lower precision",
    "wrong sign",
    "wrong constant",
    "wrong operator",
]

# Each thread counts its own launches, so the count needs no synchronisation.
LAUNCH_COUNTER = """\
__device__ unsigned launches_by_thread[1 << 15];
__device__ inline unsigned count_launch() {
  const unsigned block = (blockIdx.z * gridDim.y + blockIdx.y) * gridDim.x + blockIdx.x;
  return ++launches_by_thread[block * blockDim.x + threadIdx.x];
}
"""


class BenchmarkError(Exception):
    """The benchmark itself is broken, so its counts would mean nothing."""


@dataclass(frozen=True)
class Mutant:
    subject: str
    kind: str
    bug: str
    file: str
    edits: tuple[tuple[str, str], ...]
    preamble: str = ""
    only: str = ""
    because: str = ""

    @property
    def name(self) -> str:
        return f"{self.subject}: {self.bug}"

    def shows_on(self, backend: str) -> bool:
        return self.only in ("", backend)


@dataclass(frozen=True)
class Subject:
    """A shipped kernel at one size, and its mutants."""

    name: str
    source: str
    needs_gpu: bool
    mutants: list[Mutant]


def listed_mutant(subject: str, source: str, entry: dict[str, Any]) -> Mutant:
    fields = {"file": source} | entry
    old, new = fields.pop("old"), fields.pop("new")
    edits = ((old, new),) if isinstance(old, str) else tuple(zip(old, new, strict=True))
    mutant = Mutant(subject=subject, edits=edits, **fields)
    if mutant.kind not in KINDS:
        raise BenchmarkError(f"{mutant.name}: unknown kind '{mutant.kind}'")
    if mutant.only and (mutant.only not in BACKENDS or not mutant.because):
        raise BenchmarkError(f"{mutant.name}: `only` must name a back end, and needs `because`")
    return mutant


def general_mutants(subject: str, table: dict[str, Any]) -> list[Mutant]:
    """The bugs that any kernel can have: each returns early, on some condition."""
    if "first_statement" not in table:
        return []
    first = table["first_statement"]

    def returning(kind: str, bug: str, condition: str, preamble: str = "") -> Mutant:
        edit = (first, f"if ({condition}) return;\n  {first}")
        return Mutant(subject, kind, bug, table["source"], (edit,), preamble)

    return [
        returning("does nothing", "returns at once", "true"),
        returning("dropped tail", "the last block is idle", "blockIdx.x == gridDim.x - 1"),
    ] + [
        returning(
            "stops after some launches",
            f"stops after launch {count}",
            f"count_launch() > {count}",
            LAUNCH_COUNTER,
        )
        for count in table["stops_after"]
    ]


def read_subject(path: Path) -> Subject:
    table = tomllib.loads(path.read_text())
    mutants = [listed_mutant(path.stem, table["source"], entry) for entry in table["mutant"]]
    mutants += general_mutants(path.stem, table)
    if len({mutant.name for mutant in mutants}) < len(mutants):
        raise BenchmarkError(f"{path}: two mutants have the same `bug`")
    return Subject(path.stem, table["source"], table.get("needs_gpu", False), mutants)


def read_subjects() -> list[Subject]:
    return [read_subject(path) for path in sorted((FOLDER / "mutants").glob("*.toml"))]


def one_of_each_kind(subjects: list[Subject], backend: str) -> list[Subject]:
    """The first mutant of each kind that shows on the back end, in the subjects that have any."""
    first: dict[str, Mutant] = {}
    for subject in subjects:
        for mutant in subject.mutants:
            if mutant.shows_on(backend):
                first.setdefault(mutant.kind, mutant)
    return [
        replace(subject, mutants=chosen)
        for subject in subjects
        if (chosen := [mutant for mutant in subject.mutants if mutant in first.values()])
    ]
