"""The regression scores against the same models written with one row and column per data row."""

import itertools

import numpy as np
import pytest
import statsmodels.api as sm
from hypothesis import given
from hypothesis import strategies as st
from scipy import integrate, optimize, stats
from scipy.special import logsumexp
from statsmodels.regression.mixed_linear_model import MixedLM
from support import collider, family, study_of

import mdss_plugin as mdss
from mdss_plugin.regression import integrate_out
from mdss_plugin.scores.gaussian import dense
from mdss_plugin.scores.gaussian.dense import MUNDLAK_VARIANCE
from mdss_plugin.scores.gaussian.variances import noise_by_domain


def regression(study, child, parents):
    values = study.dataset.values
    return values[child], np.column_stack([np.ones(values.shape[1]), *values[list(parents)]])


def regressions_of(study, child, parents):
    return study.model.likelihood.terms(child, parents).regressions(study.model.moments)


def dense_likelihood(y, design, shape):
    """Generalised least squares with an N x N covariance, and the log determinant of its information."""
    precision = np.linalg.inv(shape)
    information = design.T @ precision @ design
    mean = design @ np.linalg.solve(information, design.T @ precision @ y)
    variance = (y - mean) @ precision @ (y - mean) / len(y)
    return stats.multivariate_normal(mean, variance * shape).logpdf(y), np.linalg.slogdet(information)[1]


def within(columns, domains):
    indicators = np.eye(domains.max() + 1)[domains]
    return columns - indicators @ np.linalg.lstsq(indicators, columns, rcond=None)[0]


@given(
    seed=st.integers(0, 999),
    parents=st.sampled_from([(), (1,), (1, 3), (1, 2, 3)]),
    weight_ratio=st.sampled_from([0.0, 0.05, 3.0]),
    mean_ratio=st.sampled_from([0.0, 0.1, 100.0]),
    noise_spread=st.sampled_from([0.0, 0.7]),
    mundlak=st.booleans(),
)
def test_the_likelihood_equals_the_dense_one(seed, parents, weight_ratio, mean_ratio, noise_spread, mundlak):
    weight_ratio *= not mundlak  # together, Mundlak's term takes the means less what w_c explains
    problem = mdss.simulate.sample(4, 4, 25, change="mixed", edge_probability=0.7, seed=seed)
    study = study_of(problem.data[7:], problem.domains[7:], model="linear")
    domains, (y, design) = study.dataset.domain_of_row, regression(study, 0, parents)
    precisions = np.exp(noise_spread * np.random.default_rng(seed).normal(size=4))
    terms, centred = design[:, 1:], within(design[:, 1:], domains)
    shape = np.diag(1 / precisions[domains])
    shape += (domains[:, None] == domains) * (mean_ratio + weight_ratio * terms @ terms.T)
    if mundlak:
        variance = np.var(within(y, domains) - centred @ np.linalg.lstsq(centred, y, rcond=None)[0])
        shape += MUNDLAK_VARIANCE / variance * (terms - centred) @ (terms - centred).T
    expected, volume = dense_likelihood(y, design, shape)
    # The shared parameters are integrated out under the information of one ordinary fit.
    unit = np.linalg.slogdet(precisions[domains].mean() * centred.T @ centred)[1] + np.log(len(y))
    expected -= (volume - unit) / 2

    regressions = regressions_of(study, 0, parents)
    marginalised = dense.marginalise(regressions, precisions[None], np.array([weight_ratio]))
    ours = dense.random_intercepts(regressions, marginalised, np.array([[mean_ratio]]), mundlak)[-1].item()
    assert ours == pytest.approx(expected, abs=1e-4)


def test_free_intercepts_are_least_squares_with_indicators():
    study = study_of(*collider(rows=30), model="linear")
    child, parents = family(study, "c", "a", "b")
    y, design = regression(study, child, parents)
    design = np.column_stack([np.eye(5)[study.dataset.domain_of_row], design[:, 1:]])
    regressions = regressions_of(study, child, parents)
    ours = dense.free_intercepts(regressions, dense.marginalise(regressions, np.ones((1, 5))))
    assert ours.item() == pytest.approx(sm.OLS(y, design).fit().llf, abs=1e-4)


def test_random_intercepts_peak_where_statsmodels_does_and_are_averaged_under_the_half_cauchy():
    study = study_of(*collider(rows=30, domains=8), model="linear")
    child, parents = family(study, "a", "b")
    regressions = regressions_of(study, child, parents)
    marginalised = dense.marginalise(regressions, np.ones((1, 8)))

    def likelihood(sd):
        return dense.random_intercepts(regressions, marginalised, np.array([[sd**2]])).item()

    reference = MixedLM(*regression(study, child, parents), study.dataset.domain_of_row).fit(reml=True)
    best = optimize.minimize_scalar(lambda sd: -likelihood(sd), bounds=(0.01, 10))
    assert best.x**2 == pytest.approx(reference.cov_re.item() / reference.scale, rel=0.02)
    mass = integrate.quad(lambda sd: np.exp(likelihood(sd) + best.fun) * stats.halfcauchy.pdf(sd), 0, 50)[0]
    ours = dense.averaged_intercepts(regressions, marginalised).random[0].item()
    assert ours == pytest.approx(np.log(mass) - best.fun, abs=0.05)


