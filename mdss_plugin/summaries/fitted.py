"""The fitted equations of a summary, with nothing in them that only its pseudo-data have."""

from dataclasses import replace

import numpy as np
import pandas as pd
from scipy.stats import norm

from ..answers.structural.curves import REACH
from ..answers.structural.mechanism import FittedMechanism
from ..answers.structural.model import StructuralModel
from ..answers.structural.variable import SPAN_TAIL
from ..constants import NOISE_QUANTILES
from ..data.dataset import Dataset
from ..graphs import ancestors_in
from ..method.pipeline import Finding
from ..results.fitted import Fitted, fit_tables
from .summary import Summary


def fit_summary_tables(finding: Finding, summary: Summary) -> Fitted:
    """The fitted model and its tables, with nothing that depends on the summary's synthetic rows.

    Moments do not determine a logit on a numeric parent. So a discrete variable with such a parent gets no
    estimates, and its equation keeps only each domain's frequencies of the levels. Numeric variables get
    normal noise and a normal range, and their lines are redrawn around each domain's mean.
    """
    dataset = finding.study.dataset
    # [i, j]: i is numeric and j is discrete.
    number_into_levels = np.outer(dataset.continuous, dataset.discrete)
    fitted = fit_tables(_barred_as_extra_predictors(finding, number_into_levels), times=[])
    # `dag[i, j]` is the edge from i to j.
    children = np.flatnonzero((finding.graph.dag & number_into_levels).any(axis=0))
    fitted = _without_estimates_for(dataset.names_of(children), fitted)

    mechanisms = dict(fitted.model.mechanisms)
    for child in children.tolist():
        mechanisms[child] = _with_level_frequencies_alone(mechanisms[child], dataset)
    model = _with_normal_noise_and_ranges(replace(fitted.model, mechanisms=mechanisms), summary)
    return replace(fitted, model=model, curves=_lines_redrawn_around_means(fitted.curves, summary))


def _without_estimates_for(names: list[str], fitted: Fitted) -> Fitted:
    """Give these children (the tables' "effect" or "variable") NaN values, and no curves or absent edges."""
    weights, estimates = fitted.weights.copy(), fitted.estimates.copy()
    weights.loc[weights["effect"].isin(names), ["weight", "lower", "upper"]] = np.nan
    estimates.loc[estimates["variable"].isin(names), ["estimate", "lower", "upper"]] = np.nan
    weights.loc[weights["effect"].isin(names), "unit"] = ""  # it names a contrast picked by its weight
    absent_edges = fitted.absent_edges[~fitted.absent_edges["effect"].isin(names)].reset_index(drop=True)
    curves = fitted.curves[~fitted.curves["variable"].isin(names)].reset_index(drop=True)
    return Fitted(fitted.model, weights, estimates, absent_edges, curves)


def _barred_as_extra_predictors(finding: Finding, banned: np.ndarray) -> Finding:
    """The finding with i barred from the equation of j wherever ``banned[i, j]`` and there is no edge.

    Otherwise the final fit may add, as a weak predictor, any allowed variable that is no descendant of j. The
    pair is forbidden both ways, since one way alone would count as prior knowledge of its order.
    """
    dag, constraints = finding.graph.dag, finding.study.constraints
    possible = banned & constraints.allowed & ~dag & ~ancestors_in(dag).T
    constraints = replace(constraints, allowed=constraints.allowed & ~possible & ~possible.T)
    return replace(finding, study=replace(finding.study, constraints=constraints))


def _with_level_frequencies_alone(mechanism: FittedMechanism, dataset: Dataset) -> FittedMechanism:
    """Replace a logit fitted to synthetic rows by slopes of 0 and each domain's log counts of the levels.

    Their standard errors are ``1 / sqrt(count)``. The parents stay, so that the saved model keeps its edges.

    `mechanism` is a discrete child's equation. Counts are weighted by frequency, and get half a row more. All
    that describes differences of the slopes between domains is emptied.
    """
    counts = np.full(mechanism.errors.shape, 0.5)  # (domains, levels); half a row keeps the logs finite
    codes = dataset.unscaled(mechanism.child).astype(int)  # (rows,): the child's level
    np.add.at(counts, (dataset.domain_of_row, codes), dataset.sampling.copies)
    size = len(mechanism.pooled.values)  # the number of slopes
    return replace(
        mechanism,
        pooled=mechanism.pooled._replace(values=np.zeros(size), covariance=np.zeros((size, size))),
        loadings=np.zeros((size, 0)),  # (slopes, directions in which domains differ)
        mean_departure=None,
        departures={},  # by domain, how its slopes differ
        absent=np.zeros_like(mechanism.absent),  # (domains, parents): no effect there
        # (2, domains, levels): the intercepts under the average slopes, and under each domain's own.
        intercepts=np.log([counts, counts]),
        errors=counts**-0.5,
    )


def _with_normal_noise_and_ranges(model: StructuralModel, summary: Summary) -> StructuralModel:
    """Give each numeric variable the noise distribution and the range of a normal, as a summary has no shape.

    The noise is `NOISE_QUANTILES` standard normal quantiles at evenly spaced probabilities, rescaled to
    variance 1. The range (`span`) runs between the `SPAN_TAIL` and ``1 - SPAN_TAIL`` quantiles of a
    normal with the mean and sd of all domains together, on the model's standardised scale. Discrete
    variables keep theirs.
    """
    overall, numeric = summary.pooled, summary.numeric
    variables = list(model.variables)
    for index, variable in enumerate(variables):
        if not variable.column.is_discrete:
            place = numeric.index(variable.column.name)  # in `means` and `sds`, which are (numeric columns,)
            ends = norm.ppf([SPAN_TAIL, 1 - SPAN_TAIL], overall.means[place], overall.sds[place])
            variables[index] = replace(variable, span=tuple(variable.standardised(ends).tolist()))

    quantiles = norm.ppf((np.arange(NOISE_QUANTILES) + 0.5) / NOISE_QUANTILES)
    quantiles /= quantiles.std()
    mechanisms = {}
    for child, mechanism in model.mechanisms.items():
        noise = mechanism.quantiles if variables[child].column.is_discrete else quantiles
        mechanisms[child] = replace(mechanism, variables=variables, quantiles=noise)
    return replace(model, variables=variables, mechanisms=mechanisms)


def _lines_redrawn_around_means(curves: pd.DataFrame, summary: Summary) -> pd.DataFrame:
    """Move the two ends of each fitted line along it, to `REACH` sds either side of the parent's mean.

    In `curves`, a (variable, numeric parent, domain) has exactly two rows: the ends of a straight line, with
    the parent's value x and the fitted value y. They were the extremes of synthetic rows. The mean and sd are
    the domain's. Discrete parents, and lines whose ends have equal x, are left alone.
    """
    numeric = summary.numeric
    x, y = curves["x"].to_numpy(copy=True), curves["y"].to_numpy(copy=True)
    lines = curves.groupby(["variable", "parent", "domain"], sort=False).indices
    for (_, parent, domain), ends in lines.items():  # `ends` are the positions of the two rows
        if parent not in numeric:
            continue
        moments, place = summary.moments[domain], numeric.index(parent)
        # `means` and `sds` are (numeric columns,).
        new_x = moments.means[place] + REACH * moments.sds[place] * np.array([-1, 1])
        run, rise = np.diff(x[ends]).item(), np.diff(y[ends]).item()
        if run:
            y[ends] += (new_x - x[ends]) * rise / run
            x[ends] = new_x
    return curves.assign(x=x, y=y)
