import subprocess
import sys
import unicodedata
from functools import cache
from pathlib import Path
from unittest.mock import patch
from zipfile import ZipFile

import numpy as np
import pandas as pd
import pytest
from support import COLLIDER, collider, edges

import mdss_plugin as mdss
from mdss_plugin.cli.main import main

DATA, DOMAINS = collider()
DATA = DATA.round(4)
TABLE = DATA.assign(site=np.array(["Aš", "B", "C", "D", "E"])[DOMAINS])
CSV = TABLE.to_csv(index=False, lineterminator="\n")


@pytest.fixture(autouse=True)
def _in_a_folder_with_the_table(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    Path("table.csv").write_text(CSV, "utf-8")


def discover(arguments):
    assert main(["discover", *arguments.split(), "--out", "out"]) == 0
    return mdss.load("out/result.json")


def undrawn(arguments):
    """For tests of how a file is read: the pictures take most of a run's time."""
    with (
        patch.object(mdss.Result, "plot"),
        patch.object(mdss.Result, "to_html", return_value=""),
        patch("mdss_plugin.cli.discover.png", return_value=b""),
    ):
        return discover(arguments)


@cache
def expected_edges():
    return mdss.discover(TABLE, "site").edges


def error(capsys, arguments):
    assert main(["discover", "--out", "out", *arguments.split()]) != 0
    printed = capsys.readouterr().err
    assert printed.startswith("mdss: error: ")
    assert printed.count("\n") == 1
    return printed


def assert_read_rightly(arguments):
    result = undrawn(f"{arguments} --domain site")
    assert (result.names, result.notes) == (["a", "b", "c"], [])
    assert result.domains == dict.fromkeys(TABLE["site"], 80)
    pd.testing.assert_frame_equal(result.edges, expected_edges())


def test_the_installed_command_prints_the_summary_and_writes_three_files():
    command = [
        Path(sys.executable).with_name("mdss"),
        "discover",
        "table.csv",
        "--domain",
        "site",
        "--out",
        "o/p",
    ]
    printed = subprocess.run(command, capture_output=True, text=True, check=True)
    result = mdss.load("o/p/result.json")
    assert printed.stdout.startswith(str(result))
    assert not printed.stderr
    pd.testing.assert_frame_equal(pd.read_csv("o/p/edges.csv"), result.edges)
    assert Path("o/p/graph.png").read_bytes().startswith(b"\x89PNG")


@pytest.mark.parametrize(
    "text",
    [
        CSV.replace(",", ";"),
        CSV.replace(",", "\t"),
        CSV.replace(",", ", "),
        CSV.replace("\n", "\r\n"),
        CSV.replace("\n", ",\n"),
        "\ufeff" + CSV,
        "\n,,,\n" + CSV.replace("\n", "\n\n", 3) + ",,,\n",
        CSV.replace(",B\n", ",B \n", 1),
        TABLE.to_csv(),
        TABLE.to_csv(index=False, quoting=1),
        CSV.replace(",B\n", ",B\xa0\n", 1),
        "sep=;\r\n" + TABLE.to_csv(index=False, sep=";", decimal=","),
        f"Study 1, wave 2\n{CSV}",
        f"Study 1,,,\nExported,2020-01-01,,\n\n{CSV}",
    ],
    ids=range(14),
)
def test_a_table_saved_another_way_gives_the_same_result(text):
    Path("other.txt").write_bytes(text.encode())
    assert_read_rightly("other.txt")


@pytest.mark.parametrize(
    ("content", "flag"),
    [
        (TABLE.to_csv(index=False, decimal=",").encode(), "--decimal ,"),
        (CSV.encode("cp1252"), "--encoding cp1252"),
        (CSV.encode("utf-16"), "--encoding utf-16"),
    ],
    ids=range(3),
)
def test_an_ambiguous_file_names_the_flag_that_reads_it(capsys, content, flag):
    Path("other.csv").write_bytes(content)
    assert flag.split()[0] in error(capsys, "other.csv --domain site")
    assert_read_rightly(f"other.csv {flag}")


@pytest.mark.parametrize(("name", "reader"), [("t.parquet", "pyarrow"), ("t.XLSX", "openpyxl")])
def test_parquet_and_excel(name, reader):
    pytest.importorskip(reader)
    with Path(name).open("wb") as file:
        (TABLE.to_parquet if reader == "pyarrow" else TABLE.to_excel)(file, index=False)
    assert_read_rightly(name)


def test_semicolons_in_a_text_column_are_no_separator():
    TABLE.assign(remark="fasted; seated").to_csv("remarks.csv", index=False)
    assert_read_rightly("remarks.csv --exclude remark")


def test_headers_in_another_letter_case_and_accents_in_another_form():
    TABLE[:40].to_csv("first.csv", index=False)
    TABLE[40:].rename(columns=str.upper).to_csv("second.csv", index=False)
    Path("second.csv").write_text(
        unicodedata.normalize("NFD", Path("second.csv").read_text("utf-8")), "utf-8"
    )
    assert_read_rightly("first.csv second.csv")


def test_columns_that_differ_only_in_letter_case_stay_apart():
    TABLE.rename(columns={"b": "A"}).to_csv("cases.csv", index=False)
    assert edges(undrawn("cases.csv --domain site")) == {("a", "c"), ("A", "c")}


def test_each_file_is_a_domain():
    for label, part in DATA.groupby(DOMAINS):
        part[np.roll(["a", "b", "c"], label)].to_csv(f"day{label}.csv", index=False)
    result = undrawn(" ".join(f"day{label}.csv" for label in range(5)))
    assert (list(result.domains), edges(result)) == ([f"day{label}" for label in range(5)], COLLIDER)


def test_windows_are_domains():
    result = discover("table.csv --window 80 --exclude site")
    assert (list(result.domains.values()), result.changing) == ([80] * 5, ["a"])


def test_choosing_columns_and_taking_logs():
    TABLE.assign(c=np.exp(TABLE["c"]), note="text").to_csv("raw.csv", index=False)
    result = discover("raw.csv --domain site --columns a b c --log c --effect a c --by site")
    assert "in units of log(c), for one more unit of a" in str(result.effect("a", "c"))
    assert "one more unit of log(c)" in str(result.effect("c", "a"))
    assert len(pd.read_csv("out/subgroups.csv")) == len(result.domains)
    assert result.notes == ["The values are logs in column 'c'. Effects and values are on that scale."]
    pd.testing.assert_frame_equal(result.edges, expected_edges())


def test_flags_reach_the_search():
    flags = (
        "--model linear --search ges --direction none --penalty 2 --min-strength 0.2 --max-parents 2 --seed 5"
    )
    knowledge = "--require a b --forbid c a --tier a --tier b c"
    result = discover(f"table.csv --domain site {flags} --bootstrap 2 --time-order {knowledge}")
    assert result.options == result.options | {
        **{"model": "linear", "search": "ges", "direction": "none", "penalty": 2, "min_strength": 0.2},
        **{"max_parents": 2, "seed": 5, "bootstrap": 2, "time_order": True},
        "knowledge": {"required": [["a", "b"]], "forbidden": [["c", "a"]], "tiers": [["a"], ["b", "c"]]},
    }
    assert "edge_frequency" in pd.read_csv("out/edges.csv")


def test_missing_cells_are_counted_in_the_summary(capsys):
    Path("gaps.csv").write_text(CSV + "NA,1,2,B\n,1,2,B\n", "utf-8")
    assert undrawn("gaps.csv --domain site").dropped_rows == 2
    assert "Dropped 2 of 402 rows" in capsys.readouterr().out


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ("absent.csv", "absent.csv cannot be read"),
        ("table.csv --numeric site", "'site' (first: 'Aš')"),
        ("table.csv --nominal site --ordinal site", "given to both"),
        ("table.csv --order site B C", "lacks the level 'Aš'"),
        ("--domain site", "required: FILE"),
        ("table.csv table.csv", "given twice"),
        ("table.csv --domain site --exclude A", "Did you mean 'a'?"),
        ("table.csv --domain site --exclude z", "no column 'z' (--exclude)"),
        ("table.csv --domain site --log", "0 or less"),
        ("table.csv --domain site --model cubic", "invalid choice"),
        ("table.csv --domain site --require a z", "names 'z'"),
        ("table.csv --domain site --out table.csv", "cannot be written"),
        ("table.csv --domain site --encoding nonsense", "--encoding"),
    ],
)
def test_an_error_is_one_line(capsys, arguments, message):
    assert message in error(capsys, arguments)