def test_changing_noise_is_near_the_integral_over_log_normal_variances():
    problem = mdss.simulate.sample(1, 12, 60, change="noise", changing_probability=1, seed=1)
    study = study_of(problem.data, problem.domains, model="linear")
    squares = study.dataset.values.reshape(12, 60).var(axis=1) * 60
    logs, centre = np.linspace(-5, 5, 401), np.log(squares / 59).mean()
    by_domain = -(59 * (np.log(2 * np.pi) + logs) + squares[:, None] * np.exp(-logs)) / 2
    sds = stats.halfcauchy.ppf(np.linspace(0.03, 0.995, 200))
    priors = stats.norm.logpdf(logs, centre, sds[:, None, None]) + np.log(logs[1] - logs[0])
    expected = logsumexp(logsumexp(by_domain + priors, axis=-1).sum(axis=-1)) - np.log(len(sds))
    expected -= by_domain.sum(axis=0).max()
    assert expected > 30
    assert noise_by_domain(regressions_of(study, 0, ())).gain.item() == pytest.approx(expected, abs=2)


def test_a_curve_is_least_squares_on_its_spline_functions():
    data, domains = collider()
    data["c"] = 2 * np.sin(2 * data["a"]) + data["c"] - data["a"]
    study = study_of(data, domains)
    child, parents = family(study, "c", "a", "b")
    terms = study.model.likelihood.terms(child, parents)
    spline_counts = dict(zip(parents, terms.spline_counts[0], strict=True))
    assert spline_counts[family(study, "a")[0]] >= 2
    assert spline_counts[family(study, "b")[0]] == 0
    *design, y = study.model.moments.sample.features[terms.features[0]]
    expected = sm.OLS(y, np.column_stack([np.eye(5)[study.dataset.domain_of_row], *design])).fit().llf
    regressions = terms.regressions(study.model.moments)
    ours = dense.free_intercepts(regressions, dense.marginalise(regressions, np.ones((1, 5))))
    assert ours.item() == pytest.approx(expected, abs=1e-3)


@pytest.mark.parametrize("model", ["linear", "additive", "auto"])
def test_a_batch_scores_like_single_calls(model):
    problem = mdss.simulate.sample(5, nonlinear=True, change="mixed")
    families = [
        (child, parents)
        for child in range(5)
        for count in range(4)
        for parents in itertools.combinations(sorted(set(range(5)) - {child}), count)
    ]
    together, apart = (study_of(problem.data, problem.domains, model=model).model.score for _ in range(2))
    assert together.many(families) == pytest.approx([apart(*one) for one in families], abs=1e-3)


@pytest.mark.parametrize("model", ["linear", "additive", "auto", "kernel"])
@pytest.mark.filterwarnings("ignore::mdss_plugin.DataWarning")
def test_scores_are_finite_on_degenerate_domains(model):
    data, domains = collider(rows=20)
    data.loc[domains == 0, "a"] = 0
    data.loc[domains == 1, "c"] = data["b"]
    data["flag"] = np.arange(100) == 50
    domains[-1] = 9
    study = study_of(data, domains, model=model)
    families = [(c, tuple(p for p in range(k) if p != c)) for c in range(4) for k in range(5)]
    assert np.isfinite([study.model.score.many(families), study.model.likelihood.many(families)]).all()


def test_strength_is_the_partial_correlation_within_domains():
    data, domains = collider()
    within = data - data.groupby(domains).transform("mean")
    precision = np.linalg.inv(within.cov())
    expected = abs(precision[:2, 2]) / np.sqrt(precision.diagonal()[:2] * precision[2, 2])
    assert mdss.discover(data, domains).edges["strength"].to_numpy() == pytest.approx(expected, abs=1e-6)


@pytest.mark.parametrize("size", [4, 30])
def test_integrating_out_is_generalised_least_squares(size):
    rng = np.random.default_rng(0)
    columns, variances = rng.normal(size=(50, size)), np.array([0.5, 0.0, 2.0])
    covariance = np.eye(50) + columns[:, :3] * variances @ columns[:, :3].T
    gram = (columns.T @ columns)[..., None]
    assert integrate_out(gram, variances[:, None]) == pytest.approx(np.linalg.slogdet(covariance)[1])
    assert gram[..., 0] == pytest.approx(columns.T @ np.linalg.solve(covariance, columns))
