"""A program written against what aefe2e9 added to the interface. Add to it; never edit it."""

import inspect

import pytest
from support import experiments

import mdss_plugin as mdss
from mdss_adapters.causal_learn import cdnod

SIGNATURES = {
    mdss.discover: "data domains model search direction penalty min_strength max_parents missing seed "
    "progress knowledge time_order bootstrap n_jobs reference kinds time lags lambda3",
    mdss.Knowledge: "required forbidden tiers roots targets",
    mdss.segments: "data time penalty kinds",
    mdss.Effect: "cause outcome domain estimate lower upper range notes",
    mdss.Result: "names dag pdag changing edges changes estimates bootstrap domains dropped_rows notes "
    "options versions shifts absent_edges columns lagged periods weights curves equations",
    mdss.Result.graph_in: "self domain",
    mdss.Result.effect: "self cause outcome domain",
    mdss.Result.plot: "self ax around",
    mdss.Result.plot_mechanism: "self variable",
    mdss.Result.to_networkx: "self domain",
    mdss.Result.to_dot: "self path domain",
    mdss.Result.to_graphml: "self path domain",
    mdss.Result.to_html: "self path",
    mdss.Result.to_tetrad: "self path",
    mdss.simulate.sample: "variables domains rows edge_probability changing_probability change nonlinear "
    "shared_shift autocorrelation dag seed experiments driver noise discrete missing",
    mdss.simulate.series: "variables steps domains edge_probability changing_probability drift breaks memory "
    "lags panel seed",
    cdnod: "data c_indx alpha indep_test stable uc_rule uc_priority mvcdnod correction_name "
    "background_knowledge verbose show_progress",
}
COLUMNS = {
    "edges": "cause effect strength direction_probability form settled basis weight weight_lower "
    "weight_upper",
    "weights": "cause effect lag weight lower upper unit",
    "shifts": "domain variable kind size evidence",
    "absent_edges": "domain cause effect",
    "columns": "variable kind searched_as levels filled",
    "lagged": "cause effect lag strength weight",
    "periods": "domain unit start end",
    "jumps": "time unit variable parameter before after evidence",
    "curves": "variable level parent domain x y",
}


@pytest.mark.parametrize("function", SIGNATURES, ids=lambda function: function.__qualname__)
def test_arguments_keep_their_names_and_order(function):
    released = SIGNATURES[function].split()
    assert list(inspect.signature(function).parameters)[: len(released)] == released


def test_the_tables_and_the_effect():
    known = mdss.Knowledge(roots=["a"], targets={"set b": ["b"]})
    result = mdss.discover(*experiments(), reference="control", kinds={"a": "numeric"}, knowledge=known)
    for name, columns in COLUMNS.items():
        assert list(getattr(result, name))[: len(columns.split())] == columns.split()
    effect = result.effect("a", "c", "control")
    assert (effect.cause, effect.outcome, effect.domain, effect.notes) == ("a", "c", "control", ())
    assert effect.lower < effect.range[0] == effect.estimate == pytest.approx(1, abs=0.2)
    assert "Total effect" in str(mdss.Effect("a", "c", None, 1.0, 0.5, 1.5, (1.0, 1.0), ()))
    assert result.graph_in("set b").sum() == 1
