"""Eq. 3 and Eq. 4 on an edge that the augmented graph leaves open."""

import numpy as np
import pandas as pd
import pytest
from support import position, study_of

from mdss_plugin.search.orientation import best_orientation

DOMAINS = np.repeat(np.arange(20), 100)


def turned_forwards(direction, x, y):
    study = study_of(pd.DataFrame({"x": x, "y": y}), DOMAINS, model="linear", direction=direction)
    backwards = np.zeros((2, 2), bool)
    backwards[position(study, "y", "x")] = True
    problem = study.criterion(study.model, backwards, study.constraints)
    assert problem.free.sum() == 1
    return (best_orientation(problem) == backwards.T).all()


@pytest.mark.parametrize("seed", range(3))
def test_equation_3_turns_an_edge_towards_independent_changes(seed):
    rng = np.random.default_rng(seed)
    x, e = rng.normal(size=(2, 2000)) + (rng.normal(size=(2, 20)) * [[3], [0.5]])[:, DOMAINS]
    assert turned_forwards("covariance", x, x + e)


@pytest.mark.parametrize("seed", range(3))
def test_equation_4_turns_an_edge_towards_the_better_fit(seed):
    rng = np.random.default_rng(seed)
    x, e = rng.normal(size=(2, 2000)) + 0.5 * rng.normal(size=(2, 20))[:, DOMAINS]
    assert turned_forwards("hsic", x, 2 * np.cos(1.5 * x) + 0.3 * e)
