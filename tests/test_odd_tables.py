"""Small tables that combine everything end in a result with finite numbers, or in an InputError."""

from contextlib import suppress

import numpy as np
import pandas as pd
import pytest

import mdss_plugin as mdss

FORMS = [
    lambda v, site: v,
    lambda v, site: np.exp(v),
    lambda v, site: v > 0,
    lambda v, site: v > 2,
    lambda v, site: v.clip(0),
    lambda v, site: np.floor(np.exp(v / 2)),
    lambda v, site: pd.cut(v, 4, labels=list("pqrs")),
    lambda v, site: np.array(list("cab"))[np.digitize(v, [-1, 1])],
    lambda v, site: v * (site > 0),
    lambda v, site: site * 1.0,
    lambda v, site: 0 * v,
]


def odd_table(seed):
    rng = np.random.default_rng(seed)
    site = np.repeat(np.arange(count := rng.integers(1, 6)), rng.choice([1, 3, 12, 40, 90], count))
    signal, columns = np.zeros(len(site)), {}
    for name in "abcd"[: rng.integers(2, 5)]:
        signal = signal * rng.normal(0.8, rng.choice([0, 1]), count)[site] + rng.normal(size=len(site))
        cells = pd.Series(FORMS[rng.integers(len(FORMS))](signal + rng.normal(size=count)[site], site))
        columns[name] = cells.mask(
            [site < 0, site < 0, rng.random(len(site)) < 0.2, site == 1][rng.integers(4)]
        )
    choices = [
        {},
        {"time_order": True},
        {"time": np.arange(len(site)), "lags": 1},
        {"sample_weight": rng.exponential(size=len(site))},
        {"clusters": rng.integers(20, size=len(site)), "bootstrap": 1},
        {"knowledge": mdss.Knowledge(tiers=[[name] for name in columns], targets={0: "a"})},
        {"graph": [("a", "b")]},
    ]
    return pd.DataFrame(columns), site, choices[rng.integers(len(choices))]


def check(seed, folder):
    table, site, options = odd_table(seed)
    with suppress(mdss.InputError):
        result = (mdss.fit if "graph" in options else mdss.discover)(table, site, **options)
        assert np.isfinite(result.edges[["strength", "direction_probability"]]).all(axis=None)
        assert np.isfinite(result.curves[["x", "y"]]).all(axis=None)
        assert not np.isinf(result.weights[["weight", "lower", "upper"]]).any(axis=None)
        result.save(folder / "result.json")
        try:
            assert str(mdss.load(folder / "result.json")) == str(result)
        except mdss.InputError as error:
            pytest.fail(str(error))
        for domain in None, next(iter(result.domains)):
            effect = result.effect("a", result.names[-1], domain)
            assert -np.inf < effect.lower <= effect.estimate <= effect.upper < np.inf


@pytest.mark.filterwarnings("ignore::mdss_plugin.DataWarning")
@pytest.mark.parametrize("seed", [*range(60), 1727, 2214])  # the last two leave a column without a value
def test_a_small_odd_table(seed, tmp_path):
    check(seed, tmp_path)
