"""A rare outcome has few informative rows, so `min_strength` is measured against those."""

from dataclasses import replace

import numpy as np

from ...data.dataset import Dataset
from ...data.samples import sample_of
from ...options import Options
from ..costs import edge_cost

#: Below this share of rows off its commonest value, a variable counts as rare. The variance of a yes/no
#: variable is then under half of what it can be.
RARE_SHARE = 0.15


def informative_shares(dataset: Dataset) -> np.ndarray:
    """The share of the rows that inform each edge, at [parent, child]: below 1 only for a rare variable.

    A categorical or count variable has its share of rows off the commonest value over `RARE_SHARE`, clipped
    to [1 / rows, 1]. An edge takes the lesser share of its ends, or 1 if its child is continuous.
    """
    sample = sample_of(dataset)
    shares = np.ones(dataset.size)
    for variable in np.flatnonzero(~dataset.continuous):
        commonest = np.unique(sample.values[variable], return_counts=True)[1].max()
        uncommon_share = 1 - commonest / sample.rows
        shares[variable] = np.clip(uncommon_share / RARE_SHARE, 1 / sample.rows, 1)
    return np.where(dataset.continuous, 1.0, np.minimum(shares[:, None], shares))


def display_costs(dataset: Dataset, options: Options) -> np.ndarray:
    """The part of each edge's cost that is there for `min_strength` alone: (variables, variables).

    It is the edge's `informative_shares` of the full cost, less the cost without `min_strength`, or else 0.
    """
    searched = dataset.with_context or dataset
    rows = searched.rows / searched.inflation.covariance
    full_cost = edge_cost(rows, searched.size, options)
    plain_cost = edge_cost(rows, searched.size, replace(options, min_strength=0))
    return np.maximum(informative_shares(dataset) * full_cost - plain_cost, 0)
