"""The signed weight of every edge, and the equations and curves that a result keeps."""

from dataclasses import dataclass
from typing import Any

import numpy as np
import pandas as pd

from ..data.columns import Column
from ..data.dataset import Dataset
from ..effects.curves import curves_of
from ..effects.equation import Equation, margin
from ..effects.family import FamilyFit
from ..effects.recipes import Recipes, other_parent_sets
from ..graphs import parents_of
from ..method.directions import Oriented
from ..models.mechanism import Mechanism
from .tables import COLUMNS, table_of


@dataclass(frozen=True)
class Fitted:
    equations: list[Equation]  # each variable's first is that of the best graph
    weights: pd.DataFrame
    curves: pd.DataFrame


def fit_equations(dataset: Dataset, graph: Oriented, mechanisms: list[Mechanism], lags: int) -> Fitted:
    wide, recipes = dataset.wide or dataset, Recipes(dataset, graph.dag, mechanisms)
    equations, rows, curves = [], [], []
    for child in np.argsort(dataset.columns).tolist():
        parents = parents_of(graph.dag, child)
        fit = FamilyFit(wide, recipes(child, parents))
        equations.append(equation := fit.equation())
        listed = {(dataset.column(c.cause).name, c.lag) for c in mechanisms[child].lagged if c.lag <= lags}
        rows += [row for row in _rows(equation, dataset) if not row[2] or (row[0], row[2]) in listed]
        curves += curves_of(fit, len(parents))
        others = other_parent_sets(graph.dag, graph.open, child)
        equations += [FamilyFit(wide, recipes(child, some)).equation() for some in others]
    points = dict(zip(COLUMNS["curves"], map(np.concatenate, zip(*curves, strict=True)), strict=False))
    return Fitted(
        equations, table_of("weights", rows), pd.DataFrame(points) if curves else table_of("curves")
    )


def leading(weights: pd.DataFrame) -> dict[tuple[str, str, int], tuple[float, float, float, str]]:
    """The first weight of each (cause, effect, lag), with its bounds and its unit."""
    rows = zip(*(weights[name].tolist() for name in COLUMNS["weights"]), strict=True)
    return {row[:3]: row[3:] for row in reversed(list(rows))}


def _unit(cause: Column, effect: Column, cause_level: str, effect_level: str) -> str:
    """What a weight measures. It is empty between two numeric variables."""
    outcome = "log odds of the next level" if effect.kind == "ordinal" else ""
    if effect.kind in ("binary", "nominal"):
        outcome = f"log odds of {effect_level}"
        outcome += f" against {effect.levels[0]}" * (effect.kind == "nominal")
    step = "per level" if cause.kind == "ordinal" else ""
    if cause.kind in ("binary", "nominal"):
        step = f"for {cause_level or cause.levels[1]} against {cause.levels[0]}"
    return ", ".join(filter(None, (outcome, step)))


def _rows(equation: Equation, dataset: Dataset) -> list[tuple[Any, ...]]:
    """Where an edge has several contrasts, the clearest comes first."""
    slopes, child = equation.overall, dataset.described[dataset.names.index(equation.child)]
    margins = margin(slopes.variances, slopes.freedom)
    clarity = np.nan_to_num(abs(slopes.values) / (margins + 1e-300))
    rows = []
    for (place, output), value in np.ndenumerate(slopes.values):
        name, lag, level = equation.inputs[place]
        position, outcome = dataset.names.index(name), child.levels[output + 1] if child.is_discrete else ""
        unit = _unit(dataset.described[position], child, level, outcome)
        bounds = value - margins[place, output], value + margins[place, output]
        rows.append((lag, position, -clarity[place, output], name, value, *bounds, unit))
    return [(name, child.name, lag, *rest) for lag, _, _, name, *rest in sorted(rows)]
