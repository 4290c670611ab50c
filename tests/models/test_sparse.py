"""Sparse departures against the rows' own densities."""

from itertools import product

import numpy as np
import pandas as pd
import pytest
from scipy import stats
from scipy.special import logsumexp
from support import family, study_of

from mdss_plugin.scores.gaussian import sparse

ROWS, COST = 150, 3.0
DOMAINS = np.repeat(np.arange(7), ROWS)


@pytest.fixture(scope="module")
def fitted():
    """Domains 0 and 1 keep y = x + noise, and domain k + 1 is in state k."""
    x, noise = np.random.default_rng(1).normal(size=(2, len(DOMAINS)))
    shifts, sds, weights = np.array(
        [[0, 0, 2, 0, -2, 1, 1], [1, 1, 1, 3, 2, 0.4, 0.5], [1, 1, 1, 1, 1, 0, -2]]
    )
    y = shifts[DOMAINS] + weights[DOMAINS] * x + sds[DOMAINS] * noise
    study = study_of(pd.DataFrame({"x": x, "y": y}), DOMAINS, model="linear")
    child, parents = family(study, "y", "x")
    departures = sparse.fit_departures(
        study.model.score.terms(child, parents).regressions(study.model.moments), COST
    )
    return (
        departures,
        departures.totals[:, 0].argmax(),
        study.dataset.values[[*parents, child]].reshape(2, 7, ROWS),
    )


def test_each_domain_gets_its_state(fitted):
    departures, best, _ = fitted
    assert departures.likelihoods[:, best, 0].argmax(axis=0).tolist() == [0, 0, 1, 2, 3, 4, 5]


def test_the_states_agree_with_integrals_over_their_own_parameters(fitted):
    departures, best, (x, y) = fitted
    baseline, cost = departures.baseline, COST + np.log(7)
    residuals = y + baseline.contrast[0, best, 0] * x - baseline.intercept[best, 0]
    sd, ours = np.sqrt(baseline.variance[best, 0]), departures.likelihoods[:, best, 0]
    assert ours[0] == pytest.approx(stats.norm.logpdf(residuals, 0, sd).sum(axis=1))

    def integral(values, unit, own_mean, own_noise):
        means, logs = (
            np.linspace(-4, 4, 1601) if own_mean else [0],
            np.linspace(-5, 5, 301) if own_noise else [0],
        )
        means, logs = np.meshgrid(means, logs)
        squares = ROWS * (values.var() + (values.mean() - unit * means) ** 2) / unit**2
        density = -(ROWS * (np.log(2 * np.pi * unit**2) + logs) + squares * np.exp(-logs)) / 2
        density += own_mean * (stats.cauchy.logpdf(means) + np.log(8 / 1600))
        return logsumexp(density + own_noise * (stats.cauchy.logpdf(logs) + np.log(10 / 300))) - cost

    assert ours[1, 2] == pytest.approx(integral(residuals[2], sd, True, False), abs=0.1)
    assert ours[2, 3] == pytest.approx(integral(residuals[3], sd, False, True), abs=0.1)
    assert ours[3, 4] == pytest.approx(integral(residuals[4], sd, True, True), abs=0.1)
    assert ours[4, 5] == pytest.approx(integral(y[5], 1.0, True, True), abs=0.1)


def test_the_total_sums_every_assignment_with_a_departure():
    likelihoods = np.random.default_rng(0).normal(size=(6, 1, 1, 3))
    departures = sparse.SparseFit(sparse.SharedMechanism(*np.zeros((4, 1, 1))), likelihoods, None, None, None)
    sums = [
        likelihoods[states, 0, 0, range(3)].sum() for states in product(range(6), repeat=3) if any(states)
    ]
    assert departures.totals.item() == pytest.approx(logsumexp(sums))
