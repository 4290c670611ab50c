"""The discrete likelihoods against statsmodels, scipy and quadrature."""

import numpy as np
import pytest
import statsmodels.api as sm
from hypothesis import given
from hypothesis import strategies as st
from scipy import stats
from scipy.special import log_expit, logsumexp, softmax

from mdss_plugin.constants import LOGIT_PRIOR_SD
from mdss_plugin.scores.discrete import glm as module
from mdss_plugin.scores.discrete.cells import Cells, contrasts
from mdss_plugin.scores.discrete.counts import NegativeBinomial
from mdss_plugin.scores.discrete.departures import TABLE_PRIOR_ROWS, table_departures
from mdss_plugin.scores.discrete.glm import SHARED, optimum
from mdss_plugin.scores.discrete.logit import Logit

ROWS = 300
DOMAINS = np.repeat(np.arange(3), ROWS // 3)


def draw(levels, seed, terms=2):
    rng = np.random.default_rng(seed)
    x = rng.normal(size=(ROWS, terms))
    codes = (x @ rng.normal(0, 0.6, (terms, levels)) + rng.gumbel(size=(ROWS, levels))).argmax(axis=1)
    return x, codes, Cells(np.eye(levels)[codes], DOMAINS, np.arange(ROWS), None)


def maximum(logit, precision):
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(module, "LOGIT_PRIOR_SD", 1e3)
        patch.setattr(module, "TOLERANCE", 1e-9)
        return logit.fit(np.full(3, precision), np.ones(3))


@given(st.integers(0, 999), st.integers(2, 4), st.booleans())
def test_binary_and_nominal_children_reach_the_maximum_of_statsmodels(seed, levels, shifts):
    x, codes, cells = draw(levels, seed)
    design = np.column_stack([np.eye(3)[DOMAINS] if shifts else np.ones(ROWS), x])
    reference = sm.MNLogit(codes, design).fit(disp=False)
    fit = maximum(Logit(cells, x, contrasts(levels)), 1e-6 if shifts else SHARED)
    assert fit.likelihoods.sum() == pytest.approx(reference.llf, abs=1e-3)


@given(st.integers(0, 999))
def test_an_ordinal_child_is_the_poisson_regression_with_scores_that_statsmodels_fits(seed):
    x, codes, cells = draw(4, seed, terms=1)
    x, scores = np.sign(x), np.array([[-1.4], [-0.3], [0.5], [1.2]])
    counts = np.array([np.bincount(codes[x[:, 0] == side], minlength=4) for side in (-1, 1)])
    design = np.column_stack(
        [np.tile(np.eye(4), (2, 1)), np.repeat([0, 1], 4), np.outer([-1, 1], scores).ravel()]
    )
    reference = sm.GLM(counts.ravel(), design, sm.families.Poisson()).fit()
    shares = softmax((design @ reference.params).reshape(2, 4), axis=1)
    fit = maximum(Logit(cells, x, scores), SHARED)
    assert fit.likelihoods.sum() == pytest.approx((counts * np.log(shares)).sum(), abs=1e-3)
    assert fit.shared[-1] == pytest.approx(reference.params[-1], abs=1e-3)


def test_the_marginal_likelihood_is_the_integral_over_the_prior():
    x, codes, cells = draw(2, 0, terms=1)
    grid = np.linspace(-3, 3, 151)
    logits = (grid[:, None, None] + grid[:, None] * x[:, 0]) * (2 * codes - 1)
    prior = stats.norm.logpdf(grid, 0, LOGIT_PRIOR_SD) + np.log(grid[1] - grid[0])
    expected = logsumexp(log_expit(logits).sum(axis=-1) + prior + prior[:, None])
    precisions = np.full(3, SHARED)
    fit = Logit(cells, x, contrasts(2)).fit(precisions, np.ones(3))
    assert optimum(fit, precisions[None]).marginal.item() == pytest.approx(expected, abs=0.1)


def test_a_table_is_the_product_of_its_predictions_row_by_row():
    x, codes, _ = draw(3, 0, terms=1)
    parent = (x[:, 0] > 0).astype(int)
    counts = np.zeros((6, 3))
    np.add.at(counts, (2 * DOMAINS + parent, codes), 1)
    expected = []
    for rows in TABLE_PRIOR_ROWS:
        seen, total = np.full((2, 3), rows / 6), 0
        for configuration, code in zip(parent, codes, strict=True):
            total += np.log(seen[configuration, code] / seen[configuration].sum())
            seen[configuration, code] += 1
        expected.append(total - np.log(len(TABLE_PRIOR_ROWS)))
    cells = Cells(counts, np.arange(6) // 2, np.arange(6), np.arange(6) % 2)
    assert table_departures(cells, 2, np.full(3, 4.0)).unchanged == pytest.approx(logsumexp(expected))


@pytest.mark.parametrize("dispersion", [0.1, 0.5, 3])
def test_a_count_reaches_the_maximum_of_statsmodels(dispersion):
    rng = np.random.default_rng(0)
    x = rng.normal(size=(ROWS, 2))
    counts = rng.poisson(
        np.exp(1 + x @ [0.6, -0.3] + 0.4 * DOMAINS) * rng.gamma(1 / dispersion, dispersion, ROWS)
    )
    reference = sm.NegativeBinomial(counts, np.column_stack([np.eye(3)[DOMAINS], x])).fit(
        disp=False, maxiter=200
    )
    glm = NegativeBinomial(Cells(np.ones((ROWS, 1)), DOMAINS, np.arange(ROWS), None), x, counts * 1.0)
    fit = maximum(glm, 1e-6)
    assert glm.dispersion == pytest.approx(reference.params[-1], rel=0.03)
    assert fit.likelihoods.sum() == pytest.approx(reference.llf, abs=0.02)
    assert fit.shared[1:] == pytest.approx(reference.params[3:5], abs=0.003)
    errors = np.sqrt(optimum(fit, np.full((1, 3), 1e-6)).covariance[0].diagonal()[1:])
    assert errors == pytest.approx(reference.bse[3:5], rel=0.1)
