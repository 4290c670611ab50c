"""Keep out of the fitted model, which is saved, the rows that it would give away."""

from dataclasses import replace

import numpy as np

from ...constants import RESIDUAL_ROWS
from ...data.dataset import Dataset
from ...data.leverage import revealing_rows
from ...data.samples import with_rows
from .specs import Specifications


def rows_to_hide(specs: Specifications) -> np.ndarray:
    """Mark the rows that an equation fits exactly: alone in a domain, at a level, or far out in a parent."""
    dataset = specs.dataset
    if dataset.sampling.pseudo_data:
        return np.zeros(dataset.rows, bool)
    marked = dataset.counts[dataset.domain_of_row] == 1
    for spec in specs.specs:
        parents = [term.variable for term in spec.terms]
        # Among so many rows, only a level or a count leaves one alone.
        if not parents or (dataset.rows > 2 * RESIDUAL_ROWS and dataset.continuous[parents].all()):
            continue
        features = [specs.variables[parent].features(dataset.values[parent], False) for parent in parents]
        marked |= revealing_rows(np.vstack(features).T, dataset.domain_of_row)
    return marked


def without_rows(dataset: Dataset, hidden: np.ndarray) -> Dataset:
    """The same variables and domains, of which no number depends on the `hidden` rows.

    A domain that has no other row gets one with the others' medians. The columns are standardised again,
    since the old means less the new ones would be a hidden row.
    """
    values = dataset.values.copy()
    others = values[:, ~hidden] if not hidden.all() else values
    usual = np.quantile(others, 0.5, axis=1, method="lower")
    values[:, hidden] = np.where(dataset.continuous, others.mean(axis=1), usual)[:, None]
    emptied = np.add.reduceat(~hidden, dataset.starts) == 0
    rows = np.union1d(np.flatnonzero(~hidden), dataset.starts[emptied])
    values = values[:, rows]
    gaps = dataset.gaps and dataset.gaps.of(range(dataset.size), rows)
    part = with_rows(dataset, rows, values, gaps)

    means, sds = values.mean(axis=1), part.within(values).std(axis=1)
    sds = np.where(sds > 1e-9, sds, 1 / dataset.scales)
    traits = {
        column: np.where(emptied, by_domain[emptied.argmin()], by_domain)
        for column, by_domain in dataset.traits.items()
    }
    return replace(
        part,
        values=(values - means[:, None]) / sds[:, None],
        centres=dataset.centres + means * dataset.scales,
        scales=dataset.scales * sds,
        gaps=gaps and gaps.rescaled(1 / sds, -means / sds),
        traits=traits,
    )
