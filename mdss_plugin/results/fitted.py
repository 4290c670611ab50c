"""The tables that are read from the fitted model."""

from dataclasses import dataclass, replace
from typing import Any

import numpy as np
import pandas as pd

from ..answers.structural.building import between_times, fits_of, model_of
from ..answers.structural.curves import curves_of
from ..answers.structural.fitting import Fit
from ..answers.structural.model import StructuralModel
from ..answers.structural.readings import parameters_by_domain, weights_of
from ..data.columns import Column
from ..method.pipeline import Finding
from .tables import COLUMNS, table_of


@dataclass(frozen=True)
class Fitted:
    model: StructuralModel
    weights: pd.DataFrame
    estimates: pd.DataFrame
    absent_edges: pd.DataFrame
    curves: pd.DataFrame


def fit_tables(finding: Finding, times: list[str]) -> Fitted:
    """Each table lists the variables in the user's order. `times` are the labels of a panel's times."""
    dataset, lags = finding.study.dataset, finding.study.options.lags
    found, mechanisms = finding.study.model.mechanisms(finding.graph.dag), []
    parts: dict[str, dict[int, list]] = {
        name: {} for name in ("weights", "estimates", "absent_edges", "curves")
    }
    traits = dataset.traits
    for fit in fits_of(finding):
        mechanisms.append(fit.mechanism)
        traits = fit.dataset.traits
        if fit.variable.in_context:
            continue
        mechanism, column = found[fit.spec.child], dataset.columns[fit.spec.child]
        causes = [fit.variables[term.variable] for term in fit.spec.terms]
        edges = [p for p, term in enumerate(fit.spec.terms) if not term.weak and not causes[p].in_context]
        listed = {
            (dataset.column(each.cause).name, each.lag) for each in mechanism.lagged if each.lag <= lags
        }
        lagged = [place for place, cause in enumerate(causes) if (cause.column.name, cause.lag) in listed]
        parts["weights"][column] = _weights(fit, edges + lagged, dataset.names)
        parts["curves"][column] = curves_of(fit, edges)
        parts["estimates"][column] = _estimates(fit, "", dataset.labels) if mechanism.changes else []
        if mechanism.by_time.evidence > 0:
            parts["estimates"][column] += _estimates(
                between_times(fit, mechanism.by_time), ", by time", times
            )
        parts["absent_edges"][column] = [
            (domain, dataset.columns[fit.spec.terms[edges[place]].variable], column)
            for domain, place in np.argwhere(fit.mechanism.absent[:, edges])
        ]
    rows = {name: [row for _, some in sorted(part.items()) for row in some] for name, part in parts.items()}
    absent = [
        (dataset.labels[d], dataset.names[i], dataset.names[j]) for d, i, j in sorted(rows["absent_edges"])
    ]
    points = dict(
        zip(COLUMNS["curves"], map(np.concatenate, zip(*rows["curves"], strict=True)), strict=False)
    )
    keys = pd.DataFrame([row[:3] for row in rows["estimates"]], columns=["variable", "parameter", "domain"])
    numbers = np.reshape([row[3] for row in rows["estimates"]], (-1, 3))
    return Fitted(
        model_of(mechanisms, replace(dataset, traits=traits)),
        table_of("weights", rows["weights"]),
        keys.join(pd.DataFrame(numbers, columns=["estimate", "lower", "upper"])),
        table_of("absent_edges", absent),
        pd.DataFrame(points) if points else table_of("curves"),
    )


def _estimates(fit: Fit, suffix: str, labels: list[str]) -> list[tuple[Any, ...]]:
    return [
        (fit.variable.column.name, parameter + suffix, label, interval if rows > 1 else np.full(3, np.nan))
        for parameter, intervals in parameters_by_domain(fit).items()
        for label, rows, interval in zip(labels, fit.dataset.counts, intervals.T, strict=True)
    ]


def _weights(fit: Fit, places: list[int], names: list[str]) -> list[tuple[Any, ...]]:
    """Where an edge has several contrasts, the clearest comes first."""
    rows, effect = [], fit.variable.column
    for place, level, output, (value, lower, upper) in weights_of(fit, places):
        cause = fit.variables[fit.spec.terms[place].variable]
        clarity = abs(value) / (upper - lower) if upper > lower else 0
        unit = _unit(cause.column, effect, level, output)
        rows.append((cause.lag, names.index(cause.column.name), -clarity, value, lower, upper, unit))
    return [(names[cause], effect.name, lag, *rest) for lag, cause, _, *rest in sorted(rows)]


def _unit(cause: Column, effect: Column, level: int, output: int) -> str:
    """What a weight measures. It is empty between two numeric variables."""
    outcome = "log odds of the next level" if effect.kind == "ordinal" else ""
    if effect.kind in ("binary", "nominal"):
        outcome = f"log odds of {effect.levels[output + 1]}"
        outcome += f" against {effect.levels[0]}" * (effect.kind == "nominal")
    step = "per level" if cause.kind == "ordinal" else ""
    if cause.kind in ("binary", "nominal"):
        step = f"for {cause.levels[level or 1]} against {cause.levels[0]}"
    return ", ".join(filter(None, (outcome, step)))
