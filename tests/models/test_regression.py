"""The regression scores against the same models written with one row and column per data row."""

import itertools

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy import optimize, stats
from statsmodels.regression.mixed_linear_model import MixedLM
from support import collider, family, study_of

import mdss_plugin as mdss
from mdss_plugin.constants import CHANGE_COST
from mdss_plugin.models.gaussian import mixed_model
from mdss_plugin.models.gaussian.scores import AugmentedScore


def regression(study, child, parents):
    values = study.dataset.values
    return values[child], np.column_stack([np.ones(values.shape[1]), *values[list(parents)]])


def dense_likelihood(y, design, domains, weight_ratio, mean_ratio):
    """Generalised least squares, with the random effects in an N x N covariance."""
    same = domains[:, None] == domains
    shape = np.eye(len(y)) + same * weight_ratio * (design[:, 1:] @ design[:, 1:].T)
    if np.isinf(mean_ratio):
        design = np.column_stack([np.eye(domains.max() + 1)[domains], design[:, 1:]])
    else:
        shape = shape + same * mean_ratio
    precision = np.linalg.inv(shape)
    mean = design @ np.linalg.solve(design.T @ precision @ design, design.T @ precision @ y)
    variance = (y - mean) @ precision @ (y - mean) / len(y)
    return stats.multivariate_normal(mean, variance * shape).logpdf(y)


def fitted(study, child, parents, weight_ratio, mean_ratio):
    gram, counts = study.model.likelihood.terms(child, parents).statistics(study.model.moments)
    ratios = np.array([[weight_ratio]]), np.array([[mean_ratio]])
    return mixed_model.fit(gram, counts, len(parents), *ratios)


@given(
    seed=st.integers(0, 999),
    parents=st.sampled_from([(), (1,), (1, 3), (1, 2, 3)]),
    weight_ratio=st.sampled_from([0.0, 0.05, 3.0]),
    mean_ratio=st.sampled_from([0.0, 0.1, 100.0, np.inf]),
)
def test_the_likelihood_equals_the_dense_one(seed, parents, weight_ratio, mean_ratio):
    problem = mdss.simulate.sample(4, 4, 25, change="mixed", edge_probability=0.7, seed=seed)
    study = study_of(problem.data[7:], problem.domains[7:], model="linear")
    domains = study.dataset.domain_of_row
    dense = dense_likelihood(*regression(study, 0, parents), domains, weight_ratio, mean_ratio)
    ours = fitted(study, 0, parents, weight_ratio, mean_ratio).log_likelihood[0].item()
    assert ours == pytest.approx(dense, abs=1e-4)


def test_changing_noise_is_a_student_t_per_domain():
    problem = mdss.simulate.sample(3, 6, 40, change="noise", changing_probability=1, seed=1)
    study = study_of(problem.data, problem.domains, model="linear")
    y, design = regression(study, 0, (1, 2))
    fit = fitted(study, 0, (1, 2), 0.05, 0.1)
    squares = fit.squares[0].ravel()
    rows, scale = mixed_model._noise_prior(squares, np.full(6, 40.0), np.array(squares.sum() / 240))
    mean = design @ fit.coefficients[1].ravel()[:-1]
    dense = 0
    for block in study.dataset.blocks:
        shape = np.eye(40) + 0.1 + 0.05 * design[block, 1:] @ design[block, 1:].T
        dense += stats.multivariate_t(mean[block], shape * scale / rows, df=rows.item()).logpdf(y[block])
    assert fit.log_likelihood[1].item() == pytest.approx(dense, abs=1e-4)


def test_random_intercepts_reach_the_maximum_that_statsmodels_finds():
    study = study_of(*collider(rows=30, domains=8), model="linear")
    child, parents = family(study, "a", "b")
    reference = MixedLM(*regression(study, child, parents), study.dataset.domain_of_row).fit(reml=False)
    best = optimize.minimize_scalar(
        lambda log: -fitted(study, child, parents, 0.0, np.exp(log)).log_likelihood[0].item(), bounds=(-5, 5)
    )
    assert -best.fun == pytest.approx(reference.llf, abs=1e-3)
    stage_two = study.model.likelihood(child, parents) + CHANGE_COST + np.log(240) / 2
    assert stage_two == pytest.approx(reference.llf, abs=0.2)  # its grid of ratios is finite


@pytest.mark.parametrize("change", ["mean", "weights"])
@pytest.mark.parametrize("seed", range(3))
def test_the_augmented_score_is_the_best_penalised_dense_fit(change, seed):
    problem = mdss.simulate.sample(dag=np.eye(2, k=1), domains=4, rows=50, change=change, seed=seed)
    study = study_of(problem.data, problem.domains, model="linear")
    child, parents = family(study, "X2", "X1")
    rivals = [
        dense_likelihood(*regression(study, child, parents), study.dataset.domain_of_row, weights, means)
        - CHANGE_COST * (int(weights > 0) + int(means > 0))
        - 3 * np.log(51) / 2 * (means > 0)
        for weights, means in itertools.product(AugmentedScore.WEIGHT_RATIOS[:, 0], [0, np.inf])
    ]
    price = np.log(200) / 2 + 2 * 3 / (200 - 4 - 3)
    assert study.model.score(child, parents) == pytest.approx(max(rivals) - price, abs=1e-3)


def test_a_curve_is_least_squares_on_its_spline_functions():
    data, domains = collider()
    data["c"] = 2 * np.sin(2 * data["a"]) + data["c"] - data["a"]
    study = study_of(data, domains)
    child, parents = family(study, "c", "a", "b")
    terms = study.model.likelihood.terms(child, parents)
    spline_counts = dict(zip(parents, terms.spline_counts[0], strict=True))
    assert spline_counts[family(study, "a")[0]] >= 2
    assert spline_counts[family(study, "b")[0]] == 0
    *design, y = study.model.moments.sample[0][terms.features[0]]
    dense = dense_likelihood(y, np.column_stack(design), study.dataset.domain_of_row, 0, 0.1)
    assert fitted(study, child, parents, 0.0, 0.1).log_likelihood[0].item() == pytest.approx(dense, abs=1e-3)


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
