"""Per-domain statistics: all that the regression scores need of the rows."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np
from scipy.sparse import csc_array

from ... import limits
from ...constants import JITTER, MOST_LOGIT_LEVELS, MOST_SPLINES, RESIDUAL_ROWS, ROWS_PER_SPLINE, TINY
from ...data.columns import HIDDEN_ROLES
from ...data.context import time_trends
from ...data.dataset import Dataset
from ...data.samples import sample_of, sample_rows
from .splines import Contrasts, fit_basis, fit_contrasts, telling_contrasts

#: Rounding to a column's finest step is taken to add at most this share to its variance.
MOST_ROUNDING_VARIANCE = 0.01

ROWS_PER_PIECE = 4096


@dataclass(frozen=True)
class ResidualRows:
    """The rows on which residuals are examined, grouped by domain."""

    features: np.ndarray  # (features, rows)
    domains: np.ndarray  # (rows,)
    counts: np.ndarray  # (domains,)

    def sums(self, values: np.ndarray) -> np.ndarray:
        """Sum (..., rows) within each domain, giving (..., domains)."""
        return np.add.reduceat(values, np.cumsum(self.counts) - self.counts, axis=-1)

    def medians(self, values: np.ndarray) -> np.ndarray:
        """Like `sums`."""
        starts, medians = (
            np.cumsum(self.counts) - self.counts,
            np.empty((*values.shape[:-1], len(self.counts))),
        )
        for count in set(self.counts.tolist()):
            alike = self.counts == count
            medians[..., alike] = np.median(values[..., starts[alike, None] + np.arange(count)], axis=-1)
        return medians

    def spread_out(self, values: np.ndarray) -> np.ndarray:
        """Repeat (..., domains) for each row, giving (..., rows)."""
        return np.repeat(values, self.counts, axis=-1)


class Moments:
    """The means and scatter, per domain, of the features: the variables, a zero and the spline bases.

    Attributes
    ----------
    means : array (features, domains)
    scatter : array (features, features, domains)
        About the domains' own means.
    within : array (features, features)
        The scatter summed over domains.
    counts, mean_counts : arrays (domains,)
        Rows per domain. For rows in time order, the independent rows that they equal: in the scatter, and
        in the means.
    present : int
        The number of variables before the context.
    targeted : bool array (variables, domains)
        Where a variable is known to have been intervened on.
    spline_features : int array (variables + 1, most functions)
        The features of each variable's spline basis, padded with the zero feature. For a nominal
        variable they are contrasts of its levels.
    level_counts : int array (variables + 1,)
        How many such contrasts a variable has. A regression on it takes them all.
    levels : int array (variables + 1,)
        How many levels a nominal variable has. Where they are many, fewer contrasts stand for them.
    """

    def __init__(self, dataset: Dataset, splines: bool, targeted: np.ndarray | None = None) -> None:
        self.dataset = dataset
        self.targeted = np.zeros_like(dataset.knocked_out) if targeted is None else targeted
        self.zero, self.present = dataset.size, dataset.size - dataset.is_context.sum()
        most = _affordable_splines(dataset) if splines else 0
        nominal = np.array(
            [dataset.column(variable).kind == "nominal" for variable in range(dataset.size)], bool
        )
        bends = [most and dataset.column(v).role not in HIDDEN_ROLES for v in range(dataset.size)]
        self._bases = [
            _contrasts(dataset, variable)
            if nominal[variable]
            else fit_basis(column, most)
            if bends[variable]
            else None
            for variable, column in enumerate(dataset.values)
        ]
        sizes = np.array([basis.size if basis else 0 for basis in self._bases], int)
        self.level_counts = np.append(sizes * nominal, 0)
        self.levels = np.append([len(dataset.column(v).levels) for v in range(self.zero)] * nominal, 0)
        self.spline_features = np.full((self.zero + 1, max(most, self.level_counts.max())), self.zero)
        width = self.zero + 1
        for features, basis in zip(self.spline_features, self._bases, strict=False):
            if basis:
                features[: basis.size] = width + np.arange(basis.size)
                width += basis.size

        inflation = dataset.inflation
        self.mean_counts = np.maximum(dataset.totals / inflation.mean, 1)
        self.counts = np.maximum(dataset.totals - inflation.mean, 0) / inflation.covariance + 1
        self.rows = float(self.counts.sum())
        self.means = np.zeros((width, len(dataset.counts)))
        self.scatter = np.zeros((width, width, len(dataset.counts)))
        # Few rows are all kept for `sample`, and one call for them is quicker than one for each domain.
        self._kept = (
            self._features(dataset.values)
            if dataset.rows <= RESIDUAL_ROWS and not dataset.only_moments
            else None
        )
        filled = self._over_imputations() if dataset.gaps else None
        for domain, block in enumerate(dataset.blocks):
            self.means[:, domain], self.scatter[:, :, domain] = self._mean_and_scatter(block, filled)
        self.scatter /= inflation.covariance
        self._own_drift = self._remove_own_drift()
        self.within = self.scatter.sum(axis=-1)

    @cached_property
    def sample(self) -> ResidualRows:
        sample, domains = sample_of(self.dataset), sample_of(self.dataset).domain_of_row
        features = (
            self._features(sample.values) if self._kept is None else self._kept[:, sample_rows(self.dataset)]
        )
        for clock, slopes in self._own_drift.items():
            features = features - slopes[:, domains] * (features[clock] - self.means[clock, domains])
        return ResidualRows(features, domains, np.bincount(domains))

    @cached_property
    def least_variances(self) -> np.ndarray:
        """``step^2 / 12`` for each variable: what rounding to its finest step adds to a variance."""
        steps = np.diff(np.sort(self.sample.features[: self.zero]))
        finest = np.where(steps > 1e-12, steps, np.inf).min(axis=1, initial=np.inf)
        return np.clip(finest**2 / 12, JITTER, MOST_ROUNDING_VARIANCE)

    @cached_property
    def unknown_means(self) -> np.ndarray:
        """(variables + 1, domains): the variance of a mean that was never measured there, and 0 elsewhere."""
        means, measured = self.means[: self.zero], ~self.dataset.unmeasured
        count = measured.sum(axis=1, keepdims=True)
        centre = (means * measured).sum(axis=1, keepdims=True) / np.maximum(count, 1)
        spread = ((means - centre) ** 2 * measured).sum(axis=1, keepdims=True) / np.maximum(count - 1, 1)
        return np.pad(np.where(count > 1, spread, 1) * ~measured, ((0, 1), (0, 0)))

    def gram(self, features: np.ndarray) -> np.ndarray:
        """`within` for each row of `features` (batch, q), made invertible: (batch, q, q)."""
        return self.within[features[:, :, None], features[:, None]] + JITTER * self.rows * np.eye(
            features.shape[1]
        )

    def features_of(self, variable: int, count: int, column: np.ndarray) -> np.ndarray:
        """Values of a variable with its first `count` spline functions, of shape (1 + count, rows)."""
        basis = self._bases[variable]
        return np.vstack([column, basis(column)[:count]]) if basis and count else column[None]

    def _remove_own_drift(self) -> dict[int, np.ndarray]:
        """Give each period the pooled slopes in time, or a drifting mean would pass for a changing weight.

        Returns what is taken off the slopes (features, domains), by the feature that holds the time.
        """
        removed = {}
        for clock in time_trends(self.dataset):
            spreads = self.scatter[clock, clock] + TINY
            own = self.scatter[clock] / spreads
            pooled = (own @ spreads / spreads.sum())[:, None]
            self.scatter += (pooled[:, None] * pooled - own[:, None] * own) * spreads
            removed[clock] = own - pooled
        return removed

    def _features(self, values: np.ndarray) -> np.ndarray:
        splines = [basis(column) for basis, column in zip(self._bases, values, strict=True) if basis]
        return np.vstack([values, np.zeros(values.shape[1]), *splines])

    def _over_imputations(self) -> tuple[csc_array, csc_array]:
        """The features' mean over the imputations less the first, and their weighted deviations from it.

        They are (features, rows) and (features, rows x imputations), with entries at the missing cells alone.
        """
        gaps = self.dataset.gaps
        assert gaps
        count, shifts, deviations = len(gaps.draws[0]), [], []
        for variable in np.flatnonzero(gaps.missing.any(axis=1)).tolist():
            rows, functions = np.flatnonzero(gaps.missing[variable]), self.spline_features[variable]
            features = np.append(variable, functions[functions != self.zero])[:, None, None]
            drawn = self.features_of(variable, len(functions), gaps.draws[variable].ravel()).reshape(
                -1, count, len(rows)
            )
            means = drawn.mean(axis=1, keepdims=True)
            shifts.append(np.broadcast_arrays(means - drawn[:, :1], features, rows))
            weighted = (drawn - means) * np.sqrt(self.dataset.weights[rows] / count)
            deviations.append(
                np.broadcast_arrays(weighted, features, rows * count + np.arange(count)[:, None])
            )
        matrices = []
        for parts, copies in (shifts, 1), (deviations, count):
            entries, *places = (np.concatenate(each, axis=None) for each in zip(*parts, strict=True))
            matrices.append(csc_array((entries, places), (len(self.means), self.dataset.rows * copies)))
        return matrices[0], matrices[1]

    def _mean_and_scatter(
        self, block: slice, filled: tuple[csc_array, csc_array] | None
    ) -> tuple[np.ndarray, np.ndarray]:
        """Of one domain's weighted rows, averaged over the imputations."""
        values, origin = self.dataset.values, np.zeros(len(self.means))
        # Near the mean, so that nothing cancels.
        origin[: self.zero] = values[:, block][:, :ROWS_PER_PIECE].mean(axis=1)
        sums, products = np.zeros(len(origin)), np.zeros((len(origin),) * 2)
        for start in range(block.start, block.stop, ROWS_PER_PIECE):
            rows = slice(start, min(start + ROWS_PER_PIECE, block.stop))
            piece = (self._features(values[:, rows]) if self._kept is None else self._kept[:, rows]) - origin[
                :, None
            ]
            if filled:
                copies = filled[1].shape[1] // self.dataset.rows
                deviations = filled[1][:, rows.start * copies : rows.stop * copies]
                piece += filled[0][:, rows].toarray()
                products += (deviations @ deviations.T).toarray()
            roots = np.sqrt(self.dataset.weights[rows])
            piece *= roots
            sums += piece @ roots
            products += piece @ piece.T
        shifts = sums / self.dataset.weights[block].sum()
        return origin + shifts, products - np.outer(sums, shifts)


def _contrasts(dataset: Dataset, variable: int) -> Contrasts | None:
    column = dataset.values[variable]
    if len(dataset.column(variable).levels) <= max(MOST_LOGIT_LEVELS, dataset.size + 1):
        return fit_contrasts(column)
    others = dataset.within(np.delete(dataset.values, variable, axis=0))
    return telling_contrasts(column, dataset.domain_of_row, others)


def _affordable_splines(dataset: Dataset) -> int:
    contrasts = sum(len(column.levels) - 2 for column in dataset.described if column.kind == "nominal")
    by_memory = int((np.sqrt(limits.STATISTICS / len(dataset.counts)) - contrasts) / max(dataset.size, 1)) - 1
    return max(1, min(MOST_SPLINES, dataset.rows // ROWS_PER_SPLINE, by_memory))
