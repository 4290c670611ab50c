"""Multiple imputation of the missing cells, by data augmentation (Tanner and Wong, JASA 82, 1987)."""

import math
from collections.abc import Iterable
from dataclasses import dataclass

import numpy as np

from ..constants import IMPUTATIONS, TINY
from ..options import Options
from ..progress import progress_bar
from .columns import Column
from .sampling import Sampling

#: Sweeps over the columns before the first imputation, and between two. With half of the information missing,
#: they leave a millionth of the start, and a correlation of 0.03.
FIRST_SWEEPS, SWEEPS_BETWEEN_IMPUTATIONS = 20, 5
#: The pooled covariance counts as so many rows per feature in each domain's, which keeps a small one regular.
PRIOR_ROWS_PER_FEATURE = 5
#: The pooled variances grow by this share of features / rows: a ridge, for tables with few rows.
RIDGE = 0.1
#: The least sd by which an indicator is divided, so that a rare level stays on the scale of the rest.
LEAST_INDICATOR_SD = 0.05


@dataclass(frozen=True)
class Gaps:
    """The missing cells, and several random imputations of them."""

    missing: np.ndarray  # (variables, rows)
    draws: list[np.ndarray]  # for each variable: (imputations, its missing cells)

    def of(self, variables: Iterable[int], rows: np.ndarray | slice = slice(None)) -> "Gaps | None":
        """The gaps of these variables and rows, or None if they have none."""
        chosen = list(variables)
        missing = self.missing[chosen][:, rows]
        if not missing.any():
            return None
        places = (self.missing[chosen].cumsum(axis=1) - 1)[:, rows]  # among each variable's missing cells
        draws = [self.draws[variable][:, places[i, missing[i]]] for i, variable in enumerate(chosen)]
        return Gaps(missing, draws)

    def rescaled(self, factors: np.ndarray, offsets: np.ndarray) -> "Gaps":
        """With each variable's draws as ``factor * draw + offset``. Both are (variables,)."""
        draws = [factors[variable] * cells + offsets[variable] for variable, cells in enumerate(self.draws)]
        return Gaps(self.missing, draws)


@dataclass(frozen=True)
class _Variable:
    """A column in the Gaussian model: one feature if it is numeric, and indicators if it is discrete."""

    index: int  # among the columns
    features: slice  # among all features
    missing_rows: np.ndarray
    indicators: np.ndarray | None  # (levels, its features): the features of each level


@dataclass(frozen=True)
class _Gaussians:
    """The distribution of the features in each domain."""

    means: np.ndarray  # (domains, features)
    covariances: np.ndarray  # (domains, features, features)
    precisions: np.ndarray  # their inverses


def draw_imputations(
    values: np.ndarray, columns: list[Column], counts: np.ndarray, sampling: Sampling, options: Options
) -> list[np.ndarray]:
    """Multiple imputations of `values` (columns, rows): for each column, (imputations, its NaN cells).

    The rows are grouped into domains of `counts` rows, and each column must have a measured value. Columns,
    rows and domains are first sorted by their content, and numeric columns standardised, so that the draws
    depend on neither layout nor units.

    A column's cells come in the original order of the rows, and in its original units, or as level codes.
    """
    gaps = np.isnan(values)
    scores, centres, scales = _standard_scores(values)
    # Permutations: the original indices of the columns, domains and rows, in their sorted order.
    by_column, by_domain, by_row = _content_order(scores, gaps, counts, sampling.weights_within(counts))
    discrete = np.array([column.is_discrete for column in columns])
    # Discrete columns keep their codes, and missing cells their NaN.
    table = np.where(discrete[:, None] | gaps, values, scores)[by_column][:, by_row]
    drawn = _augment(table, [columns[i] for i in by_column], counts[by_domain], sampling[by_row], options)
    imputations = []
    # `index` is a column's original position, and `place` its position in `table` and `drawn`.
    for index, place in enumerate(np.argsort(by_column)):
        # The original positions of its missing rows, in the order in which they were drawn.
        missing_rows = by_row[gaps[index, by_row]]
        draws = drawn[place][:, np.argsort(missing_rows)]
        imputations.append(draws if discrete[index] else centres[index] + scales[index] * draws)
    return imputations


