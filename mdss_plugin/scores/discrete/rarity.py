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
    """[parent, child]: the share of the rows that count. It is 1 unless the child has levels or is a count.

    It goes by the rarer end, so that an edge between two such variables costs the same both ways.
    """
    shares, sample = np.ones(dataset.size), sample_of(dataset)
    for variable in np.flatnonzero(~dataset.continuous):
        commonest = np.unique(sample.values[variable], return_counts=True)[1].max()
        shares[variable] = np.clip((1 - commonest / sample.rows) / RARE_SHARE, 1 / sample.rows, 1)
    return np.where(dataset.continuous, 1.0, np.minimum(shares[:, None], shares))


def display_costs(dataset: Dataset, options: Options) -> np.ndarray:
    """[parent, child]: the part of an edge's price that is there for `min_strength` alone."""
    wide = dataset.with_context or dataset
    rows = wide.rows / wide.inflation.covariance
    plain = edge_cost(rows, wide.size, replace(options, min_strength=0))
    return np.maximum(informative_shares(dataset) * edge_cost(rows, wide.size, options) - plain, 0)
