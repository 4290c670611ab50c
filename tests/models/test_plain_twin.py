"""Short, slow twins of the batched scores: one family at a time, from the rows."""

from itertools import product

import numpy as np
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy import stats
from scipy.special import expit, logsumexp
from support import family, study_of

import mdss_plugin as mdss
from mdss_plugin.constants import FALSE_SHIFT_CHANCE
from mdss_plugin.options import Options
from mdss_plugin.scores.gaussian.moments import Moments
from mdss_plugin.scores.gaussian.sketch import SketchScore

PARENTS = st.sampled_from([(), (1,), (2,), (1, 3), (1, 2, 3)])


def residuals(y, *columns):
    design = np.column_stack(columns)
    return y - design @ np.linalg.lstsq(design, y, rcond=None)[0]


def aicc(weights, rows):
    return weights * (weights + 1) / (rows - weights - 1)


def edges_cost(parents, rows, domains):
    """BIC for each edge, on the rows that the intercepts leave, and AICc's correction."""
    return parents * np.log(rows) / 2 * rows / (rows - domains) + aicc(parents + 1, rows - domains)


def rough_score(y, x, domains):
    """BIC of one line, with an intercept for each domain."""
    n, k = len(y), domains.max() + 1
    return -n / 2 * np.log(residuals(y, x, np.eye(k)[domains]).var()) - x.shape[1] * np.log(n) / 2 * n / (
        n - k
    )


def stage_one_score(y, x, domains):
    """Where only means change: one intercept, or one for each domain at what chance could gain by that."""
    n, k = len(y), domains.max() + 1
    shared, free = (
        stats.norm.logpdf(e, 0, e.std()).sum()
        for e in (residuals(y, x, np.ones(n)), residuals(y, x, np.eye(k)[domains]))
    )
    by_chance = n / 2 * np.log1p((k - 1) / (n - k) * stats.f.isf(FALSE_SHIFT_CHANCE, k - 1, n - k))
    return np.logaddexp(shared, free - by_chance) - edges_cost(x.shape[1], n, k)


def both(problem, parents):
    study = study_of(problem.data, problem.domains, model="linear", min_strength=0)
    values = study.dataset.values
    return study.model.score, (values[0], values[list(parents)].T, study.dataset.domain_of_row)


@given(st.integers(0, 999), PARENTS)
def test_the_rough_score(seed, parents):
    score, rows = both(
        mdss.simulate.sample(4, 5, 25, change="mixed", edge_probability=0.6, seed=seed), parents
    )
    assert score.sketch(0, parents) == pytest.approx(rough_score(*rows), abs=1e-3)
    for added in {1, 2, 3}.difference(parents):
        gain = score.sketch(0, tuple(sorted((*parents, added)))) - score.sketch(0, parents)
        assert score.sketch.expected_gains([(0, parents)])[0, added] == pytest.approx(gain, abs=1e-3)


@given(st.integers(0, 999))
def test_the_gains_of_a_few_candidates_are_those_among_all(seed):
    problem, rng = mdss.simulate.sample(16, 3, 120, change="mixed", seed=seed), np.random.default_rng(seed)
    data = problem.data.copy()
    for name, levels in zip(data, (3, 5, 4), strict=False):
        data[name] = pd.qcut(data[name], levels, labels=False).map("level {}".format)
    sketch = SketchScore.of(Moments(study_of(data, problem.domains).dataset, False), Options())
    draws = [rng.permutation(16).tolist() for _ in range(12)]
    families = [(draw[0], tuple(sorted(draw[1 : 1 + i % 3]))) for i, draw in enumerate(draws)]
    others = [draw[3 : 3 + i % 4] for i, draw in enumerate(draws)]
    few = sketch.expected_among(families, others)
    for gains, whole, some in zip(few, sketch.estimate_gains(families), others, strict=True):
        assert gains == pytest.approx(whole[some], abs=1e-6)