@pytest.mark.parametrize(
    ("name", "text", "message"),
    [
        ("f.csv", "", "no table"),
        ("f.csv", "a,b,site\n", "no rows"),
        ("f.csv", TABLE.to_csv(index=False, header=False), "not column names"),
        ("f.csv", CSV.replace("a,b", "a,a", 1), "more than one column is named 'a'"),
        ("f.csv", CSV.replace(".", ","), "decimal commas"),
        ("f.csv", CSV.replace(",B\n", ",b\n", 1), "letter case"),
        ("f.csv", CSV + "1,2,3,B,5\n", "f.csv"),
        ("f.csv", CSV.replace(",B\n", ',"B\n', 1).replace(",C\n", ',C"\n', 1), "not closed"),
        ("f.csv", "1.5,2.5,3.5\n1,2,3\n", "not column names"),
        ("f.xlsx", CSV, "f.xlsx"),
        ("f.parquet", CSV, "f.parquet"),
        ("f.xpt", CSV, "f.xpt is damaged"),
        ("f.csv", "Study 1\n2019,2020,site\n" + "1,2,B\n" * 9, "--skip-rows"),
        ("f.csv", "a,site\n" + "yes,no,B\n" * 9, "has more values"),
        ("f.csv", "a;b;site\n" + "1,250;3;B\n12,000;4;C\n" * 9, "separates thousands"),
        ("f.csv", "a;b;site\n" + "1,25;3.100;B\n2,5;4;C\n" * 9, "separates thousands"),
    ],
    ids=range(16),
)
def test_a_broken_file_is_never_misread(capsys, name, text, message):
    Path(name).write_text(text, "utf-8")
    assert message in error(capsys, f"{name} --domain site")


