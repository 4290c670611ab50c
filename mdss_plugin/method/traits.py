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
from .lines import one_column_each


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
    """Column statistics (variables, traits) that tend to tell causes from effects, in `TRAITS`' order.

    "dependence" is the sum of its absolute rank correlations over the root of the number of variables. "gaps"
    is the root of its fraction of missing cells. "changing" is the given mask (variables,) of those whose
    distribution given their causes differs between domains. "balanced" is whether its values are about
    equally frequent. "tails" is ``tanh(excess kurtosis / 2)``, or 0 for a binary or nominal column, which
    "category" marks. "values" is a third of the log of its number of distinct values, up to `MOST_VALUES`.
    "count" marks a count. The divisors and tanh only bring these to like scales.
    """
    sample = sample_of(dataset)
    measured = [_measured(sample, variable) for variable in range(dataset.size)]  # without imputed cells
    # the rows at each distinct value
    frequencies = [np.unique(values, return_counts=True)[1] for values in measured]
    distinct_values = np.clip([len(each) for each in frequencies], 1, MOST_VALUES)
    kurtoses = np.array([_excess_kurtosis(values) for values in measured])
    columns = [dataset.column(variable) for variable in range(dataset.size)]
    is_category = [column.kind in ("binary", "nominal") for column in columns]
    traits = {
        "dependence": abs(_rank_correlations(sample)).sum(axis=0) / np.sqrt(dataset.size),
        "gaps": np.sqrt([dataset.gap_shares.get(column.name, 0.0) for column in columns]),
        "changing": changing,
        "balanced": [_is_balanced(each) for each in frequencies],
        "tails": np.where(is_category, 0, np.tanh(kurtoses / 2)),
        "values": np.log(distinct_values) / 3,
        "category": is_category,
        "count": [column.kind == "count" for column in columns],
    }
    return np.array([traits[name] for name in TRAITS], float).T


def evidence_of_traits(
    traits: np.ndarray, by_orders: np.ndarray, tails: np.ndarray, heads: np.ndarray
) -> np.ndarray:
    """(edges, traits + 1): the predictors of a logistic model of whether each edge points from tail to head.

    They are the tail's `traits` (variables, traits) less the head's, and the logit of `by_orders` [tail,
    head], a probability that is clipped to 0.05 and 0.95. `tails` and `heads` (edges,) are variables.
    """
    return np.column_stack([traits[tails] - traits[heads], logit(by_orders[tails, heads].clip(0.05, 0.95))])


def weights() -> np.ndarray:
    """(traits + 1,): the coefficients of `evidence_of_traits` in the log odds of an arrow."""
    return np.array([*(trait.weight for trait in TRAITS.values()), ORDERS_WEIGHT])


def _measured(sample: Dataset, variable: int) -> np.ndarray:
    """A variable's values, without the imputed ones."""
    values = sample.values[variable]
    return values if sample.imputed is None else values[~sample.imputed[variable]]


def _rank_correlations(sample: Dataset) -> np.ndarray:
    """The correlations (variables, variables) of the normal scores within domains, with a diagonal of 0.

    A score is ``Phi^-1((rank - 1/2) / n)`` among a column's n measured cells. A missing cell has the score 0,
    which shrinks its correlations. `one_column_each` regresses out any lags, trends and hidden factors, and
    scales to unit variance within domains, so the mean products are the correlations.
    """
    whole = sample.with_context or sample  # the variables, and then any such added covariates
    scores = np.zeros(whole.values.shape)  # (columns, rows), as is the mask `imputed`
    for variable in range(whole.size):
        values = _measured(whole, variable)
        rows = slice(None) if whole.imputed is None else ~whole.imputed[variable]
        scores[variable, rows] = ndtri((rankdata(values) - 0.5) / max(len(values), 1))
    within = sample.within(one_column_each(sample, scores))  # (variables, rows), centred within domains
    correlations = within @ within.T / sample.rows
    np.fill_diagonal(correlations, 0)
    return correlations


def _is_balanced(frequencies: np.ndarray) -> bool:
    """Whether 2 to `MOST_BALANCED_VALUES` values, not all unique, pass Pearson's test of equal counts."""
    if not 1 < len(frequencies) <= MOST_BALANCED_VALUES or frequencies.max() == 1:
        return False
    expected = frequencies.mean()
    statistic = ((frequencies - expected) ** 2).sum() / expected
    return bool(chdtrc(len(frequencies) - 1, statistic) > BALANCE_CHANCE)


def _excess_kurtosis(values: np.ndarray) -> float:
    """``m4 / m2^2 - 3``, from the central moments of `values` (rows,). Constant values give -3."""
    squares = (values - values.sum() / max(len(values), 1)) ** 2
    return float(squares @ squares * len(values) / (squares.sum() ** 2 + JITTER) - 3)
