"""How likely each row was to get each of two values of the cause, and the rows where both were."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from ...data.columns import FEW_VALUES
from .design import Design
from .inference import UndeterminedError
from .regression import Regression
from .sample import Key, Question, Sample

#: A row lacks overlap if one value is this much rarer for it than for all rows: a propensity of 2% where
#: the arms are equal. No inverse weight goes beyond that, since one row would then decide.
LEAST_PROPENSITY = 0.04
#: Up to this share of such rows, the regression carries the effect over to them.
MOST_THIN_SHARE = 0.1
#: Past that, only the rows above this are kept: the 0.1 to 0.9 of Crump and others (Biometrika 96, 2009).
KEPT_PROPENSITY = 0.2
#: Fewer rows with either value give no usable variance.
LEAST_ARM_ROWS = 2
#: So many of each lie near a sharp cut by chance, and show no overlap.
LEAST_OVERLAP_ROWS = 15
NO_OVERLAP = (
    "those with the two values of the cause do not overlap. They share no domain, or hardly any values of "
    "what is adjusted for"
)


class Overlap(NamedTuple):
    rows: np.ndarray  # the places of those that are kept
    weightings: list[np.ndarray]  # for each value, on those rows: inverse propensities that add up to 1
    reason: str  # why others are not


def has_arms(question: Question, sample: Sample) -> bool:
    """Whether the two values are levels, or among a few numbers that the rows have."""
    if not question.values:
        return False
    found = np.unique(sample.values[question.cause])
    few = len(found) <= FEW_VALUES and np.isin(question.values, found).all()
    return bool(few or sample.columns[question.cause].is_discrete)


def overlap(question: Question, sample: Sample, covariates: Sequence[Key]) -> Overlap:
    """Keep the groups that have both values and, where many rows could have had only one, the others."""
    assert question.values
    arms = np.array([sample.values[question.cause] == value for value in question.values])
    rows, reason = _in_groups_with_both(arms, sample.groups, np.arange(len(sample))), ""
    if len(rows) < len(sample):
        reason = "The other domains lack one of the two values."
    ratios = _relative_propensities(sample.take(rows), arms[:, rows], covariates)
    while np.average(ratios.min(axis=0) < LEAST_PROPENSITY, weights=sample.weights[rows]) > MOST_THIN_SHARE:
        rows = _in_groups_with_both(arms, sample.groups, rows[ratios.min(axis=0) >= KEPT_PROPENSITY])
        if arms[:, rows].sum(axis=1).min() < LEAST_OVERLAP_ROWS:
            raise UndeterminedError(NO_OVERLAP)
        ratios = _relative_propensities(sample.take(rows), arms[:, rows], covariates)
        reason = "The two hardly overlap: in the other rows, what is adjusted for all but fixes the cause."
    inverse = arms[:, rows] * sample.weights[rows] / np.maximum(ratios, LEAST_PROPENSITY)
    return Overlap(rows, list(inverse / inverse.sum(axis=1, keepdims=True)), reason)


def _in_groups_with_both(arms: np.ndarray, groups: np.ndarray, rows: np.ndarray) -> np.ndarray:
    has_both = np.all([np.bincount(groups[rows], arm[rows]) > 0 for arm in arms], axis=0)
    rows = rows[has_both[groups[rows]]]
    if arms[:, rows].sum(axis=1).min() < LEAST_ARM_ROWS:
        raise UndeterminedError(NO_OVERLAP)
    return rows


def _relative_propensities(sample: Sample, arms: np.ndarray, covariates: Sequence[Key]) -> np.ndarray:
    """(2, rows): each value's probability by a logit, over its share of all rows."""
    design = Design(sample, None, covariates, "logit", products=False)

    def chance(arm: np.ndarray) -> np.ndarray:
        if not covariates:
            return arm - sample.within(arm * 1.0)
        return Regression(design.matrix, design.shrinking_lines(), arm * 1.0, sample, "logit").fitted

    high = chance(arms[1])
    low = 1 - high if arms.any(axis=0).all() else chance(arms[0])
    return np.array([low, high]) / np.average(arms, axis=1, weights=sample.weights)[:, None]