@pytest.mark.filterwarnings("ignore::mdss_plugin.DataWarning")
def test_labels_are_read_as_they_are_spelt(capsys):
    labels = ["1.1", "1.10", "007", "None", "NA"]
    DATA.assign(site=np.repeat(labels, 80)).to_csv("codes.csv", index=False)
    assert discover("codes.csv --domain site").domains == dict.fromkeys(labels[:4], 80)
    printed = capsys.readouterr()
    assert "'NA' is read as missing" in printed.err
    assert "'1.1', '1.10' are equal as numbers" in printed.err
    assert "1.1 (n = 80); 1.10 (n = 80); 007 (n = 80); None (n = 80)" in printed.out


def test_a_row_of_totals_is_pointed_out():
    Path("sums.csv").write_text(CSV + "9,9,9,Total\n", "utf-8")
    assert "Domain 'Total' has one row only" in discover("sums.csv --domain site").notes[0]


@pytest.mark.parametrize(
    ("cell", "message"), [("1.836", "'1.836'. If its point or comma is a decimal"), ("n.a.", "'n.a.'")]
)
def test_a_bad_cell_among_decimal_commas_is_named(capsys, cell, message):
    Path("f.csv").write_text(TABLE.to_csv(index=False, sep=";", decimal=",") + f"{cell};1;1;B\n", "utf-8")
    assert message in error(capsys, "f.csv --domain site --decimal ,")


def test_unread_sheets_are_named(capsys):
    pytest.importorskip("openpyxl")
    with pd.ExcelWriter("t.xlsx") as workbook:
        for sheet in ("north", "south"):
            TABLE.to_excel(workbook, sheet_name=sheet, index=False)
    assert_read_rightly("t.xlsx")
    assert "not 'south'" in capsys.readouterr().err


