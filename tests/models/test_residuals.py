import numpy as np
import pytest
from scipy import stats
from support import study_of

from mdss_plugin.models.gaussian.residuals import robust_noise_gain

DOMAINS = np.repeat(np.arange(6), 300)
pytestmark = pytest.mark.filterwarnings("ignore::mdss_plugin.DataWarning")


def test_the_robust_gain_follows_from_scipys_brown_forsythe_statistic():
    column = np.random.default_rng(0).standard_t(4, 1800) * (1 + DOMAINS / 5)
    model = study_of(column[:, None], DOMAINS, model="linear").model
    ratio = stats.levene(*column.reshape(6, -1), center="median").statistic
    gain = robust_noise_gain(model.moments, model.score.terms(0, ()))
    assert gain == pytest.approx(5 / 2 * (ratio - 1 - np.log(ratio)))


@pytest.mark.parametrize("seed", range(3))
def test_heavy_tails_alone_are_no_change_of_noise(seed):
    column = np.random.default_rng(seed).standard_t(3, 1800)
    assert stats.bartlett(*column.reshape(6, -1)).pvalue < 0.05
    assert not study_of(column[:, None], DOMAINS, model="linear").model.mechanism(0, ()).changes
