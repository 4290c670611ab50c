"""Multiple imputation that keeps the outcome's curves and interactions.

It is Bartlett and others' substantive-model-compatible imputation (Statistical Methods in Medical Research
24, 2015). A covariate is proposed from its regression on the other covariates, and accepted by the likelihood
of the outcome's model. The proposals are predictive mean matches, so they are observed values.
Covariates that are missing together are also proposed together.
"""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import replace

import numpy as np
import pandas as pd
from scipy.cluster.hierarchy import linkage
from scipy.spatial.distance import squareform

from ...constants import IMPUTATIONS, JITTER, TINY
from . import notes
from .design import Design, lines_of
from .inference import UndeterminedError
from .regression import Regression
from .sample import OUTCOME, ROWS_PER_COVARIATE, Key, Sample

#: Sweeps before the first imputation, in which the chain forgets its random start.
BURN_IN = 3
#: Proposals for each cell in a sweep. The cost grows with them, and the chain mixes within a sweep or two.
PROPOSALS = 16
#: A number's donor is among this share of the rows to either side by prediction, so that it has like noise.
DONOR_SHARE = 0.05
#: Donors to either side at least, so that the imputations differ.
LEAST_DONORS = 3
#: Columns that only help to impute. Each one with gaps of its own costs a regression in every sweep.
MOST_AUXILIARY = 8
#: The weight of a row that a fit should ignore. It is not 0, so that a group of such rows keeps an intercept.
IGNORED = 1e-9


def completed_samples(sample: Sample, cause: Key, needed: Sequence[Key]) -> list[Sample]:
    """Multiply imputed copies of `sample`, complete in the cause, `OUTCOME` and the `needed` columns.

    If none of those has a missing value, the list holds just `sample`. It raises if one has under two
    observed values. Other columns that correlate with them may help to impute, and are then completed too.
    Each ``sample.values[key]`` is (rows,), with NaN where missing. The copies keep the order of the rows.
    """
    needed = list(dict.fromkeys([cause, *needed]))
    if sample.complete([OUTCOME, *needed]).all():
        return [sample]
    if any(np.isfinite(sample.values[key]).sum() < 2 for key in (OUTCOME, *needed)):
        raise UndeterminedError(notes.NEARLY_ALL_MISSING)
    auxiliary = _most_correlated_others(sample, [OUTCOME, *needed])
    predictors = [*needed, *auxiliary]
    # The rows are sorted by their content, so that the draws do not depend on the table's order.
    order = np.lexsort([sample.values[key] for key in (*predictors[::-1], OUTCOME)])
    original_order = np.argsort(order)
    return [each.take(original_order) for each in _gibbs_imputations(sample.take(order), needed, auxiliary)]


