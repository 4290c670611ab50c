"""The terms of a regression: each parent as a straight line, or as a curve where that pays."""

from dataclasses import dataclass

import numpy as np

from ...constants import JITTER, TINY
from .moments import Moments
from .regressions import Regressions


@dataclass(frozen=True)
class Curves:
    """Which parents get a spline."""

    always: bool  # or only where it pays


@dataclass(frozen=True)
class Terms:
    """The columns of a batch of regressions, in the layout of `Regressions`.

    `mixing` maps the features to those columns; None means that the features are the columns.
    """

    children: np.ndarray  # (batch,)
    features: np.ndarray  # (batch, columns)
    spline_counts: np.ndarray  # (batch, parents): spline functions per parent
    mixing: np.ndarray | None = None  # (batch, columns, columns)

    @property
    def varying(self) -> int:
        return self.spline_counts.shape[1]

    def regressions(self, moments: Moments) -> Regressions:
        """Less the domains in which the child was knocked out."""
        return self.summarised(moments, *self.statistics(moments), moments.counts, moments.mean_counts)

    def statistics(self, moments: Moments) -> tuple[np.ndarray, np.ndarray]:
        """The columns' scatter (q, q, batch, domains) and means (q, batch, domains)."""
        features = self.features.T
        scatter, means = moments.scatter[features[:, None], features[None]], moments.means[features]
        if self.mixing is None:
            return scatter, means
        mixing = self.mixing[:, None]
        scatter = (mixing @ scatter.transpose(2, 3, 0, 1) @ mixing.swapaxes(-1, -2)).transpose(2, 3, 0, 1)
        return np.ascontiguousarray(scatter), (self.mixing @ means.swapaxes(0, 1)).swapaxes(0, 1)

    def summarised(
        self,
        moments: Moments,
        scatter: np.ndarray,
        means: np.ndarray,
        counts: np.ndarray,
        mean_counts: np.ndarray,
    ) -> Regressions:
        """Regressions on these columns from given statistics. It overwrites `scatter`."""
        np.einsum("ii...->i...", scatter)[...] += JITTER * counts
        active = ~moments.dataset.knocked_out[self.children]
        regressions = Regressions(
            scatter=scatter,
            means=means,
            counts=counts * active,
            mean_counts=mean_counts * active,
            varying=self.varying,
            least_variance=moments.least_variances[self.children],
            targeted=moments.targeted[self.children],
            present=moments.present > self.features[:, : self.varying].T,
        )
        regressions = regressions if active.all() else regressions.only(active)
        if not moments.dataset.unmeasured.any():
            return regressions
        unknown = moments.unknown_means
        return regressions.with_unknown_means(
            unknown[self.features[:, : self.varying].T], unknown[self.children] > 0
        )

    def columns(self, moments: Moments) -> np.ndarray:
        """The values in the rows of `moments.sample`, of shape (columns, batch, rows)."""
        columns = moments.sample.features[self.features]
        return (columns if self.mixing is None else self.mixing @ columns).swapaxes(0, 1)


def terms_of(moments: Moments, children: np.ndarray, parents: np.ndarray, spline_counts: np.ndarray) -> Terms:
    """Give each parent its first `spline_counts` spline functions.

    The term whose weight may change is then the parent's whole fitted curve, with unit variance.
    """
    if not spline_counts.any():
        return Terms(children, np.column_stack([parents, children]), spline_counts)
    batch, count = parents.shape
    used = (np.arange(moments.spline_features.shape[1]) < spline_counts[:, :, None]).reshape(batch, -1)
    packing = np.argsort(~used, axis=1, kind="stable")[:, : used.sum(axis=1).max()]
    kept = np.take_along_axis(used, packing, axis=1)
    extra = np.take_along_axis(moments.spline_features[parents].reshape(batch, -1), packing, axis=1)
    inputs = np.hstack([parents, np.where(kept, extra, moments.zero)])
    owners = np.hstack(
        [np.tile(np.arange(count), (batch, 1)), packing // max(moments.spline_features.shape[1], 1)]
    )

    scatter = moments.gram(inputs)
    weights = np.linalg.solve(scatter, moments.within[inputs, children[:, None]][..., None])[..., 0]
    curves = weights[:, None, :] * (owners[:, None, :] == np.arange(count)[:, None])
    curves /= np.sqrt(((curves @ scatter) * curves).sum(axis=-1, keepdims=True) / moments.rows) + TINY

    # A curve takes its parent's column, and the line moves to that of the curve's last function.
    mixing = np.tile(np.eye(inputs.shape[1] + 1), (batch, 1, 1))
    row, parent = np.nonzero(spline_counts)
    last = count - 1 + np.cumsum(spline_counts, axis=1)[row, parent]
    mixing[row, last] = mixing[row, parent]
    mixing[row, parent, :-1] = curves[row, parent]
    return Terms(children, np.column_stack([inputs, children]), spline_counts, mixing)
