import inspect

import numpy as np
import pytest
from causallearn.graph.GraphNode import GraphNode
from causallearn.search.ConstraintBased.CDNOD import cdnod as stock
from causallearn.utils.PCUtils.BackgroundKnowledge import BackgroundKnowledge
from support import collider

import mdss_plugin as mdss
from mdss_adapters.causal_learn import cdnod


def test_the_signature_is_the_hosts():
    ours, theirs = (
        [(each.name, each.default) for each in inspect.signature(f).parameters.values()]
        for f in (cdnod, stock)
    )
    assert ours == theirs


def test_the_answer_is_the_hosts_on_an_easy_problem():
    data, domains = collider(rows=200)
    ours, theirs = (f(data.to_numpy(), domains[:, None], show_progress=False) for f in (cdnod, stock))
    assert type(ours) is type(theirs)
    assert ours.G == theirs.G
    assert ours.find_fully_directed() == theirs.find_fully_directed()
    assert ours.mdss.changing == ["X1"]


def test_a_time_index():
    problem = mdss.simulate.series(4, drift=True, seed=1)
    found = cdnod(problem.data.to_numpy(), problem.time[:, None] / 1000)
    assert problem.data.columns[found.G.graph[-1, :-1] == -1].tolist() == problem.changing
    assert len(found.mdss.periods) > 1


def test_arguments_for_tests_get_one_warning():
    data, domains = collider()
    with pytest.warns(mdss.DataWarning, match="'alpha', 'indep_test', 'kernelX'") as caught:
        found = cdnod(data, domains, 0.01, "kci", kernelX="Polynomial", model="linear")
    assert len(caught) == 1
    assert found.mdss.options["model"] == "linear"


def test_knowledge_goes_by_the_hosts_numbered_nodes():
    data, domains = collider()
    a, c, index = map(GraphNode, ("X1", "X3", "X4"))
    known = BackgroundKnowledge().add_required_by_node(c, a).add_forbidden_by_node(a, index)
    assert cdnod(data, domains, background_knowledge=known).mdss.dag[2, 0]


def test_an_index_of_two_columns_is_refused():
    with pytest.raises(mdss.InputError, match="c_indx"):
        cdnod(collider()[0], np.zeros((400, 2)))
