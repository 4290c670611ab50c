"""Keep out of the fitted model, which is saved, the rows that it would give away."""

from dataclasses import replace

import numpy as np

from ...constants import RESIDUAL_ROWS
from ...data.dataset import Dataset
from ...data.leverage import revealing_rows
from ...data.samples import with_rows
from .selection import TermSelection


def rows_to_hide(selection: TermSelection) -> np.ndarray:
    """(rows,): mark the rows whose values the fitted equations would reveal, and must thus leave out.

    Those are alone in their domain, or among the `revealing_rows` of some equation's design matrix. A design
    is not checked if all parents are continuous and there are over ``2 RESIDUAL_ROWS`` rows. No row of
    pseudo-data is marked, since those only stand in for the moments of other rows.
    """
    dataset = selection.dataset
    if dataset.sampling.pseudo_data:
        return np.zeros(dataset.rows, bool)
    # `counts` (domains,) are the rows of each domain.
    marked = dataset.counts[dataset.domain_of_row] == 1
    # One specification for each equation.
    for spec in selection.specs:
        parents = [term.variable for term in spec.terms]
        # A revealing row has a leverage near 1. Among very many rows, only a level or a count can give that.
        if not parents or (dataset.rows > 2 * RESIDUAL_ROWS and dataset.continuous[parents].all()):
            continue
        # `values` is (variables, rows). Each parent gives (1 or dummies, rows): False asks for no splines.
        features = [selection.variables[parent].features(dataset.values[parent], False) for parent in parents]
        marked |= revealing_rows(np.vstack(features).T, dataset.domain_of_row)
    return marked


def without_rows(dataset: Dataset, hidden: np.ndarray) -> Dataset:
    """The data set without the rows marked `hidden` (rows,), centred and scaled afresh on the rest.

    The old centres and scales would reveal a hidden row. A domain left empty gets one row of the other rows'
    means or, for levels and counts, medians. If all rows are hidden, those are taken over all rows. For the
    columns that are constant within domains (`traits`), it gets the values of the first non-empty domain.
    """
    # (variables, rows), as ``(value - centres) / scales``. The rows are grouped by domain.
    values = dataset.values.copy()
    others = values[:, ~hidden] if not hidden.all() else values
    medians = np.quantile(others, 0.5, axis=1, method="lower")
    values[:, hidden] = np.where(dataset.continuous, others.mean(axis=1), medians)[:, None]
    # (domains,). `starts` has the index of each domain's first row.
    emptied = np.add.reduceat(~hidden, dataset.starts) == 0
    rows = np.union1d(np.flatnonzero(~hidden), dataset.starts[emptied])
    values = values[:, rows]
    # The missing cells and their imputations, or None, for all variables in the kept rows.
    gaps = dataset.gaps and dataset.gaps.of(range(dataset.size), rows)
    if gaps:  # a hidden row's imputations were drawn from its other values, so they are overwritten too
        for variable, draws in enumerate(gaps.draws):
            missing = gaps.missing[variable]
            is_hidden = hidden[rows][missing]
            draws[:, is_hidden] = values[variable, missing][is_hidden]
    traits = {
        column: np.where(emptied, by_domain[emptied.argmin()], by_domain)
        for column, by_domain in dataset.traits.items()
    }
    return _restandardised(replace(with_rows(dataset, rows, values, gaps), traits=traits))


def _restandardised(dataset: Dataset) -> Dataset:
    """The same data, centred on each variable's mean and scaled by its sd within domains.

    `dataset.values` (variables, rows) is ``(value - centres) / scales``. An sd of about 0 is replaced by one
    unit of the unstandardised values. `gaps` has the imputations of missing cells, or is None.
    """
    means = dataset.values.mean(axis=1)
    sds = dataset.within(dataset.values).std(axis=1)
    sds = np.where(sds > 1e-9, sds, 1 / dataset.scales)
    return replace(
        dataset,
        values=(dataset.values - means[:, None]) / sds[:, None],
        centres=dataset.centres + means * dataset.scales,
        scales=dataset.scales * sds,
        # The same standardisation, as a factor and an offset.
        gaps=dataset.gaps and dataset.gaps.rescaled(1 / sds, -means / sds),
    )
