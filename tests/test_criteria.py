"""Eq. 3 and Eq. 4 on an edge that the augmented graph leaves open."""

import numpy as np
import pandas as pd
import pytest
from support import position, study_of

from mdss_adapters.causal_learn.searchers import Auto

DOMAINS = np.repeat(np.arange(20), 100)


def turned_forwards(direction, x, y):
    study = study_of(pd.DataFrame({"x": x, "y": y}), DOMAINS, model="linear", direction=direction)
    backwards = np.zeros((2, 2), bool)
    backwards[position(study, "y", "x")] = True
    problem = study.criterion(study.model, backwards, study.constraints)
    assert problem.free.sum() == 1
    return (Auto().orient(problem, study.options) == backwards.T).all()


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


@pytest.mark.parametrize("direction", ["covariance", "hsic"])
def test_lambda3_weighs_the_dependence(toy, direction):
    def total(lambda3):
        study = study_of(toy.data, toy.domains, model="linear", direction=direction, lambda3=lambda3)
        dag = study.dataset.searched(toy.dag > 0)
        return study.criterion(study.model, dag, study.constraints).total(dag)

    none, once, twice = map(total, (0, 10, 20))
    assert none - once == pytest.approx(once - twice)
    assert none - once > 1e-3


def test_the_likelihood_may_not_turn_the_edges_of_an_interaction_that_splines_miss():
    a, b, e = np.random.default_rng(0).normal(size=(3, 600))
    table = pd.DataFrame({"a": a, "b": b, "c": a * b + 0.5 * e})
    study = study_of(table, np.arange(600) % 3, model="kernel")
    collider = np.zeros((3, 3), bool)
    collider[position(study, "a", "b"), position(study, "c")] = True
    assert not study.criterion(study.model, collider, study.constraints).free.any()
