from itertools import combinations

import matplotlib
import numpy as np
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st
from matplotlib.figure import Figure
from matplotlib.patches import FancyBboxPatch, PathPatch
from matplotlib.text import Text
from scipy.special import expit
from support import AWKWARD_NAMES, collider, experiments, given_graph, random_dag

import mdss_plugin as mdss
from mdss_plugin.plots.layout import arrange
from mdss_plugin.plots.style import png


def patches(figure, kind):
    return [patch for patch in figure.axes[0].patches if isinstance(patch, kind)]


@given(st.integers(1, 20), st.integers(0, 999))
def test_the_layout_runs_left_to_right_without_overlap(size, seed):
    dag = random_dag(size, 0.2, seed)
    layout = arrange(dag, np.full(size, 0.5))
    assert all(layout.columns[cause] < layout.columns[effect] for cause, effect in np.argwhere(dag))
    for a, b in combinations(range(size), 2):
        assert layout.columns[a] != layout.columns[b] or abs(layout.heights[a] - layout.heights[b]) > 0.5


def test_the_graph_shows_changes_open_edges_and_strength():
    a, b, c, d = np.random.default_rng(0).normal(size=(4, 600))
    domains = np.arange(600) % 8
    result = mdss.discover(np.column_stack([a + domains, 3 * (a + domains) + b, c, d + c / 2]), domains)
    figure = result.plot()
    fills = [box.get_facecolor() for box in patches(figure, FancyBboxPatch)]
    assert fills[0] != fills[1] == fills[2] == fills[3]
    settled, undecided = patches(figure, PathPatch)
    assert settled.get_linestyle() == "solid" != undecided.get_linestyle()
    assert settled.get_linewidth() > undecided.get_linewidth()


def test_long_names_fit_their_boxes(toy):
    names = ["mean_arterial_blood_pressure_at_admission", "W" * 90, "Körpergewicht in Kilogramm", "x"]
    figure = mdss.discover(toy.data.set_axis(names, axis=1), toy.domains).plot()
    figure.draw_without_rendering()
    for text, box in zip(figure.axes[0].texts, patches(figure, FancyBboxPatch), strict=True):
        assert box.get_window_extent().count_contains(text.get_window_extent().corners()) == 4


def test_drawing_on_the_users_axes(toy_result):
    figure = Figure()
    assert toy_result.plot(figure.add_subplot()) is figure


def test_changes_are_drawn_by_domain_with_intervals(toy_result):
    figure = toy_result.plot_changes()
    assert [ax.get_title() for ax in figure.axes] == toy_result.changing
    expected = toy_result.estimates.query("variable == 'V1'")[["lower", "upper"]].to_numpy()
    assert np.array(figure.axes[0].collections[0].get_segments())[:, :, 0] == pytest.approx(expected)
    assert len(toy_result.plot_changes(["V2"]).axes) == 1
    with pytest.raises(mdss.InputError, match="'V3' is not among the changing"):
        toy_result.plot_changes(["V3"])


@pytest.mark.parametrize("picture", ["plot", "plot_changes", "plot_shifts"])
def test_names_stay_text(toy, picture):
    labels = np.array([f"${n}_$" for n in range(10)])[toy.domains]
    result = mdss.discover(toy.data.set_axis(np.roll(AWKWARD_NAMES, 1), axis=1), labels)
    settings = dict(matplotlib.rcParams)
    figure = getattr(result, picture)()
    assert png(figure).startswith(b"\x89PNG")  # as mathtext, "$x_$" would raise
    assert {"=1+1", "$x_$", "<b>"} <= {text.get_text().split("\n")[0] for text in figure.findobj(Text)}
    assert dict(matplotlib.rcParams) == settings


def test_the_graph_shows_signs_shifts_and_how_often_an_edge_returns():
    result = mdss.discover(*collider(), bootstrap=2)
    result.edges["edge_frequency"] = [1.0, 0.17]
    figure = result.plot()
    assert [line.get_marker() for line in figure.axes[0].lines if line.get_marker() != "o"] == ["+", "_"]
    firm, faint = (min(line.get_edgecolor()[:3]) for line in patches(figure, PathPatch))
    assert firm < 0.2 < 0.7 < faint
    size = result.shifts["size"].max()
    assert {text.get_text() for text in figure.axes[0].texts} == {"17%", f"a\nΔ {size:.1f}", "b", "c"}


def test_the_graph_around_one_variable(toy_result):
    assert [text.get_text()[:2] for text in toy_result.plot(around="V1").axes[0].texts] == ["V1", "V2"]
    with pytest.raises(mdss.InputError, match="around names 'V9'"):
        toy_result.plot(around=["V9"])


def test_the_map_has_each_shift_in_its_place():
    result = mdss.discover(*experiments())
    sizes = result.plot_shifts().axes[0].images[0].get_array()
    assert np.argwhere(~sizes.mask).tolist() == [[1, 0], [2, 1], [3, 2]]
    assert sorted(sizes.compressed()) == sorted(result.shifts["size"])


def test_a_stable_mechanism_is_drawn_in_each_domain():
    result = mdss.discover(*collider())
    for ax, slope in zip(result.plot_mechanism("c").axes, {"a": 1, "b": -1}.items(), strict=True):
        assert ax.get_xlabel() == slope[0]
        slopes = [np.polyfit(*line.get_data(), 1)[0] for line in ax.lines]
        assert slopes == pytest.approx([slope[1]] * 5, abs=0.15)
    means = [line.get_xdata()[1] for line in result.plot_mechanism("a").axes[0].lines]
    assert means == pytest.approx([-2, -1, 0, 1, 2], abs=0.3)


def test_curves_and_shares_follow_the_truth():
    rng = np.random.default_rng(0)
    site, (a, noise) = np.arange(3000) % 2, rng.normal(size=(2, 3000))
    table = pd.DataFrame({"$a_$": a, "b": a**2 + site + noise / 3, "c": rng.random(3000) < expit(2 * a)})
    result = given_graph(table.assign(site=site), "site", [("$a_$", "b"), ("$a_$", "c")], model="additive")
    for shift, line in enumerate(result.plot_mechanism("b").axes[0].lines):
        assert line.get_ydata() == pytest.approx(line.get_xdata() ** 2 + shift, abs=0.2)
    figure = result.plot_mechanism("c")
    for line in figure.axes[0].lines:
        assert line.get_ydata() == pytest.approx(expit(2 * line.get_xdata()), abs=0.05)
    assert png(figure)


def test_many_domains_are_ranked_and_their_extremes_named():
    result = mdss.discover(*collider(rows=8, domains=150))
    ax = result.plot_changes(["a"]).axes[0]
    estimates = result.estimates.query("variable == 'a'").set_index("domain")["estimate"]
    assert ax.lines[-1].get_xdata().tolist() == sorted(estimates)
    assert [text.get_text().split()[1] for text in ax.texts] == [estimates.idxmin(), estimates.idxmax()]


def test_a_cut_domain_is_drawn_level():
    *kept, cut = mdss.discover(*experiments()).plot_mechanism("c").axes[0].lines
    assert (len(kept), *set(cut.get_ydata())) == (3, pytest.approx(2, abs=0.1))
