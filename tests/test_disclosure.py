"""No row can be read off a summary or a saved result."""

import json
import re

import numpy as np
import pandas as pd
import pytest
import statsmodels.api as sm
from hypothesis import given
from hypothesis import strategies as st
from support import study_of

import mdss_plugin as mdss
from mdss_plugin.answers.structural.disclosure import without_rows
from mdss_plugin.data.leverage import revealing_rows

pytestmark = pytest.mark.filterwarnings("ignore::mdss_plugin.DataWarning")
ROWS = np.arange(200)


def people(seed=0):
    rng = np.random.default_rng(seed)
    age = rng.uniform(20, 80, 200)
    pressure = 100 + ((age - 50) / 5) ** 2 + rng.normal(0, 3, 200)
    return pd.DataFrame({"age": age, "pressure": pressure, "income": 500 * age + rng.normal(0, 5e3, 200)})


@given(st.integers(0, 999))
def test_the_leverage_is_that_of_statsmodels(seed):
    design, groups = np.random.default_rng(seed).normal(size=(12, 3)) ** 7, np.arange(12) % 3
    fit = sm.OLS(np.zeros(12), np.c_[design, np.eye(3)[groups]]).fit()
    assert (revealing_rows(design, groups) == (fit.get_influence().hat_matrix_diag > 0.99)).all()


@pytest.mark.parametrize(
    ("columns", "named"),
    [
        ({"diabetes": ROWS < 40, "insulin": (ROWS < 40) & (ROWS != 17)}, "'diabetes', 'insulin'"),
        ({"dose": 1 * (ROWS == 17)}, "'dose'"),
        ({"dose": ROWS % 9, "given": ROWS % 9 + (ROWS == 17)}, "'dose', 'given'"),
    ],
)
def test_a_row_that_the_columns_single_out_is_refused(columns, named):
    kinds = {"dose": "numeric"} if "dose" in columns else None
    with pytest.raises(mdss.InputError, match=f"stands alone in column {named},"):
        mdss.summarise({"A": people().assign(**columns)}, kinds=kinds)


def test_no_small_cell_is_stored():
    flags = np.random.default_rng(0).random((9, 200)) < 0.45
    table = people().assign(**{f"flag{i}": flag for i, flag in enumerate(flags)})
    with pytest.warns(mdss.DataWarning, match="too rare to hide"):
        summary = mdss.summarise({"A": table.iloc[:, :8]})
    assert min(summary.moments["A"].cells.values()) >= 3
    assert summary.domains["A"] + summary.dropped_rows == 200
    with pytest.raises(mdss.InputError, match="combination of levels"):
        mdss.summarise({"A": table})


def test_skewed_tables_can_be_summarised():
    for seed in range(20):
        values = np.random.default_rng(seed).lognormal(0, 1.5, (100, 4))
        assert mdss.summarise({"A": values}).domains == {"A": 100}


def saved(result, path):
    result.save(path)
    return json.loads(path.read_text())


def numbers(document):
    return np.array(re.findall(r"-?\d+\.\d+(?:e-?\d+)?", json.dumps(document)), float)


@pytest.mark.parametrize("alone", ["domain", "level", "pair"])
def test_the_saved_model_does_not_depend_on_a_row_that_stands_alone(alone, tmp_path):
    site = np.where((ROWS == 17) & (alone == "domain"), "tiny", (ROWS % 2).astype(str))
    ward = np.where((ROWS == 17) & (alone == "level"), "c", np.array(["a", "b"])[ROWS // 2 % 2])
    table = people().assign(ward=ward, sick=ROWS < 60, ill=(ROWS < 60) ^ np.isin(ROWS, [17, 90, 91]))
    table["ill"] = (ROWS < 60) ^ (ROWS == 17) if alone == "pair" else table["ill"]
    graph = [(cause, "income") for cause in ("age", "ward", "sick", "ill")]
    found = []
    for step in 0, 900:
        changed = table.assign(income=table["income"] + step * (ROWS == 17))
        document = saved(mdss.fit(changed, site, graph=graph, model="linear"), tmp_path / "result.json")
        found.append(numbers([document[key] for key in ("fitted_model", "estimates", "weights", "curves")]))
    assert found[0] == pytest.approx(found[1], rel=1e-5, abs=1e-5)


def test_a_saved_result_has_no_value_of_the_data(tmp_path):
    table = people().assign(cost=np.random.default_rng(1).lognormal(0, 1.5, 200) * (ROWS % 7 > 0))
    result = mdss.discover(table, np.where(ROWS == 17, "tiny", (ROWS % 2).astype(str)))
    document = saved(result, tmp_path / "result.json")
    stored = [numbers(document)]
    for variable in document["fitted_model"]["variables"]:
        quantiles = np.array([*variable["span"], *(variable["knots"] or [])])
        stored.append(variable["centre"] + variable["scale"] * quantiles)
    cells = table.to_numpy()[table > 0]
    assert not np.isclose(np.concatenate(stored)[:, None], cells, rtol=1e-9, atol=0).any()
    with pytest.raises(mdss.InputError, match="has one row"):
        result.attribute("income", "tiny", "0")


@pytest.mark.filterwarnings("ignore::mdss_plugin.DataWarning")
def test_a_hidden_rows_imputations_do_not_give_it_away():
    rng = np.random.default_rng(0)
    x = np.append(rng.normal(size=200), 6.0)
    table = pd.DataFrame({"x": x, "y": np.append(x[:200] + 0.1 * rng.normal(size=200), np.nan)})
    dataset = study_of(table, np.repeat(["a", "b", "alone"], [100, 100, 1]), missing="use").dataset
    kept = without_rows(dataset, dataset.counts[dataset.domain_of_row] == 1)
    assert np.ptp(np.hstack(kept.gaps.draws)) == 0