@pytest.mark.parametrize("truth", ["Cause;Effect\na ;c\nb;c\n", ",c,b,a\nc,0,0,0\nb,1,0,0\na,1,0,0\n"])
def test_compare(capsys, truth):
    Path("truth.csv").write_text(truth)
    assert (
        main(["compare", "table.csv", "--domain=site", "--truth=truth.csv", "--methods=mdss", "--out=o"]) == 0
    )
    assert "mdss all domains 1.00 1.00 0.00" in capsys.readouterr().out
    assert pd.read_csv("o/comparison.csv")["SHD"].tolist() == [0]


@pytest.mark.parametrize("separator", [" ", "\t"])
@pytest.mark.parametrize("quoting", [0, 2])
def test_the_row_labels_of_write_table(separator, quoting):
    TABLE.rename(index=str).to_csv("r.txt", sep=separator, index_label=False, quoting=quoting)
    assert_read_rightly("r.txt")


def test_spaces_between_columns():
    Path("aligned.txt").write_text(TABLE.to_string(index=False), "utf-8")
    assert_read_rightly("aligned.txt")
    TABLE.to_csv("commas.txt", sep=" ", decimal=",", index=False)
    assert_read_rightly("commas.txt --sep space --decimal ,")


@pytest.mark.filterwarnings("ignore::mdss_plugin.DataWarning")
def test_a_file_without_a_header(capsys):
    TABLE.to_csv("bare.csv", header=False, index=False)
    assert "--no-header" in error(capsys, "bare.csv --domain X4")
    np.savetxt("bare.txt", DATA.assign(site=DOMAINS))
    for arguments in "bare.csv --no-header", "bare.txt":
        result = undrawn(f"{arguments} --domain X4")
        assert (edges(result), sum(result.domains.values())) == ({("X1", "X3"), ("X2", "X3")}, 400)


@pytest.mark.parametrize("name", ["t.csv.gz", "t.csv.zip", "t.csv.xz"])
def test_compressed_text(name):
    TABLE.to_csv(name, index=False)
    assert_read_rightly(name)


@pytest.mark.parametrize("name", ["t.dta", "t.dta.gz"])
def test_stata(name):
    TABLE.to_stata(name, write_index=False, version=118)
    assert_read_rightly(name)


def test_parquet_that_names_its_compression():
    pytest.importorskip("pyarrow")
    TABLE.to_parquet("t.parquet.gzip", compression="gzip")
    assert_read_rightly("t.parquet.gzip")


def test_an_archive_of_several_files_is_not_called_damaged(capsys):
    with ZipFile("t.zip", "w") as archive:
        archive.write("table.csv")
        archive.writestr("__MACOSX/._table.csv", "")
    assert "Unpack it" in error(capsys, "t.zip")


def write_labelled(name, codes, labels):
    table = pd.DataFrame({"site": DOMAINS, "x": codes, "y": 2 * (codes % 99) + DATA["b"] / DATA["b"].std()})
    if name.endswith("dta"):
        table.to_stata(name, write_index=False, value_labels={"x": labels})
    else:
        pytest.importorskip("pyreadstat").write_sav(table, name, variable_value_labels={"x": labels})


@pytest.mark.parametrize("name", ["t.dta", "t.sav"])
def test_labelled_levels_keep_the_order_of_their_codes(name):
    codes = np.random.default_rng(0).choice([1, 2, 3, 99], len(DATA))
    write_labelled(name, codes, {1: "low", 2: "medium", 3: "high", 99: "refused"})
    result = discover(f"{name} --domain site --ordinal x --require x y --na-values 99 --missing drop")
    assert result.columns["levels"][0] == "low, medium, high"
    assert result.edges["weight"].item() == pytest.approx(2, abs=0.2)


@pytest.mark.parametrize(("name", "mark"), [("t.dta", "99"), ("t.sav", "refused")])
def test_a_partly_labelled_column_holds_numbers(name, mark, capsys):
    write_labelled(name, np.random.default_rng(0).choice([*range(18, 30), 99], len(DATA)), {99: "refused"})
    result = undrawn(f"{name} --domain site --require x y --na-values {mark}")
    assert result.edges["weight"].item() == pytest.approx(2, abs=0.1)
    assert "Only some codes" not in capsys.readouterr().err
    undrawn(f"{name} --domain site")
    assert "If 'refused' means a missing value" in capsys.readouterr().err


