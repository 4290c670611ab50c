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
    """Whether a weighted subsample may stand in for the rows of `dataset` in fitting linear equations.

    There must be no missing cells (`gaps`), no weights or clusters (`sampling`), no order in time, and over
    ``2 RESIDUAL_ROWS`` rows. The subsample must hold, of each domain, all its rows or at least
    `ROWS_PER_VARIABLE` for each variable, so that it can be given the domain's covariance.
    """
    if dataset.gaps or dataset.sampling or dataset.time_order or dataset.rows <= 2 * RESIDUAL_ROWS:
        return False
    # `counts` (domains,) are the rows of each domain, and `size` is the number of variables.
    needed = np.minimum(dataset.counts, ROWS_PER_VARIABLE * dataset.size)
    return bool((sample_of(dataset).counts >= needed).all())


def _condensed(dataset: Dataset) -> Dataset:
    """A weighted subsample, transformed to have each domain's mean and covariance over all its rows.

    The covariance has the divisor n. A domain that is sampled whole stays as it is. Each row gets the
    frequency weight ``domain's rows / domain's sampled rows``, so least squares gives the full data's result.
    `dataset` must pass `_can_be_condensed`: no missing cells or weights, and enough sampled rows.
    """
    sample = sample_of(dataset)
    # (variables, rows), with the rows grouped by domain. `blocks` has a slice of rows for each domain.
    values = sample.values.copy()
    for all_rows, sampled_rows in zip(dataset.blocks, sample.blocks, strict=True):
        whole, part = dataset.values[:, all_rows], values[:, sampled_rows]
        if whole.shape != part.shape:
            covariance = np.atleast_2d(np.cov(whole, bias=True))
            # The ones are equal weights for the sampled rows.
            values[:, sampled_rows] = with_moments(
                part, np.ones(part.shape[1]), whole.mean(axis=1), covariance
            )
    # `counts` (domains,) are the rows of each domain.
    frequencies = (dataset.counts / sample.counts).repeat(sample.counts)
    return as_pseudo_data(replace(sample, values=values), frequencies)


def model_of(mechanisms: list[FittedMechanism], dataset: Dataset) -> StructuralModel:
    """Assemble the structural model from the fitted equations `mechanisms`, which are in causal order.

    From `dataset` it takes each domain's fraction of the sampling weight (`shares`) and its size
    over the design effect of a slope (`rows`), both (domains,). It also takes the user's columns
    that have no equation: those constant within domains (`traits`), and exact linear functions of
    other columns (`copies`).
    """
    # Weights of None count each row once. `dataset.totals` are the sizes: rows, or their frequency weights.
    totals = np.bincount(dataset.domain_of_row, dataset.sampling.weights)
    # Pairs of a column and its values (domains,). Positions after the user's `names` are added columns.
    traits = [
        (dataset.described[position], by_domain)
        for position, by_domain in dataset.traits.items()
        if position < len(dataset.names)
    ]
    design_effect = dataset.inflation.covariance  # the factor on the variance of a covariance, so of a slope
    return StructuralModel(
        # Every equation holds the same list of all variables.
        variables=mechanisms[0].variables if mechanisms else [],
        mechanisms={mechanism.child: mechanism for mechanism in mechanisms},
        shares=totals / totals.sum(),
        rows=dataset.totals / design_effect,
        traits=traits,
        copies=dataset.copies,
    )


def between_times(fit: Fit, change: Change) -> Fit:
    """Refit a panel's equation with an intercept for each time, by treating the times as the domains.

    `with_times_as_domains` first centres the numeric columns within units. The regressors are the child's
    parents, each as a straight term, with no products. Left out are `weak` terms, which are not edges of
    the graph, and those of the role "shared", the means of all units at a time, which the intercepts absorb.
    `change` says which parameters may differ between the times.
    """
    parents = [
        term.variable
        for term in fit.spec.terms
        if not term.weak and fit.dataset.column(term.variable).role != "shared"
    ]
    family = [*parents, fit.spec.child]
    by_time = with_times_as_domains(fit.dataset, family)
    # `by_time` is standardised afresh. Its variable i is ``family[by_time.columns[i]]``.
    variables = [
        replace(fit.variables[family[column]], centre=centre, scale=scale)
        for column, centre, scale in zip(by_time.columns, by_time.centres, by_time.scales, strict=True)
    ]
    # The inverse of that map: the new index of each member of `family`, whose last is the child.
    *parents, child = np.argsort(by_time.columns).tolist()
    return Fit(by_time, variables, Specification(child, tuple(map(Term, parents)), change), WEAK_WEIGHT_SD)
