"""The hidden causes that were found, in the user's names."""

import numpy as np
import pandas as pd

from ..errors import listed
from ..graphs import parents_of
from ..method.pipeline import Finding
from ..results.tables import table_of
from ..scores.mechanism import Change
from .model import HiddenModel


def confounded_pairs(finding: Finding) -> pd.DataFrame:
    """The strongest first, each in the order of the user's columns."""
    model, dag, rows = finding.study.model, finding.graph.dag, []
    if isinstance(model, HiddenModel) and model.leans.any():
        for x, y in np.argwhere(model.leans).tolist():
            terms = model.inner_parents(y, parents_of(dag, y))
            strength = model.inner.mechanism(y, terms).strengths[terms.index(model.noise_of(x))]
            rows.append((*model.dataset.names_of(np.array([x, y])), strength, model.confounding[x, y]))
    return table_of("confounded", sorted(rows, key=lambda row: row[2], reverse=True))


def loadings(finding: Finding) -> pd.DataFrame:
    model, dataset = finding.study.model, finding.study.dataset
    if not isinstance(model, HiddenModel):
        return table_of("factors")
    rows = [
        (model.with_context.column(factor).name, dataset.column(variable).name, own[variable])
        for factor, own in zip(model.factors, model.loadings.T, strict=True)
        for variable in np.argsort(dataset.columns)
        if abs(own[variable]) >= model.options.min_strength
    ]
    return table_of("factors", rows)


def factor_changes(finding: Finding) -> dict[str, Change]:
    """Of the factors that differ between domains."""
    model = finding.study.model
    changes = (
        {model.with_context.column(f).name: model.change_in_context(f) for f in model.factors}
        if isinstance(model, HiddenModel)
        else {}
    )
    return {name: change for name, change in changes.items() if change.evidence > 0}


def notes_on_factors(changes: dict[str, Change]) -> list[str]:
    note = f"The hidden {listed(changes)} differs between domains. What only follows it is not changing."
    return [note] * bool(changes)
