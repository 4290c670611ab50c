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
from ...data.imputation import Gaps
from ...data.samples import sample_of, sample_rows
from .rows import ResidualRows
from .splines import Basis, Contrasts, fit_basis, fit_contrasts, reduced_contrasts

#: Rounding to a column's finest step is taken to add at most this share to its variance.
MOST_ROUNDING_VARIANCE = 0.01

ROWS_PER_PIECE = 4096  # whose features stay in the processor's cache


@dataclass(frozen=True)
class _ImputedFeatures:
    """How the features vary over the imputations. The matrices have entries at the missing cells alone."""

    count: int  # of imputations
    shifts: csc_array  # (features, rows): the mean over the imputations, less the first
    deviations: csc_array  # (features, rows x imputations): from that mean, times sqrt(row's weight / count)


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
        Rows per domain. For rows in time order, the effective numbers: for the scatter, and for
        the means.
    zero : int
        The position of a feature that is 0 throughout, which pads batches. It is the number of variables.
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
        """Compute each domain's `means` (features, domains) and `scatter` (features, features, domains).

        The features are the variables; then a column of zeros, at index `zero`, to pad batches with; then
        each variable's further functions. Those are contrasts of its levels if it is nominal, and else spline
        functions if `splines`. `targeted` (variables, domains) marks known interventions; None marks none.

        Dependent rows count for less. With n rows in a domain (`totals`, the sum of their weights), and the
        design effects a of a mean and b of a covariance, the mean has ``max(n / a, 1)`` effective rows. The
        scatter is divided by b, and has ``max(n - a, 0) / b + 1``. Every domain's scatter is given the pooled
        slopes on any time trends.
        """
        self.dataset = dataset
        self.targeted = np.zeros_like(dataset.knocked_out) if targeted is None else targeted
        self.zero = dataset.size
        # The number of the user's variables. Added lags, trends and factors (the context) follow them.
        self.present = dataset.size - int(dataset.is_context.sum())

        most_splines = _affordable_splines(dataset) if splines else 0
        self._bases = [_basis_of(dataset, variable, most_splines) for variable in range(dataset.size)]
        columns = [dataset.column(variable) for variable in range(dataset.size)]
        # (variables + 1,): the numbers of further functions, of nominal levels, and of contrasts. The last
        # entry of each is for the column of zeros.
        sizes = np.array([basis.size if basis else 0 for basis in self._bases] + [0])
        self.levels = np.array([len(c.levels) if c.kind == "nominal" else 0 for c in columns] + [0])
        self.level_counts = np.where(self.levels > 0, sizes, 0)
        most_functions = max(most_splines, self.level_counts.max())
        self.spline_features = _padded_function_indices(sizes, most_functions, self.zero)

        inflation = dataset.inflation
        self.mean_counts = np.maximum(dataset.totals / inflation.mean, 1)
        self.counts = np.maximum(dataset.totals - inflation.mean, 0) / inflation.covariance + 1
        self.rows = float(self.counts.sum())

        # Few rows are all needed for `sample`, and one call for them is quicker than one for each domain.
        few_rows = dataset.rows <= RESIDUAL_ROWS and not dataset.only_moments
        self._all_features = self._features(dataset.values) if few_rows else None
        width = self.zero + 1 + sizes.sum()
        self.means = np.zeros((width, len(dataset.counts)))
        self.scatter = np.zeros((width, width, len(dataset.counts)))
        imputed = self._imputed_features(dataset.gaps) if dataset.gaps else None
        for domain, block in enumerate(dataset.blocks):
            self.means[:, domain], self.scatter[:, :, domain] = self._mean_and_scatter(block, imputed)
        self.scatter /= inflation.covariance
        self._removed_trend_slopes = self._pool_trend_slopes()  # changes `scatter`
        self.within = self.scatter.sum(axis=-1)

    @cached_property
    def sample(self) -> ResidualRows:
        """The features (features, rows) of a subsample of rows, with the rows' domains and their counts.

        The features are the variables, a zero, and their splines or contrasts. Where a domain's
        slope on a time trend exceeds the pooled slope, or falls short of it, the difference is
        removed, as from `scatter`.
        """
        sample = sample_of(self.dataset)
        domains = sample.domain_of_row
        # `_all_features` (features, all rows) is stored only for small tables.
        if self._all_features is None:
            features = self._features(sample.values)
        else:
            features = self._all_features[:, sample_rows(self.dataset)]
        # `trend` is a feature's index. `slopes`, own less pooled, and `means` are (features, domains).
        for trend, slopes in self._removed_trend_slopes.items():
            features = features - slopes[:, domains] * (features[trend] - self.means[trend, domains])
        return ResidualRows(features, domains, np.bincount(domains))

    @cached_property
    def least_variances(self) -> np.ndarray:
        """The variance ``step^2 / 12`` (variables,) that rounding adds to each standardised variable.

        The step is the smallest gap above 1e-12 between its values in the sampled rows, or infinite if there
        is none. The result is clipped between `JITTER` and `MOST_ROUNDING_VARIANCE`.
        """
        # `features` is (features, rows), and its first `self.zero` features are the variables themselves.
        steps = np.diff(np.sort(self.sample.features[: self.zero]))
        finest = np.where(steps > 1e-12, steps, np.inf).min(axis=1, initial=np.inf)
        return np.clip(finest**2 / 12, JITTER, MOST_ROUNDING_VARIANCE)

    @cached_property
    def unknown_means(self) -> np.ndarray:
        """The variance (variables + 1, domains) of a variable's mean in a domain that never measured it.

        It is the sample variance of the variable's means in the domains that did, or 1
        (that of a standardised variable) if those are fewer than two. It is 0 where the variable was
        measured, and in the last row, which is for the column of zeros that pads batches.
        """
        # `self.means` is (features, domains), and its first `self.zero` features are the variables. So
        # `means` and `measured` are (variables, domains).
        means = self.means[: self.zero]
        measured = ~self.dataset.unmeasured
        count = measured.sum(axis=1, keepdims=True)
        centre = (means * measured).sum(axis=1, keepdims=True) / np.maximum(count, 1)
        squares = ((means - centre) ** 2 * measured).sum(axis=1, keepdims=True)
        variances = np.where(count > 1, squares / np.maximum(count - 1, 1), 1)
        return np.pad(variances * ~measured, ((0, 1), (0, 0)))

    def gram(self, features: np.ndarray) -> np.ndarray:
        """The Gram matrices (batch, q, q) of sets of q columns, about the domains' means, plus a small ridge.

        Each row of `features` (batch, q) is one set, as indices into the square matrix `within`, which is the
        scatter of all columns summed over domains. The ridge is `JITTER` times the effective number of rows.
        """
        # `within[i, j]` for every pair in a set, by flat index.
        blocks = self.within.take(features[:, :, None] * len(self.within) + features[:, None])
        blocks += JITTER * self.rows * np.eye(features.shape[1])
        return blocks

    def features_of(self, variable: int, count: int, column: np.ndarray) -> np.ndarray:
        """A variable's `column` (rows,), then up to `count` splines or contrasts of it: (features, rows)."""
        basis = self._bases[variable]
        return np.vstack([column, basis(column)[:count]]) if basis and count else column[None]

    def _features(self, values: np.ndarray) -> np.ndarray:
        """`values` (variables, rows), a row of zeros, and all splines and contrasts: (features, rows)."""
        splines = [basis(column) for basis, column in zip(self._bases, values, strict=True) if basis]
        return np.vstack([values, np.zeros(values.shape[1]), *splines])

    def _pool_trend_slopes(self) -> dict[int, np.ndarray]:
        """Change `scatter` so that every domain has the pooled slopes of the features on each time trend.

        Otherwise a drifting mean would pass for a changing weight. Returns what is taken off the slopes
        (features, domains), by the feature that holds the trend.

        In a domain where the trend has the sum of squares T, slopes b account for ``T b b'`` of `scatter`
        (features, features, domains). The pooled slopes are the domains' own, averaged with the weights T.
        """
        removed = {}
        for trend in time_trends(self.dataset):
            trend_squares = self.scatter[trend, trend] + TINY  # T, of shape (domains,)
            own = self.scatter[trend] / trend_squares
            pooled = (own @ trend_squares / trend_squares.sum())[:, None]
            self.scatter += (pooled[:, None] * pooled - own[:, None] * own) * trend_squares
            removed[trend] = own - pooled
        return removed

    def _imputed_features(self, gaps: Gaps) -> _ImputedFeatures:
        """The features' mean and spread over the imputations of each missing cell, as sparse matrices.

        `shifts` (features, rows) is the mean less the first imputation. `deviations` (features, rows x
        imputations) are about that mean, times ``sqrt(row's weight / imputations)``.

        The features are the variables and their splines or contrasts. `gaps.missing` (variables, rows) must
        mark some cell. `gaps.draws[variable]` is (imputations, its missing cells), even if it has none. Also
        returns the number of imputations.
        """
        count = len(gaps.draws[0])
        shifts, deviations = [], []
        for variable in np.flatnonzero(gaps.missing.any(axis=1)).tolist():
            rows = np.flatnonzero(gaps.missing[variable])
            # The indices of this variable's splines or contrasts, padded with the index `self.zero`.
            functions = self.spline_features[variable]
            features = np.append(variable, functions[functions != self.zero])[:, None, None]
            drawn = self.features_of(variable, len(functions), gaps.draws[variable].ravel())
            drawn = drawn.reshape(len(features), count, len(rows))
            means = drawn.mean(axis=1, keepdims=True)
            # Each part is (entries, row positions, column positions) of a sparse matrix. Imputation 0 is the
            # one in the dataset's values, and imputation i of a row has the column ``row * count + i``.
            shifts.append((means - drawn[:, :1], features, rows))
            weighted = (drawn - means) * np.sqrt(self.dataset.weights[rows] / count)
            deviations.append((weighted, features, rows * count + np.arange(count)[:, None]))
        return _ImputedFeatures(
            count,
            _sparse_matrix(shifts, (len(self.means), self.dataset.rows)),
            _sparse_matrix(deviations, (len(self.means), self.dataset.rows * count)),
        )

    def _mean_and_scatter(
        self, block: slice, imputed: _ImputedFeatures | None
    ) -> tuple[np.ndarray, np.ndarray]:
        """The features' weighted mean (features,) and scatter (features, features) in a `block` of rows.

        The features are the variables (the first `self.zero`), a zero, and their splines or contrasts.
        `imputed` is None if no cell is missing. Otherwise the scatter is that of each row's mean over the
        imputations, plus that about this mean. `imputed.shifts` (features, rows) moves the stored values to
        that mean. `imputed.deviations` (features, rows x imputations) are about it, already weighted, with
        each row's imputations adjacent.
        """
        # `values` is (variables, rows). `_all_features`, if it is stored, is (features, rows).
        values = self.dataset.values
        width = len(self.means)
        origin = np.zeros(width)  # near the mean, so that nothing cancels
        origin[: self.zero] = values[:, block][:, :ROWS_PER_PIECE].mean(axis=1)
        sums = np.zeros(width)
        products = np.zeros((width, width))
        for start in range(block.start, block.stop, ROWS_PER_PIECE):
            rows = slice(start, min(start + ROWS_PER_PIECE, block.stop))
            features = (
                self._features(values[:, rows]) if self._all_features is None else self._all_features[:, rows]
            )
            piece = features - origin[:, None]
            if imputed:
                piece += imputed.shifts[:, rows].toarray()
                deviations = imputed.deviations[:, rows.start * imputed.count : rows.stop * imputed.count]
                products += (deviations @ deviations.T).toarray()
            roots = np.sqrt(self.dataset.weights[rows])
            piece *= roots
            sums += piece @ roots
            products += piece @ piece.T
        from_origin = sums / self.dataset.weights[block].sum()
        return origin + from_origin, products - np.outer(sums, from_origin)


