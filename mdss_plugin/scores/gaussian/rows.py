"""The sample of rows on which residuals are examined."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np

from ...groups import blocks_of


@dataclass(frozen=True)
class ResidualRows:
    """Rows that are grouped by domain. Every domain has some."""

    features: np.ndarray  # (features, rows)
    domains: np.ndarray  # (rows,)
    counts: np.ndarray  # (domains,)

    @cached_property
    def _first_rows(self) -> np.ndarray:
        return np.cumsum(self.counts) - self.counts

    def sums(self, values: np.ndarray) -> np.ndarray:
        """The sums (..., domains) of `values` (..., rows) within domains: runs of rows, none empty."""
        return np.add.reduceat(values, self._first_rows, axis=-1)

    def medians(self, values: np.ndarray) -> np.ndarray:
        """The medians (..., domains) of `values` (..., rows) within each domain.

        Rows must be sorted by domain. Each domain has `counts` (domains,) rows, at least one,
        from `_first_rows` on.
        """
        medians = np.empty((*values.shape[:-1], len(self.counts)))
        for count in set(self.counts.tolist()):  # domains of one size take one call
            alike = self.counts == count
            # The row indices (domains of this size, count).
            rows = self._first_rows[alike, None] + np.arange(count)
            medians[..., alike] = np.median(values[..., rows], axis=-1)
        return medians

    def scatter(self, columns: np.ndarray) -> np.ndarray:
        """The sums of products (q, q, batch, domains) of `columns` (q, batch, rows) within each domain.

        The columns are not centred here. Rows must be sorted by domain, with `counts`
        (domains,) rows in each.
        """
        size, batch, _ = columns.shape
        scatter = np.empty((size, size, batch, len(self.counts)))
        for domain, rows in enumerate(blocks_of(self.counts)):
            # (batch, q, this domain's rows).
            block = columns[..., rows].swapaxes(0, 1)
            scatter[..., domain] = (block @ block.swapaxes(1, 2)).transpose(1, 2, 0)
        return scatter

    def by_row(self, values: np.ndarray) -> np.ndarray:
        """Repeat `values` (..., domains) for each row of the domain, giving (..., rows)."""
        return np.repeat(values, self.counts, axis=-1)
