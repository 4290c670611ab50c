"""The terms of a regression: each parent as a straight line, or with spline functions too."""

from dataclasses import dataclass

import numpy as np

from ...constants import JITTER, TINY
from ...regression import diagonals
from .moments import Moments
from .regressions import Regressions


@dataclass(frozen=True)
class Terms:
    """The q columns of a batch of regressions, in the layout of `Regressions`.

    They are ``mixing @ features``, or the features themselves where `mixing` is None.
    """

    children: np.ndarray  # (batch,)
    features: np.ndarray  # (batch, q): positions among the features of `Moments`
    spline_counts: np.ndarray  # (batch, parents): spline functions per parent
    mixing: np.ndarray | None = None  # (batch, q, q)

    @property
    def varying(self) -> int:
        """The number of terms whose weights may vary between domains: one for each parent."""
        return self.spline_counts.shape[1]

    def regressions(self, moments: Moments) -> Regressions:
        """The batch's regressions, from each domain's means and scatter over all its rows."""
        return self.summarised(moments, *self.statistics(moments), moments.counts, moments.mean_counts)

    def statistics(self, moments: Moments) -> tuple[np.ndarray, np.ndarray]:
        """Each domain's scatter (q, q, batch, domains) and means (q, batch, domains) of the q columns.

        `self.features` (batch, q) indexes each regression's raw columns in `moments`, whose `scatter` is
        (columns, columns, domains) and `means` (columns, domains). The q columns are
        ``mixing @ raw columns``, with `mixing` (batch, q, q), or the raw ones if that is None.
        """
        features = self.features.T
        # (q, q, batch): the flat index of each pair of columns in the first two axes of the scatter.
        entries = features[:, None] * len(moments.means) + features
        scatter = moments.scatter.reshape(-1, len(moments.counts)).take(entries, axis=0)
        means = moments.means[features]
        if self.mixing is None:
            return scatter, means
        mixing = self.mixing[:, None]
        mixed = mixing @ scatter.transpose(2, 3, 0, 1) @ mixing.swapaxes(-1, -2)  # (batch, domains, q, q)
        mixed_means = self.mixing @ means.swapaxes(0, 1)
        return np.ascontiguousarray(mixed.transpose(2, 3, 0, 1)), mixed_means.swapaxes(0, 1)

    def summarised(
        self,
        moments: Moments,
        scatter: np.ndarray,
        means: np.ndarray,
        counts: np.ndarray,
        mean_counts: np.ndarray,
    ) -> Regressions:
        """`Regressions` with these statistics, less the domains that hold the child constant.

        `scatter` (q, q, batch, domains) gains `JITTER` per row on its diagonal, in place; `means` is
        (q, batch, domains). The effective rows `counts` and `mean_counts` end in (domains,). A domain's means
        count for less if it never measured a parent or the child.
        """
        diagonals(scatter)[...] += JITTER * counts
        active = ~moments.dataset.knocked_out[self.children]
        # (parents, batch). The index `moments.zero` pads, and those below `moments.present` are the user's.
        parents = self.features[:, : self.varying].T
        regressions = Regressions(
            scatter=scatter,
            means=means,
            counts=counts * active,
            mean_counts=mean_counts * active,
            varying=self.varying,
            least_variance=moments.least_variances[self.children],
            targeted=moments.targeted[self.children],
            has_parents=(parents != moments.zero).any(axis=0),
            present=parents < moments.present,
        ).only(active)
        if not moments.dataset.unmeasured.any():
            return regressions
        # (variables + 1, domains): the variance of an imputed mean, and 0 for a measured one.
        variances = moments.unknown_means
        return regressions.with_unknown_means(variances[parents], variances[self.children] > 0)

    def columns(self, moments: Moments) -> np.ndarray:
        """The columns' values (q, batch, rows) in the rows of `moments.sample`."""
        # The raw columns (batch, q, rows), which `mixing` (batch, q, q) combines.
        columns = moments.sample.features[self.features]
        if self.mixing is not None:
            columns = self.mixing @ columns
        return columns.swapaxes(0, 1)


