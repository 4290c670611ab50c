"""For each rule of thumb in preparing the data, a case that goes wrong without it."""

import numpy as np
import pandas as pd
import pytest
from scipy.stats import nbinom

from mdss_plugin.data.checks import check_data
from mdss_plugin.data.columns import Column
from mdss_plugin.data.copies import copies_among
from mdss_plugin.data.counts import _negative_binomial
from mdss_plugin.data.imputation import _fit_gaussians
from mdss_plugin.data.outliers import gross_outliers, outlying_cells
from mdss_plugin.data.tables import assemble
from mdss_plugin.data.transforms import with_transforms
from mdss_plugin.options import Options

pytestmark = pytest.mark.filterwarnings("ignore::mdss_plugin.DataWarning")


def normal(*shape, seed=0):
    return np.random.default_rng(seed).normal(size=shape)


def checked(table, domains):
    options = Options(time_order=False)
    return check_data(assemble(pd.DataFrame(table), domains, options), options, lambda *_: None, False)


def powers(values):
    columns = [Column(str(place)) for place in range(len(values))]
    return [column.power for column in with_transforms(columns, values, np.zeros(values.shape[1], int))]


def test_close_columns_get_their_logs_together():
    common, *noise = normal(4, 300)
    assert powers(np.exp(0.6 * common + 0.1 * np.array(noise))) == [0, 0, 0]


def test_an_early_choice_of_transform_is_revised():
    assert powers(np.exp(0.3 * normal(3, 300, seed=3).cumsum(axis=0))) == [0, 0, 0]


def test_a_wild_value_asks_for_no_transform():
    values = 10 + normal(1, 300)
    values[0, 0] = 1000
    assert powers(values) == [1]


def test_close_symmetric_columns_are_not_transformed():
    logs = 0.05 * normal(1, 300) + 1e-4 * normal(2, 300, seed=1)
    assert powers(np.array([np.exp(logs[0]), 1 + logs[1]])) == [1, 1]


def test_the_negative_binomial_is_scipys():
    counts, dispersions = np.arange(30.0), np.array([[1e-3], [0.5], [50]])
    expected = nbinom.logpmf(counts, 1 / dispersions, 1 / (1 + 2.5 * dispersions))
    assert _negative_binomial(counts, np.array(2.5), dispersions) == pytest.approx(expected)


def test_outliers_that_fill_a_tail_are_found():
    column = normal(1000)
    column[:50] = 500
    assert gross_outliers(column, np.zeros(1000, int), in_time=False).sum() == 50


def test_a_level_that_lasts_is_no_outlier_in_time():
    column = normal(5000)
    column[1000:1060] += 50
    column[3000] += 50
    assert np.flatnonzero(gross_outliers(column, np.zeros(5000, int), in_time=True)).tolist() == [3000]


@pytest.mark.parametrize(("level_rows", "wild_rows"), [(100, 60), (40, 4)], ids=["share", "rate"])
def test_an_unusual_level_keeps_its_outliers(level_rows, wild_rows):
    column, rows = normal(1000), np.arange(1000)
    column[:wild_rows] = column[-1] = 500
    values = np.array([column, rows < level_rows])
    columns = [Column("x"), Column("level", "binary", ("0", "1"))]
    assert np.flatnonzero(outlying_cells(values, columns, 0 * rows, 4, False)["x"]).tolist() == [999]


def test_ties_by_chance_are_no_knockout():
    rows = np.arange(400)
    table = {"rare": (rows % 100 == 50) & (rows >= 100), "held": normal(400) * (rows >= 20)}
    dataset = checked(table, np.minimum(rows // 20, 1)).dataset
    assert dataset.names_of(np.flatnonzero(dataset.knocked_out[:, 0])) == ["held"]


def test_two_row_counters_are_pointed_out():
    rows = np.arange(200)
    [note] = checked({"row": rows, "visit": rows % 50, "x": normal(200)}, rows // 50).notes
    assert "'row', 'visit' are exact functions of each other" in note


def test_repeated_rows_are_pointed_out_unless_the_values_are_coarse():
    sites = np.arange(400) % 2
    assert "50% of the rows repeat" in checked(np.tile(normal(200, 3), (2, 1)), sites).notes[0]
    assert checked((2 * normal(400, 1) + 0.3 * normal(400, 3, seed=1)).round(), sites).notes == []


def test_shares_are_found_beside_a_closer_pair():
    table = pd.DataFrame(np.random.default_rng(0).dirichlet([3] * 3, 400) * 100, columns=list("abc")).round()
    table["metres"] = 50 + normal(400)
    table["feet"] = (table["metres"] / 0.3048).round(2)
    assert "'a', 'b', 'c' are shares" in checked(table, np.arange(400) % 2).notes[0]


@pytest.mark.parametrize("counts", [[4, 4], [4, 400]])
def test_few_rows_do_not_make_imputations_certain(counts):
    counts = np.array(counts)
    gaussians = _fit_gaussians(
        normal(8, counts.sum()), np.ones(counts.sum()), counts, np.tile(counts, (8, 1))
    )
    assert np.linalg.eigvalsh(gaussians.covariances[0]).min() > (0.02 if counts.max() == 4 else 0.5)


def test_copies_are_found_among_columns_with_gaps():
    a, b, c = normal(3, 100)
    early, few = (np.where(np.arange(100) < rows, 0, np.nan) for rows in (60, 10))
    table = {
        "z": a,
        "half": a / 2 + early,
        "seldom": a + few,
        "b": b + early,
        "c": c + early,
        "a": b + c + early,
    }
    copies = copies_among(np.array(list(table.values())), list(map(Column, table)), np.array([100]))
    assert {name: copy.sources for name, copy in copies.items()} == {"half": ("z",), "a": ("b", "c")}
    assert copies["half"].weights == pytest.approx([0.5])
