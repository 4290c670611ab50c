"""Shares of a whole."""

import numpy as np
import pandas as pd
import pytest
from support import joined

import mdss_plugin as mdss

SITE = np.arange(1500) % 4


def amounts(seed=0):
    """Of six taxa, with a -> b alone."""
    logs = np.random.default_rng(seed).normal(0, 0.7, (6, 1500))
    logs[1] += 0.8 * logs[0]
    return pd.DataFrame(np.exp(logs).T, columns=list("abcdef"))


SHARES = amounts().div(amounts().sum(axis=1), axis=0)


@pytest.mark.parametrize(
    "table",
    [
        SHARES.round(3),
        SHARES.drop(columns="f"),
        (SHARES * 1440).round().assign(age=np.arange(1500) % 71),
    ],
    ids=["rounded", "one left out", "minutes of a day"],
)
def test_the_closure_is_named(table):
    with pytest.warns(mdss.DataWarning, match=r"Columns 'a', 'b', 'c', 'd', 'e'.* are shares .*closure"):
        mdss.discover(table, SITE)


def test_an_exact_closure_is_named_too():
    with pytest.warns(mdss.DataWarning, match="closure"):
        mdss.discover(SHARES, SITE)


def test_the_amounts_behind_the_shares_give_the_graph():
    result = mdss.discover(amounts(), SITE)
    assert joined(result) == {"ab"}
    assert not any("closure" in note for note in result.notes + mdss.discover(amounts() / 100, SITE).notes)