@pytest.mark.parametrize(
    ("name", "start", "module", "package"),
    [
        ("t.sav", b"$FL2", "pyreadstat", "pyreadstat"),
        ("t.xls", bytes.fromhex("d0cf11e0a1b11ae1"), "xlrd", "xlrd"),
    ],
)
def test_a_missing_reader_is_named(capsys, monkeypatch, name, start, module, package):
    monkeypatch.setitem(sys.modules, module, None)
    Path(name).write_bytes(start)
    assert f"pip install {package}" in error(capsys, name)


def test_a_named_index_is_left_out_unless_it_is_asked_for():
    pytest.importorskip("pyarrow")
    TABLE.rename_axis("patient").set_index("site", append=True).to_parquet("t.parquet")
    assert_read_rightly("t.parquet")


@pytest.mark.parametrize("mark", ["?", "*", ".", "-999"])
def test_marks_of_missing_cells(capsys, mark):
    TABLE.assign(b=TABLE["b"].drop([3, 70])).to_csv("marks.txt", sep="\t", na_rep=mark, index=False)
    if mark != "-999":
        assert "--na-values" in error(capsys, "marks.txt --domain site")
    assert undrawn(f"marks.txt --domain site --na-values {mark}").notes == [
        "Dropped 2 of 400 rows with missing values in column 'b'."
    ]


