"""Fit every mechanism of a graph once, and keep what the result's tables need of the rows."""

from collections.abc import Iterator
from dataclasses import replace

import numpy as np

from ...constants import JITTER, RESIDUAL_ROWS, WEAK_WEIGHT_SD
from ...data.dataset import Dataset
from ...data.samples import as_pseudo_data, sample_of
from ...method.pipeline import Finding
from ...progress import progress_bar
from ...scores.mechanism import Change
from ...time.fitting import with_times_as_domains
from .disclosure import rows_to_hide, without_rows
from .fitting import Fit, Specification
from .mechanism import FittedMechanism
from .model import StructuralModel
from .specs import Specifications
from .variable import Term


def fits_of(finding: Finding) -> Iterator[Fit]:
    """In causal order, and one at a time, since each holds a copy of its rows."""
    specs = Specifications(finding, finding.study.model.with_context)
    hidden = rows_to_hide(specs)
    if hidden.any():
        specs = Specifications(finding, without_rows(specs.dataset, hidden))
    weak_sd = max(WEAK_WEIGHT_SD, finding.study.options.min_strength)
    dataset, variables = specs.dataset, specs.variables
    plain = not (dataset.gaps or dataset.sampling or dataset.time_order) and dataset.rows > 2 * RESIDUAL_ROWS
    plain = plain and (sample_of(dataset).counts >= np.minimum(dataset.counts, 5 * dataset.size)).all()
    condensed = _condensed(dataset) if plain else dataset
    for spec in progress_bar(finding.study.options.progress, "Fitting", "variables", specs.specs):
        straight = dataset.column(spec.child).power == 1 and not any(term.curved for term in spec.terms)
        by_moments = straight and dataset.continuous[[spec.child, *(t.variable for t in spec.terms)]].all()
        yield Fit(condensed if by_moments else dataset, variables, spec, weak_sd)


def _condensed(dataset: Dataset) -> Dataset:
    """The sample, moved a little so that it has all rows' means and covariances. Lines fit the same on it."""
    sample, values = sample_of(dataset), sample_of(dataset).values.copy()
    for block, few in zip(dataset.blocks, sample.blocks, strict=True):
        whole, part = dataset.values[:, block], values[:, few]
        if whole.shape != part.shape:
            stretch = _power(whole, 0.5) @ _power(part, -0.5)
            part[:] = whole.mean(axis=1, keepdims=True) + stretch @ (part - part.mean(axis=1, keepdims=True))
    return as_pseudo_data(
        replace(sample, values=values), (dataset.counts / sample.counts).repeat(sample.counts)
    )


def _power(columns: np.ndarray, exponent: float) -> np.ndarray:
    """Of their covariance, in the directions in which they vary."""
    variances, axes = np.linalg.eigh(np.atleast_2d(np.cov(columns, bias=True)))
    return (
        axes[:, variances > JITTER]
        * variances[variances > JITTER] ** exponent
        @ axes[:, variances > JITTER].T
    )


def model_of(mechanisms: list[FittedMechanism], dataset: Dataset) -> StructuralModel:
    totals = np.bincount(dataset.domain_of_row, dataset.sampling.weights)
    return StructuralModel(
        mechanisms[0].variables if mechanisms else [],
        {mechanism.child: mechanism for mechanism in mechanisms},
        totals / totals.sum(),
        dataset.totals / dataset.inflation.covariance,
        [(dataset.described[c], each) for c, each in dataset.traits.items() if c < len(dataset.names)],
        dataset.copies,
    )


def between_times(fit: Fit, change: Change) -> Fit:
    """A panel's mechanism with the times as its domains, which then need no means of their own as terms."""
    wide = fit.dataset
    kept = [t.variable for t in fit.spec.terms if not t.weak and wide.column(t.variable).role != "shared"]
    turned = with_times_as_domains(wide, family := [*kept, fit.spec.child])
    variables = [
        replace(fit.variables[family[column]], centre=centre, scale=scale)
        for column, centre, scale in zip(turned.columns, turned.centres, turned.scales, strict=True)
    ]
    *parents, child = np.argsort(turned.columns).tolist()
    return Fit(turned, variables, Specification(child, tuple(map(Term, parents)), change), WEAK_WEIGHT_SD)
