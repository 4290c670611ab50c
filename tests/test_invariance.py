"""What must not change the answer, and what a run must not change."""

import os
import random
import re
import subprocess
import sys

import numpy as np
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st
from support import SEARCHES, collider

import mdss_plugin as mdss

CASES = st.tuples(
    st.integers(0, 10**6),
    st.sampled_from([{}, {"change": "mixed"}, {"nonlinear": True}, {"changing_probability": 0}]),
    st.sampled_from(
        [
            {},
            {"model": "linear", "search": "ges"},
            {"model": "linear", "direction": "covariance"},
            {"model": "additive", "search": "boss"},
            {"search": "grasp"},
            {"model": "kernel", "direction": "hsic"},
        ]
    ),
)


def reorder_rows(data, domains, rng):
    order = rng.permutation(len(data))
    return data.iloc[order], domains[order]


def reorder_columns(data, domains, rng):
    return data[rng.permutation(data.columns)], domains


def rescale_and_shift_columns(data, domains, rng):
    scales = rng.choice([-1, 1], 5) * 10.0 ** rng.uniform(-9, 9, 5)
    return (data + rng.uniform(-1e3, 1e3, 5)) * scales, domains


def rename_domains(data, domains, rng):
    return data, rng.permutation(list("uvwxyz"))[domains]


@given(CASES)
def test_order_units_and_names_do_not_matter(case):
    seed, settings, options = case
    problem = mdss.simulate.sample(5, 6, 50, edge_probability=0.4, seed=seed, **settings)
    names = list(problem.data)

    def answer(data, domains):
        result = mdss.discover(data, domains, **options)
        pdag = pd.DataFrame(result.pdag, result.names, result.names).loc[names, names]
        return pdag.to_numpy().tolist(), sorted(result.changing)

    expected = answer(problem.data, problem.domains)
    for transform in reorder_rows, reorder_columns, rescale_and_shift_columns, rename_domains:
        changed = transform(problem.data, problem.domains, np.random.default_rng(seed))
        assert answer(*changed) == expected, transform.__name__


def test_the_hash_seed_does_not_matter():
    code = (
        "import mdss_plugin as m; p = m.simulate.sample(9, changing_probability=0.2); "
        "print(m.discover(p.data, p.domains.astype(str)).edges.to_csv())"
    )
    first, second = (
        subprocess.check_output([sys.executable, "-c", code], env={**os.environ, "PYTHONHASHSEED": seed})
        for seed in "12"
    )
    assert first == second


@pytest.mark.parametrize("search", SEARCHES)
def test_a_run_leaves_its_input_and_the_global_generators_alone(search):
    def states():
        return random.getstate(), repr(np.random.get_state())  # noqa: NPY002

    data, domains = collider()
    values, before = np.asfortranarray(data), states()
    mdss.discover(values, domains, search=search)
    assert states() == before
    assert (values == collider()[0].to_numpy()).all()


@pytest.mark.parametrize("seed", [9, 14, 17])
def test_the_transforms_of_like_columns_do_not_depend_on_their_order(seed):
    rng = np.random.default_rng(seed)
    skewed = np.exp(0.4 * (rng.normal(size=(400, 1)) + 0.3 * rng.normal(size=(400, 4))))
    table = pd.DataFrame(skewed ** rng.uniform(0.5, 1.5, 4) + rng.uniform(0, 2, 4), columns=list("abcd"))
    first, second = (
        set(re.findall(r"(?:log|sqrt)\(\w\)", str(mdss.discover(each, np.arange(400) % 2))))
        for each in (table, table.iloc[:, ::-1])
    )
    assert first
    assert first == second
