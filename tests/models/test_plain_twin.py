"""Short, slow twins of the batched scores: one family at a time, from the rows."""

import numpy as np
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy import stats
from support import study_of

import mdss_plugin as mdss
from mdss_plugin.constants import FALSE_SHIFT_CHANCE
from mdss_plugin.options import Options
from mdss_plugin.scores.gaussian.moments import Moments
from mdss_plugin.scores.gaussian.sketch import SketchScore

PARENTS = st.sampled_from([(), (1,), (2,), (1, 3), (1, 2, 3)])


def residuals(y, *columns):
    design = np.column_stack(columns)
    return y - design @ np.linalg.lstsq(design, y, rcond=None)[0]


def aicc(weights, rows):
    return weights * (weights + 1) / (rows - weights - 1)


def price(parents, rows, domains):
    """BIC for each edge, on the rows that the intercepts leave, and AICc's correction."""
    return parents * np.log(rows) / 2 * rows / (rows - domains) + aicc(parents + 1, rows - domains)


def rough_score(y, x, domains):
    """BIC of one line, with an intercept for each domain."""
    n, k = len(y), domains.max() + 1
    return -n / 2 * np.log(residuals(y, x, np.eye(k)[domains]).var()) - x.shape[1] * np.log(n) / 2 * n / (
        n - k
    )


def stage_one_score(y, x, domains):
    """Where only means change: one intercept, or one for each domain at what chance could gain by that."""
    n, k = len(y), domains.max() + 1
    shared, free = (
        stats.norm.logpdf(e, 0, e.std()).sum()
        for e in (residuals(y, x, np.ones(n)), residuals(y, x, np.eye(k)[domains]))
    )
    by_chance = n / 2 * np.log1p((k - 1) / (n - k) * stats.f.isf(FALSE_SHIFT_CHANCE, k - 1, n - k))
    return np.logaddexp(shared, free - by_chance) - price(x.shape[1], n, k)


def both(problem, parents):
    study = study_of(problem.data, problem.domains, model="linear", min_strength=0)
    values = study.dataset.values
    return study.model.score, (values[0], values[list(parents)].T, study.dataset.domain_of_row)


@given(st.integers(0, 999), PARENTS)
def test_the_rough_score(seed, parents):
    score, rows = both(
        mdss.simulate.sample(4, 5, 25, change="mixed", edge_probability=0.6, seed=seed), parents
    )
    assert score.sketch(0, parents) == pytest.approx(rough_score(*rows), abs=1e-3)
    for added in {1, 2, 3}.difference(parents):
        gain = score.sketch(0, tuple(sorted((*parents, added)))) - score.sketch(0, parents)
        assert score.sketch.expected_gains([(0, parents)])[0, added] == pytest.approx(gain, abs=1e-3)


@given(st.integers(0, 999))
def test_the_gains_of_a_few_candidates_are_those_among_all(seed):
    problem, rng = mdss.simulate.sample(16, 3, 120, change="mixed", seed=seed), np.random.default_rng(seed)
    data = problem.data.copy()
    for name, levels in zip(data, (3, 5, 4), strict=False):
        data[name] = pd.qcut(data[name], levels, labels=False).map("level {}".format)
    sketch = SketchScore.of(Moments(study_of(data, problem.domains).dataset, False), Options())
    draws = [rng.permutation(16).tolist() for _ in range(12)]
    families = [(draw[0], tuple(sorted(draw[1 : 1 + i % 3]))) for i, draw in enumerate(draws)]
    others = [draw[3 : 3 + i % 4] for i, draw in enumerate(draws)]
    few = sketch.expected_among(families, others)
    for gains, whole, some in zip(few, sketch.estimate_gains(families), others, strict=True):
        assert gains == pytest.approx(whole[some], abs=1e-6)


@pytest.mark.parametrize("changing", [0, 1])
@given(st.integers(0, 999), PARENTS)
def test_stage_ones_score(changing, seed, parents):
    """The twin leaves out the small weights of the other ways to change, which are worth a nat or two."""
    problem = mdss.simulate.sample(4, 20, 100, changing_probability=0, edge_probability=0.6, seed=seed)
    shifts = changing * 3 * np.random.default_rng(seed).normal(size=(20, 4))[problem.domains]
    problem.data.loc[:] += shifts * problem.data.std().to_numpy()
    score, rows = both(problem, parents)
    assert score(0, parents) == pytest.approx(stage_one_score(*rows), abs=2)
