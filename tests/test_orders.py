"""The average over causal orders and the plain score, against brute force and plain regressions."""

from itertools import combinations, permutations

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy.special import betaln, logsumexp, softmax
from scipy.stats import norm, rankdata
from support import RandomScore, all_dags, random_dag, study_of

import mdss_plugin as mdss
from mdss_plugin.data.knowledge import Constraints
from mdss_plugin.graphs import families_of
from mdss_plugin.method import lines as constants
from mdss_plugin.method import orders
from mdss_plugin.method.lines import LineScore
from mdss_plugin.method.orders import OrderScore, precedence


def subsets(items):
    """In the order of their bits."""
    return [[item for bit, item in enumerate(items) if code >> bit & 1] for code in range(2 ** len(items))]


def averaged(score, constraints, dag, most=99, candidates=True):
    def tabulate(requests):
        return [
            np.array([score(child, tuple(sorted([*kept, *some]))) for some in subsets(optional)])
            for child, kept, optional in requests
        ]

    closeness = (1.0 + dag + dag.T) * candidates
    return precedence(OrderScore.of(tabulate, closeness, most, dag, constraints), dag, seed=0)


def unconstrained(size):
    return Constraints(~np.eye(size, dtype=bool), np.zeros((size, size), bool), size)


@given(st.integers(0, 999), st.booleans())
def test_the_exact_sum_matches_brute_force(seed, known):
    score, required = RandomScore(5, seed, 2), random_dag(5, 0.1 * known, seed)
    allowed = ~(random_dag(5, 0.3 * known, seed + 1) | required.T | np.eye(5, dtype=bool)) | required
    constraints = Constraints(allowed, required, max(2, required.sum(axis=0).max()) if known else 5)
    weights, matrices = [], []
    for order in permutations(range(5)):
        sets = [[tuple(sorted(some)) for some in subsets(order[:place])] for place in range(5)]
        sums = [
            logsumexp([score(child, s) if constraints.admits(child, s) else -1e9 for s in some])
            for child, some in zip(order, sets, strict=True)
        ]
        weights.append(sum(sums))
        matrices.append(np.argsort(order)[:, None] < np.argsort(order))
    expected = np.tensordot(softmax(weights), matrices, 1) + np.eye(5) / 2
    assert averaged(score, constraints, required) == pytest.approx(expected, abs=1e-5)


@pytest.mark.parametrize("seed", range(3))
def test_sampling_comes_close_to_the_exact_sum(monkeypatch, seed):
    problem = RandomScore(7, seed, 1.5), unconstrained(7), random_dag(7, 0.4, seed)
    exact = averaged(*problem)
    monkeypatch.setattr(orders, "EXACT_ORDER_VARIABLES", 0)
    assert abs(averaged(*problem) - exact).max() < 0.06


@pytest.mark.parametrize("seed", range(3))
def test_sampling_in_blocks_comes_close_to_the_exact_sum_on_a_sparse_graph(monkeypatch, seed):
    score, dag = RandomScore(12, seed, 1.5), random_dag(12, 0.15, seed)
    skeleton = dag | dag.T
    assert any((partners == 12).any() for _, partners in orders._independent_blocks(skeleton))
    exact = averaged(score, unconstrained(12), dag, candidates=skeleton)
    monkeypatch.setattr(orders, "EXACT_ORDER_VARIABLES", 0)
    sampled = averaged(score, unconstrained(12), dag, candidates=skeleton)
    assert abs(sampled - exact)[skeleton].max() < 0.06


def test_neighbours_beyond_the_table_are_exact_where_their_gains_add_up():
    gains, dag = 2 * np.random.default_rng(0).normal(size=(6, 6)), np.triu(np.ones((6, 6), bool), 1)
    problem = lambda child, parents: gains[list(parents), child].sum(), unconstrained(6), dag
    assert averaged(*problem, most=2) == pytest.approx(averaged(*problem))


def lines_of(seed, size=4):
    problem = mdss.simulate.sample(size, 5, 40, edge_probability=0.6, noise="skewed", seed=seed)
    dataset = study_of(problem.data, problem.domains, model="linear").dataset
    return dataset, LineScore(dataset, np.zeros_like(dataset.knocked_out))


@given(st.integers(0, 999))
def test_the_plain_score_is_its_formula(seed):
    dataset, lines = lines_of(seed)
    n, m = 1 / (1 / 200 + constants.STRAY_CORRELATION**2), constants.MOST_DOMAIN_POINTS

    def regression(values, parents, domains):
        """Its noise and its intercepts."""
        scales, rows = dataset.within(values).std(axis=1), np.isin(dataset.domain_of_row, domains)
        table = (values.T / scales)[rows]
        design = np.column_stack([dataset.domain_of_row[rows, None] == domains, table[:, parents]])
        weights = np.linalg.lstsq(design, table[:, 3], rcond=None)[0]
        return np.var(table[:, 3] - design @ weights), weights[: len(domains)]

    def means(noise, shifts):
        variances = (np.array(constants.SHIFT_RATIOS) + 1 / 40) * noise
        return logsumexp(-m / 2 * (np.log(variances) + shifts.var(ddof=1) / variances)) - 3 * (
            5 - len(shifts)
        )

    expected, every, ranks = [], np.arange(5), norm.ppf(rankdata(dataset.values, axis=1) / 201)
    for parents in ([0, *some] for some in subsets([1, 2])):
        ways = [means(*regression(dataset.values, parents, np.delete(every, gone))) for gone in every]
        k, (noise, shifts) = len(parents), regression(dataset.values, parents, every)
        while len(shifts) > 2:
            ways.append(means(noise, shifts))
            shifts = np.delete(shifts, abs(shifts - shifts.mean()).argmax())
        expected.append(
            -n / 2 * np.log(regression(ranks, parents, every)[0])
            - k / 2 * np.log1p(n * constants.TYPICAL_EDGE**2)
            + betaln(k + 1, 4 - k)
            + logsumexp(ways)
        )
    assert lines.tables([(3, (0,), (1, 2))])[0] == pytest.approx(expected, abs=1e-4)


def test_the_plain_score_is_finite_where_a_column_is_a_rising_function_of_another():
    """Their normal scores are then the same, so each fits the other exactly."""
    rng = np.random.default_rng(0)
    radius, other = rng.uniform(1, 5, size=(2, 200))
    table = np.column_stack([radius, radius**3, other])
    dataset = study_of(table, np.arange(200) % 4, model="linear").dataset
    lines = LineScore(dataset, np.zeros_like(dataset.knocked_out))
    assert np.isfinite(lines.tables([(0, (), (1, 2)), (2, (), (0, 1))])).all()


def test_without_the_means_equivalent_graphs_score_alike(monkeypatch):
    monkeypatch.setattr("mdss_plugin.method.lines.MOST_DOMAIN_POINTS", 0)
    lines, classes = lines_of(0)[1], {}
    for dag in all_dags(4):
        joined = dag | dag.T
        colliders = [
            (a, b, c) for c, some in families_of(dag) for a, b in combinations(some, 2) if not joined[a, b]
        ]
        total = np.sum(lines.tables([(child, parents, ()) for child, parents in families_of(dag)]))
        classes.setdefault((joined.tobytes(), *colliders), []).append(total)
    assert len(classes) == 185
    assert max(map(np.ptp, classes.values())) < 1e-6
