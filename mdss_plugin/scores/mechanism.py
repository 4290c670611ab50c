"""The record of one variable's fitted mechanism."""

import math
from collections.abc import Mapping
from dataclasses import dataclass, field

import numpy as np

from ..data.dataset import Dataset

KINDS = ("mean", "noise", "weights")
#: Forms that fit about as well backwards: a line, and one effect per level or per combination of levels.
STRAIGHT_FORMS = ("linear", "levels", "logistic", "log-linear", "table")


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
    shifts: tuple[Shift, ...] = ()


@dataclass(frozen=True)
class Lagged:
    """A cause some steps back, which may be the variable itself."""

    cause: int
    lag: int
    strength: float


@dataclass(frozen=True)
class Mechanism:
    """`forms`, `strengths` and `gains` have one entry per parent."""

    forms: tuple[str, ...]  # "linear", or the name of what else the parent's effect is
    strengths: np.ndarray  # partial correlations, from 0 to 1
    gains: np.ndarray  # what each parent adds to stage 1's score, given the others
    change: Change = Change()
    lagged: tuple[Lagged, ...] = ()
    by_time: Change = Change()  # in a panel: with the times as the domains
    context: Mapping[int, str] = field(
        default_factory=dict
    )  # the form of each term from `Dataset.with_context`
    remembers: bool = False  # whether it depends on the past, a trend or a cycle

    @property
    def changes(self) -> bool:
        return self.change.evidence > 0


@dataclass(frozen=True)
class Noise:
    """Functions of what a mechanism leaves unexplained. Under the model nothing earlier predicts them."""

    rows: np.ndarray  # of `samples.sample_of`
    groups: np.ndarray  # (rows,): each has a fitted mean of its own
    values: np.ndarray  # (functions, rows)
    variances: np.ndarray  # of `values` under the model, in a shape that broadcasts to theirs
    standardised: np.ndarray | None = None  # (rows,): the noise itself, where it is taken as Gaussian


def lagged_by_column(
    dataset: Dataset, mechanisms: list[Mechanism], lags: int
) -> dict[tuple[int, int, int], Lagged]:
    """The causes up to `lags` steps back, keyed by (cause, effect, lag) in the user's column positions."""
    columns = dataset.columns.tolist()
    return {
        (columns[cause.cause], effect, cause.lag): cause
        for effect, mechanism in zip(columns, mechanisms, strict=True)
        for cause in mechanism.lagged
        if cause.lag <= lags
    }
