"""The hidden causes that were found, in the user's names."""

import numpy as np
import pandas as pd

from ..graphs import parents_of
from ..method.pipeline import Finding
from ..results.tables import table_of
from ..scores.fits import fit_family
from ..scores.mechanism import Change
from .model import HiddenModel


def confounded_pairs(finding: Finding) -> pd.DataFrame:
    """The table of `Result.confounded`: the strongest pair first, each in the order of the user's columns.

    A pair's strength is the partial correlation of the later variable with the earlier one's residual.
    """
    model = finding.study.model
    rows = []
    if isinstance(model, HiddenModel):
        for x, y in np.argwhere(model.confounded).tolist():
            terms = model.inner_parents(y, parents_of(finding.graph.dag, y))
            strength = fit_family(model.inner, y, terms).strengths[terms.index(model.residual_of(x))]
            first, second = model.dataset.names_of(np.array([x, y]))
            rows.append((first, second, strength, model.confounding_probability[x, y]))
    return table_of("confounded", sorted(rows, key=lambda row: row[2], reverse=True))


def loadings(finding: Finding) -> pd.DataFrame:
    """The table of `Result.factors`: the loadings that reach `min_strength`."""
    model = finding.study.model
    if not isinstance(model, HiddenModel):
        return table_of("factors")
    dataset = finding.study.dataset
    rows = [
        (model.with_context.column(factor).name, dataset.column(variable).name, column[variable])
        for factor, column in zip(model.factors, model.loadings.T, strict=True)
        for variable in np.argsort(dataset.columns)
        if abs(column[variable]) >= model.options.min_strength
    ]
    return table_of("factors", rows)


def factor_changes(finding: Finding) -> dict[str, Change]:
    """By name, the change of each factor that differs between domains."""
    model = finding.study.model
    if not isinstance(model, HiddenModel):
        return {}
    changes = {model.with_context.column(f).name: model.change_in_context(f) for f in model.factors}
    return {name: change for name, change in changes.items() if change.evidence > 0}
