"""The manual's code runs, and its links lead somewhere."""

import doctest
import inspect
import re
import shlex
from importlib.metadata import version
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from scripts import output_of
from support import HAS_PGMPY, HAS_RL, ROOT, blocks, edges, settled

import mdss_plugin as mdss
from mdss_adapters import causal_learn
from mdss_plugin.cli.main import main

PAGES = [ROOT / "README.md", *sorted((ROOT / "docs").rglob("*.md"))]
TUTORIAL = ROOT / "docs" / "tutorial.md"
INCIDENT = ROOT / "docs" / "incident.md"
REPORTED_RELEASES = {"causal-learn": "0.1.4.8", "gcastle": "1.0.4"}


def name(page):
    return str(page.relative_to(ROOT))


@pytest.mark.parametrize(
    "page", [page for page in PAGES if blocks(page, "python") and page not in (TUTORIAL, INCIDENT)], ids=name
)
def test_python_blocks(page, tmp_path):
    code = "\n".join(blocks(page, "python"))
    if "castle" in code and not HAS_RL:
        pytest.skip("needs the rl extra")
    if "pgmpy" in code and not HAS_PGMPY:
        pytest.skip("needs the pgmpy extra")
    host = page.stem.removesuffix("-defects")
    if host != page.stem and version(host) != REPORTED_RELEASES[host]:
        pytest.skip("the report is about another release")
    (tmp_path / "page.py").write_text(code, "utf-8")
    output_of(tmp_path / "page.py", [], tmp_path)


@pytest.mark.filterwarnings("ignore::mdss_plugin.DataWarning")
def test_the_tutorial_finds_what_it_says(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    exec("\n".join(blocks(TUTORIAL, "python")), {})
    result = mdss.load("result.json")
    assert (
        settled(result)
        == edges(result)
        == {("age", "pressure"), ("smoker", "pressure"), ("pressure", "stroke")}
    )
    assert set(result.shifts["variable"] + " " + result.shifts["domain"]) == {"age harbour", "pressure east"}
    for pair, truth in {("smoker", "pressure"): 9, ("age", "stroke"): 0.06}.items():
        assert result.effect(*pair).lower < truth < result.effect(*pair).upper
    assert "log odds of yes" in Path("report.html").read_text("utf-8")


def test_the_second_tutorial_finds_what_it_says(tmp_path, monkeypatch, capsys):
    monkeypatch.chdir(tmp_path)
    exec("\n".join(blocks(INCIDENT, "python")), names := {})
    assert main(shlex.split(blocks(INCIDENT, "sh")[0])[1:]) == 0
    assert blocks(INCIDENT, "text")[0] in capsys.readouterr().out
    assert (names["result"].changing, names["incident"][:16]) == (["traffic", "database"], "2024-03-01 14:00")
    for row, truth in zip(names["why"].itertuples(), [60, 16, 0, 0], strict=True):
        assert truth - 8 < row.lower <= truth <= row.upper < truth + 8


@pytest.mark.filterwarnings("ignore::mdss_plugin.DataWarning")
@pytest.mark.parametrize("sign", [1, -1])
def test_the_readmes_real_question_prints_the_answer_shown(sign, capsys, monkeypatch):
    def eigh_of_another_processor(matrix, eigh=np.linalg.eigh):
        values, vectors = eigh(matrix)
        return values, vectors * sign ** np.arange(vectors.shape[-1])

    def argsort_of_another_processor(keys, axis=-1, kind=None, argsort=np.argsort):
        if kind or np.ndim(keys) > 1:
            return argsort(keys, axis, kind)
        return np.lexsort((sign * np.arange(len(keys)), keys))  # ties in either order

    monkeypatch.setattr(np.linalg, "eigh", eigh_of_another_processor)
    monkeypatch.setattr(np, "argsort", argsort_of_another_processor)
    exec(blocks(PAGES[0], "python")[1], {})
    assert capsys.readouterr().out == blocks(PAGES[0], "text")[0]


@pytest.mark.usefixtures("forked_worker")
def test_commands(tmp_path, monkeypatch):
    output_of(ROOT / "examples" / "demo_data.py", ["output/demo"], tmp_path)
    monkeypatch.chdir(tmp_path)
    shown = "".join(
        block
        for page in PAGES
        if page != INCIDENT
        for block in blocks(page, "sh")
        if block.startswith("mdss ")
    )
    assert shown
    for command in shown.replace("\\\n", "").splitlines():
        assert main(shlex.split(command)[1:]) == 0


def test_the_demos_story_makes_sense(tmp_path):
    output_of(ROOT / "examples" / "demo_data.py", ["."], tmp_path)
    result = mdss.discover(pd.read_csv(tmp_path / "data.csv"), "site")
    assert settled(result) == set(pd.read_csv(tmp_path / "truth.csv").itertuples(index=False, name=None))
    assert result.effect("weeds", "yield").upper < 0 < result.effect("growth", "yield").lower


@pytest.mark.parametrize("page", PAGES, ids=name)
def test_links(page):
    for target, anchor in re.findall(r"\]\((?!http)([^)#]*)#?([^)]*)\)", page.read_text("utf-8")):
        linked = page.parent / target if target else page
        assert linked.exists()
        if anchor:
            headings = re.findall(r"^#+ (.*)", linked.read_text("utf-8"), re.MULTILINE)
            assert anchor in [re.sub(r"[^\w -]", "", text.lower()).replace(" ", "-") for text in headings]


PUBLIC = [
    member
    for module in (mdss, mdss.metrics, mdss.simulate, causal_learn)
    for member in map(vars(module).get, module.__all__)
    if inspect.isfunction(member) or member in (mdss.Knowledge, mdss.Result)
]


@pytest.mark.parametrize("member", PUBLIC, ids=lambda member: member.__name__)
def test_each_public_function_has_an_example_that_runs(member, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    examples = doctest.DocTestParser().get_doctest(member.__doc__, {"mdss": mdss}, member.__name__, None, 0)
    outcome = doctest.DocTestRunner().run(examples)
    assert outcome.attempted
    assert not outcome.failed


def test_the_site_builds_with_its_reference(tmp_path):
    (tmp_path / "build.py").write_text("from mkdocs.__main__ import cli\n\ncli()\n", "utf-8")
    flags = ["build", "-sq", "-f", str(ROOT / "mkdocs.yml"), "-d", str(tmp_path / "site")]
    output_of(tmp_path / "build.py", flags, tmp_path)
    reference = (tmp_path / "site" / "reference" / "index.html").read_text("utf-8")
    assert [member for member in PUBLIC if f'.{member.__name__}"' not in reference] == []
