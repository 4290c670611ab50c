"""How likely each row was to get each of two values of the cause, and the rows where both were likely."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from ...data.columns import FEW_VALUES
from ...groups import group_means
from . import notes
from .design import Design
from .inference import UndeterminedError
from .regression import Regression
from .sample import Key, Question, Sample

#: A row lacks overlap if its propensity for one value is under this share of that value's overall frequency:
#: 2% where the arms are equal. No inverse weight goes beyond that, since one row would then decide.
LEAST_PROPENSITY = 0.04
#: Up to this share of such rows, the regression carries the effect over to them.
MOST_SHARE_WITHOUT_OVERLAP = 0.1
#: Past that, only the rows above this are kept: the 0.1 to 0.9 of Crump and others (Biometrika 96, 2009).
KEPT_PROPENSITY = 0.2
#: Fewer rows with either value give no usable variance.
LEAST_ARM_ROWS = 2
#: So many of each lie near a sharp cut by chance, and show no overlap.
LEAST_OVERLAP_ROWS = 15


class Overlap(NamedTuple):
    rows: np.ndarray  # the positions of the rows that are kept
    arm_weights: np.ndarray  # (2, kept rows): see `Sample.arm_weights`
    trimmed: bool  # rows were left out for their propensity, and not only with their group


def has_arms(question: Question, sample: Sample) -> bool:
    """Whether the question compares two values of the cause that can be treated as the arms of a trial.

    `question.values` must give the pair. Then it holds for any discrete cause, and for a numeric one with at
    most `FEW_VALUES` distinct values in the sample, among which are both of the pair.
    """
    if not question.values:
        return False
    if sample.columns[question.cause].is_discrete:
        return True
    observed = np.unique(sample.values[question.cause])
    return bool(len(observed) <= FEW_VALUES and np.isin(question.values, observed).all())


def overlap(question: Question, sample: Sample, covariates: Sequence[Key]) -> Overlap:
    """The rows in which both values of the cause are possible, with their inverse-propensity weights.

    The two values are `question.values`. Groups (domains) that lack either are left out. A propensity here is
    ``P(value | covariates, group) / P(value)``. While rows with over `MOST_SHARE_WITHOUT_OVERLAP` of the
    weight have either one under `LEAST_PROPENSITY`, the rows with either under `KEPT_PROPENSITY` are dropped
    and the model is refitted. It raises if that leaves a value under `LEAST_OVERLAP_ROWS` rows.

    Returns the kept rows' positions, their weights (2, kept rows), and whether any were dropped for a low
    propensity. A weight is the sampling weight over the propensity, floored at `LEAST_PROPENSITY`, in the
    rows with that value, and 0 elsewhere. They add up to 1 for each value.
    """
    assert question.values
    arms = np.array([sample.values[question.cause] == value for value in question.values])  # (2, rows)
    rows = _in_groups_with_both(arms, sample.groups, np.arange(len(sample)))
    trimmed = False
    while True:  # `KEPT_PROPENSITY` exceeds `LEAST_PROPENSITY`, so each pass that goes on drops rows
        propensities = _relative_propensities(sample.take(rows), arms[:, rows], covariates)
        rarer = propensities.min(axis=0)
        if np.average(rarer < LEAST_PROPENSITY, weights=sample.weights[rows]) <= MOST_SHARE_WITHOUT_OVERLAP:
            break
        rows = _in_groups_with_both(arms, sample.groups, rows[rarer >= KEPT_PROPENSITY])
        trimmed = True
        if arms[:, rows].sum(axis=1).min() < LEAST_OVERLAP_ROWS:
            raise UndeterminedError(notes.NO_OVERLAP)
    weights = arms[:, rows] * sample.weights[rows] / np.maximum(propensities, LEAST_PROPENSITY)
    return Overlap(rows, weights / weights.sum(axis=1, keepdims=True), trimmed)


def _in_groups_with_both(arms: np.ndarray, groups: np.ndarray, rows: np.ndarray) -> np.ndarray:
    """Those `rows` (positions) whose group has both values of the cause, which `arms` (2, all rows) marks.

    `groups` (all rows,) are codes of domains, and only the given `rows` count towards having a value. It
    raises `UndeterminedError` if either value is left with under `LEAST_ARM_ROWS` rows.
    """
    has_both = np.all([np.bincount(groups[rows], arm[rows]) > 0 for arm in arms], axis=0)
    rows = rows[has_both[groups[rows]]]
    if arms[:, rows].sum(axis=1).min() < LEAST_ARM_ROWS:
        raise UndeterminedError(notes.NO_OVERLAP)
    return rows


def _relative_propensities(sample: Sample, arms: np.ndarray, covariates: Sequence[Key]) -> np.ndarray:
    """(2, rows): P(value | covariates, group) / P(value), for the two values that `arms` (2, rows) marks.

    A group is a domain, and P(value) is the weighted share of the rows. Each value gets a propensity model of
    its own if the cause takes further values. Otherwise the first's probability is 1 less the second's.
    """
    second = _propensity(sample, arms[1], covariates)
    has_other_values = not arms.any(axis=0).all()
    first = _propensity(sample, arms[0], covariates) if has_other_values else 1 - second
    shares = np.average(arms, axis=1, weights=sample.weights)
    return np.array([first, second]) / shares[:, None]


def _propensity(sample: Sample, arm: np.ndarray, covariates: Sequence[Key]) -> np.ndarray:
    """P(`arm` | covariates, group) for each row, by an additive logit. Without covariates, the group's share.

    The linear terms are shrunk too. Otherwise many covariates would separate the arms of a small trial.
    """
    indicator = arm.astype(float)
    if not covariates:
        return group_means(indicator, sample.groups, sample.weights)
    design = Design(sample, None, covariates, "logit", products=False)
    return Regression(design.matrix, design.blocks_with_penalised_lines(), indicator, sample, "logit").fitted
