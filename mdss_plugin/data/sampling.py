"""How the rows were sampled: with unequal chances, in clusters, or as pseudo-data for other rows."""

from dataclasses import dataclass, replace
from typing import Any

import numpy as np
import pandas as pd

from ..constants import RESIDUAL_ROWS
from ..errors import InputError
from ..groups import blocks_of, centred, group_means, group_sums
from .columns import as_numbers
from .inflation import VarianceInflation

#: In thinning weighted rows, those above this quantile are all kept, or one huge weight would leave no rows.
HEAVY_QUANTILE = 0.9

#: The products of so many columns are examined. More would cost time, and the design acts on all alike.
MOST_COLUMNS = 12
#: Added to the variances, which are 1, so that nearly collinear columns still have residuals.
RIDGE = 0.01


@dataclass(frozen=True)
class Sampling:
    """One entry per row. None stands for equal weights, and for independent rows."""

    weights: np.ndarray | None = None  # the inverse of the chance of being sampled
    clusters: np.ndarray | None = None  # codes
    pseudo_data: bool = False  # the weights are frequencies, and give the means and covariances of other rows
    made_up: bool = False  # the pseudo-data were drawn for a summary, so nothing else about them is real

    @property
    def copies(self) -> np.ndarray | float:
        """The observations that each row stands for: its frequency weight (rows,), or 1 without such."""
        return self.weights if self.pseudo_data and self.weights is not None else 1.0

    def __bool__(self) -> bool:
        return self.weights is not None or self.clusters is not None

    def __getitem__(self, rows: Any) -> "Sampling":
        weights = None if self.weights is None else self.weights[rows]
        clusters = None if self.clusters is None else self.clusters[rows]
        return replace(self, weights=weights, clusters=clusters)

    def weights_within(self, counts: np.ndarray) -> np.ndarray:
        """The sampling weights (rows,), scaled to a mean of 1 in each domain, or ones without weights.

        The rows are sorted by domain, and `counts` (domains,) has each domain's number of rows.
        `self.weights` must be above 0, or None.
        """
        if self.weights is None:
            return np.ones(counts.sum())
        return self.weights / group_means(self.weights, np.repeat(np.arange(len(counts)), counts))

    def thinned(self, counts: np.ndarray) -> np.ndarray:
        """Mark a systematic sample of each domain's rows, in a mask (rows,), to be used without weights.

        A row's chance is its weight over the domain's `HEAVY_QUANTILE` of weights, capped at 1, so the
        heaviest rows count too little. A row is taken when the running sum of chances passes an integer.

        The rows are sorted by domain, `counts` (domains,) has each domain's number of rows, and
        `self.weights` (rows,) their sampling weights, which must be above 0. Without them, all are marked.
        """
        if self.weights is None:
            return np.ones(counts.sum(), bool)
        kept = []
        for block in blocks_of(counts):
            weights = self.weights[block]
            chances = np.minimum(weights / np.quantile(weights, HEAVY_QUANTILE, method="higher"), 1)
            taken_so_far = np.ceil(chances.cumsum() - 1e-9)  # 1e-9 absorbs the rounding of the sum
            kept.append(np.diff(taken_so_far, prepend=0) > 0)
        return np.concatenate(kept)

    def design_effect(self, values: np.ndarray, counts: np.ndarray) -> VarianceInflation:
        """Kish's design effect of the weights and clusters, for the domains' means and for the covariances.

        `values` (columns, rows) are standardised and sorted by domain, with `counts` (domains,) rows in each.
        The weights are scaled to a mean of 1 in each domain, as the averages below require. `self.clusters`
        (rows,) has codes from 0, shared by all domains; if it is None, each row is a cluster. Each column
        enters twice: centred within domains, and as its ridge residual given the other columns.

        Returns two factors on the variance, both at least 1. That for means is the largest design effect
        among those series. That for covariances is the largest among the squares and pairwise products of the
        first `MOST_COLUMNS` columns, and of their residuals.
        """
        weights = self.weights_within(counts)
        domains = np.repeat(np.arange(len(counts)), counts)
        clusters = np.arange(len(domains)) if self.clusters is None else self.clusters
        # Each domain has a mean of its own, so for means a cluster is split at the domains' borders.
        clusters_within_domains = pd.factorize(clusters * len(counts) + domains)[0]

        columns = centred(values, domains, weights)
        covariance = (columns * weights) @ columns.T / len(domains)
        residuals = np.linalg.solve(covariance + RIDGE * np.eye(len(values)), columns)  # up to their scales
        both = np.vstack([columns, residuals])  # (2 columns, rows)
        for_means = _largest_design_effect(both, weights, clusters_within_domains, len(counts))

        first, second = np.triu_indices(min(len(values), MOST_COLUMNS))
        products = np.vstack([residuals[first] * residuals[second], columns[first] * columns[second]])
        # (products, rows), less their weighted means.
        products -= (products @ weights / len(domains))[:, None]
        for_covariances = _largest_design_effect(products, weights, clusters, 1)  # 1 mean was fitted
        return VarianceInflation(max(for_means, 1), max(for_covariances, 1))


