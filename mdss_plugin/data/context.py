"""Add and remove a data set's `Context` columns: the lags, trends and hidden factors beside the user's."""

from collections.abc import Sequence
from dataclasses import replace

import numpy as np

from .columns import Context
from .dataset import Dataset
from .imputation import Gaps


def without_context(dataset: Dataset) -> Dataset:
    """The data set without its added lags, trends and factors. Its `with_context` still has them."""
    described = [column for column in dataset.described if not isinstance(column, Context)]
    if len(described) == len(dataset.described):
        return dataset
    size = dataset.size - dataset.is_context.sum()
    return replace(
        select_variables(dataset, slice(size)),
        described=described,
        domain_level=dataset.domain_level[dataset.domain_level < len(described)],
        with_context=dataset if 0 < size < dataset.size else None,
    )


def select_variables(dataset: Dataset, variables: np.ndarray | slice) -> Dataset:
    """The data set with only these `variables` (indices, a mask or a slice), on the same rows and scales.

    Every field that is indexed here has the variables on its first axis: `values` is (variables, rows),
    `knocked_out` is (variables, domains), and `columns`, `centres` and `scales` are (variables,). The record
    of imputed cells, `gaps`, is restricted likewise, unless it is None.
    """
    return replace(
        dataset,
        columns=dataset.columns[variables],
        values=dataset.values[variables],
        centres=dataset.centres[variables],
        scales=dataset.scales[variables],
        knocked_out=dataset.knocked_out[variables],
        gaps=dataset.gaps and dataset.gaps.of(np.arange(dataset.size)[variables]),
    )


def add_context(dataset: Dataset, columns: Sequence[Context], values: np.ndarray) -> Dataset:
    """Return the data set with added `columns` (lags, trends or hidden factors) as its last variables.

    Their `values` (new columns, rows) must be complete and standardised already. So they get a centre of 0, a
    scale of 1 and no missing cell, and are marked as held constant (`knocked_out`) in no domain.
    """
    count = len(columns)
    gaps = dataset.gaps
    if gaps:
        # A variable's draws are (imputations, its missing cells), so these are (imputations, 0).
        no_draws = [gaps.draws[0][:, :0]] * count
        # `missing` is a mask (variables, rows).
        gaps = Gaps(np.pad(gaps.missing, ((0, count), (0, 0))), gaps.draws + no_draws)
    # `described` lists all columns, and `columns` (variables,) holds each variable's position in that list.
    # `values` is (variables, rows), and `knocked_out` is (variables, domains).
    return replace(
        dataset,
        described=[*dataset.described, *columns],
        columns=np.append(dataset.columns, len(dataset.described) + np.arange(count)),
        values=np.vstack([dataset.values, values]),
        centres=np.pad(dataset.centres, (0, count)),
        scales=np.pad(dataset.scales, (0, count), constant_values=1),
        knocked_out=np.pad(dataset.knocked_out, ((0, count), (0, 0))),
        gaps=gaps,
    )


def time_trends(dataset: Dataset) -> list[int]:
    """The variables that hold the time, in which each period has a slope of its own."""
    added = np.flatnonzero(dataset.is_context).tolist()
    return [variable for variable in added if dataset.column(variable).role == "drift"]
