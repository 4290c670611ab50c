from html.parser import HTMLParser

import numpy as np
import pytest
from support import collider

import mdss_plugin as mdss

MARKUP = '<script src="x">&amp;'


class Page(HTMLParser):
    def __init__(self, text):
        super().__init__()
        self.tags, self.addresses, self.texts = set(), [], []
        self.feed(text)

    def handle_starttag(self, tag, attrs):
        self.tags.add(tag)
        self.addresses += [value for name, value in attrs if name in ("src", "href")]

    def handle_data(self, data):
        self.texts.append(data)


def test_the_report_has_every_part_and_needs_no_network(toy_result, tmp_path):
    toy_result.to_html(tmp_path / "report.html")
    page = Page((tmp_path / "report.html").read_text("utf-8"))
    assert {"Graph", "Edges", "Shifts", "How each column was taken", "Method"} <= set(page.texts)
    assert [address[:22] for address in page.addresses] == ["data:image/png;base64,"] * 3
    text = " ".join(page.texts)
    assert f"mdss-plugin {mdss.__version__}" in text
    assert "min_strength=0.1" in text
    assert f"{toy_result.edges['weight'][0]:+.3f} (" in text


@pytest.mark.filterwarnings("ignore::mdss_plugin.DataWarning")
def test_names_levels_and_labels_stay_text():
    data, domains = collider()
    data = data.assign(b=np.where(data["b"] > 0, MARKUP, "x"), **{f"{MARKUP}!": 1}).rename(
        columns={"a": MARKUP}
    )
    known = mdss.Knowledge(roots=[MARKUP])
    result = mdss.discover(data, [f"{MARKUP}{d}" for d in domains], reference=f"{MARKUP}0", knowledge=known)
    page = Page(result.to_html())
    assert "script" not in page.tags
    assert {MARKUP, f"{MARKUP}4", f"for x against {MARKUP}"} <= set(page.texts)


@pytest.mark.filterwarnings("ignore::mdss_plugin.DataWarning")
def test_the_summary_defines_its_columns_and_gives_units_in_footnotes():
    data, domains = collider()
    text = str(mdss.discover(data.assign(b=np.where(data["b"] > 0, "yes", "no"), site=domains), domains))
    assert "[a] Weight of b on c: for yes against no." in text
    assert {"Mechanism", "Certain", "Shift", "Weight", "Strength", "P(direction)"} <= {
        line.partition(":")[0] for line in text.splitlines()
    }
    assert " inf" not in text


def test_a_result_without_edges_or_changes():
    result = mdss.discover(np.random.default_rng(0).normal(size=(200, 2)), np.arange(200) % 2)
    assert {"No edges were found.", "No mechanism changes."} <= set(Page(result.to_html()).texts)


def test_the_summary_leads_with_notes_and_fits_a_screen():
    problem = mdss.simulate.sample(25, 4, 100, edge_probability=0.1)
    with pytest.warns(mdss.DataWarning):
        text = str(mdss.discover(problem.data.assign(one=1), problem.domains, model="linear"))
    assert text.index("Note:") < text.index("largest shift first") < text.index("more, in result.edges")
    assert len(text.splitlines()) <= 40
