"""The terms of one equation, and what the search found about its change between domains."""

from dataclasses import dataclass

from ...scores.mechanism import Change
from .variable import Term


@dataclass(frozen=True)
class Specification:
    child: int
    terms: tuple[Term, ...]
    change: Change
    clock: int | None = None  # the variable in which each domain has a slope of its own
    products: tuple[tuple[int, int], ...] = ()  # the places of terms that interact

    def changes(self, kind: str) -> bool:
        return self.change.evidence > 0 and kind in self.change.kinds

    @property
    def cut(self) -> list[int]:
        """The domains in which the search found that the child does not depend on its parents.

        There are none unless the weights change, nor if all domains have their own parameters (not `sparse`)
        and some have other weights ("replaced"): weights near 0 are then no sign of an experiment.
        """
        shifts = self.change.shifts
        differ_everywhere = not self.change.sparse and any(shift.kind == "replaced" for shift in shifts)
        if differ_everywhere or not self.changes("weights"):
            return []
        return [shift.domain for shift in shifts if shift.kind == "cut"]

    @property
    def weights_vary(self) -> bool:
        """Whether the weights differ between domains, other than by being 0 ("cut") in a few of them."""
        kinds = {shift.kind for shift in self.change.shifts} & {"cut", "replaced"}
        return self.changes("weights") and not (self.change.sparse and kinds == {"cut"})