def _most_correlated_others(sample: Sample, used: list[Key]) -> list[Key]:
    """The keys of the other columns that help most to impute the `used` ones, best first.

    They are ranked by their largest absolute correlation with a used column, after centring within groups
    (domains). Missing values count as the column's mean, and level codes as numbers. Columns with under two
    observed values, or no correlation, are left out. It takes up to `MOST_AUXILIARY`, and at most one per
    `ROWS_PER_COVARIATE` rows.
    """
    others = [key for key, cells in sample.values.items() if key not in used and np.isfinite(cells).sum() > 1]
    # (rows, used + others), with the used columns first.
    table = np.column_stack([sample.values[key] for key in (*used, *others)])
    table = np.nan_to_num(table - np.nanmean(table, axis=0))
    table = sample.within(table / np.maximum(abs(table).max(axis=0), TINY))
    table /= np.linalg.norm(table, axis=0) + JITTER
    correlations = table[:, len(used) :].T @ table[:, : len(used)]  # (others, used)
    largest = abs(correlations).max(axis=1, initial=0)
    room = min(MOST_AUXILIARY, len(sample) // ROWS_PER_COVARIATE)
    best = np.argsort(-largest, kind="stable")[:room]
    return [others[place] for place in best if largest[place] > 1e-6]  # not those constant within groups


def _gibbs_imputations(sample: Sample, needed: list[Key], auxiliary: list[Key]) -> Iterator[Sample]:
    """Yield `IMPUTATIONS` completed copies, by Gibbs sampling. The first of the `needed` is the cause.

    The predictors are the `needed` and the `auxiliary` columns. Missing cells start as random observed
    values, so each column must have one. Each sweep refits the outcome's regression under Bayesian-bootstrap
    weights, redraws the missing outcomes, yields a copy unless it is among the first `BURN_IN`, and redraws
    the predictors, set by set. The seed is fixed. Each of `values` and of the masks `gaps` is (rows,).

    A set is redrawn given the other predictors' linear terms. A set of auxiliaries also gets the outcome's
    mean given the `needed`, since purely linear imputations would flatten the outcome's curves.
    """
    predictors = [*needed, *auxiliary]
    rng = np.random.default_rng(0)
    gaps = {key: np.isnan(sample.values[key]) for key in (OUTCOME, *predictors)}
    values = {key: cells.copy() for key, cells in sample.values.items()}
    for key, gap in gaps.items():
        values[key][gap] = rng.choice(values[key][~gap], gap.sum())
    model = _SubstantiveModel(sample, replace(sample, values=values), predictors)
    marginal = _SubstantiveModel(sample, replace(sample, values=values), needed)
    blocks = _jointly_missing_sets(sample, predictors)

    for sweep in range(BURN_IN + IMPUTATIONS):
        # It shares `values`, so it shows each redraw at once.
        current = replace(sample, values=values, weights=sample.weights * rng.exponential(size=len(sample)))
        model.refit(current)
        if gaps[OUTCOME].any():
            # One draw for each missing outcome, as (gap rows, 1).
            drawn = _predictive_mean_matches(current, {OUTCOME: model.fit.fitted}, gaps[OUTCOME], 1, rng)
            values[OUTCOME][gaps[OUTCOME]] = drawn[OUTCOME][:, 0]
        if sweep >= BURN_IN:
            yield replace(sample, values={key: cells.copy() for key, cells in values.items()})
        if any(gaps[key].any() for key in auxiliary):
            marginal.refit(current)
        for keys, gap in blocks:
            regressors = lines_of(current, [key for key in predictors if key not in keys])
            if set(keys).isdisjoint(needed):
                regressors = np.column_stack([regressors, marginal.standardised_means(current)])
            for key, cells in _importance_resampled(current, keys, regressors, gap, model, rng).items():
                values[key][gap] = cells


def _jointly_missing_sets(sample: Sample, predictors: list[Key]) -> list[tuple[list[Key], np.ndarray]]:
    """The sets of `predictors` to redraw at once, each with a mask (rows,) of the rows that lack all of it.

    Similar columns that are redrawn one at a time hold each other in place. So the sets are the nodes of a
    single-linkage tree of the columns with gaps, by absolute correlation, with level codes as numbers. The
    root comes first, and the single columns last. A set that no row lacks as a whole is left out.
    """
    keys = [key for key in predictors if np.isnan(sample.values[key]).any()]
    nodes = [[key] for key in keys]
    if len(keys) > 1:
        table = pd.DataFrame(np.column_stack([sample.values[key] for key in keys]))
        similarities = table.corr().abs().fillna(0).clip(upper=1).to_numpy()
        tree = linkage(squareform(1 - similarities, checks=False), "single")
        for first, second in tree[:, :2].astype(int):
            nodes.append(nodes[first] + nodes[second])
    nodes.sort(key=len, reverse=True)
    blocks = [(node, np.all([np.isnan(sample.values[key]) for key in node], axis=0)) for node in nodes]
    return [(node, gap) for node, gap in blocks if gap.any()]


class _SubstantiveModel:
    """The outcome's regression: a logit if it is yes/no, or else normal on its transformed scale."""

    def __init__(self, observed: Sample, start: Sample, predictors: list[Key]) -> None:
        """Set up the design. `observed` has missing values; `start` has them filled, for knots and scales."""
        self.predictors = predictors
        self._column = observed.columns[OUTCOME]
        self._link = "logit" if self._column.kind == "binary" else "identity"
        self._response = self._column.transformed(observed.values[OUTCOME])
        self._weights = observed.weights
        self.design = Design(start, predictors[0], predictors[1:], self._link)

    def refit(self, current: Sample) -> None:
        """Refit the outcome's regression on the completed sample `current`, and its residual variance.

        `self._response` (rows,) is the transformed outcome, NaN where it was missing. Those rows are in
        effect left out: their weight is multiplied by the tiny `IGNORED`. The fit uses the weights of
        `current`, on a design (rows, p) whose `blocks` (p,) say which columns share a ridge penalty. The
        variance is the mean squared residual under the original weights `self._weights` (rows,), with no
        correction for degrees of freedom.
        """
        used = ~np.isnan(self._response)
        matrix = self.design(current.values, current.groups)
        response = self._column.transformed(current.values[OUTCOME])
        weighted = replace(current, weights=current.weights * np.where(used, 1, IGNORED))
        self.fit = Regression(matrix, self.design.blocks, response, weighted, self._link)
        residuals = (self._response - self.fit.fitted)[used]
        self._variance = np.average(residuals**2, weights=self._weights[used])

    def standardised_means(self, current: Sample) -> np.ndarray:
        """The fitted means (rows,) at the values of `current`, over the outcome's standard deviation."""
        matrix = self.design(current.values, current.groups)
        means = self.fit.mean(self.fit.predictor(matrix, current.groups))
        # The sd is of the observed, transformed outcomes. If they are constant, the means stay unscaled.
        return means / (np.nanstd(self._response) or 1)

    def log_likelihoods(
        self, current: Sample, gap: np.ndarray, candidates: Mapping[Key, np.ndarray]
    ) -> np.ndarray:
        """The log likelihood of the outcome in each row of the mask `gap`, at each of k joint candidates.

        Each of `candidates` and the result are (gap rows, k), and the other predictors keep their values in
        `current`. `self._response` (rows,) is the transformed outcome y, and the result is 0 where that is
        missing. Under the logit link it is Bernoulli's, ``log(1 - |y - p|)`` for y of 0 or 1. Otherwise it is
        normal with the fitted residual variance, without the term that all candidates share.
        """
        shape = next(iter(candidates.values())).shape
        rows = np.flatnonzero(gap).repeat(shape[1])  # each row k times, matching `ravel`
        values = {other: current.values[other][rows] for other in self.predictors}
        values |= {key: cells.ravel() for key, cells in candidates.items()}
        groups = current.groups[rows]
        means = self.fit.mean(self.fit.predictor(self.design(values, groups), groups))
        residuals = np.nan_to_num(self._response[rows] - means).reshape(shape)
        if self._link == "logit":
            return np.log1p(-abs(residuals))
        return -(residuals**2) / (2 * self._variance + TINY)


def _importance_resampled(
    current: Sample,
    keys: list[Key],
    regressors: np.ndarray,
    gap: np.ndarray,
    model: _SubstantiveModel,
    rng: np.random.Generator,
) -> dict[Key, np.ndarray]:
    """New values (gap rows,) of the predictors `keys` in the mask `gap`, by importance resampling.

    The candidates are a row's present values and `PROPOSALS` predictive mean matches on the `regressors`
    (rows, p). One is drawn in proportion to the outcome's likelihood, by the Gumbel-max trick.

    `current` holds the completed values, and `gap` (rows,) marks where all `keys` were missing. `model`
    is the outcome's regression on all predictors. Each key's candidates and the log likelihoods are
    (gap rows, 1 + `PROPOSALS`).
    """
    predicted = {key: _ridge_predictions(current, key, regressors, gap) for key in keys}
    proposals = _predictive_mean_matches(current, predicted, gap, PROPOSALS, rng)
    candidates = {key: np.column_stack([current.values[key][gap], proposals[key]]) for key in keys}
    log_likelihoods = model.log_likelihoods(current, gap, candidates)
    chosen = (log_likelihoods + rng.gumbel(size=log_likelihoods.shape)).argmax(axis=1)
    return {key: cells[np.arange(len(cells)), chosen] for key, cells in candidates.items()}


def _ridge_predictions(sample: Sample, key: Key, regressors: np.ndarray, gap: np.ndarray) -> np.ndarray:
    """Predict column `key` (rows,) from its group and the `regressors` (rows, p), fitted outside `gap`.

    It is a weighted ridge regression on the column's transformed scale, with the mean row weight as its
    penalty and unpenalised intercepts for the groups (domains). Rows in `gap` (rows,) have their weight
    multiplied by the tiny `IGNORED`. The response is (rows, k): k is 1, or for a nominal column its
    indicators of all levels but the first. For those it returns the first principal component of the k
    predictions, not centred, or zeros if only one level occurs.
    """
    column = sample.columns[key]
    if column.kind == "nominal":
        response = lines_of(sample, [key])
    else:
        response = column.transformed(sample.values[key])[:, None]
    if not response.shape[1]:  # only one level occurs
        return np.zeros(len(sample))
    observed = replace(sample, weights=sample.weights * np.where(gap, IGNORED, 1))
    design = observed.within(regressors)
    centred = observed.within(response)
    weighted = design.T * observed.weights
    ridge = observed.weights.mean() * np.eye(len(weighted))
    coefficients = np.linalg.solve(weighted @ design + ridge, weighted @ centred)
    fitted = response - centred + design @ coefficients  # (rows, k); the first two give the group's mean
    if column.kind != "nominal":
        return fitted[:, 0]
    _, components = np.linalg.eigh(np.atleast_2d(np.cov(fitted.T)))
    return fitted @ components[:, -1]  # `eigh` puts the largest eigenvalue last


def _predictive_mean_matches(
    sample: Sample, predicted: Mapping[Key, np.ndarray], gap: np.ndarray, count: int, rng: np.random.Generator
) -> dict[Key, np.ndarray]:
    """Draw values (gap rows, count) of columns by predictive mean matching on their `predicted` (rows,).

    A donor is a row outside the mask `gap`, and gives to all the columns. It has a similar prediction of the
    first discrete one, or else of the first. It gives its level, or for a number its residual (`_donated`).

    Donors are drawn by weight from the `reach` nearest predictions on each side. With n rows outside `gap`,
    `reach` is ``sqrt(n) / 2`` for a discrete column and ``DONOR_SHARE * n`` otherwise, but at least
    `LEAST_DONORS`.
    """
    matched = max(predicted, key=lambda key: sample.columns[key].is_discrete)
    observed_rows = np.count_nonzero(~gap)
    # For a level no residual makes up for a distant donor, so the donors are nearer.
    is_level = sample.columns[matched].is_discrete
    reach = int(np.sqrt(observed_rows) / 2 if is_level else DONOR_SHARE * observed_rows)
    # The donors' row positions, (gap rows, count).
    donors = _donors(predicted[matched], gap, sample.weights, max(reach, LEAST_DONORS), count, rng)
    return {key: _donated(sample, key, means, gap, donors) for key, means in predicted.items()}


def _donated(
    sample: Sample, key: Key, predicted: np.ndarray, gap: np.ndarray, donors: np.ndarray
) -> np.ndarray:
    """The values of column `key` that the rows of the mask `gap` take from `donors`. Both are (gap rows, k).

    A discrete column takes the donor's level. A number takes its own prediction plus the donor's residual, on
    the transformed scale, and is then rounded to the nearest observed value. `predicted` (rows,) must be on
    the transformed scale, and the transformation increasing.
    """
    column = sample.columns[key]
    values = sample.values[key]
    if column.is_discrete:
        return values[donors]
    wanted = predicted[gap, None] + column.transformed(values[donors]) - predicted[donors]
    observed = np.unique(values[~gap])
    searched = column.transformed(observed)
    midpoints = (searched[1:] + searched[:-1]) / 2
    return observed[np.searchsorted(midpoints, wanted)]


def _donors(
    predicted: np.ndarray,
    gap: np.ndarray,
    weights: np.ndarray,
    reach: int,
    count: int,
    rng: np.random.Generator,
) -> np.ndarray:
    """For each row in the mask `gap`, draw `count` rows outside it: their positions, (gap rows, count).

    They are drawn with replacement, in proportion to `weights` (rows,), from the `reach` nearest rows on
    either side in the order of `predicted` (rows,). The weights must be positive, `reach` at least 1, and
    some row outside `gap`.
    """
    # Ties are broken at random, so that equal predictions share all their donors.
    noise = rng.random(len(gap))
    spread = np.ptp(predicted)
    scores = predicted + 1e-6 * spread * noise if spread else noise
    donors = np.flatnonzero(~gap)[np.argsort(scores[~gap], kind="stable")]
    places = np.searchsorted(scores[donors], scores[gap])
    # Inverse-CDF sampling: a uniform draw between the cumulative weights at the ends of each row's window,
    # `low` and `high` (gap rows, 1), picks a donor.
    cumulative = np.append(0, weights[donors].cumsum())
    low = cumulative[np.maximum(places - reach, 0), None]
    high = cumulative[np.minimum(places + reach, len(donors)), None]
    drawn = np.searchsorted(cumulative, low + (high - low) * rng.random((gap.sum(), count))) - 1
    return donors[drawn.clip(0, len(donors) - 1)]