def _standard_scores(values: np.ndarray) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """``(values - centres) / scales`` with 0 for NaN, and the centres and scales (columns, 1).

    Each column of `values` (columns, rows) gets mean 0 and sd 1, those zeros included. A left-skewed column
    gets a negative scale, so that the scores do not depend on its sign.

    Left-skewed means a negative third central moment. The scores are (columns, rows). Each column must have a
    measured value, and a constant one gets scores of 0.
    """
    gaps = np.isnan(values)
    centres = np.nanmean(values, axis=1, keepdims=True)
    ranges = np.ptp(np.where(gaps, centres, values), axis=1, keepdims=True)
    ranges[ranges == 0] = 1
    scores = np.where(gaps, 0, (values - centres) / ranges)  # so that the powers cannot overflow
    signs = np.where((scores**2 * scores).sum(axis=1, keepdims=True) < -1e-9, -1, 1)
    sds = signs * (scores.std(axis=1, keepdims=True) + 1e-9)
    return scores / sds, centres, ranges * sds


def _content_order(
    scores: np.ndarray, gaps: np.ndarray, counts: np.ndarray, weights: np.ndarray
) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """Permutations of the columns, the domains and the rows that do not depend on the order of the input.

    `scores` (standardised values) and the mask of missing cells `gaps` are (columns, rows), and `weights` is
    (rows,). The rows are grouped into domains of `counts` rows. Each permutation lists original indices,
    sorted by a hash of the content. The hashes have no statistical meaning, and ties keep their input order.
    The rows stay grouped by domain, with the domains in their new order.
    """
    domains = np.repeat(np.arange(len(counts)), counts)
    column_hashes = (scores**2 + gaps) @ (scores**2).sum(axis=0) ** 2
    by_column = np.argsort(column_hashes, kind="stable")
    # (rows,). Irrational factors make it unlikely that different rows get the same sum.
    row_hashes = np.sqrt(np.arange(2, len(scores) + 2)) @ (scores + math.e * gaps)[by_column] + weights
    by_domain = np.argsort(np.bincount(domains, row_hashes**2), kind="stable")
    # The last key sorts first: the new position of each row's domain.
    by_row = np.lexsort((row_hashes, np.argsort(by_domain)[domains]))
    return by_column, by_domain, by_row


def _augment(
    values: np.ndarray, columns: list[Column], counts: np.ndarray, sampling: Sampling, options: Options
) -> list[np.ndarray]:
    """Impute by Gibbs sampling: draw each domain's Gaussian, then each missing cell given its row.

    `values` (columns, rows) has NaN where missing, is grouped into domains of `counts` rows, and is
    overwritten. The chain starts from random observed values of each column, so each needs one. The
    Gaussians' posterior is approximated by Rubin's Bayesian bootstrap: a fit under the sampling weights times
    exponential draws, scaled to a mean of 1 in each domain. Discrete columns enter as dummies, and are drawn
    as in linear discriminant analysis. `IMPUTATIONS` states are kept: the first after `FIRST_SWEEPS` sweeps
    of burn-in, and then one every `SWEEPS_BETWEEN_IMPUTATIONS`. Returns for each column an array
    (imputations, its NaN cells).
    """
    rng = np.random.default_rng(options.seed)
    gaps = np.isnan(values)
    domains = np.repeat(np.arange(len(counts)), counts)
    for cells, missing in zip(values, gaps, strict=True):
        cells[missing] = rng.choice(cells[~missing], missing.sum())
    # `features` (features, rows) holds the numeric columns and the dummies. Each variable has its slice of
    # them, and its `indicators` (levels, its dummies), which are None if it is numeric.
    variables, features = _features(values, gaps, columns)
    widths = [variable.features.stop - variable.features.start for variable in variables]
    # (features, domains): the number of cells that were observed.
    measured = np.add.reduceat(~gaps, np.cumsum(counts) - counts, axis=1, dtype=int).repeat(widths, axis=0)
    incomplete = [variable for variable in variables if len(variable.missing_rows)]
    weights = sampling.weights_within(counts)

    imputations = []
    sweeps = range(FIRST_SWEEPS + SWEEPS_BETWEEN_IMPUTATIONS * (IMPUTATIONS - 1) + 1)
    for sweep in progress_bar(options.progress, "Imputing", "sweeps", sweeps):
        resampled = Sampling(weights * rng.exponential(size=len(weights))).weights_within(counts)
        gaussians = _fit_gaussians(features, resampled, counts, measured)
        for variable in incomplete:
            rows = variable.missing_rows
            if variable.indicators is None:
                drawn = _draw_numbers(variable, features, domains[rows], gaussians, rng)
                features[variable.features, rows] = drawn
            else:
                priors = _level_counts(values[variable.index], len(variable.indicators), domains, resampled)
                drawn = _draw_levels(variable, features, domains[rows], gaussians, priors, rng)
                features[variable.features, rows] = variable.indicators[drawn].T
            values[variable.index, rows] = drawn
        if sweep >= FIRST_SWEEPS and (sweep - FIRST_SWEEPS) % SWEEPS_BETWEEN_IMPUTATIONS == 0:
            imputations.append(values[gaps])
    # `values[gaps]` runs column by column, so (imputations, all NaN cells) splits at the columns' counts.
    return np.split(np.array(imputations), gaps.sum(axis=1).cumsum()[:-1], axis=1)


