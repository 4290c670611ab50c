import doctest
import pickle

import pytest
from support import COLLIDER, HAS_PGMPY, ROOT, collider, edges, needs_pgmpy, position, study_of

import mdss_plugin as mdss

if HAS_PGMPY:
    from pgmpy.causal_discovery import GES, ExpertKnowledge, HillClimbSearch
    from sklearn.base import clone

    from mdss_adapters.pgmpy import MDS

pytestmark = needs_pgmpy
DATA, DOMAINS = collider()
TABLE = DATA.assign(site=[f"site {label}" for label in DOMAINS])


def climber(score, **settings):
    return HillClimbSearch(score, return_type="dag", show_progress=False, **settings)


def found(search, table=TABLE):
    return set(search.fit(table).causal_graph_.edges)


def test_the_table_goes_in_as_it_is_or_without_its_labels():
    assert found(climber(MDS(TABLE, "site"))) == found(climber(MDS(TABLE, "site")), DATA) == COLLIDER
    assert found(climber(MDS(DATA, DOMAINS, model="linear")), DATA) == COLLIDER
    assert not found(climber(MDS(TABLE, "site", penalty=100)))


def test_it_is_stage_ones_score_whatever_the_order_of_parents():
    score, study = MDS(TABLE, "site"), study_of(DATA, DOMAINS)
    expected = study.model.score(*position(study, "c"), tuple(sorted(position(study, "a", "b"))))
    assert score.local_score("c", ("b", "a")) == score.local_score("c", ("a", "b")) == pytest.approx(expected)


def test_labels_need_not_be_text_and_a_constant_column_gets_no_edge():
    table = DATA.set_axis([5, 6, 7], axis=1)
    table[8] = DOMAINS * 0.5
    with pytest.warns(mdss.DataWarning, match="'8'"):
        assert found(climber(MDS(table, DOMAINS)), table) == {(5, 7), (6, 7)}


def test_an_array_goes_in():
    rows = DATA.to_numpy()
    assert found(climber(MDS(rows, DOMAINS)), rows) == {("x0", "x2"), ("x1", "x2")}


def test_knowledge_may_name_the_domains_column():
    space = ExpertKnowledge(search_space=[("site", "a"), ("a", "c")])
    assert edges(mdss.discover(TABLE, "site", knowledge=space)) == {("a", "c")}
    tiers = ExpertKnowledge(temporal_order=[["site", "c"], ["a", "b"]])
    assert {("c", "a"), ("c", "b")} <= edges(mdss.discover(TABLE, "site", knowledge=tiers))


def test_it_pickles_and_clones():
    search = climber(MDS(TABLE, "site", model="linear"))
    assert found(search) == found(clone(search)) == found(pickle.loads(pickle.dumps(search))) == COLLIDER
    assert search.scoring_method.clone().model == "linear"
    assert not found(clone(search).set_params(scoring_method__penalty=100))


def test_expert_knowledge_works_in_the_host_and_in_discover():
    def knowledge():  # the host adds to it
        return ExpertKnowledge(required_edges=[("a", "b")], forbidden_edges=[("b", "c"), ("c", "b")])

    expected = {("a", "b"), ("a", "c")}
    assert found(climber(MDS(TABLE, "site"), expert_knowledge=knowledge())) == expected
    assert edges(mdss.discover(TABLE, "site", search="hill-climb", knowledge=knowledge())) == expected
    tiers = ExpertKnowledge(temporal_order=[["c"], ["a", "b"]])
    assert {("c", "a"), ("c", "b")} <= edges(mdss.discover(TABLE, "site", knowledge=tiers))
    narrow = ExpertKnowledge(search_space=[("c", "a")])
    assert edges(mdss.discover(TABLE, "site", knowledge=narrow)) == {("c", "a")}


def test_refusals():
    with pytest.raises(mdss.InputError, match="GES needs a score that is equal"):
        GES(MDS(TABLE, "site")).fit(DATA)
    with pytest.raises(mdss.InputError, match="names 'z'"):
        found(climber(MDS(TABLE, "site")), DATA.rename(columns={"a": "z"}))


def test_the_example_runs():
    examples = doctest.DocTestParser().get_doctest(MDS.__doc__, {"mdss": mdss}, "MDS", None, 0)
    assert doctest.DocTestRunner().run(examples) == (0, 6)


def test_the_adapter_stays_thin():
    files = (ROOT / "adapters" / "pgmpy").glob("*.py")
    assert sum(len(path.read_text("utf-8").splitlines()) for path in files) < 150
