"""A table for each heuristic of the search and of the arrows, on which the answer needs it."""

from types import SimpleNamespace

import numpy as np
import pandas as pd
import pytest
from scipy.special import expit
from support import edges, experiments, joined, settled, study_of

import mdss_plugin as mdss
from mdss_adapters.causal_learn.orders import Orders
from mdss_adapters.causal_learn.restarts import Boss
from mdss_plugin.data.knowledge import Constraints
from mdss_plugin.evaluation.simulate import sample
from mdss_plugin.method.algorithm import prune
from mdss_plugin.method.basis import experimental_pairs
from mdss_plugin.method.diagnosis import Diagnosis, diagnose
from mdss_plugin.method.directions import preference
from mdss_plugin.method.lines import LineScore, one_column_each
from mdss_plugin.options import Options
from mdss_plugin.scores.local import ArrowBonus, LocalScore
from mdss_plugin.search.protocols import OrientationProblem, Problem

pytestmark = pytest.mark.filterwarnings("ignore::mdss_plugin.DataWarning")


def discover(table, domains=2, **options):
    """The result for a table whose rows are dealt to so many domains in turn."""
    table = pd.DataFrame(table)
    return mdss.discover(table, np.arange(len(table)) % domains, **options)


def solved(problem, **options):
    return mdss.discover(problem.data, problem.domains, **options)


def wrong_pairs(problem):
    return mdss.metrics.shd(solved(problem, model="linear").dag, problem.dag)


def false_arrows(problem, **options):
    pdag = solved(problem, **options).pdag != 0
    return (pdag & ~pdag.T & (problem.dag == 0)).sum()


def has_subgroups(result):
    return any("differs by subgroup" in note for note in result.notes)


def calls_to(monkeypatch, owner, name):
    """A list that gets the arguments of each call of a method."""
    method, calls = getattr(owner, name), []

    def recorded(*arguments, **keywords):
        calls.append(arguments)
        return method(*arguments, **keywords)

    monkeypatch.setattr(owner, name, recorded)
    return calls


# The search


def test_a_small_dense_graph_is_searched_along_all_pairs():
    assert wrong_pairs(sample(10, 3, 100, edge_probability=0.5, change="mixed", seed=2)) == 0


def test_further_starts_of_both_stages_leave_a_local_optimum():
    assert wrong_pairs(sample(10, 3, 100, edge_probability=0.5, change="mixed", seed=8)) <= 10


def test_an_edge_that_the_quick_score_missed_is_added():
    assert wrong_pairs(sample(10, 3, 100, edge_probability=0.5, change="mixed", seed=9)) <= 1


def test_a_narrowed_search_may_join_two_parents_of_one_child():
    assert wrong_pairs(sample(14, 3, 100, edge_probability=0.3, change="mixed", seed=0)) <= 3


def test_an_easy_graph_takes_few_starts(monkeypatch):
    runs = calls_to(monkeypatch, Boss, "_run")
    assert joined(mdss.discover(*experiments(), search="boss", direction="none")) == {"ab", "bc"}
    assert len(runs) == 3


def test_orienting_ends_once_three_starts_agree(monkeypatch):
    chain = np.eye(5, k=1, dtype=bool)
    searches = calls_to(monkeypatch, Orders, "search")
    found = Boss().orient(OrientationProblem(chain, chain, 5, ArrowBonus(1.0 * chain)), Options())
    assert (found == chain).all()
    assert len(searches) == 3


def test_a_search_is_widened_again_only_after_a_gain_beyond_chance(monkeypatch):
    monkeypatch.setattr("mdss_adapters.causal_learn.restarts.STARTS", 1)
    monkeypatch.setattr("mdss_adapters.causal_learn.restarts.ALL_PAIRS_VARIABLES", 0)
    runs = calls_to(monkeypatch, Boss, "_run")
    allowed = np.zeros((14, 14), bool)
    allowed[1:, 0] = True  # more parents than two rounds can offer

    def searches(nats):
        """How many are run if each parent gains from `nats` to twice that."""
        runs.clear()
        score = ArrowBonus(allowed * nats * np.linspace(1, 2, 14)[:, None])
        Boss().search(Problem(score, Constraints(allowed, allowed & False, 14), Options()))
        return len(runs)

    assert searches(0.1) == 2 < searches(10)


