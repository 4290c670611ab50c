"""Fit a mechanism on the rows in which the child and all its parents were observed."""

from dataclasses import replace
from typing import TYPE_CHECKING

import numpy as np

from ..constants import LEAST_ROWS_TOGETHER
from ..data.dataset import Dataset
from ..data.samples import subset
from ..graphs import Parents
from .mechanism import Change, Mechanism

if TYPE_CHECKING:
    from .model import Model


def fit_family(model: "Model", family: Dataset) -> Mechanism:
    """Fit the last column of `family` on the others."""
    *parents, child = np.argsort(family.columns).tolist()
    return model.on(family).mechanism(child, tuple(sorted(parents)))


def fit_on_rows(model: "Model", child: int, parents: Parents, rows: np.ndarray) -> Mechanism:
    """Where those rows are too few, the filled cells stand in, and no change is claimed."""
    dataset, family = model.dataset, [*parents, child]
    enough = len(rows) >= LEAST_ROWS_TOGETHER * len(family)
    part = subset(dataset, rows, family) if enough else dataset
    if not enough or part.size < len(family):
        return replace(model.fit(child, parents), change=Change())
    places = np.argsort(part.columns).tolist()[:-1]  # of the parents in `part`
    mechanism = fit_family(model, part)

    ranks = np.argsort(np.argsort(places)).astype(int)
    domains = [dataset.labels.index(label) for label in part.labels] if mechanism.changes else []
    shifts = tuple(
        replace(shift, domain=domains[shift.domain]) for shift in mechanism.change.shifts if domains
    )
    change = replace(mechanism.change, shifts=shifts)
    return Mechanism(
        tuple(mechanism.forms[rank] for rank in ranks),
        mechanism.strengths[ranks],
        mechanism.gains[ranks],
        change,
    )
