"""Counts, in the search and in the fitted model."""

import numpy as np
import pandas as pd
import pytest
import statsmodels.api as sm
from scipy.stats import poisson
from support import joined

import mdss_plugin as mdss
from mdss_plugin.answers.structural.mechanism import _poisson
from mdss_plugin.cli.main import main
from mdss_plugin.data.columns import Column
from mdss_plugin.data.counts import gain_as_count

SITE = np.arange(2000) % 5


def visits(seed=0, extra_zeros=0.0, shift=0.0):
    """x -> n -> y. The mean of x differs between sites, and that of n given x by `shift` in site 0."""
    rng = np.random.default_rng(seed)
    x = rng.normal(size=2000) + (SITE - 2) / 2
    n = rng.poisson(np.exp(0.6 * x + shift * (SITE == 0)) * rng.gamma(2, 1 / 2, 2000))
    n *= rng.random(2000) >= extra_zeros
    return pd.DataFrame({"x": x, "n": n, "y": np.log1p(n) + rng.normal(size=2000)})


@pytest.mark.parametrize("extra_zeros", [0, 0.4])
@pytest.mark.parametrize("seed", range(3))
def test_a_stable_count_does_not_change_because_its_cause_shifts(seed, extra_zeros):
    result = mdss.discover(visits(seed, extra_zeros), SITE)
    assert (joined(result), result.changing) == ({"nx", "ny"}, ["x"])
    assert "count: n" in str(result)


def test_a_changing_count_is_found_with_its_means(tmp_path):
    table = visits(shift=1)
    mdss.discover(table, SITE).save(tmp_path / "result.json")
    result = mdss.load(tmp_path / "result.json")
    means = result.estimates.query("variable == 'n' and parameter == 'mean at average parents'")
    truth = np.exp(0.6 * table["x"].mean() + (means["domain"] == "0"))
    assert len(means) == 5
    assert ((means["lower"] * 0.95 < truth) & (truth < means["upper"] * 1.05)).all()
    assert result.plot_mechanism("n").axes[0].get_ylabel() == "n"


@pytest.mark.filterwarnings("ignore:There is one domain")
def test_the_fitted_weight_is_that_of_statsmodels():
    table = visits()[["x", "n"]]
    result = mdss.fit(table, np.zeros(2000), graph=[("x", "n")])
    reference = sm.NegativeBinomial(table["n"], sm.add_constant(table["x"])).fit(disp=False)
    slope = reference.params["x"] * table["n"].mean()
    assert result.weights["weight"][0] == pytest.approx(slope, rel=0.005)
    assert result.effect("x", "n").estimate == pytest.approx(slope, rel=0.03)
    step = result.effect("x", "n", values=(0, 1))
    assert step.lower < np.exp(0.6) - 1 < step.upper


def test_simulated_counts_are_like_the_real_ones():
    table = visits()
    drawn = mdss.fit(table, SITE, graph=[("x", "n"), ("n", "y")]).intervene({}, rows=20_000)["n"]
    assert drawn.dtype == table["n"].dtype
    for statistic in np.mean, np.std, lambda n: (n == 0).mean():
        assert statistic(drawn) == pytest.approx(statistic(table["n"]), rel=0.08)


@pytest.mark.parametrize("rate", [0.01, 0.7, 3.9, 4.1, 30, 1e4])
def test_the_quantiles_of_poissons_law(rate):
    drawn = _poisson(np.array([rate]), (np.arange(10_000) + 0.5) / 10_000)
    values = np.unique(drawn)
    assert (drawn <= values[:, None]).mean(axis=1) == pytest.approx(poisson.cdf(values, rate), abs=0.005)


def test_a_count_can_be_asked_for(tmp_path):
    table = visits().assign(n=lambda table: table["n"] + 2, site=SITE)
    table.to_csv(tmp_path / "data.csv", index=False)
    main(["discover", str(tmp_path / "data.csv"), "--domain", "site", "--count", "n", "--out", str(tmp_path)])
    assert mdss.load(tmp_path / "result.json").columns["kind"][1] == "count"
    with pytest.raises(mdss.InputError, match="'x' is declared a count, but holds"):
        mdss.discover(table, "site", kinds={"x": "count"})


def test_rounding_noise_in_tied_predictions_does_not_merge_their_groups():
    arm = np.repeat([0, 1], [300, 100])
    counts = np.random.default_rng(0).poisson(0.3 + 4 * arm).astype(float)
    gains = [gain_as_count(Column("n"), counts, arm + noise) for noise in (0.0, 1e-12 * (2 * arm - 1))]
    assert gains[1] == pytest.approx(gains[0])
