"""Survey weights, clusters and repeated rows."""

import numpy as np
import pandas as pd
import pytest
from support import collider, joined, study_of

import mdss_plugin as mdss


def survey(seed, binary=False):
    """x and y are independent, but rows that are high on both were sampled more, and most so in region 0."""
    rng = np.random.default_rng(seed)
    (x, y, noise), region = rng.normal(size=(3, 8000)), rng.integers(4, size=8000)
    chance = np.where(x + y > 1, 0.8, np.where(region == 0, 0.05, 0.15))
    table = pd.DataFrame(
        {"x": x > 0 if binary else x, "y": y, "z": 0.8 * y + noise, "region": region, "w": 1 / chance}
    )
    return table[rng.random(8000) < chance]


def households(seed):
    rng = np.random.default_rng(seed)
    home = np.arange(1200) // 10
    values = 1.5 * rng.normal(size=(120, 4))[home] + rng.normal(size=(1200, 4))
    values[:, 1] += values[:, 0]
    return pd.DataFrame(values, columns=list("abcd")).assign(home=home, site=home % 4)


@pytest.mark.parametrize("binary", [False, True])
@pytest.mark.parametrize("seed", range(3))
def test_weights_undo_the_false_edges_and_changes_of_a_biased_sample(seed, binary):
    table = survey(seed, binary)
    unweighted, result = (
        mdss.discover(table.drop(columns="w"), "region"),
        mdss.discover(table, "region", sample_weight="w"),
    )
    assert "xy" in joined(unweighted) or unweighted.changing
    assert (joined(result), result.changing, result.names) == ({"yz"}, [], ["x", "y", "z"])


def test_clusters_undo_the_false_edges_and_changes_of_households():
    errors = {None: 0, "home": 0}
    for seed in range(5):
        for clusters in errors:
            table = households(seed).drop(columns=[] if clusters else "home")
            result = mdss.discover(table, "site", clusters=clusters, time_order=False)
            errors[clusters] += len(joined(result) ^ {"ab"}) + len(result.changing)
    assert errors["home"] <= 2 < 10 < errors[None]


def test_the_bootstrap_takes_whole_clusters_with_their_weights():
    table = survey(0).assign(home=lambda rows: np.arange(len(rows)) // 2)
    result = mdss.discover(table, "region", sample_weight="w", clusters="home", bootstrap=6)
    assert result.bootstrap.query("cause == 'x'")["edge_frequency"].sum() <= 1 / 3
    dataset = study_of(households(0), "site", clusters="home", time_order=False).dataset
    half = mdss.method.bootstrap._resample(dataset, 1, np.random.default_rng(0))
    assert np.unique(half.sampling.clusters, return_counts=True)[1].tolist() == [10] * 60


def test_the_scale_of_the_weights_changes_nothing():
    table = survey(0)
    first = mdss.discover(table, "region", sample_weight="w")
    second = mdss.discover(table.drop(columns="w"), "region", sample_weight=1e6 * table["w"].to_numpy())
    pd.testing.assert_frame_equal(first.edges, second.edges)
    data, domains = collider()
    pd.testing.assert_frame_equal(
        mdss.discover(data, domains, sample_weight=[7] * 400).edges, mdss.discover(data, domains).edges
    )


def test_a_row_of_weight_0_is_left_out():
    data, domains = collider()
    with pytest.warns(mdss.DataWarning, match="Dropped 80 of 400 rows with a weight of 0"):
        result = mdss.discover(data, domains, sample_weight=domains > 0)
    pd.testing.assert_frame_equal(result.edges, mdss.discover(data[80:], domains[80:]).edges, atol=0.01)


@pytest.mark.parametrize("bad", [-1, np.inf, np.nan, None, "heavy"])
def test_a_bad_weight_names_its_row(bad):
    data, domains = collider()
    table = data.assign(w=[1] * 7 + [bad] + [2] * 392).set_axis(range(100, 500))
    with pytest.raises(mdss.InputError, match=r"sample_weight is .* in row 107"):
        mdss.discover(table, domains, sample_weight="w")


@pytest.mark.parametrize(
    ("options", "reason"),
    [
        ({"clusters": [None] + [1] * 399}, "missing in row 0"),
        ({"clusters": [1] * 400}, "one label only"),
        ({"clusters": "home"}, "no clusters column 'home'"),
        ({"sample_weight": [1, 2]}, "one value for each of 400 rows"),
        ({"sample_weight": [0] * 400}, "0 in every row"),
        ({"sample_weight": [1, 2] * 200, "lags": 1}, "give its units as the domains"),
        ({"sample_weight": [1, 2] * 200, "model": "kernel"}, "Use model='auto'"),
        ({"clusters": [1, 2] * 200, "direction": "hsic"}, "Use model='auto'"),
    ],
)
def test_what_cannot_work_says_why(options, reason):
    with pytest.raises(mdss.InputError, match=reason):
        mdss.discover(*collider(), **options)


def test_repeated_rows_get_a_note_and_clusters_mend_them():
    rows = np.random.default_rng(0).permutation(np.tile(range(200), 4))
    data, sites = np.random.default_rng(1).normal(size=(200, 3))[rows], rows % 4
    with pytest.warns(mdss.DataWarning, match="75% of the rows repeat.*clusters="):
        mdss.discover(data, sites)
    result = mdss.discover(data, sites, clusters=rows)
    assert (len(result.edges), result.changing, result.notes) == (0, [], [])