def _largest_design_effect(
    series: np.ndarray, weights: np.ndarray, clusters: np.ndarray, fitted_means: int
) -> float:
    """The largest design effect, over the centred `series` x (series, rows), or 0 if there are none.

    For `weights` w (rows,) of mean 1 and the codes `clusters` (rows,), a series' design effect is
    ``sum_clusters (sum w x)^2 / sum w x^2``: the variance of its weighted total over that of a
    simple random sample. Centring used up `fitted_means` degrees of freedom, so the result is
    divided by ``1 - fitted_means / number of clusters``. With few clusters that would near 0, so
    it is kept at 1/2 or more.
    """
    totals = group_sums(series * weights, clusters)  # (series, clusters)
    ratios = (totals**2).sum(axis=1) / (series**2 @ weights + 1e-9)  # 0 for a constant series
    share_of_df = max(1 - fitted_means / len(np.unique(clusters)), 0.5)
    return float(ratios.max(initial=0)) / share_of_df


def read_sampling(weights: pd.Series | None, clusters: pd.Series | None) -> Sampling:
    """A checked `Sampling` from the user's columns of weights and of clusters. Either may be None."""
    return Sampling(
        None if weights is None else _read_weights(weights),
        None if clusters is None else _read_clusters(clusters),
    )


def _read_weights(cells: pd.Series) -> np.ndarray | None:
    """The sampling weights `cells` (rows,) divided by their largest, or None if all are equal.

    Raises `InputError` if a weight is not a finite number of 0 or more, or if all are 0.
    """
    weights = as_numbers(cells).to_numpy(float, na_value=np.nan)
    is_bad = ~(np.isfinite(weights) & (weights >= 0))
    if is_bad.any():
        row = is_bad.argmax()  # the position of the first bad weight
        raise InputError(
            f"sample_weight is {str(cells.iloc[row])!r} in row {cells.index[row]}. Every weight must be a "
            "finite number, 0 or more."
        )
    if not weights.any():
        raise InputError("sample_weight is 0 in every row, so no row counts. Name another column of weights.")
    return weights / weights.max() if np.ptp(weights) else None


def _read_clusters(cells: pd.Series) -> np.ndarray:
    codes, labels = pd.factorize(cells)
    if (codes < 0).any():
        raise InputError(
            f"clusters is missing in row {cells.index[codes.argmin()]}. Fill in that row's cluster or, if "
            "the row is independent of all others, give it a label of its own."
        )
    if len(labels) < 2:
        raise InputError(
            "clusters has one label only, and standard errors cannot be estimated from a single cluster. "
            "Name another column, or leave clusters out."
        )
    return codes


def subsample(rows: np.ndarray) -> np.ndarray:
    """The rising positions `rows` (n,), or a seeded sample of `RESIDUAL_ROWS` of them if there are more.

    The sample is random, since every k-th row could fall in step with a design or a cycle.
    """
    if len(rows) <= RESIDUAL_ROWS:
        return rows
    return np.sort(np.random.default_rng(0).choice(rows, RESIDUAL_ROWS, replace=False))
