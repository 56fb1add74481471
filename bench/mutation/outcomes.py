"""Decides, from what kjit and bench_allclose report, which mutants each of them caught."""

from dataclasses import dataclass
from typing import Any

from catalog import BenchmarkError, Mutant, Subject

# Any other status, such as `compile_error`, means that the mutant never ran.
STATUSES_AFTER_RUNNING = ["ok", "wrong", "fault", "timeout"]
ALLCLOSE_WIDENINGS = [1, 10, 100, 1000, 10000]


@dataclass(frozen=True)
class Outcome:
    mutant: Mutant
    status: str
    message: str
    caught_by_kjit: bool
    caught_by_allclose: bool | None  # None if allclose was not run


def is_accepted(result: dict[str, Any]) -> bool:
    """A kernel that kjit makes right, by zeroing its scratch, is not accepted as it was written."""
    return bool(result["status"] == "ok" and result["checked"] and not result.get("zeroed"))


def parse_allclose(output: str) -> dict[str, float]:
    """Each kernel's largest error, as a multiple of allclose's tolerance."""
    rows = (line.split("\t") for line in output.splitlines())
    return {name: float(error) for name, error in rows}


def allclose_widening(subject: Subject, errors: dict[str, float]) -> int:
    """The power of ten by which allclose's tolerance must grow to pass the unmutated kernel.

    A test that fails the correct kernel would otherwise be credited with every mutant.
    """
    for widening in ALLCLOSE_WIDENINGS:
        if errors[subject.name] <= widening:
            return widening
    raise BenchmarkError(f"{subject.name}: the unmutated kernel fails allclose")


def judge(
    subject: Subject, backend: str, sweep: dict[str, Any], errors: dict[str, float] | None
) -> list[Outcome]:
    (problem,) = sweep["problems"]
    results = {result["kernel"]: result for result in problem["results"]}
    unmutated = results[subject.name]
    if not is_accepted(unmutated):
        raise BenchmarkError(
            f"{subject.name}: the unmutated kernel must be ok and checked, but has status "
            f"{unmutated['status']} and checked {unmutated['checked']}: {unmutated['message']}"
        )
    outcomes = []
    for mutant in subject.mutants:
        if not mutant.shows_on(backend):
            continue
        result = results[mutant.name]
        status, message = result["status"], result["message"]
        if status not in STATUSES_AFTER_RUNNING:
            raise BenchmarkError(f"{mutant.name}: {status}: {message}")
        by_allclose = errors[mutant.name] > allclose_widening(subject, errors) if errors else None
        outcomes.append(Outcome(mutant, status, message, not is_accepted(result), by_allclose))
    return outcomes
