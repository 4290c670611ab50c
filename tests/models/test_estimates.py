import numpy as np
import pandas as pd
import pytest
from scipy import stats
from statsmodels.regression.linear_model import OLS

import mdss_plugin as mdss

DOMAINS = np.repeat(np.arange(4), 200)
MEMBERS = np.eye(4)[DOMAINS]
X, NOISE = np.random.default_rng(0).normal(size=(2, 800)) * [[3], [1]] + [[10], [0]]


def estimates(y, parameter):
    data, known = pd.DataFrame({"x": X, "y": y}), mdss.Knowledge(required=[("x", "y")])
    table = mdss.discover(data, DOMAINS, knowledge=known).estimates
    assert set(zip(table["variable"], table["parameter"], strict=True)) == {("y", parameter)}
    assert list(table["domain"]) == ["0", "1", "2", "3"]
    return table[["estimate", "lower", "upper"]].to_numpy()


def test_changing_means_match_statsmodels():
    y = 2 * X + DOMAINS + NOISE
    fit = OLS(y, np.column_stack([MEMBERS, X - X.mean()])).fit()
    assert estimates(y, "mean at average parents") == pytest.approx(
        np.column_stack([fit.params, fit.conf_int()])[:4], abs=1e-4
    )


def test_changing_weights_match_statsmodels():
    centred = X - X.mean()
    y = (1 + DOMAINS / 4) * centred + NOISE
    fits = [
        OLS(y[rows], np.column_stack([X[rows], np.ones(200)])).fit(cov_type="HC2", use_t=True)
        for rows in MEMBERS.T > 0
    ]
    expected = np.array([[fit.params[0], *fit.conf_int()[0]] for fit in fits])
    assert estimates(y, "weight of x") == pytest.approx(expected, abs=1e-4)


def test_changing_noise_has_chi_squared_intervals():
    y = X + (1 + DOMAINS) * NOISE
    squares = MEMBERS.T @ OLS(y, np.column_stack([MEMBERS, X])).fit().resid ** 2
    expected = np.sqrt(squares[:, None] / [199, *stats.chi2(199).ppf([0.975, 0.025])])
    assert estimates(y, "noise sd") == pytest.approx(expected, rel=1e-4)