def _features(
    values: np.ndarray, gaps: np.ndarray, columns: list[Column]
) -> tuple[list[_Variable], np.ndarray]:
    """Expand `values` (columns, rows; no NaN) to the matrix (features, rows) that is modelled as Gaussian.

    A numeric column is one feature. A discrete one holds level codes, and gives a dummy for each level but
    the first (at least one), divided by the larger of its sd and `LEAST_INDICATOR_SD`. The first result has a
    `_Variable` for each column: its index, its slice of the features, the rows that `gaps` (columns, rows)
    marks as missing, and its scaled dummies for each level (levels, dummies), or None if it is numeric.
    """
    variables, blocks = [], []
    start = 0
    for index, column in enumerate(columns):
        indicators = None
        block = values[[index]]
        if column.is_discrete:
            codes = values[index].astype(int)
            indicators = np.eye(max(len(column.levels), 2))[:, 1:]
            indicators /= np.maximum(indicators[codes].std(axis=0), LEAST_INDICATOR_SD)
            block = indicators[codes].T
        variables.append(
            _Variable(index, slice(start, start + len(block)), np.flatnonzero(gaps[index]), indicators)
        )
        blocks.append(block)
        start += len(block)
    return variables, np.vstack(blocks)


def _fit_gaussians(
    features: np.ndarray, weights: np.ndarray, counts: np.ndarray, measured: np.ndarray
) -> _Gaussians:
    """Each domain's weighted mean of `features` (features, rows), and its covariance shrunk to the pooled.

    The rows are grouped into domains of `counts` rows. `weights` (rows,) have a mean of 1 in each domain, and
    `measured` (features, domains) counts the cells that were observed and not imputed. With n rows and q
    features, a domain's sample covariance gets the weight ``(n - 1) / (n - 1 + PRIOR_ROWS_PER_FEATURE q)``,
    times the square of the lowest observed share among its features. The pooled covariance gets the rest,
    after its variances are multiplied by ``1 + RIDGE q / all rows``. A feature that a domain never observed
    gets the domains' mean, weighted by `measured`, so some domain must have observed it.

    Returns the means (domains, features), and the covariances and their inverses (domains, features,
    features).
    """
    size = len(features)
    starts = np.cumsum(counts) - counts
    # (features, domains), and `scatters` is (domains, features, features).
    means = np.add.reduceat(features * weights, starts, axis=1) / counts
    deviations = (features - np.repeat(means, counts, axis=1)) * np.sqrt(weights)
    scatters = np.array([part @ part.T for part in np.split(deviations, starts[1:], axis=1)])
    pooled = scatters.sum(axis=0) / max(counts.sum() - len(counts), 1)
    pooled += np.diag(RIDGE * size / counts.sum() * pooled.diagonal() + 1e-9)

    own = scatters / np.maximum(counts - 1, 1)[:, None, None]
    own_weights = (counts - 1) / (counts - 1 + PRIOR_ROWS_PER_FEATURE * size)
    own_weights *= (measured.min(axis=0) / counts) ** 2
    covariances = pooled + own_weights[:, None, None] * (own - pooled)
    overall_means = (means * measured).sum(axis=1, keepdims=True) / measured.sum(axis=1, keepdims=True)
    return _Gaussians(np.where(measured > 0, means, overall_means).T, covariances, np.linalg.inv(covariances))


