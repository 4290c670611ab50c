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
    """A table of the pairs of variables that share a hidden cause, the strongest first.

    Such a pair is a regression of y on the residual of x. A row has the two names, in the order of the user's
    columns; the strength, which is the absolute partial correlation of y with x's residual given y's other
    regressors; and the probability of confounding. It is empty if the model allows no hidden causes.
    """
    model = finding.study.model
    rows = []
    if isinstance(model, HiddenModel):
        for x, y in np.argwhere(model.confounded).tolist():  # a mask (variables, variables)
            # The column numbers of y's regressors: its parents, the factors and residuals. `strengths` has
            # one entry for each, in that order.
            terms = model.inner_parents(y, parents_of(finding.graph.dag, y))
            strength = fit_family(model.inner, y, terms).strengths[terms.index(model.residual_of(x))]
            first, second = model.dataset.names_of(np.array([x, y]))  # it sorts them into the user's order
            rows.append((first, second, strength, model.confounding_probability[x, y]))
    return table_of("confounded", sorted(rows, key=lambda row: row[2], reverse=True))  # 2: the strength


def loadings(finding: Finding) -> pd.DataFrame:
    """A table of (latent factor, variable, loading), for loadings of absolute size `min_strength` or more.

    It is sorted by factor, and then in the order of the user's columns. It is empty without factors.
    """
    model = finding.study.model
    if not isinstance(model, HiddenModel):
        return table_of("factors")
    dataset = finding.study.dataset
    # `model.loadings` is (variables, factors). `model.factors` are the factors' column numbers in the
    # extended data `with_context`, and `dataset.columns` has each variable's position in the user's table.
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
