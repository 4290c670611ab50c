"""The discrete likelihoods against statsmodels, scipy and quadrature."""

import numpy as np
import pytest
import statsmodels.api as sm
from hypothesis import given
from hypothesis import strategies as st
from scipy import stats
from scipy.linalg import block_diag
from scipy.optimize import approx_fprime
from scipy.special import log_expit, logsumexp, softmax

from mdss_plugin.constants import LOGIT_PRIOR_SD
from mdss_plugin.scores.discrete import glm as module
from mdss_plugin.scores.discrete.cells import Cells, contrasts
from mdss_plugin.scores.discrete.counts import NegativeBinomial
from mdss_plugin.scores.discrete.glm import SHARED, optimum
from mdss_plugin.scores.discrete.logit import BinaryLogit, Logit
from mdss_plugin.scores.discrete.tables import TABLE_PRIOR_ROWS, ProbabilityTable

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
    assert ProbabilityTable(cells, 1, 2).unchanged == pytest.approx(logsumexp(expected))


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


def test_one_predictor_for_two_levels_is_the_same_model():
    x, _, cells = draw(2, 0)
    precisions = np.ones(3)
    quick, general = (
        optimum(glm.shifted_fit, precisions) for glm in (BinaryLogit(cells, x), Logit(cells, x, contrasts(2)))
    )
    assert quick.marginal == pytest.approx(general.marginal)
    assert quick.shared == pytest.approx(general.shared)


def expansion(glm, parameters, used):
    """The log likelihood, gradient and information in one vector of the shared parameters and the shifts."""
    shared, own = np.split(parameters, [-3 * glm.rank])
    point = glm.expand(shared, own.reshape(3, -1), used)
    crossed = np.hstack(point.cross_information)
    information = np.block([[point.information, crossed], [crossed.T, block_diag(*point.own_information)]])
    return point, np.append(point.gradient, point.own_gradients), information


SCORES = {
    "binary": contrasts(2),
    "ordinal": np.array([[-1.4], [-0.3], [0.5], [1.2]]),
    "nominal": contrasts(4),
    "nominal with indicators": np.eye(4)[:, 1:],
    "nominal with any scores": np.array([[1.0, 0.3], [-0.2, 2.0], [0.4, -0.7]]),
}


def logit_and_parameters(kind, terms):
    rng = np.random.default_rng(0)
    scores = SCORES[kind]
    x = rng.normal(size=(ROWS, terms))
    cells = Cells(rng.poisson(1, (ROWS, len(scores))) * 0.7, DOMAINS, np.arange(ROWS), None)
    glm = BinaryLogit(cells, x) if kind == "binary" else Logit(cells, x, scores)
    return glm, rng.normal(0, 0.4, len(scores) - 1 + (terms + 3) * glm.rank)


@pytest.mark.parametrize("used", [np.ones(3), np.array([1.0, 0, 1])])
@pytest.mark.parametrize("terms", [0, 2])
@pytest.mark.parametrize("kind", SCORES)
def test_a_logit_has_the_derivatives_that_finite_differences_give(kind, terms, used):
    glm, parameters = logit_and_parameters(kind, terms)
    point, gradient, information = expansion(glm, parameters, used)
    slope = approx_fprime(parameters, lambda at: expansion(glm, at, used)[0].likelihoods @ used)
    curvature = approx_fprime(parameters, lambda at: expansion(glm, at, used)[1])
    assert gradient == pytest.approx(slope, abs=1e-3)
    assert information == pytest.approx(-curvature, abs=1e-3)
    own_diagonals = np.einsum("dmm->dm", point.own_information)
    assert glm.cells.by_domain(point.variances) == pytest.approx(own_diagonals)
    assert glm.cells.by_domain(glm.residuals(point)) == pytest.approx(point.own_gradients)


def test_a_count_has_the_information_of_the_dense_formula():
    rng = np.random.default_rng(0)
    x, weights = rng.normal(size=(ROWS, 2)), rng.uniform(0.5, 2, ROWS)
    counts = rng.negative_binomial(2, 0.4, ROWS) * 1.0
    glm = NegativeBinomial(Cells(weights[:, None], DOMAINS, np.arange(ROWS), None), x, counts)
    design, parameters = np.column_stack([np.ones(ROWS), x, np.eye(3)[DOMAINS]]), rng.normal(0, 0.3, 6)
    means = np.exp(design @ parameters) * (weights @ counts + 0.5) / (weights.sum() + 0.5)
    variances = means + glm.dispersion * means**2
    expected = design.T * (weights * means**2 / variances) @ design
    assert expansion(glm, parameters, np.ones(3))[2] == pytest.approx(expected)


@pytest.mark.parametrize("kind", SCORES)
def test_the_blocked_newton_step_is_the_dense_one(kind):
    glm, parameters = logit_and_parameters(kind, terms=2)
    point, gradient, information = expansion(glm, parameters, np.ones(3))
    candidates = np.array([[0.5, 2, 30], [4, 4, 4]])
    tops, size = optimum(point, candidates), len(point.shared)
    for place, precisions in enumerate(candidates):
        prior = np.append(np.full(size, LOGIT_PRIOR_SD**-2), precisions.repeat(glm.rank))
        covariance = np.linalg.inv(information + np.diag(prior))
        step = covariance @ (gradient - prior * parameters)
        height = point.likelihoods.sum() + gradient @ step - step @ information @ step / 2
        log_prior = -prior @ (parameters + step) ** 2 / 2
        marginal = height + log_prior + np.linalg.slogdet(covariance * prior)[1] / 2
        assert np.append(tops.shared[place], tops.own[place]) == pytest.approx(parameters + step)
        assert tops.covariance[place] == pytest.approx(covariance[:size, :size])
        assert tops.marginal[place] == pytest.approx(marginal)
        assert optimum(point, precisions).marginal == pytest.approx(marginal)
