import numpy as np
import pandas as pd
import pytest
from scipy import stats
from support import family, study_of

from mdss_plugin.constants import SHAPE_COST
from mdss_plugin.scores.fits import fit_family
from mdss_plugin.scores.gaussian.noise_shape import sharp_negentropy, smooth_negentropy
from mdss_plugin.scores.gaussian.residuals import Residuals

DOMAINS = np.repeat(np.arange(6), 300)
pytestmark = pytest.mark.filterwarnings("ignore::mdss_plugin.DataWarning")


def residuals_of(data, child, *parents):
    study = study_of(pd.DataFrame(data), DOMAINS, model="linear")
    return Residuals(study.model.moments, study.model.score.terms(*family(study, child, *parents)))


def test_the_equal_noise_p_value_is_that_of_scipys_brown_forsythe_test():
    column = np.random.default_rng(0).standard_t(4, 1800) * (1 + DOMAINS % 2 / 5)
    expected = stats.levene(*column.reshape(6, -1), center="median").pvalue
    assert residuals_of({"x": column}, "x").equal_noise_p_value() == pytest.approx(2 * expected)


def test_equal_noise_in_many_tiny_domains_is_seldom_rejected():
    study = study_of(np.random.default_rng(0).normal(size=(200, 400)), np.arange(200) // 4, model="linear")
    batches = study.model.score.terms_in_batches([(child, ()) for child in range(400)])
    chances = np.hstack([Residuals(study.model.moments, terms).equal_noise_p_value() for _, terms in batches])
    assert (chances < 0.001).sum() <= 2


@pytest.mark.parametrize(
    "distribution", [stats.norm(), stats.uniform(), stats.laplace(), stats.gamma(3), stats.expon()]
)
def test_negentropy_is_near_the_exact_one(distribution):
    noise = stats.zscore(distribution.rvs((1, 20_000), random_state=0), axis=1)
    used, exact = (
        np.ones_like(noise, bool),
        stats.norm(0, distribution.std()).entropy() - distribution.entropy(),
    )
    estimate = max(smooth_negentropy(noise, used).item(), sharp_negentropy(noise, used).item())
    assert estimate == pytest.approx(exact, rel=0.4, abs=0.002)


def test_many_rows_of_gaussian_noise_show_no_shape():
    noise = stats.zscore(np.random.default_rng(0).normal(size=(100, 20_000)), axis=1)
    nats = 20_000 * sharp_negentropy(noise, np.ones_like(noise, bool))
    assert nats.max() < SHAPE_COST


def test_a_spread_that_follows_the_parent_is_found_and_taken_out():
    x, noise = np.random.default_rng(0).normal(size=(2, 1800))
    sd = np.exp(0.5 * np.tanh(x))
    residuals = residuals_of({"x": x, "y": x + sd * noise}, "y", "x")
    exact = np.log(np.mean(sd**2)) / 2 - np.log(sd).mean()
    assert residuals.heteroscedasticity.gain.item() == pytest.approx(exact, rel=0.25)
    assert stats.kurtosis(residuals.values[0]) > 0.5
    assert abs(stats.kurtosis(residuals.noise[0])) < 0.3


@pytest.mark.parametrize("seed", range(3))
def test_heavy_tails_alone_are_no_change_of_noise(seed):
    column = np.random.default_rng(seed).standard_t(3, 1800)
    assert stats.bartlett(*column.reshape(6, -1)).pvalue < 0.05
    assert not fit_family(study_of(column[:, None], DOMAINS, model="linear").model, 0, ()).changes