def terms_of(moments: Moments, children: np.ndarray, parents: np.ndarray, spline_counts: np.ndarray) -> Terms:
    """The columns for regressing `children` (batch,) on `parents` (batch, parents), which index variables.

    `spline_counts` (batch, parents) is each parent's number of spline functions. The raw columns are the
    parents, their splines in the parents' order, any padding, and the child. If there are splines, the
    regression uses ``mixing @ raw columns``, with `mixing` (batch, q, q). A parent with splines then has its
    whole fitted curve in its own column, so that a slope that differs by domain scales the curve. Its raw
    values replace its last spline function, which keeps the span unless that function's fitted weight is 0.
    """
    if not spline_counts.any():
        return Terms(children, np.column_stack([parents, children]), spline_counts)
    # Both (batch, q - 1): the raw columns but the child, and the position of the parent of each.
    inputs, owners = _lines_and_splines(moments, parents, spline_counts)
    # (batch, parents, q - 1): each parent's fitted curve, as weights on those columns.
    curves = _fitted_curves(moments, children, inputs, owners, parents.shape[1])
    mixing = np.tile(np.eye(inputs.shape[1] + 1), (len(children), 1, 1))
    member, parent = np.nonzero(spline_counts)
    # The column of each such parent's last spline. `mixing` is still the identity when its row is copied.
    last_function = parents.shape[1] - 1 + np.cumsum(spline_counts, axis=1)[member, parent]
    mixing[member, last_function] = mixing[member, parent]
    mixing[member, parent, :-1] = curves[member, parent]
    return Terms(children, np.column_stack([inputs, children]), spline_counts, mixing)


def _lines_and_splines(
    moments: Moments, parents: np.ndarray, spline_counts: np.ndarray
) -> tuple[np.ndarray, np.ndarray]:
    """The column indices (batch, inputs) in `moments` of the `parents`, and then of their spline functions.

    `parents` and `spline_counts` are (batch, parents). Each parent brings its first so many functions, in the
    parents' order. Shorter rows end in `moments.zero`, the index of a column of zeros. Also returns, in the
    same shape, the position of the parent to which each column belongs, or -1 for that padding.
    """
    batch, count = parents.shape
    # `spline_features` (variables + 1, most functions) holds the indices of each variable's functions.
    used = np.arange(moments.spline_features.shape[1]) < spline_counts[:, :, None]
    member, parent, function = np.nonzero(used)
    totals = spline_counts.sum(axis=1)
    occupied = np.arange(totals.max()) < totals[:, None]
    splines = np.full(occupied.shape, moments.zero)
    # `np.nonzero` and the mask both run through the batch in row-major order, so their entries match.
    splines[occupied] = moments.spline_features[parents[member, parent], function]
    owners = np.full(occupied.shape, -1)
    owners[occupied] = parent
    return np.hstack([parents, splines]), np.hstack([np.tile(np.arange(count), (batch, 1)), owners])


def _fitted_curves(
    moments: Moments, children: np.ndarray, inputs: np.ndarray, owners: np.ndarray, parents: int
) -> np.ndarray:
    """Each parent's part of the additive least squares fit within domains, scaled to unit variance.

    `children` (batch,) and their regressors `inputs` (batch, inputs) index the columns of `moments`. `owners`
    (batch, inputs) is the position, among so many `parents`, of the parent of each input, or -1 for padding.
    Returns each part as weights on the inputs, of shape (batch, parents, inputs).
    """
    # X'X (batch, inputs, inputs) and X'y (batch, inputs), about the domains' means.
    gram = moments.gram(inputs)
    crossed = moments.within[inputs, children[:, None]]
    weights = np.linalg.solve(gram, crossed[..., None])[..., 0]
    curves = weights[:, None] * (owners[:, None] == np.arange(parents)[:, None])
    variances = ((curves @ gram) * curves).sum(axis=-1, keepdims=True) / moments.rows
    return curves / (np.sqrt(variances) + TINY)