@pytest.mark.parametrize(
    "flags", ["two.csv --domain u v", "two.csv --domain u --domain v", "--domain u --domain v two.csv"]
)
def test_several_domain_columns(flags):
    DATA.assign(u=DOMAINS % 2, v=DOMAINS // 2).to_csv("two.csv", index=False)
    result = undrawn(flags)
    assert (result.names, list(result.domains)[:2], len(result.domains)) == (
        ["a", "b", "c"],
        ["u=0, v=0", "u=1, v=0"],
        5,
    )


def test_kinds_and_a_level_called_none():
    rng = np.random.default_rng(0)
    smoking, codes = rng.choice(["None", "Light", "Heavy "], 400), rng.integers(3, size=(3, 400))
    TABLE.assign(smoking=smoking, p=codes[0], q=codes[1], r=codes[2] % 2).to_csv("kinds.csv", index=False)
    result = discover(
        "kinds.csv --domain site --nominal p --ordinal q --numeric r --order smoking None Light Heavy"
    )
    assert result.columns["kind"].tolist()[3:] == ["ordinal", "nominal", "ordinal", "numeric"]
    assert (result.columns["levels"][3], result.notes) == ("None, Light, Heavy", [])
    assert result.intervene({"a": 0})["q"].isin([0, 1, 2]).all()


def test_a_file_may_lack_a_column():
    DATA[:200].to_csv("one.csv", index=False)
    DATA[200:].drop(columns="b").to_csv("two.csv", index=False)
    assert discover("one.csv two.csv").columns["filled"].tolist() == [0, 200, 0]


def test_tetrads_files_and_the_flags_for_experiments(capsys):
    Path("known.txt").write_text("/knowledge\nforbiddirect\nc a\n")
    result = discover(
        "table.csv --domain site --knowledge known.txt --root b --target B a --reference C --tetrad g.txt"
    )
    assert result.options["knowledge"] == {
        **{"required": [], "forbidden": [["c", "a"]], "tiers": []},
        **{"roots": ["b"], "targets": {"B": ["a"]}},
    }
    assert set(result.shifts["domain"]) == {"Aš", "B", "D", "E"}
    assert main(["compare", "table.csv", "--domain=site", "--truth=g.txt", "--methods=mdss"]) == 0
    assert "mdss all domains 1.00 1.00 0.00" in capsys.readouterr().out


@pytest.mark.parametrize(
    ("form", "flags"),
    [("%Y-%m-%d", ""), ("%d.%m.%Y", "--date-format %d.%m.%Y"), ("%Y%m%d", "--date-format %Y%m%d")],
)
def test_times_and_lags(form, flags):
    problem = mdss.simulate.series(3, 400, lags=1, breaks=1, seed=1)
    days = pd.date_range("2020", periods=400)
    problem.data.assign(Day=days.strftime(form))[::-1].to_csv("series.csv", index=False)
    run = undrawn if flags else discover  # the same result each time
    result = run(f"series.csv --time day --lags 1 {flags}")
    expected = mdss.discover(problem.data, time=days, lags=1)
    assert result.domains == expected.domains
    assert pd.read_csv("out/lagged.csv")["weight"].tolist() == pytest.approx(
        expected.lagged["weight"].tolist()
    )


@pytest.mark.parametrize(
    ("flags", "cause"),
    [
        ("--time day", "--date-format"),
        ("--time day --date-format %Y", "does not match the date format"),
        ("--time day --date-format %Q", "not a valid date format"),
        ("--time hour", "no column 'hour' (--time"),
        ("--date-format %Y", "needs --time"),
    ],
)
def test_unclear_times(capsys, flags, cause):
    DATA[:12].assign(day=[f"01/{month}/2020" for month in range(1, 13)]).to_csv("series.csv", index=False)
    assert cause in error(capsys, f"series.csv {flags}")


def test_fit_lists_objections_and_the_effects_that_are_named(capsys):
    Path("graph.csv").write_text("Our graph\nCause;Effect\na;c\n")
    flags = "fit table.csv --domain site --graph graph.csv --out out --effect a c -1 1 --effect c a"
    assert main(flags.split()) == 0
    printed, effects = capsys.readouterr().out, pd.read_csv("out/effects.csv")
    assert "The data object to the graph: 1 missing edge." in printed
    assert "for a = 1 against -1" in printed
    assert "for a = 1 against -1" in Path("out/report.html").read_text("utf-8")
    assert effects["estimate"].tolist() == pytest.approx([2, 0], abs=0.3)
    assert pd.read_csv("out/objections.csv")["kind"].tolist() == ["missing edge"]
    discover("table.csv --domain site")
    assert not {"effects.csv", "objections.csv"} & {path.name for path in Path("out").iterdir()}
    assert "names 'z'" in error(capsys, "table.csv --domain site --effect a z")
    assert "--effect takes" in error(capsys, "table.csv --domain site --effect a c 1")


def test_weights_and_clusters_from_a_file(capsys):
    table = TABLE.assign(w=np.resize([1.5, 2, 4.25], 400), home=[f"h{row // 2}" for row in range(400)])
    table.to_csv("survey.csv", index=False, sep=";", decimal=",")
    result = discover("survey.csv --domain site --sample-weight w --clusters home")
    pd.testing.assert_frame_equal(
        result.edges, mdss.discover(table, "site", sample_weight="w", clusters="home").edges
    )
    assert "no column 'x' (--clusters" in error(capsys, "survey.csv --domain site --clusters x")


@pytest.mark.parametrize(
    ("command", "name", "out"),
    [("discover", "factors.csv", "."), ("discover", "weights.csv", "."), ("summarise", "a.csv", "a.csv")],
)
def test_the_data_file_is_never_replaced_or_removed(command, name, out, tmp_path, monkeypatch, capsys):
    monkeypatch.chdir(tmp_path)
    text = mdss.simulate.toy().data.to_csv(index=False)
    (tmp_path / name).write_text(text)
    assert main([command, name, "--out", out]) == 2
    assert "would be lost" in capsys.readouterr().err
    assert (tmp_path / name).read_text() == text


def test_the_rows_of_a_graphs_matrix_go_by_their_labels(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    mdss.simulate.toy().data[["V1", "V2", "V3"]].to_csv("rows.csv", index=False)
    (tmp_path / "matrix.csv").write_text(",V1,V2,V3\nV3,0,0,0\nV2,0,0,0\nV1,0,1,0\n")
    assert main(["fit", "rows.csv", "--graph", "matrix.csv", "--out", "out"]) == 0
    assert mdss.load("out/result.json").edges[["cause", "effect"]].values.tolist() == [["V1", "V2"]]
