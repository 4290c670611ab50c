"""For each heuristic of the Gaussian scores, a small problem that goes wrong without it."""

import numpy as np
import pandas as pd
import pytest
from scipy import stats
from support import family, study_of

import mdss_plugin as mdss
from mdss_plugin.method.lines import LineScore
from mdss_plugin.scores.fits import fit_family

DOMAINS = np.repeat(np.arange(5), 100)
pytestmark = pytest.mark.filterwarnings("ignore::mdss_plugin.DataWarning")


def draws(seed, rows=500):
    return np.random.default_rng(seed).normal(size=(2, rows))


def model_of(x, y, domains=DOMAINS):
    """The linear model, and the family of x -> y."""
    study = study_of(pd.DataFrame({"x": x, "y": y}), domains, model="linear")
    return study.model, family(study, "y", "x")


def departing(x, y):
    model, edge = model_of(x, y)
    return [shift.domain for shift in fit_family(model, *edge).change.shifts]


def test_the_domain_with_the_least_noise_may_be_the_one_that_departs():
    x, noise = draws(0)
    assert departing(x, x + np.where(DOMAINS == 0, 2 + 0.3 * noise, noise)) == [0]


def test_a_departure_is_found_though_the_start_misfits_other_domains_faintly():
    x, noise = draws(3)
    x += 6 * DOMAINS
    assert departing(x, x + noise + 6 * (DOMAINS == 0)) == [0]


@pytest.mark.parametrize("seed", [0, 3, 4])
def test_a_domain_whose_parent_lies_far_out_is_not_blamed_for_the_extrapolation(seed):
    x, noise = draws(seed)
    x += 40 * (DOMAINS == 1)
    assert departing(x, x + np.where(DOMAINS == 0, 4, 1) * noise) == [0]


def test_the_sketch_sees_an_edge_whose_weight_changes_sign():
    x, noise = draws(0)
    model, (child, parents) = model_of(x, np.array([1, -1, 1, -1, 0])[DOMAINS] * x + noise)
    assert model.score.sketch(child, parents) > model.score.sketch(child, ()) + 50


def test_a_variance_that_follows_a_shifting_parent_is_no_change():
    domains = np.repeat(np.arange(5), 400)
    x, noise = draws(0, 2000)
    x += domains - 2
    model, edge = model_of(x, x + np.exp(0.6 * np.tanh(x / x.std())) * noise, domains)
    assert not fit_family(model, *edge).changes


def test_the_shape_score_has_most_of_the_negentropy_of_bounded_noise():
    x, noise = np.random.default_rng(0).uniform(size=(2, 2000))
    model, edge = model_of(x, x + noise, np.arange(2000) % 2)
    exact = stats.norm(0, stats.uniform.std()).entropy() - stats.uniform.entropy()
    assert model.shape(*edge) == pytest.approx(2000 * exact, rel=0.3)


def test_a_mean_that_a_domain_never_measured_counts_for_less():
    x, noise = draws(0)
    x += 2 * DOMAINS
    model, edge = model_of(np.where(DOMAINS == 4, np.nan, x), x + noise)
    mean_counts = model.likelihood.terms(*edge).regressions(model.moments).mean_counts[0]
    assert mean_counts[4] < 1 < mean_counts[:4].min()


@pytest.mark.parametrize(("count", "cut"), [(3, True), (8, False)])
def test_the_plain_score_sees_invariance_in_spite_of_one_experiment(count, cut):
    """A cut among few domains is left out of the line. A shift among many is set aside from the means."""
    domains = np.repeat(np.arange(count), 200)
    x, noise = draws(0, len(domains))
    x += np.linspace(-2, 2, count)[domains]
    experiment = 3 + noise if cut else 5 + x + noise / 2
    model, (effect, (cause,)) = model_of(x, np.where(domains == 0, experiment, x + noise / 2), domains)
    score = LineScore(model.dataset, model.dataset.knocked_out)
    forwards, backwards = score.tables([(effect, (), (cause,)), (cause, (), (effect,))])
    assert np.diff(forwards) > np.diff(backwards) + 2


def test_a_drifting_mean_is_no_change_of_weight():
    time = np.arange(1500)
    x, noise = draws(0, len(time))
    x += 2 * np.sin(time / 130)
    table = pd.DataFrame({"x": x, "y": x + 3 * np.cos(time / 200) + noise, "time": time})
    changes = mdss.discover(table, time="time").changes
    assert changes["mean"].all()
    assert not changes["weights"].any()
