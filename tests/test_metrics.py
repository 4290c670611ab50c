import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from support import random_dag

from mdss_plugin import InputError
from mdss_plugin.evaluation.metrics import shd, tnr, tpr

CHAIN = np.eye(3, k=1)


@pytest.mark.parametrize(
    ("estimate", "expected"),
    [
        (CHAIN, (1, 1, 0)),
        (CHAIN.T, (0, 1, 2)),
        (CHAIN + CHAIN.T, (0.5, 1, 1)),
        (np.zeros((3, 3)), (0, 1, 2)),
        (np.triu(np.ones((3, 3)), 1), (1, 0, 1)),
        (1 - np.eye(3), (0.5, 0, 2)),
    ],
)
def test_worked_cases(estimate, expected):
    assert (tpr(estimate, CHAIN), tnr(estimate, CHAIN), shd(estimate, CHAIN)) == expected


@given(st.integers(0, 999))
def test_shd_counts_the_pairs_that_differ(seed):
    first, second = random_dag(6, 0.4, seed), random_dag(6, 0.4, seed + 1)
    pairs = [(i, j) for i in range(6) for j in range(i)]
    assert shd(first, second) == sum((first[p], first.T[p]) != (second[p], second.T[p]) for p in pairs)


def test_a_rate_without_cases_is_nan():
    assert np.isnan(tpr(CHAIN, 0 * CHAIN))


def test_shapes_must_match():
    with pytest.raises(InputError, match="square matrices of one size"):
        shd(CHAIN, np.eye(2))
