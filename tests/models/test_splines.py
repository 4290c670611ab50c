import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy.interpolate import CubicSpline

import mdss_plugin as mdss
from mdss_plugin.scores.gaussian.splines import fit_basis


@given(st.integers(0, 10**6), st.integers(1, 8))
def test_the_basis_is_orthonormal_free_of_lines_and_ordered_by_roughness(seed, size):
    column = np.random.default_rng(seed).gamma(3, size=5000)
    basis = fit_basis(column, size)
    inside = column[(column >= basis.spline.x[0]) & (column <= basis.spline.x[-1])]
    correlations = np.corrcoef(np.vstack([inside, basis(inside)]))
    assert correlations == pytest.approx(np.eye(size + 1), abs=0.05)
    roughness = (basis.spline(np.linspace(inside.min(), inside.max(), 200), 2) ** 2).sum(axis=0)
    assert (np.diff(roughness) > 0).all()


def test_with_a_line_it_spans_the_natural_cubic_splines_on_its_knots():
    basis = fit_basis(np.random.default_rng(0).normal(size=500), 5)
    knots = basis.spline.x
    grid = np.linspace(knots[0], knots[-1], 50)
    target = CubicSpline(knots, np.sin(3 * knots), bc_type="natural")(grid)
    design = np.column_stack([np.ones(50), grid, *basis(grid)])
    assert design @ np.linalg.lstsq(design, target, rcond=None)[0] == pytest.approx(target, abs=1e-8)


def test_it_is_level_beyond_its_knots_and_absent_for_two_values():
    basis = fit_basis(np.linspace(0, 1, 500), 4)
    assert basis(np.array([2.0])) == pytest.approx(basis(np.array([1e6])))
    assert fit_basis(np.arange(100.0) % 2, 4) is None


def test_skewed_noise_leaves_no_false_curve_and_no_false_edge():
    problems = [
        mdss.simulate.sample(7, 2, 400, changing_probability=0, noise="skewed", seed=s) for s in range(2)
    ]
    results = [mdss.discover(problem.data, problem.domains) for problem in problems]
    assert {form for result in results for form in result.edges["form"]} == {"linear"}
    assert sum(mdss.metrics.shd(r.dag, p.dag) for r, p in zip(results, problems, strict=True)) == 0
