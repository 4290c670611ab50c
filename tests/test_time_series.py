import numpy as np
import pytest
from support import study_of

import mdss_plugin as mdss
from mdss_plugin.data.time_series import redundancy


@pytest.mark.parametrize("rho", [0, 0.5, 0.8])
def test_redundancy_matches_the_formulas_for_an_ar1_series(rho):
    problem = mdss.simulate.sample(3, 4, 10_000, autocorrelation=rho)
    found = redundancy(study_of(problem.data, problem.domains, time_order=True).dataset)
    assert found.mean == pytest.approx((1 + rho) / (1 - rho), rel=0.1)
    assert found.covariance == pytest.approx((1 + rho**2) / (1 - rho**2), rel=0.1)


@pytest.mark.parametrize("model", ["auto", "kernel"])
def test_time_order_removes_false_edges(model):
    uncorrected = corrected = 0
    for seed in range(10):
        problem = mdss.simulate.sample(4, 5, 300, edge_probability=0, autocorrelation=0.95, seed=seed)
        with pytest.warns(mdss.DataWarning, match="time_order=True"):
            uncorrected += mdss.discover(problem.data, problem.domains, model=model).dag.sum()
        corrected += mdss.discover(problem.data, problem.domains, model=model, time_order=True).dag.sum()
    assert uncorrected >= 25
    assert corrected <= 6


def test_time_order_keeps_true_edges_and_changes():
    problem = mdss.simulate.sample(5, 8, 300, autocorrelation=0.8, change="mixed", seed=2)
    result = mdss.discover(problem.data, problem.domains, time_order=True)
    assert (result.dag + result.dag.T == problem.dag + problem.dag.T).all()
    assert result.changing == problem.changing


@pytest.mark.parametrize(
    ("rows", "sizes"), [(12, [4, 4, 4]), (13, [4, 4, 5]), (14, [4, 4, 4, 2]), (np.zeros((4, 2)), [4])]
)
def test_windows(rows, sizes):
    assert mdss.windows(rows, 4).tolist() == np.repeat(range(len(sizes)), sizes).tolist()


@pytest.mark.parametrize("size", [1, 11, 2.5])
def test_a_bad_window_size(size):
    with pytest.raises(mdss.InputError, match="window size"):
        mdss.windows(10, size)