def test_of_two_parents_that_make_each_other_weak_one_is_kept():
    domains = np.arange(1000) % 5
    a, error, noise = np.random.default_rng(0).normal(size=(3, 1000))
    b = a + 0.03 * error + domains  # the score keeps both, since they explain the domains' means
    study = study_of(pd.DataFrame({"a": a, "b": b, "y": a + b + noise}), domains, model="linear")
    both = np.array([[0, 0, 1], [0, 0, 1], [0, 0, 0]], bool)
    assert prune(study.dataset.searched(both), study).sum() == 1


def test_a_hub_is_found_with_few_regressions(monkeypatch):
    values = np.random.default_rng(0).normal(size=(1000, 50))
    values[:, 0] += np.arange(1000) % 5
    values[:, 1:] += values[:, :1] / 2
    batches = calls_to(monkeypatch, LocalScore, "many")
    result = discover(values, 5, model="linear", direction="none")
    assert result.dag[0, 1:].all()
    assert sum(len(families) for _, families in batches) < 15_000


# The check of the model


def test_normal_noise_lets_the_model_settle_a_small_table():
    assert len(settled(solved(sample(5, 3, 40, edge_probability=0.5, seed=7)))) >= 5


def test_tests_that_overlap_do_not_confirm_the_model_early():
    problem = sample(4, 2, 600, edge_probability=0.5, noise="mixed", changing_probability=0, seed=13)
    assert not settled(solved(problem))


@pytest.mark.parametrize("seed", [1, 2])
def test_a_misfit_between_siblings_is_seen_among_many_unrelated_columns(seed):
    values = np.random.default_rng(seed).normal(size=(600, 30))
    values[:, 2] += np.cos(2 * values[:, 1])
    values[:, 1:3] += values[:, :1] / 2
    graph = np.zeros((30, 30), int)
    graph[0, 1:3] = 1
    result = mdss.fit(values, np.arange(600) % 2, graph=graph, model="linear")
    assert any("does not fit" in note for note in result.notes)


def diagnosis_of(values, dag):
    study = study_of(values, np.arange(len(values)) % 2, model="linear")
    return diagnose(study.model, study.dataset.searched(dag))


def test_far_variables_do_not_dilute_a_misfit_between_neighbours():
    values = np.random.default_rng(0).normal(size=(600, 60))
    for child in range(1, 60):
        values[:, child] *= np.exp(np.tanh(values[:, child - 1]))
        values[:, child] += values[:, child - 1] / 2
    assert diagnosis_of(values, np.eye(60, k=1, dtype=bool)).diffuse


@pytest.mark.parametrize(("odd", "passing"), [(1, 29), (3, 0)])
def test_a_large_table_passes_with_one_odd_column_but_not_with_several(odd, passing):
    diagnosis = Diagnosis(dependent=np.arange(30) < odd, point_mass=np.zeros(30, bool), trust=1.0)
    assert diagnosis.passed.any(axis=0).sum() == passing


def test_one_event_at_an_extreme_row_does_not_fail_the_check():
    x = np.random.default_rng(0).normal(size=400)
    table = pd.DataFrame({"x": x, "event": x == x.max()})
    assert not diagnosis_of(table, np.zeros((2, 2), bool)).dependent.any()


def test_a_table_with_dependent_noise_is_not_oriented_by_the_likelihood(monkeypatch):
    a, b, noise = np.random.default_rng(0).uniform(-2, 2, (3, 2000))
    monkeypatch.setattr("mdss_plugin.scores.criteria.likelihood.Likelihood.__call__", None)
    result = discover({"a": a, "b": b, "c": a + b + a * b + noise})
    assert (result.model_fits, joined(result)) == (False, {"ac", "bc"})


def test_a_slight_interaction_leaves_the_arrows_and_is_no_subgroup():
    rng = np.random.default_rng(8)
    old = rng.random(6000) < 0.5
    dose, noise = rng.normal(size=(2, 6000))
    y = 0.7 * (dose + old) + np.where(old, -0.12, 0.12) * dose + noise
    result = discover({"old": old, "dose": dose, "y": y})
    assert settled(result) == {("old", "y"), ("dose", "y")}
    assert not has_subgroups(result)


# The average over orders


def test_a_short_chain_without_a_cue_gets_even_odds():
    values = np.random.default_rng(0).normal(size=(800, 3)).cumsum(axis=1)
    assert discover(values).edges["direction_probability"].tolist() == [0.5, 0.5]


