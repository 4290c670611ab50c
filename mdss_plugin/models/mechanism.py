"""The record of one variable's fitted mechanism."""

import math
from collections.abc import Mapping
from dataclasses import dataclass, field

import numpy as np

KINDS = ("mean", "noise", "weights")
#: Forms that fit about as well backwards: a line, and one effect per level or per combination of levels.
STRAIGHT_FORMS = ("linear", "levels", "logistic", "table")


@dataclass(frozen=True)
class Shift:
    """How a mechanism departs from its baseline in one domain."""

    domain: int
    kind: str  # "mean", "noise", "mean and noise", "cut" or "replaced"
    size: float  # in the baseline's noise standard deviations
    evidence: float  # log odds that this domain departs


@dataclass(frozen=True)
class Change:
    """Whether and how a mechanism differs between domains."""

    evidence: float = -math.inf  # log odds that it does
    kinds: tuple[str, ...] = ()  # those of `KINDS` that differ, if any does
    sparse: bool = False  # whether some domains keep one baseline exactly, while the others depart
    #: By parameter, in the data's units: an array (3, domains) of estimates, lower and upper bounds.
    estimates: Mapping[str, np.ndarray] = field(default_factory=dict)
    shifts: tuple[Shift, ...] = ()
    absent: tuple[tuple[int, int], ...] = ()  # (domain, parent): the parent has no effect there


@dataclass(frozen=True)
class Mechanism:
    """`forms`, `strengths` and `gains` have one entry per parent."""

    forms: tuple[str, ...]  # "linear", or the name of what else the parent's effect is
    strengths: np.ndarray  # partial correlations, from 0 to 1
    gains: np.ndarray  # what each parent adds to stage 1's score, given the others
    change: Change = Change()

    @property
    def changes(self) -> bool:
        return self.change.evidence > 0

    @property
    def is_linear(self) -> bool:
        return all(form in STRAIGHT_FORMS for form in self.forms)
