import numpy as np
import pytest
from scipy.linalg import expm
from statsmodels.regression.linear_model import OLS
from support import study_of

import mdss_plugin as mdss
from mdss_plugin.scores.criteria.covariance import CovarianceScore
from mdss_plugin.scores.gaussian.moments import Moments

PROBLEM = mdss.simulate.sample(4, 6, 40, edge_probability=0.7, changing_probability=0.8, seed=2)


def equation_3(graph, changing, lambda3):
    data, domains = PROBLEM.data, PROBLEM.domains
    within = data - data.groupby(domains).transform("mean")
    values = ((data - data.mean()) / within.std(ddof=0)).to_numpy()
    bic, theta = 0, []
    for child in range(4):
        design = np.column_stack([np.ones(len(values)), values[:, graph[:, child] > 0]])
        fits = [OLS(values[domains == d, child], design[domains == d]).fit() for d in range(6)]
        bic += np.mean([(design.shape[1] + 1) * np.log(40) - 2 * fit.llf for fit in fits])
        theta.append(np.array([[*fit.params, fit.ssr / 40] for fit in fits]))
    dependence = 0
    for parent, child in np.argwhere(graph):
        if {parent, child} <= changing:
            width = theta[parent].shape[1]
            dependence += abs(np.cov(theta[parent].T, theta[child].T)[:width, width:]).sum()
    return bic + lambda3 / len(changing) * dependence


@pytest.mark.parametrize("changing", [{0, 1, 2, 3}, {0, 1, 3}, {2}])
@pytest.mark.parametrize("graph", [PROBLEM.dag, PROBLEM.dag.T])
def test_equation_3_matches_statsmodels(graph, changing):
    names = [f"X{i + 1}" for i in changing]
    ours = mdss.mds_linear(PROBLEM.data, PROBLEM.domains, graph, changing=names, lambda3=5)
    assert ours == pytest.approx(equation_3(graph, changing, 5), abs=1e-4)


def test_a_cycle_pays_both_acyclicity_terms():
    cycle = np.roll(np.eye(4), 1, axis=1)
    ours = mdss.mds_linear(PROBLEM.data, PROBLEM.domains, cycle, changing=["X1"], lambda1=7, lambda2=100)
    assert ours == pytest.approx(equation_3(cycle, {0}, 0) + 7 + 100 * (np.trace(expm(cycle)) - 4), abs=1e-4)


def test_by_default_the_changing_variables_are_found():
    arguments = PROBLEM.data, PROBLEM.domains, PROBLEM.dag
    assert mdss.mds_linear(*arguments) == mdss.mds_linear(*arguments, changing=PROBLEM.changing)


@pytest.mark.parametrize(
    ("graph", "changing", "message"),
    [(np.eye(3), None, "4 x 4"), (np.eye(4), None, "itself"), (PROBLEM.dag, ["Y"], "'Y'")],
)
def test_bad_arguments(graph, changing, message):
    with pytest.raises(ValueError, match=message):
        mdss.mds_linear(PROBLEM.data, PROBLEM.domains, graph, changing=changing)


@pytest.mark.parametrize("score", [mdss.mds_linear, mdss.mds_nonlinear])
def test_by_default_no_cycle_beats_even_the_empty_graph(toy, score):
    assert (
        score(toy.data, toy.domains, 0 * toy.dag) < score(toy.data, toy.domains, toy.dag + toy.dag.T) < np.inf
    )


def test_a_domain_that_could_be_fitted_exactly_gets_no_vanishing_variance():
    rows = np.append(np.flatnonzero(PROBLEM.domains > 0), np.flatnonzero(PROBLEM.domains == 0)[:3])
    study = study_of(PROBLEM.data.iloc[rows], PROBLEM.domains[rows], model="linear")
    score = CovarianceScore(Moments(study.dataset, splines=False), np.ones(4, bool), 1.0)
    assert score.parameters(3, (0, 1, 2))[:, -1].min() > 0.01