@pytest.mark.parametrize(("lead", "turned"), [(1e-12, False), (1e-3, True)])
def test_an_arrow_is_turned_by_a_slight_lead_but_not_by_rounding_noise(lead, turned):
    values = np.random.default_rng(0).normal(size=(200, 2)).cumsum(axis=1)
    study = study_of(values, np.arange(200) % 2, model="linear")
    dag = np.eye(2, k=1, dtype=bool)
    evidence = SimpleNamespace(probability=(0.5 - lead) * dag + (0.5 + lead) * dag.T)
    problem = study.criterion.by_preference(preference(dag, evidence), study.model, dag, study.constraints)
    assert (problem is not None) == turned


def test_true_partners_are_the_closest_with_as_few_rows_as_columns():
    values = np.random.default_rng(0).normal(size=(40, 40))
    values[:, 1::2] += 2 * values[:, ::2]
    dataset = study_of(values, np.arange(40) % 2, model="linear").dataset
    closeness = LineScore(dataset, dataset.knocked_out).partial_correlations - np.eye(40)
    assert (dataset.columns[closeness.argmax(axis=1)] == dataset.columns ^ 1).mean() > 0.9


def test_a_column_without_spread_stays_finite_in_the_plain_score():
    dataset = study_of(np.random.default_rng(0).normal(size=(40, 2)), np.arange(40) % 2).dataset
    assert np.isfinite(one_column_each(dataset, dataset.values * [[1], [0]])).all()


def test_a_collider_that_one_more_edge_would_undo_is_not_settled():
    assert false_arrows(sample(7, 3, 200, edge_probability=0.6, change="mixed", seed=1)) == 0


def test_in_a_small_table_every_pair_bears_on_the_order():
    problem = sample(7, 3, 200, edge_probability=0.6, change="mixed", seed=10)
    assert solved(problem).dag.tolist() == problem.dag.tolist()


def test_a_dense_table_is_averaged_over_ten_candidates_for_each_variable():
    assert false_arrows(sample(9, 3, 100, edge_probability=0.6, seed=4), model="linear") == 0


def test_a_nominal_cause_forms_a_collider_though_its_effect_is_not_monotone():
    rng = np.random.default_rng(0)
    job = rng.integers(3, size=600)
    age, noise = rng.normal(size=(2, 600))
    pay = np.maximum(np.array([1, -1, 1])[job] + age + noise, -1)
    result = discover({"job": np.array(list("abc"))[job], "age": age, "pay": pay})
    assert edges(result) == {("job", "pay"), ("age", "pay")}


# Cues and experiments


def test_a_clear_shape_vouches_for_the_faint_ones_next_to_it():
    rng = np.random.default_rng(0)
    noise = rng.normal(size=(4000, 4))
    noise[:, 0] = rng.uniform(-2, 2, 4000)
    noise[:, 2] = rng.standard_t(12, 4000)
    table = pd.DataFrame(noise.cumsum(axis=1), columns=list("abcd"))
    assert settled(discover(table)) == {("a", "b"), ("b", "c"), ("c", "d")}


@pytest.mark.parametrize("arms", [2, 3])
def test_an_effect_that_is_held_constant_orients_its_edge(arms):
    x, noise = np.random.default_rng(0).normal(size=(2, 900))
    x = np.rint(2 * x) / 2
    y = np.where(np.arange(900) % arms == 0, x + noise, 0)
    result = discover({"x": x, "y": y}, arms)
    [edge] = result.edges.itertuples()
    assert (result.model_fits, edge.cause) == (False, "x")
    assert edge.direction_probability > 0.7


def test_a_known_target_is_a_cue_where_no_change_is_seen():
    x, noise = np.random.default_rng(0).normal(size=(2, 600))
    weight = np.where(np.arange(600) % 2, 0.08, 0.4)
    result = discover({"x": x, "y": weight * x + noise}, knowledge=mdss.Knowledge(targets={1: "y"}))
    assert (result.changing, edges(result)) == ([], {("x", "y")})
    assert result.edges["direction_probability"].item() > 0.55


@pytest.mark.parametrize("seed", [0, 24], ids=["most sites depart", "a faint departure"])
def test_sites_that_differ_are_no_experiments(seed):
    rng = np.random.default_rng(seed)
    x, noise = rng.normal(size=(2, 1200))
    x += 8 * rng.normal(size=6)[np.arange(1200) % 6]
    y = np.maximum(x + noise, np.quantile(x + noise, 0.12))
    result = discover({"x": x, "y": y}, 6)
    assert (joined(result), settled(result)) == ({"xy"}, set())


