"""Ordinary columns, files and clocks are taken as their owners mean them."""

import numpy as np
import pandas as pd
import pytest

import mdss_plugin as mdss
from mdss_plugin.cli.delimited import Dialect
from mdss_plugin.cli.files import read_table
from mdss_plugin.data.outliers import without_codes
from mdss_plugin.data.tables import assemble
from mdss_plugin.options import Options
from mdss_plugin.time.notes import on_timeline
from mdss_plugin.time.reading import read_times
from mdss_plugin.time.timeline import timeline_of

MEASURED = np.random.default_rng(0).normal(70, 12, 200).round(1).tolist()


def table_of(cells):
    return assemble(pd.DataFrame({"x": cells}), None, Options())


@pytest.mark.parametrize(
    ("cells", "kind", "levels"),
    [
        ([2, 1, 0] * 9 + ["3+"], "ordinal", "0|1|2|3+"),
        (["1", "2-10", "Over 100", "11-100", "0"] * 9, "ordinal", "0|1|2-10|11-100|Over 100"),
        (["20 to 50", "<=20", "50 or more"] * 9, "ordinal", "<=20|20 to 50|50 or more"),
        ([*range(60, 90), "90+"] * 3, "ordinal", "|".join(map(str, range(60, 90))) + "|90+"),
        (["never", "5+", "1", "<1"] * 9, "nominal", "1|5+|<1|never"),
        (["01", "23", "7p"] * 9, "nominal", "01|23|7p"),
        (["1-3", "2-5", "0-1"] * 9, "nominal", "0-1|1-3|2-5"),
        (["15-30 minutes", "1-2 hours", "2-4 hours"] * 9, "nominal", "1-2 hours|15-30 minutes|2-4 hours"),
        (["<1 year", "1-5 Years", "5 or more years"] * 9, "ordinal", "<1 year|1-5 Years|5 or more years"),
        (["yes", " no", "", "no "] * 9, "binary", "no|yes"),
        ([1000002.0, 1000001.0] * 9, "binary", "1000001|1000002"),
        ([2**60 + 1, 2**60] * 9, "binary", f"{2**60}|{2**60 + 1}"),
        (np.float32([0.1, 2] * 9), "binary", "0.1|2"),
        (["1.5", " ", "2.5", "4"] * 9, "numeric", ""),
    ],
    ids=range(14),
)
def test_levels(cells, kind, levels):
    [column] = table_of(cells).columns
    assert (column.kind, "|".join(column.levels)) == (kind, levels)


@pytest.mark.parametrize(
    ("cells", "word"),
    [
        ([1, 2, 3, "refused"] * 9, "refused"),
        ([1, 2, 3] * 9 + ["1O"], "1O"),
        ([1, 2, "3+"] * 9 + ["oops"], "oops"),
        ([*MEASURED, "<40"] * 3, "<40"),
        (["1", "1,5", "2,5"] * 9, "1,5"),
    ],
    ids=range(5),
)
def test_numbers_with_a_stray_word_are_refused(cells, word):
    with pytest.raises(mdss.InputError, match=f"first: '{word}'"):
        table_of(cells)


@pytest.mark.parametrize(
    ("others", "value", "is_gap"),
    [
        ([9, 15, 19, 29], 99, False),
        ([1, 2, 3], 99, False),
        ([9, 19, 49], 999, False),
        ([0.99, 1.99, 4.99], 99.99, False),
        ([250 + 3 * each for each in MEASURED], 999, False),
        (MEASURED, 999, True),
        ([1, 2, 3, 4, 5], 999, True),
        (MEASURED, -99, True),
    ],
    ids=range(8),
)
def test_nines_are_a_gap_only_where_no_ordinary_value_would_be(others, value, is_gap):
    table, notes = without_codes(table_of([*others, value] * 5), as_gaps=True)
    assert np.isnan(table.values).sum() == 5 * is_gap
    assert ("read as missing" in notes[0]) == is_gap


@pytest.mark.parametrize("suffix", ["sav", "dta"])
def test_codes_that_share_a_label_stay_apart(suffix, tmp_path):
    write = getattr(pytest.importorskip("pyreadstat"), f"write_{suffix}")
    codes = pd.DataFrame({"site": [1, 2, 3] * 4, "k": [1, 2, 3, 4] * 3}, dtype="int32").assign(
        t=["a", "b", ""] * 4
    )
    labels = {"site": {1: "Ely", 2: "Ely", 3: "Rye"}, "k": {1: "never", 2: "..", 3: "..", 4: " "}}
    labels |= {"t": {"a": "apple", "b": "beech"}} if suffix == "sav" else {}
    write(codes, str(tmp_path / f"t.{suffix}"), variable_value_labels=labels)
    read = read_table(tmp_path / f"t.{suffix}", Dialect(), ["site"])
    table = assemble(read, "site", Options())
    assert list(table.labels[:3]) == ["Ely (1)", "Ely (2)", "Rye"]
    assert list(read["k"].cat.categories) == ["never", ".. (2)", ".. (3)", "4"]
    assert (table.columns[1].kind, np.isnan(table.values[:, 1]).sum()) == ("binary", 4)


@pytest.mark.parametrize("version", [5, 8])
def test_a_sas_transport_file_keeps_its_zeros(version, tmp_path):
    table = pd.DataFrame({"x": [0.0, 1.5, np.nan], "site": ["a", "b", "c"]})
    pytest.importorskip("pyreadstat").write_xport(table, str(tmp_path / "t.XPT"), file_format_version=version)
    assert read_table(tmp_path / "t.XPT", Dialect())["x"].equals(table["x"])


@pytest.mark.parametrize(
    "form", ["%b %Y", "%B %Y", "%b-%Y", "%Y %b", "%YM%m", "%m/%Y", "%d %B %Y", "%Y/%m/%d"]
)
def test_months_as_they_are_written(form):
    months = pd.date_range("2000-05", periods=20, freq="MS")
    assert list(read_times(pd.Series(months.strftime(form)), "month")) == list(months)


@pytest.mark.parametrize("as_text", [False, True])
def test_summer_time_makes_no_gap(as_text):
    hours = pd.date_range("2021-02-01", "2021-12-01", freq="h", tz="Europe/Berlin")
    office = hours[(hours.day_of_week < 5) & (hours.hour >= 9) & (hours.hour < 17)]
    for given in hours, office:
        times = read_times(pd.Series(given.astype(str) if as_text else given), "time")
        assert on_timeline(timeline_of(np.zeros(len(times), int), times.to_numpy())) == []
    assert list(times) == list(office.tz_localize(None))