@pytest.mark.parametrize("changing", [0, 1])
@given(st.integers(0, 999), PARENTS)
def test_stage_ones_score(changing, seed, parents):
    """The twin leaves out the small weights of the other ways to change, which are worth a nat or two."""
    problem = mdss.simulate.sample(4, 20, 100, changing_probability=0, edge_probability=0.6, seed=seed)
    shifts = changing * 3 * np.random.default_rng(seed).normal(size=(20, 4))[problem.domains]
    problem.data.loc[:] += shifts * problem.data.std().to_numpy()
    score, rows = both(problem, parents)
    assert score(0, parents) == pytest.approx(stage_one_score(*rows), abs=2)


K, ROWS = 12, 15
DOMAINS = np.repeat(np.arange(K), ROWS)
SAME_DOMAIN = DOMAINS[:, None] == DOMAINS
#: Equally likely variances, whose roots are half-Cauchy.
VARIANCES = stats.halfcauchy.ppf((np.arange(12) + 0.5) / 12) ** 2
LOG_CHANGE, LOG_NO_CHANGE = np.log(expit([-3, 3]))
LOGS = np.linspace(-8, 8, 161)  # of a variance
TOLERANCE = 3


def restricted_likelihood(y, x, covariance):
    """Of generalised least squares, with the information of the line relative to that within domains."""
    root = np.linalg.cholesky(covariance)
    whitened = np.linalg.solve(root, np.column_stack([np.ones(len(y)), x, y]))
    design, errors = whitened[:, :2], residuals(whitened[:, 2], whitened[:, :2])
    information = np.linalg.det(design.T @ design) / len(y) ** 2 / residuals(x, np.eye(K)[DOMAINS]).var()
    fit = stats.norm.logpdf(errors, 0, np.sqrt(np.mean(errors**2))).sum()
    return fit - np.log(root.diagonal()).sum() - np.log(information) / 2


def noise_gain(y, x, own_mean, own_slope):
    """The log Bayes factor of log-normal variances, from the residuals of least squares."""
    members = np.eye(K)[DOMAINS]
    errors = residuals(y, np.ones(len(y)), x, own_mean * members, own_slope * members * x[:, None])
    squares, df = errors**2 @ members, ROWS - own_mean - own_slope
    by_domain = -(df * LOGS + squares[:, None] * np.exp(-LOGS)) / 2
    priors = stats.norm.logpdf(LOGS, np.log(squares / df).mean(), np.sqrt(VARIANCES)[:, None, None])
    priors -= logsumexp(priors, axis=-1, keepdims=True)
    varying = logsumexp(logsumexp(by_domain + priors, axis=-1).sum(axis=-1), b=1 / len(VARIANCES))
    return varying - by_domain.sum(axis=0).max()


def dense_ways(y, x):
    """The log of prior times likelihood for every r and v, with and without Mundlak's term, by its parts."""
    means = x - residuals(x, np.eye(K)[DOMAINS])
    mundlak_covariance = np.outer(means, means) / residuals(y, x, np.eye(K)[DOMAINS]).var()
    gains = {own: noise_gain(y, x, *own) for own in product([False, True], repeat=2)}
    for r, v, mundlak in product([0, *VARIANCES], [0, *VARIANCES], [0, 1]):
        covariance = np.eye(len(y)) + SAME_DOMAIN * (r + v * np.outer(x, x)) + mundlak * mundlak_covariance
        total = restricted_likelihood(y, x, covariance) - 3 * mundlak
        total += 1.4 - np.log(len(VARIANCES)) if r else 0
        total += LOG_CHANGE - np.log(len(VARIANCES)) if v else LOG_NO_CHANGE
        parts = {name for name, used in [("means", r), ("weights", v), ("mundlak", mundlak)] if used}
        yield parts, total + LOG_NO_CHANGE
        yield parts | {"noise"}, total + LOG_CHANGE + gains[r > 0 or mundlak > 0, v > 0]


