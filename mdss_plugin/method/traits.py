"""The direction of an edge in a real table, from traits in which causes and effects tend to differ.

The log odds of i -> j are ``weights @ (traits of i - traits of j)``, plus a weight times the log odds
from the average over causal orders. examples/benchmarks/fit_arrows.py fits the weights on public tables.
"""

from typing import NamedTuple

import numpy as np
from scipy.special import chdtrc, logit, ndtri
from scipy.stats import rankdata

from ..constants import JITTER
from ..data.dataset import Dataset
from ..data.samples import sample_of
from ..scores.lines import one_column_each


class Trait(NamedTuple):
    weight: float  # positive where causes have more of it
    basis: str  # what `Result.edges` says where it weighs most


TRAITS = {
    # An effect inherits the associations of all its causes.
    "dependence": Trait(-2.64, "effect is more connected"),
    # What happens later is measured later, when some rows have dropped out.
    "gaps": Trait(-2.04, "effect has more gaps"),
    # It also collects the domains' influences.
    "changing": Trait(-0.43, "effect changes"),
    # Equally frequent values were set by design.
    "balanced": Trait(0.98, "cause looks designed"),
    # Doses, ages and years are spread evenly, while causes that multiply give heavy tails.
    "tails": Trait(-0.59, "effect has heavier tails"),
    # Conditions are recorded in a few steps, and responses are measured finely.
    "values": Trait(-0.84, "cause has fewer values"),
    # But few values say nothing of a category, since outcomes are often yes or no.
    "category": Trait(-1.38, "effect is a category"),
    # Events are counted as outcomes.
    "count": Trait(-1.24, "effect is a count"),
}
#: Of the log odds from the average over orders, which holds the evidence of colliders and of invariance.
ORDERS_WEIGHT = 0.32
#: More distinct values count as so many, so that rounding to three digits changes nothing.
MOST_VALUES = 150
#: A column with at most so many values is balanced if a test of equal frequencies has a higher p-value.
MOST_BALANCED_VALUES, BALANCE_CHANCE = 50, 0.2


def traits_of(dataset: Dataset, changing: np.ndarray) -> np.ndarray:
    """(variables, traits), in the order of `TRAITS`. Names, units and the order of rows play no part."""
    sample = sample_of(dataset)
    measured = np.ones(sample.values.shape, bool) if sample.imputed is None else ~sample.imputed
    wide = sample.with_context or sample
    scores = np.zeros(wide.values.shape)
    for variable, values in enumerate(wide.values):
        seen = slice(None) if wide.imputed is None else ~wide.imputed[variable]
        scores[variable, seen] = ndtri((rankdata(values[seen]) - 0.5) / max(len(values[seen]), 1))
    within = sample.within(one_column_each(sample, scores))
    correlations = within @ within.T / sample.rows
    np.fill_diagonal(correlations, 0)

    counts = [
        np.unique(values[seen], return_counts=True)[1]
        for values, seen in zip(sample.values, measured, strict=True)
    ]
    kinds = np.array([dataset.column(variable).kind for variable in range(dataset.size)])
    tails = [_excess_kurtosis(values[seen]) for values, seen in zip(sample.values, measured, strict=True)]
    is_category = np.isin(kinds, ("binary", "nominal"))
    traits = {
        "dependence": abs(correlations).sum(axis=0) / np.sqrt(dataset.size),
        "gaps": np.sqrt([dataset.gap_shares.get(dataset.column(v).name, 0.0) for v in range(dataset.size)]),
        "changing": changing,
        "balanced": [_is_balanced(each) for each in counts],
        "tails": np.where(is_category, 0, np.tanh(np.array(tails) / 2)),
        "values": np.log([min(max(len(each), 1), MOST_VALUES) for each in counts]) / 3,
        "category": is_category,
        "count": kinds == "count",
    }
    return np.array([traits[name] for name in TRAITS], float).T


def evidence_of_traits(
    traits: np.ndarray, by_orders: np.ndarray, tails: np.ndarray, heads: np.ndarray
) -> np.ndarray:
    """(edges, traits + 1): for each edge, the tail's traits less the head's, and the orders' log odds."""
    return np.column_stack([traits[tails] - traits[heads], logit(by_orders[tails, heads].clip(0.05, 0.95))])


def weights() -> np.ndarray:
    return np.array([*(trait.weight for trait in TRAITS.values()), ORDERS_WEIGHT])


def _is_balanced(counts: np.ndarray) -> bool:
    if not 1 < len(counts) <= MOST_BALANCED_VALUES or counts.max() == 1:
        return False
    return bool(
        chdtrc(len(counts) - 1, ((counts - counts.mean()) ** 2).sum() / counts.mean()) > BALANCE_CHANCE
    )


def _excess_kurtosis(values: np.ndarray) -> float:
    squares = (values - values.sum() / max(len(values), 1)) ** 2
    return float(squares @ squares * len(values) / (squares.sum() ** 2 + JITTER) - 3)