def _padded_function_indices(sizes: np.ndarray, width: int, zero: int) -> np.ndarray:
    """Indices (len(sizes), width) that count up from ``zero + 1``: ``sizes[i]`` in row i, and then `zero`."""
    has_function = np.arange(width) < sizes[:, None]
    indices = np.full(has_function.shape, zero)
    indices[has_function] = zero + 1 + np.arange(sizes.sum())
    return indices


def _sparse_matrix(
    parts: list[tuple[np.ndarray, np.ndarray, np.ndarray]], shape: tuple[int, int]
) -> csc_array:
    """A matrix from parts (entries, row positions, column positions), whose arrays broadcast together."""
    broadcast = [np.broadcast_arrays(*part) for part in parts]
    entries, rows, columns = (np.concatenate(arrays, axis=None) for arrays in zip(*broadcast, strict=True))
    return csc_array((entries, (rows, columns)), shape)


def _basis_of(dataset: Dataset, variable: int, most_splines: int) -> Basis | Contrasts | None:
    """The functions of a variable that a regression may use beside its own column, or None if it has none.

    A nominal variable has contrasts of its levels. With more levels than both `MOST_LOGIT_LEVELS` and the
    variables + 1, they span only the levels' effects on the other variables. Any other variable has up to
    `most_splines` spline functions, unless it is an estimated hidden cause (its role is in `HIDDEN_ROLES`).
    """
    column = dataset.column(variable)
    # `dataset.values` is (variables, rows).
    values = dataset.values[variable]
    if column.kind != "nominal":
        return fit_basis(values, most_splines) if most_splines and column.role not in HIDDEN_ROLES else None
    if len(column.levels) <= max(MOST_LOGIT_LEVELS, dataset.size + 1):
        return fit_contrasts(values)
    # (variables - 1, rows), centred within domains.
    others = dataset.within(np.delete(dataset.values, variable, axis=0))
    return reduced_contrasts(values, dataset.domain_of_row, others)


def _affordable_splines(dataset: Dataset) -> int:
    """The number of spline functions per variable that the rows and memory allow, from 1 to `MOST_SPLINES`.

    Each function needs `ROWS_PER_SPLINE` rows. The domains' scatter matrices have ``domains * features^2``
    entries, which should stay within `limits.STATISTICS`. The features are ``variables * (1 + splines)``,
    plus ``levels - 2`` contrasts for each nominal column beside its own codes.
    """
    contrasts = sum(len(column.levels) - 2 for column in dataset.described if column.kind == "nominal")
    # `dataset.counts` has one entry per domain, and `dataset.size` is the number of variables.
    most_features = np.sqrt(limits.STATISTICS / len(dataset.counts))
    by_memory = int((most_features - contrasts) / max(dataset.size, 1)) - 1
    return max(1, min(MOST_SPLINES, dataset.rows // ROWS_PER_SPLINE, by_memory))
