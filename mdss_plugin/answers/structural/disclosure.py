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

    Those are alone in their domain, or have a leverage near 1 on some equation's parents. The leverage is not
    checked where all parents are continuous and there are over ``2 RESIDUAL_ROWS`` rows. No row of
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
        # Among very many rows, only a level or a count can give one a leverage near 1.
        if not parents or (dataset.rows > 2 * RESIDUAL_ROWS and dataset.continuous[parents].all()):
            continue
        # `values` is (variables, rows). Each parent gives (1 or dummies, rows): False asks for no splines.
        features = [selection.variables[parent].features(dataset.values[parent], False) for parent in parents]
        marked |= revealing_rows(np.vstack(features).T, dataset.domain_of_row)
    return marked


def without_rows(dataset: Dataset, hidden: np.ndarray) -> Dataset:
    """The data set without the rows marked `hidden` (rows,), centred and scaled afresh on the rest.

    The old centres and scales would reveal a hidden row. The new scale is the sd within domains or, if that
    is 0, one unit of the unstandardised values. A domain left empty gets one row of the other rows' means or,
    for levels and counts, medians. If all rows are hidden, those are taken over all rows. For the columns
    that are constant within domains (`traits`), it gets the values of the first domain that is not empty.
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
    part = with_rows(dataset, rows, values, gaps)

    means = values.mean(axis=1)
    sds = part.within(values).std(axis=1)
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
        # The same standardisation, as a factor and an offset.
        gaps=gaps and gaps.rescaled(1 / sds, -means / sds),
        traits=traits,
    )
