"""Fit every mechanism of a graph once, and keep what the result's tables need of the rows."""

from collections.abc import Iterator
from dataclasses import replace

import numpy as np

from ...constants import RESIDUAL_ROWS, WEAK_WEIGHT_SD
from ...data.dataset import Dataset
from ...data.samples import as_pseudo_data, sample_of, with_moments
from ...hidden.model import latents_of
from ...method.pipeline import Finding
from ...progress import progress_bar
from ...scores.mechanism import Change
from ...time.changes import with_times_as_domains
from .bounds import has_bound
from .disclosure import rows_to_hide, without_rows
from .fitting import Fit
from .mechanism import FittedMechanism
from .model import StructuralModel
from .selection import TermSelection
from .specification import Specification
from .variable import Term

#: A domain's sample can be given all its rows' covariances if it has so many rows for each variable.
ROWS_PER_VARIABLE = 5


def fits_of(finding: Finding) -> Iterator[Fit]:
    """Yield each variable's fitted equation in causal order, leaving out rows that the fit would reveal."""
    options = finding.study.options
    searched = latents_of(finding.study.model).dataset
    selection = TermSelection(finding, searched.with_context or searched)
    hidden = rows_to_hide(selection)
    if hidden.any():
        selection = TermSelection(finding, without_rows(selection.dataset, hidden))
    dataset = selection.dataset
    condensed = _condensed(dataset) if _can_be_condensed(dataset) else dataset
    weak_sd = max(WEAK_WEIGHT_SD, options.min_strength)
    for spec in progress_bar(options.progress, "Fitting", "variables", selection.specs):
        is_condensed = condensed is not dataset and _is_linear(dataset, spec)
        yield Fit(condensed if is_condensed else dataset, selection.variables, spec, weak_sd)


def _is_linear(dataset: Dataset, spec: Specification) -> bool:
    """Whether means and covariances fix the equation: lines between untransformed numbers, with no bound."""
    members = [spec.child, *(term.variable for term in spec.terms)]
    if spec.products or any(term.curved for term in spec.terms) or not dataset.continuous[members].all():
        return False
    return dataset.column(spec.child).power == 1 and not has_bound(sample_of(dataset).unscaled(spec.child))


def _can_be_condensed(dataset: Dataset) -> bool:
    """Whether a subsample may stand in for the rows, which must be complete, unweighted and independent.

    They must number over ``2 RESIDUAL_ROWS``. The subsample must hold, of each domain, all its rows or
    `ROWS_PER_VARIABLE` for each variable.
    """
    if dataset.gaps or dataset.sampling or dataset.time_order or dataset.rows <= 2 * RESIDUAL_ROWS:
        return False
    needed = np.minimum(dataset.counts, ROWS_PER_VARIABLE * dataset.size)
    return bool((sample_of(dataset).counts >= needed).all())


def _condensed(dataset: Dataset) -> Dataset:
    """A weighted subsample, transformed to have each domain's mean and covariance over all its rows."""
    sample = sample_of(dataset)
    values = sample.values.copy()
    for all_rows, sampled_rows in zip(dataset.blocks, sample.blocks, strict=True):
        whole, part = dataset.values[:, all_rows], values[:, sampled_rows]
        if whole.shape != part.shape:
            covariance = np.atleast_2d(np.cov(whole, bias=True))
            values[:, sampled_rows] = with_moments(
                part, np.ones(part.shape[1]), whole.mean(axis=1), covariance
            )
    frequencies = (dataset.counts / sample.counts).repeat(sample.counts)
    return as_pseudo_data(replace(sample, values=values), frequencies)


def model_of(mechanisms: list[FittedMechanism], dataset: Dataset) -> StructuralModel:
    """Join the `mechanisms`, in causal order, with the domains' sizes and the columns that have none."""
    totals = np.bincount(dataset.domain_of_row, dataset.sampling.weights)
    traits = [
        (dataset.described[position], by_domain)
        for position, by_domain in dataset.traits.items()
        if position < len(dataset.names)
    ]
    return StructuralModel(
        variables=mechanisms[0].variables if mechanisms else [],
        mechanisms={mechanism.child: mechanism for mechanism in mechanisms},
        shares=totals / totals.sum(),
        rows=dataset.totals / dataset.inflation.covariance,
        traits=traits,
        copies=dataset.copies,
    )


def between_times(fit: Fit, change: Change) -> Fit:
    """Refit a panel's equation on its graph parents, as straight lines, with one intercept per time."""
    parents = [
        term.variable
        for term in fit.spec.terms
        if not term.weak and fit.dataset.column(term.variable).role != "shared"
    ]
    family = [*parents, fit.spec.child]
    by_time = with_times_as_domains(fit.dataset, family)
    variables = [
        replace(fit.variables[family[column]], centre=centre, scale=scale)
        for column, centre, scale in zip(by_time.columns, by_time.centres, by_time.scales, strict=True)
    ]
    *parents, child = np.argsort(by_time.columns).tolist()
    return Fit(by_time, variables, Specification(child, tuple(map(Term, parents)), change), WEAK_WEIGHT_SD)