@pytest.mark.parametrize("seed", range(3))
def test_a_site_where_everything_differs_is_no_experiment(seed):
    """a -> b <- c, and b moves most, as a cause would. Floors make the model fail its check."""
    a, c, noise = np.random.default_rng(seed).normal(size=(3, 2000))
    table = pd.DataFrame({"a": a, "b": a + 0.7 * c + 1.2 * noise, "c": 1.4 * c})
    table = table.clip(lower=table.quantile(0.3), axis=1)
    table += np.outer(np.arange(2000) % 2, [12, 40, 12])
    result = discover(table)
    assert joined(result) == {"ab", "bc"}
    assert settled(result) <= {("a", "b"), ("c", "b")}


@pytest.mark.parametrize(("moved", "marked"), [("a", 5), ("ab", 8), ("abc", 9), ("abcd", 0)])
def test_an_experiment_bears_on_the_pairs_of_which_it_moves_one_end(moved, marked):
    domain = np.arange(1200) % 2
    table = pd.DataFrame(np.random.default_rng(0).normal(size=(1200, 6)), columns=list("abcdef"))
    table.loc[domain == 0, "a"] *= 2  # so that a is said to deviate in one domain, and b in the other
    table.loc[domain == 1, list(moved[1:2])] *= 2
    table.loc[domain == 1, list(moved)] += 20
    pairs = experimental_pairs(np.zeros((6, 6), bool), study_of(table, domain))
    assert np.triu(pairs).sum() == marked


def test_an_arrow_that_rests_on_balance_claims_little():
    grade = np.arange(600) // 2 % 4 * 1.0
    noise = np.random.default_rng(0).normal(size=600)
    result = discover({"grade": grade, "dose": np.rint(2 * (grade / grade.std() + noise))})
    assert result.edges["direction_probability"].item() == 0.8


# Subgroups


def test_a_pure_interaction_points_at_the_numeric_column():
    rng = np.random.default_rng(0)
    old, drug = rng.random((2, 600)) < 0.5
    result = discover({"old": old, "drug": drug, "y": 2 * (old ^ drug) + rng.normal(size=600)})
    assert edges(result) == {("old", "y"), ("drug", "y")}


def test_an_interaction_of_two_parents_points_at_their_child():
    rng = np.random.default_rng(0)
    old = rng.random(1500) < 0.5
    dose = rng.normal(size=1500)
    ill = rng.random(1500) < expit(1.5 * old - 1 + np.where(old, 2, 0.3) * dose)
    result = discover({"old": old, "dose": dose, "ill": ill})
    assert edges(result) == {("old", "ill"), ("dose", "ill")}
    assert has_subgroups(result)


def test_an_interaction_is_not_found_again_through_the_descendants_of_its_child():
    rng = np.random.default_rng(0)
    domains = np.repeat([0, 1, 2], 200)
    a, b = rng.normal(size=600) + domains, rng.integers(2, size=600)
    c = 2 * a * b + rng.normal(size=600)
    e = 2 * np.tanh(c) + 0.4 * rng.laplace(size=600)
    table = pd.DataFrame({"a": a, "b": b, "c": c, "e": e, "f": e + rng.uniform(-1, 1, 600)})
    found = mdss.discover(table, domains).edges
    pairs = {"".join(sorted(ends)) for ends in found["cause"] + found["effect"]}
    assert pairs == {"ac", "bc", "ce", "ef"}


def test_a_weak_interaction_turns_no_settled_arrow():
    problem = sample(5, 4, 150, edge_probability=0.5, discrete=0.5, seed=8)
    assert solved(problem).dag.tolist() == problem.dag.tolist()


@pytest.mark.parametrize("seed", [9, 16, 18])
def test_the_best_of_many_products_of_noise_is_no_subgroup(seed):
    assert not has_subgroups(discover(np.random.default_rng(seed).random((200, 6)) < 0.5))


# Objections to a given graph


def objections(table, graph):
    return mdss.fit(table, np.arange(len(table)) % 2, graph=graph).objections["kind"].tolist()


def test_a_true_edge_under_min_strength_is_not_idle():
    x, noise = np.random.default_rng(0).normal(size=(2, 10_000))
    assert objections(pd.DataFrame({"x": x, "y": 0.07 * x + noise}), [("x", "y")]) == []


@pytest.mark.parametrize("seed", [5, 7, 9])
def test_the_best_of_many_chance_correlations_is_no_missing_edge(seed):
    table = np.random.default_rng(seed).normal(size=(100, 6))
    assert objections(table, np.zeros((6, 6), int)) == []
