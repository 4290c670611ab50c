"""The tables that are read from the fitted model."""

from dataclasses import dataclass, replace
from typing import Any

import numpy as np
import pandas as pd

from ..answers.structural.building import between_times, fits_of, model_of
from ..answers.structural.curves import Points, curves_of
from ..answers.structural.estimates import parameters_by_domain
from ..answers.structural.fitting import Fit
from ..answers.structural.model import StructuralModel
from ..answers.structural.weights import MarginalEffects
from ..data.columns import Column
from ..method.pipeline import Finding
from ..scores.fits import fit_graph
from ..scores.mechanism import Mechanism
from .tables import COLUMNS, table_of


@dataclass(frozen=True)
class Fitted:
    model: StructuralModel
    weights: pd.DataFrame
    estimates: pd.DataFrame
    absent_edges: pd.DataFrame
    curves: pd.DataFrame


def fit_tables(finding: Finding, times: list[str]) -> Fitted:
    """Fit each variable given its parents. Returns the model, and the tables that are read from it.

    Those are the edges' weights, the changing parameters by domain (and by a panel's `times`), the edges that
    a domain lacks, and the fitted curves. Each lists the variables in the user's order.
    """
    dataset = finding.study.dataset
    searched = fit_graph(finding.study.model, finding.graph.dag)
    mechanisms = []
    weights, curves, estimates = {}, {}, {}  # by the user's position of the child
    absent = []
    traits = dataset.traits
    for fit in fits_of(finding):
        mechanisms.append(fit.mechanism)
        traits = fit.dataset.traits  # without the rows that must be hidden
        if fit.variable.in_context:
            continue
        found = searched[fit.spec.child]
        position = dataset.columns[fit.spec.child]
        edges = [
            place
            for place, term in enumerate(fit.spec.terms)
            if not term.weak and not fit.variables[term.variable].in_context
        ]
        weights[position] = _weights(fit, edges + _lagged_places(fit, found, finding), dataset.names)
        curves[position] = curves_of(fit, edges)
        estimates[position] = _estimates(fit, "", dataset.labels) if found.changes else []
        if found.by_time.evidence > 0:
            estimates[position] += _estimates(between_times(fit, found.by_time), ", by time", times)
        for domain, edge in np.argwhere(fit.mechanism.absent[:, edges]):
            absent.append((domain, dataset.columns[fit.spec.terms[edges[edge]].variable], position))

    named = [(dataset.labels[d], dataset.names[i], dataset.names[j]) for d, i, j in sorted(absent)]
    return Fitted(
        model=model_of(mechanisms, replace(dataset, traits=traits)),
        weights=table_of("weights", _in_order(weights)),
        estimates=_estimates_table(_in_order(estimates)),
        absent_edges=table_of("absent_edges", named),
        curves=_curves_table(_in_order(curves)),
    )


def _in_order(by_position: dict[int, list]) -> list:
    return [row for position in sorted(by_position) for row in by_position[position]]


def _lagged_places(fit: Fit, found: Mechanism, finding: Finding) -> list[int]:
    """The positions in ``fit.spec.terms`` of the lagged causes in `found`, up to the option `lags`."""
    study = finding.study
    listed = {
        (study.dataset.column(each.cause).name, each.lag)
        for each in found.lagged
        if each.lag <= study.options.lags
    }
    causes = [fit.variables[term.variable] for term in fit.spec.terms]
    return [place for place, cause in enumerate(causes) if (cause.column.name, cause.lag) in listed]


def _curves_table(curves: list[Points]) -> pd.DataFrame:
    if not curves:
        return table_of("curves")
    columns = map(np.concatenate, zip(*curves, strict=True))
    return pd.DataFrame(dict(zip(COLUMNS["curves"], columns, strict=True)))


def _estimates(fit: Fit, suffix: str, labels: list[str]) -> list[tuple[Any, ...]]:
    """Rows of (variable, parameter, domain, [estimate, lower, upper]). A one-row domain is hidden as NaN."""
    return [
        (fit.variable.column.name, parameter + suffix, label, interval if rows > 1 else np.full(3, np.nan))
        for parameter, intervals in parameters_by_domain(fit).items()
        for label, rows, interval in zip(labels, fit.dataset.counts, intervals.T, strict=True)
    ]


def _estimates_table(rows: list[tuple[Any, ...]]) -> pd.DataFrame:
    keys = pd.DataFrame([row[:3] for row in rows], columns=["variable", "parameter", "domain"])
    estimate, lower, upper = np.reshape([row[3] for row in rows], (-1, 3)).T
    return keys.assign(estimate=estimate, lower=lower, upper=upper)


def _weights(fit: Fit, places: list[int], names: list[str]) -> list[tuple[Any, ...]]:
    """Rows of (cause, effect, lag, weight, lower, upper, unit) for the model's terms at `places`.

    They are sorted by lag and cause, and an edge's contrasts by falling |weight| / (upper - lower).
    """
    if not places:
        return []
    effect = fit.variable.column
    marginal = MarginalEffects(fit)
    rows = []
    for place in places:
        cause = fit.variables[fit.spec.terms[place].variable]
        for level, output, (value, lower, upper) in marginal.of(place):
            clarity = abs(value) / (upper - lower) if upper > lower else 0
            unit = _unit(cause.column, effect, level, output)
            rows.append((cause.lag, names.index(cause.column.name), -clarity, value, lower, upper, unit))
    return [(names[cause], effect.name, lag, *rest) for lag, cause, _, *rest in sorted(rows)]


def _unit(cause: Column, effect: Column, level: int, output: int) -> str:
    """The unit of a weight in words, for the cause's `level` and the effect's logit number `output`."""
    parts = []
    if effect.kind == "ordinal":
        parts.append("log odds of the next level")
    elif effect.kind == "binary":
        parts.append(f"log odds of {effect.levels[1]}")
    elif effect.kind == "nominal":
        parts.append(f"log odds of {effect.levels[output + 1]} against {effect.levels[0]}")
    if cause.kind == "ordinal":
        parts.append("per level")
    elif cause.is_discrete:
        parts.append(f"for {cause.levels[level or 1]} against {cause.levels[0]}")
    return ", ".join(parts)
