"""The low-rank kernel scores against dense ones, written with N x N kernel matrices."""

import numpy as np
import pandas as pd
import pytest
from scipy.spatial.distance import cdist, pdist
from support import family, study_of

import mdss_plugin as mdss
from mdss_plugin.scores.criteria.hsic import HsicScore
from mdss_plugin.scores.kernel.features import FOLDS, KERNEL_WIDTH
from mdss_plugin.scores.kernel.score import DOMAIN_SHARES, KERNEL_RIDGE, NOISE_FLOOR

SCORE_TOLERANCE = 0.002  # nats per row
HSIC_TOLERANCE = 0.002
FAMILIES = [(0, ()), (0, (1,)), (2, (0, 1)), (3, (0, 1, 2))]


@pytest.fixture(scope="module", params=[0, 1])
def problem(request):
    return mdss.simulate.sample(4, 6, 40, edge_probability=0.7, nonlinear=True, seed=request.param)


@pytest.fixture(scope="module")
def study(problem):
    return study_of(problem.data, problem.domains, model="kernel")


def centring(size):
    return np.eye(size) - 1 / size


def centred_kernel(study, variables):
    rows = study.dataset.rows
    if not variables:
        return np.zeros((rows, rows))
    values = study.dataset.values[list(variables)]
    points = (values / [[KERNEL_WIDTH * np.median(pdist(column[:, None]))] for column in values]).T
    return centring(rows) @ np.exp(-cdist(points, points, "sqeuclidean") / 2) @ centring(rows)


def dense_fold(inputs, outputs, train, test):
    """Eq. 8's term for one fold. Residual features are known only by their inner products."""
    residual = np.eye(len(inputs))
    residual[:, train] -= inputs[:, train] @ np.linalg.inv(
        inputs[train][:, train] + KERNEL_RIDGE * np.eye(train.sum())
    )
    gram = residual @ outputs @ residual.T
    seen, across = gram[train][:, train], gram[train][:, test]
    floor = train.sum() * NOISE_FLOOR * np.eye(train.sum())
    misfit = np.trace(gram[test][:, test] - across.T @ np.linalg.solve(seen + floor, across)) / NOISE_FLOOR
    return -(test.sum() * (np.linalg.slogdet(seen + floor)[1] - np.linalg.slogdet(floor)[1]) + misfit) / 2


def dense_per_domain_fit(study, child, parents):
    inputs = 1 + centred_kernel(study, parents)
    outputs = centred_kernel(study, [child])
    folds, domains = study.model.score.features.folds, study.dataset.domain_of_row
    return np.mean(
        [
            dense_fold(
                inputs, outputs, (domains == domain) & (folds != k), (domains == domain) & (folds == k)
            )
            for domain in set(domains)
            for k in range(FOLDS)
        ]
    )


def dense_hsic(study, child, parents):
    """Eq. 11, 13 and 15, with an indicator kernel on the domain."""
    causes = centred_kernel(study, parents)
    outputs, inputs = centred_kernel(study, [child]), 1 + causes
    members = np.eye(6, dtype=bool)[study.dataset.domain_of_row].T
    averages = members / members.sum(axis=1, keepdims=True)
    smoothers = [
        inputs[:, m] @ np.linalg.inv(inputs[m][:, m] + KERNEL_RIDGE * np.eye(m.sum())) for m in members
    ]
    pairs = list(zip(members, smoothers, strict=True))
    mechanisms = np.array([[np.trace(s @ outputs[m][:, n] @ t.T) for n, t in pairs] for m, s in pairs])

    def gaussian(linear):
        squares = abs(linear.diagonal()[:, None] + linear.diagonal() - 2 * linear)
        width = np.median(np.sqrt(squares[np.triu_indices(6, 1)]))
        return np.exp(-squares / (2 * width**2)) @ centring(6)

    first, second = gaussian(averages @ causes @ averages.T), gaussian(mechanisms)
    return np.trace(first @ second) / (np.trace(first) * np.trace(second))


@pytest.mark.parametrize(("child", "parents"), FAMILIES)
def test_the_cross_validated_score(study, child, parents):
    plain, outputs = centred_kernel(study, parents), centred_kernel(study, [child])
    domains, folds = study.dataset.domain_of_row, study.model.score.features.folds
    same = domains[:, None] == domains
    kernels = [1 + plain] + [1 + plain + same * (1 + share * plain) for share in DOMAIN_SHARES]
    dense = [sum(dense_fold(k, outputs, folds != f, folds == f) for f in range(FOLDS)) for k in kernels]
    assert study.model.score.likelihoods(child, parents) == pytest.approx(
        dense, abs=SCORE_TOLERANCE * len(folds)
    )


@pytest.mark.parametrize(("child", "parents"), FAMILIES[1:])
def test_the_normalised_hsic(study, child, parents):
    ours = HsicScore(study.model.score.features, np.ones(4, bool), 1.0).dependence(child, parents)
    assert ours == pytest.approx(dense_hsic(study, child, parents), abs=HSIC_TOLERANCE)


def test_equation_4(problem, study):
    graph = study.dataset.searched(problem.dag)
    families = [(child, tuple(np.flatnonzero(graph[:, child]))) for child in range(4)]
    fit = sum(dense_per_domain_fit(study, *family) for family in families)
    dependence = sum(dense_hsic(study, child, parents) for child, parents in families if parents)
    names = list(problem.data)
    ours = mdss.mds_nonlinear(problem.data, problem.domains, problem.dag, changing=names, lambda3=40)
    assert ours == pytest.approx(-fit + 40 / 4 * dependence, abs=0.1)


def test_folds_are_seeded_and_spread_over_the_domains(problem, study):
    assert (study.model.score.features.counts == 40 / FOLDS).all()
    same, other = (study_of(problem.data, problem.domains, model="kernel", seed=seed) for seed in (0, 1))
    assert (same.model.score.features.folds == study.model.score.features.folds).all()
    assert (other.model.score.features.folds != study.model.score.features.folds).any()


def test_a_slope_that_differs_is_a_change_though_no_mean_does():
    x, e = np.random.default_rng(0).normal(size=(2, 600))
    domains = np.arange(600) % 4
    study = study_of(pd.DataFrame({"x": x, "y": (-1) ** domains * x + 0.5 * e}), domains, model="kernel")
    assert study.model.score.evidence(*family(study, "y", "x")) > 0
