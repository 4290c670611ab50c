import numpy as np
import pytest
from support import acyclic

import mdss_plugin as mdss
from mdss_plugin.evaluation.simulate import sample


def test_the_default_is_the_papers_size_and_seeded():
    problem = sample(seed=4)
    assert problem.data.shape == (1000, 6)
    assert np.bincount(problem.domains).tolist() == [100] * 10
    assert acyclic(problem.dag)
    assert problem.data.equals(sample(seed=4).data)
    assert not problem.data.equals(sample(seed=5).data)


def test_neither_position_nor_variance_gives_the_order_away():
    forward, growing = [], []
    for problem in (sample(rows=10, seed=seed) for seed in range(100)):
        causes, effects = np.nonzero(problem.dag)
        variances = problem.data.var().to_numpy()
        forward += list(causes < effects)
        growing += list(variances[causes] < variances[effects])
    assert [np.mean(forward), np.mean(growing)] == pytest.approx([0.5, 0.5], abs=0.07)


@pytest.mark.parametrize("change", ["mean", "noise", "weights"])
def test_only_the_chosen_parameter_differs_between_domains(change):
    problem = sample(dag=np.eye(2, k=1), rows=20_000, changing_probability=1, change=change)
    fits = []
    for _, part in problem.data.groupby(problem.domains):
        weight, mean = np.polyfit(part["X1"], part["X2"], 1)
        fits.append([mean, (part["X2"] - weight * part["X1"]).std(), weight])
    differs = np.std(fits, axis=0) > 0.05 * abs(np.mean(fits, axis=0)[[1, 1, 2]])
    assert differs.tolist() == [kind == change for kind in ("mean", "noise", "weights")]


@pytest.mark.parametrize(
    "bad", [{"change": "weight"}, {"rows": 0}, {"edge_probability": 2}, {"dag": [[0, 1], [1, 0]]}]
)
def test_a_bad_argument_is_named(bad):
    with pytest.raises(mdss.InputError, match=next(iter(bad))):
        sample(**bad)


@pytest.mark.parametrize("kind", ["hard", "soft"])
def test_each_experiment_acts_on_its_target_alone(kind):
    problem = sample(dag=np.eye(3, k=1), domains=4, rows=500, experiments=kind)
    known = mdss.Knowledge(tiers=[["X1"], ["X2"], ["X3"]])
    result = mdss.discover(problem.data, problem.domains, reference=0, knowledge=known)
    assert {int(row.domain): [row.variable] for row in result.shifts.itertuples()} == problem.targets
    assert ("cut" in set(result.shifts["kind"])) == (kind == "hard")


def test_a_driver_moves_all_means_together():
    problem = sample(edge_probability=0, changing_probability=0, driver=2, rows=1000)
    assert (abs(problem.data.groupby(problem.domains).mean().corr()) > 0.99).all(axis=None)
    assert len(problem.changing) == 6


@pytest.mark.parametrize(
    ("noise", "shape"), [("skewed", [2**0.5, 3]), ("flat", [0, -1.2]), ("heavy", [0, 3])]
)
def test_the_noise_has_its_skew_and_kurtosis(noise, shape):
    column = sample(1, 1, 200_000, noise=noise).data["X1"]
    assert [column.skew(), column.kurt()] == pytest.approx(shape, abs=0.25)