def cut_ways(y, x):
    """The same for one domain that is cut off from x, with Cauchy priors on its mean and its log variance."""
    means, logs = np.meshgrid(np.linspace(-4, 4, 401), LOGS)
    prior = stats.cauchy.logpdf(means) + stats.cauchy.logpdf(logs) + np.log(0.02 * 0.1)
    for cut in np.eye(K, dtype=bool)[:, DOMAINS]:
        kept = residuals(y[~cut], x[~cut], np.ones(len(y) - ROWS))
        squares = ROWS * (y[cut].var() + (y[cut].mean() - means) ** 2)
        own = logsumexp(prior - (ROWS * (np.log(2 * np.pi) + logs) + squares * np.exp(-logs)) / 2)
        yield {"cut"}, stats.norm.logpdf(kept, 0, kept.std()).sum() + own - 3 - np.log(K)


def changing_in(part):
    """x -> y, where y's mechanism changes in the way that this part of the score describes."""
    rng = np.random.default_rng(0)
    x, noise = rng.normal(size=(2, K * ROWS))
    draws = rng.permutation(stats.norm.ppf((np.arange(K) + 0.5) / K))[DOMAINS]
    if part == "mundlak":
        x += 2 * draws
    y = {
        "means": x + draws + noise,
        "mundlak": x + 3 * draws + noise,
        "weights": (1 + draws) * x + noise,
        "noise": x + np.exp(0.7 * draws) * noise,
        "cut": (DOMAINS > 0) * 5 * x + noise,
    }[part]
    return study_of(pd.DataFrame({"x": x, "y": y}), DOMAINS, model="linear", min_strength=0)


@pytest.mark.parametrize("part", ["means", "mundlak", "weights", "noise", "cut"])
def test_the_whole_score_is_the_sum_over_the_ways_to_change(part):
    study = changing_in(part)
    child, parents = family(study, "y", "x")
    y, x = study.dataset.values[[child, *parents]]
    ways = [*dense_ways(y, x), *cut_ways(y, x)]

    def twin(*left_out):
        totals = [total for parts, total in ways if parts.isdisjoint(left_out)]
        return logsumexp(totals) - edges_cost(1, len(y), K)

    assert study.model.likelihood(child, parents) == pytest.approx(twin(), abs=TOLERANCE)
    assert twin(part) < twin() - 2 * TOLERANCE  # so a score without this part fails
    if part not in ("means", "mundlak"):  # which stage 1 leaves to free intercepts
        assert study.model.score(child, parents) == pytest.approx(twin("means", "mundlak"), abs=TOLERANCE)


@pytest.mark.parametrize("curved", [(0, 0), (1, 0), (1, 1)])
def test_the_splines_are_the_best_of_all_sizes(curved):
    a, b, noise = np.random.default_rng(0).normal(size=(3, 600))
    y = a + b + curved[0] * 2 * np.sin(2 * a) + curved[1] * abs(b) + noise
    study = study_of(pd.DataFrame({"a": a, "b": b, "y": y}), np.arange(600) % 3, min_strength=0)
    child, parents = family(study, "y", "a", "b")
    values, domains = study.dataset.values, study.dataset.domain_of_row

    def twin(sizes):
        terms = np.vstack(
            [study.model.moments.features_of(p, m, values[p]) for p, m in zip(parents, sizes, strict=True)]
        )
        likelihood = stage_one_score(values[child], terms.T, domains) + edges_cost(len(terms), 600, 3)
        return likelihood - edges_cost(2, 600, 3) - sum(4 + 2 * m for m in sizes if m)

    best = max(product(range(9), repeat=2), key=twin)
    assert np.count_nonzero(best) == sum(curved)
    assert tuple(study.model.score.terms(child, parents).spline_counts[0]) == best
    assert study.model.score(child, parents) == pytest.approx(twin(best), abs=1)
