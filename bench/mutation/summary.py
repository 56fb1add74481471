"""The results of one run, as text and as JSON."""

from dataclasses import dataclass
from typing import Any

from catalog import KINDS, Mutant, Subject
from outcomes import Outcome


def row(label: str, outcomes: list[Outcome]) -> str:
    by_kjit = sum(outcome.caught_by_kjit for outcome in outcomes)
    verdicts = [outcome.caught_by_allclose for outcome in outcomes]
    by_allclose = "-" if None in verdicts else verdicts.count(True)
    return f"{label:28}{len(outcomes):8}{by_kjit:16}{by_allclose:>20}"


def describe(mutant: Mutant) -> dict[str, Any]:
    return {"kernel": mutant.subject, "kind": mutant.kind, "bug": mutant.bug}


@dataclass(frozen=True)
class Summary:
    backend: str
    outcomes: list[Outcome]
    needing_gpu: list[Subject]  # not run
    hidden: list[Mutant]  # not run, because this back end hides their bugs
    allclose_widenings: dict[str, int]  # by subject; empty if allclose was not run
    seconds: float

    @property
    def survivors(self) -> list[Mutant]:
        return [outcome.mutant for outcome in self.outcomes if not outcome.caught_by_kjit]

    def notes(self) -> list[str]:
        lines = []
        if self.needing_gpu:
            counts = (f"{subject.name} ({len(subject.mutants)})" for subject in self.needing_gpu)
            lines.append(f"Mutants not run, because their kernels need a GPU: {', '.join(counts)}")
        if self.hidden:
            lines.append(f"Mutants not run, because {self.backend} hides them: {len(self.hidden)}")
            lines += [f"  {mutant.name} ({mutant.because})" for mutant in self.hidden]
        if self.allclose_widenings:
            lines.append("allclose has the default tolerances of torch.testing.assert_close.")
        for name, widening in self.allclose_widenings.items():
            if widening > 1:
                lines.append(f"  They are {widening} times wider for {name}, so that it passes.")
        if self.survivors:
            lines.append(f"FAILED: kjit calls {len(self.survivors)} mutants ok and checked:")
            lines += [f"  {mutant.name} ({mutant.kind})" for mutant in self.survivors]
        return lines

    def as_text(self) -> str:
        lines = [*self.notes(), ""]
        lines.append(f"{'kind of bug':28}{'mutants':>8}{'caught by kjit':>16}  caught by allclose")
        for kind in KINDS:
            if of_kind := [outcome for outcome in self.outcomes if outcome.mutant.kind == kind]:
                lines.append(row(kind, of_kind))
        lines.append(row(f"total on {self.backend}, in {self.seconds:.0f} s", self.outcomes))
        return "\n".join(lines)

    def as_json(self) -> dict[str, Any]:
        return {
            "backend": self.backend,
            "seconds": self.seconds,
            "allclose_widenings": self.allclose_widenings,
            "mutants": [
                describe(outcome.mutant)
                | {
                    "status": outcome.status,
                    "message": outcome.message,
                    "caught_by_kjit": outcome.caught_by_kjit,
                    "caught_by_allclose": outcome.caught_by_allclose,
                }
                for outcome in self.outcomes
            ],
            "hidden": [describe(mutant) | {"because": mutant.because} for mutant in self.hidden],
            "needing_gpu": [
                describe(mutant) for subject in self.needing_gpu for mutant in subject.mutants
            ],
        }
