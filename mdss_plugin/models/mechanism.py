"""The record of one variable's fitted mechanism."""

import math
from collections.abc import Mapping
from dataclasses import dataclass, field

import numpy as np

KINDS = ("mean", "noise", "weights")


@dataclass(frozen=True)
class Mechanism:
    """`forms` and `strengths` have one entry per parent."""

    forms: tuple[str, ...]  # "linear", or the name of what else the parent's effect is
    strengths: np.ndarray  # partial correlations, from 0 to 1
    evidence: float = -math.inf  # log odds that it differs between domains
    kinds: tuple[str, ...] = ()  # those of `KINDS` that differ, if any does
    #: By parameter, in the data's units: an array (3, domains) of estimates, lower and upper bounds.
    estimates: Mapping[str, np.ndarray] = field(default_factory=dict)

    @property
    def changes(self) -> bool:
        return self.evidence > 0

    @property
    def is_linear(self) -> bool:
        return all(form == "linear" for form in self.forms)
