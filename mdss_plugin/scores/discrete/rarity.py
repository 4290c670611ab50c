"""A rare outcome has few informative rows, so `min_strength` is measured against those."""

import numpy as np

from ...data.dataset import Dataset
from ...data.samples import sample_of
from ...options import Options
from ..costs import min_strength_cost

#: Below this share of rows off its commonest value, a variable counts as rare. The variance of a yes/no
#: variable is then under half of what it can be.
RARE_SHARE = 0.15


def informative_shares(dataset: Dataset) -> np.ndarray:
    """The fraction of the rows that count as informative about each edge [parent, child], in (0, 1].

    Let u be the fraction of a categorical or count variable's rows that are not at its commonest value. The
    variable gets ``u / RARE_SHARE``, clipped to [1 / rows, 1], and a continuous variable gets 1. An edge
    takes the lesser value of its two ends, or 1 if its child is continuous.
    """
    sample = sample_of(dataset)
    shares = np.ones(dataset.size)
    for variable in np.flatnonzero(~dataset.continuous):
        # The number of rows at the commonest value: item 1 of `unique` holds the counts.
        commonest = np.unique(sample.values[variable], return_counts=True)[1].max()
        uncommon_share = 1 - commonest / sample.rows
        shares[variable] = np.clip(uncommon_share / RARE_SHARE, 1 / sample.rows, 1)
    # `continuous` (variables,) broadcasts along the last axis, which is the child's.
    return np.where(dataset.continuous, 1.0, np.minimum(shares[:, None], shares))


def min_strength_costs(dataset: Dataset, options: Options) -> np.ndarray:
    """Each edge's `min_strength_cost` [parent, child], which is less where one end is rare."""
    return min_strength_cost(dataset, options, informative_shares(dataset))