def _cross_terms(
    variable: _Variable, features: np.ndarray, domains: np.ndarray, gaussians: _Gaussians
) -> np.ndarray:
    """``P_vo (x_o - mean_o)`` in each row that lacks `variable`, as (those rows, the variable's features).

    x is a row's entries in `features` (all features, all rows). v is the slice `variable.features` (one
    number, or the dummies of a discrete column), and o is all other features. `domains` (those rows,) gives
    each row's domain, whose mean and precision matrix P are used: `gaussians.means` is (domains, features),
    and `gaussians.precisions` is (domains, features, features).
    """
    deviations = features[:, variable.missing_rows].T - gaussians.means[domains]
    # With the entries of v at 0, the sum over all features is the sum over o.
    deviations[:, variable.features] = 0
    return np.einsum("rvo,ro->rv", gaussians.precisions[:, variable.features][domains], deviations)


def _draw_numbers(
    variable: _Variable,
    features: np.ndarray,
    domains: np.ndarray,
    gaussians: _Gaussians,
    rng: np.random.Generator,
) -> np.ndarray:
    """Draw a numeric variable v's missing cells (rows,) from its Gaussian given the row's other features o.

    With P the precision in each row's domain, that is ``N(mean_v - P_vo (x_o - mean_o) / P_vv, 1 / P_vv)``.

    The result has an entry for each of `variable.missing_rows`, and `domains` gives the domains of those
    rows. `features` (features, all rows) holds the current values x. `gaussians.means` is (domains,
    features), and `gaussians.precisions` is (domains, features, features).
    """
    # The index of v: a numeric variable has one feature, so its cross terms are (rows, 1).
    own = variable.features.start
    precisions = gaussians.precisions[domains, own, own]
    cross_terms = _cross_terms(variable, features, domains, gaussians)[:, 0]
    means = gaussians.means[domains, own] - cross_terms / precisions
    return means + rng.normal(size=len(means)) / np.sqrt(precisions)


def _level_counts(codes: np.ndarray, levels: int, domains: np.ndarray, weights: np.ndarray) -> np.ndarray:
    """The weighted counts (domains, levels) of a discrete variable, plus one prior row for each domain.

    The level `codes`, the `domains` and the `weights` are (rows,). `domains` must be sorted, so that its last
    entry is the highest, and `weights` must have a mean of 1. The prior row is spread over the levels by
    their weighted shares in all domains together.
    """
    cells = domains * levels + codes.astype(int)
    counts = np.bincount(cells, weights, (domains[-1] + 1) * levels).reshape(-1, levels)
    return counts + counts.sum(axis=0) / len(codes)


def _draw_levels(
    variable: _Variable,
    features: np.ndarray,
    domains: np.ndarray,
    gaussians: _Gaussians,
    priors: np.ndarray,
    rng: np.random.Generator,
) -> np.ndarray:
    """Draw a discrete variable's missing codes (rows,), as in linear discriminant analysis.

    A level's chance is proportional to its `priors` (domains, levels), times the Gaussian density of the
    other features o given its dummies v. With d the dummies less their mean, P the precision and S the
    covariance, that log density is ``-d' (P_vv - S_vv^-1) d / 2 - d' P_vo (x_o - mean_o)`` plus a constant.

    The result has an entry for each of `variable.missing_rows`, and `domains` gives the domains of those
    rows. `features` (features, all rows) holds the current values x. `variable.features` is the slice of the
    dummies among them, and `variable.indicators` (levels, dummies) holds each level's dummies. The Gaussians'
    means are (domains, features), and their P and S are (domains, features, features).
    """
    own = variable.features
    deviations = variable.indicators - gaussians.means[:, None, own]  # (domains, levels, features)
    curvatures = gaussians.precisions[:, own, own] - np.linalg.inv(gaussians.covariances[:, own, own])
    # (domains, levels). The cross terms are (rows, dummies), and the logits (rows, levels).
    intercepts = np.log(priors + TINY) - (deviations @ curvatures * deviations).sum(axis=2) / 2
    cross_terms = _cross_terms(variable, features, domains, gaussians)
    logits = intercepts[domains] - np.einsum("rlv,rv->rl", deviations[domains], cross_terms)
    return (logits + rng.gumbel(size=logits.shape)).argmax(axis=1)  # the Gumbel-max trick
