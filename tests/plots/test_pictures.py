from itertools import combinations

import matplotlib
import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from matplotlib.figure import Figure
from matplotlib.patches import FancyBboxPatch, PathPatch
from matplotlib.text import Text
from support import AWKWARD_NAMES, random_dag

import mdss_plugin as mdss
from mdss_plugin.results.plots.layout import arrange
from mdss_plugin.results.plots.style import png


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


@pytest.mark.parametrize("picture", ["plot", "plot_changes"])
def test_names_stay_text(toy, picture):
    labels = np.array([f"${n}_$" for n in range(10)])[toy.domains]
    result = mdss.discover(toy.data.set_axis(np.roll(AWKWARD_NAMES, 1), axis=1), labels)
    settings = dict(matplotlib.rcParams)
    figure = getattr(result, picture)()
    assert png(figure).startswith(b"\x89PNG")  # as mathtext, "$x_$" would raise
    assert {"=1+1", "$x_$", "<b>"} <= {text.get_text() for text in figure.findobj(Text)}
    assert dict(matplotlib.rcParams) == settings
