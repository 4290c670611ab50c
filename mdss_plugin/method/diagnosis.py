"""The check of the model: each variable's noise must be independent of all that comes before it."""

from dataclasses import dataclass
from typing import NamedTuple

import numpy as np
from scipy.special import chdtrc, expit, ndtri

from ..bases import rank_polynomials
from ..constants import LEAST_TRUST, MODEL_TRUST
from ..data.counts import has_point_mass
from ..data.dataset import Dataset
from ..data.samples import sample_of
from ..graphs import families_of, further_parents
from ..groups import centred
from ..hidden.model import latents_of
from ..regression import log_sum_exp
from ..scores.mechanism import Noise
from ..scores.model import Model

#: How often the check of the model fails a table that the model describes.
FALSE_MISFIT_CHANCE = 0.01
#: The share of the variables that may fail it, so that one odd column does not cost a large table its cues.
MOST_MISFIT_SHARE = 0.05
#: The table also fails if its tests together exceed their mean by this share and by so many sds. The tests
#: overlap, so simulated tables that the model describes reach 4 sds; the share spares a large table.
DIFFUSE_MISFIT = (0.5, 5.0)
#: A noise is tested against so many earlier variables. Farther ones would mostly dilute the test.
CHECKED_VARIABLES = 10
#: The misfit of real tables, as chi-squared per row and degree of freedom: its median, and the sd of its log.
REAL_MISFIT = (1.5e-3, 0.9)
#: The same for a table that the model describes but for a small flaw, such as a cause measured with noise.
SLIGHT_MISFIT = 1e-4
#: The noise of a real column with so many rows passes a test of normality half of the time.
NORMAL_ROWS = 150

_NORMAL_QUANTILES = ndtri((np.arange(200) + 0.5) / 200)  # over which a prior on the misfit is summed


@dataclass(frozen=True)
class Diagnosis:
    dependent: np.ndarray  # (variables,): its noise depends on its parents or on earlier variables
    point_mass: np.ndarray  # (variables,): it is numeric, yet many rows have one value
    diffuse: bool = False  # the tests together are too large, though none need fail by itself
    trust: float = 0.0  # the probability that the model describes the table, up to a slight flaw
    checked: bool = True  # there were rows to check

    @property
    def fits(self) -> bool:
        """Whether some variable passed the check, and the model's posterior probability is at least 0.5."""
        return bool(self.passed.any()) and self.trust >= 0.5

    @property
    def passed(self) -> np.ndarray:
        """Mark the pairs (variables, variables) in which neither has dependent residuals or a point mass.

        None is marked if the tests jointly reject the model, too many variables fail, or `trust` is at most
        `LEAST_TRUST`: the variables that pass then mostly lack the rows to fail.
        """
        failed = self.dependent | self.point_mass
        whole = not self.diffuse and not too_many_fail(failed) and self.trust > LEAST_TRUST
        return whole & ~failed & ~failed[:, None]

    @property
    def likelihood_weight(self) -> np.ndarray:
        """(variables, variables): the weight of the model's likelihood, against that of a linear score.

        It is `MODEL_TRUST` for a pair that `passed`, and half of that for the others. It is 0 if either has a
        point mass, if there were no rows to check, or if `trust` is at most `LEAST_TRUST`.
        """
        usable = ~self.point_mass & ~self.point_mass[:, None] & self.checked & (self.trust > LEAST_TRUST)
        return MODEL_TRUST * np.where(self.passed, 1, usable / 2)


class _Tests(NamedTuple):
    """The chi-squared tests of one variable's noise."""

    statistics: np.ndarray  # (tests,)
    dfs: np.ndarray  # (tests,)
    rows: float  # the independent rows on which they rest

    @property
    def bonferroni_p_value(self) -> float:
        """The smallest p-value of the chi-squared tests times their number (Bonferroni). It may exceed 1."""
        return float(chdtrc(np.maximum(self.dfs, 1), self.statistics).min() * len(self.dfs))


def diagnose(model: Model, dag: np.ndarray) -> Diagnosis:
    """Test that each variable's residuals are independent of its parents and nearest non-descendants.

    `dag` (variables, variables) has ``[i, j]`` for ``i -> j``. A variable is tested against the first
    `CHECKED_VARIABLES` of them, parents first. It is `dependent` if it has such predictors but no residuals,
    or if its p-value, Bonferroni-corrected over its tests and again over the variables, is under
    `FALSE_MISFIT_CHANCE`. `point_mass` marks the variables with many rows at one value. The misfit is
    `diffuse` if the summed chi-squared statistics exceed their summed df both by a share of the df and by a
    number of sds, which `DIFFUSE_MISFIT` holds.

    `trust` is the model's posterior probability from even odds, with two Bayes factors: that of the excess,
    and ``(1 + N) / 2``, where N is the Bayes factor of normal noise in the variables with an edge. Half of
    the well-fitting tables are taken to have normal noise.

    Nothing is tested for summary statistics (trust 1, but `diffuse` and not `checked`, so that no pair counts
    as having passed), or if too many variables have point masses (trust 0).
    """
    nobody = np.zeros(len(dag), bool)
    if model.dataset.only_moments:  # pseudo-data would pass any check, and have no traits to go by
        return Diagnosis(nobody, nobody, diffuse=True, trust=1.0, checked=False)
    point_mass = point_masses(model.dataset, dag)
    if too_many_fail(point_mass):
        return Diagnosis(nobody, point_mass)  # `trust` is 0 by default

    sample = sample_of(model.dataset)
    inflation = sample.dependence.covariance  # the design effect: rows / inflation are effective rows
    cubics = rank_polynomials(sample.values)  # (variables, 3, rows): degrees 1 to 3 in the ranks
    # `precedes` has [i, j] where a hidden cause of j is computed from i, so j counts as a descendant.
    skeleton, ordered = dag | dag.T, dag | latents_of(model).precedes
    p_values = np.ones(len(dag))
    all_tests, log_normal = [], 0.0  # the latter is log N
    for child, parents in families_of(dag):
        earlier = [*parents, *_nearest_non_descendants(ordered, skeleton, child)][:CHECKED_VARIABLES]
        noise = model.noise(child, parents)  # functions of the residuals, on the sample's rows `noise.rows`
        if not noise or not len(noise.rows):
            p_values[child] = 0 if earlier else 1
            continue
        if skeleton[child].any():
            log_normal += _log_bayes_factor_of_normality(noise.standardised, len(noise.rows) / inflation)
        if earlier:
            all_tests.append(_independence_tests(noise, cubics[earlier], len(parents), inflation))
            p_values[child] = all_tests[-1].bonferroni_p_value

    df = sum(tests.dfs.sum() for tests in all_tests)
    excess = sum(tests.statistics.sum() for tests in all_tests) - df
    # The noncentrality per unit of misfit.
    exposure = sum(tests.rows * tests.dfs.sum() for tests in all_tests)
    share, sds = DIFFUSE_MISFIT
    log_odds = np.logaddexp(0, log_normal) - np.log(2) + _log_bayes_factor_of_fit(excess, df, exposure)
    return Diagnosis(
        dependent=p_values * len(dag) < FALSE_MISFIT_CHANCE,
        point_mass=point_mass,
        diffuse=bool(excess > max(share * df, sds * np.sqrt(2 * df))),
        trust=float(expit(log_odds)),
    )


def too_many_fail(failed: np.ndarray) -> bool:
    """Whether more than the share `MOST_MISFIT_SHARE` of `failed` (variables,) is marked."""
    return bool(failed.sum() > MOST_MISFIT_SHARE * len(failed))


def point_masses(dataset: Dataset, dag: np.ndarray) -> np.ndarray:
    """Mark the numeric variables that have an edge in `dag`, and many rows at one value.

    Returns a mask (variables,), judged on the measured cells of a sample of the rows. `dag` is (variables,
    variables). None is marked if the data are only summary statistics, which have no real rows.
    """
    marked = np.zeros(dataset.size, bool)
    if dataset.only_moments:
        return marked
    sample = sample_of(dataset)
    examined = dataset.continuous & (dag | dag.T).any(axis=0)
    for variable in np.flatnonzero(examined).tolist():
        # `sample.values` is (variables, rows), and `observed` picks the rows that were not imputed.
        marked[variable] = has_point_mass(sample.values[variable, sample.observed([variable])])
    return marked


def _log_bayes_factor_of_fit(excess: float, df: float, exposure: float) -> float:
    """The log Bayes factor of a slight misfit m against one typical of real tables, from chi-squared tests.

    m is the noncentrality per row and degree of freedom. The tests' summed statistic exceeds their summed
    `df` by `excess`. `exposure` is the sum of each test's df times its rows, so the sum is noncentral
    chi-squared with noncentrality ``m exposure``. That is taken as normal, with 1 plus twice its usual
    variance ``2 df + 4 m exposure``, since the tests overlap. Without exposure the result is 0.

    The prior on m is half-normal of scale `SLIGHT_MISFIT`, or log-normal for a real table. Each is summed
    over the same equally likely quantiles, so their number and the normal density's constant cancel.
    """
    if not exposure:
        return 0.0

    def log_marginal(misfits: np.ndarray) -> float:
        noncentralities = misfits * exposure
        variances = 2 * (2 * df + 4 * noncentralities) + 1
        return float(
            log_sum_exp(-((excess - noncentralities) ** 2) / (2 * variances) - np.log(variances) / 2)
        )

    median, log_sd = REAL_MISFIT
    slight = SLIGHT_MISFIT * abs(_NORMAL_QUANTILES)
    real = median * np.exp(log_sd * _NORMAL_QUANTILES)
    return log_marginal(slight) - log_marginal(real)


def _log_bayes_factor_of_normality(noise: np.ndarray | None, rows: float) -> float:
    """The log Bayes factor of normal against real-world `noise`, from whether the Jarque-Bera test rejects.

    `noise` is a vector of residuals, worth `rows` independent ones. Normal noise is rejected at the
    test's level `FALSE_MISFIT_CHANCE` and, as an approximation, passes with probability 1. Noise in real
    data is taken to pass with the probability ``NORMAL_ROWS / (rows + NORMAL_ROWS)``. Absent or constant
    noise gives 0.
    """
    if noise is None or not noise.std():
        return 0.0
    scores = (noise - noise.mean()) / noise.std()
    squares = scores**2
    skewness, excess_kurtosis = np.mean(squares * scores), np.mean(squares**2) - 3
    statistic = rows / 6 * (skewness**2 + excess_kurtosis**2 / 4)
    real_passes = NORMAL_ROWS / (rows + NORMAL_ROWS)
    if chdtrc(2, statistic) < FALSE_MISFIT_CHANCE:  # the p-value, on 2 degrees of freedom
        return float(np.log(FALSE_MISFIT_CHANCE / (1 - real_passes)))
    return float(-np.log(real_passes))


def _nearest_non_descendants(dag: np.ndarray, skeleton: np.ndarray, child: int) -> list[int]:
    """The non-descendants of `child` in `dag`, other than itself and its parents, the nearest first.

    `dag` (nodes, nodes) has ``[i, j]`` for ``i -> j``. Distance is the number of edges in the symmetric
    `skeleton` (nodes, nodes). Distances over 3 count as equal, and ties go to the lower node number.
    """
    reached = np.arange(len(dag)) == child
    closeness = np.zeros(len(dag))
    for _ in range(3):
        reached = reached | skeleton[reached].any(axis=0)
        closeness += reached  # ends as 3, 2, 1 at distances 1, 2, 3, and 0 beyond
    order = np.argsort(-closeness, kind="stable")
    return order[further_parents(dag, child)[order]].tolist()  # that mask has the eligible nodes


def _independence_tests(noise: Noise, cubics: np.ndarray, parents: int, inflation: float) -> _Tests:
    """Score tests of each function of the residuals against each predictor, and each product of two parents.

    `cubics` (predictors, 3, rows) are polynomials of degree 1 to 3 in the predictors' ranks. The first
    `parents` predictors are parents. Statistics and rows are divided by the design effect `inflation`.

    Returns the flat chi-squared statistics (tests,), their degrees of freedom (tests,), and
    the effective rows.
    """
    cubics = cubics.take(noise.rows, axis=-1)  # only the rows that have residuals
    first, second = np.triu_indices(min(parents, len(cubics)), 1)
    products = cubics[first, :1] * cubics[second, :1]  # (pairs, 1, rows): of the terms of degree 1
    # Each entry is (statistics, degrees of freedom).
    found = [_score_statistics(features, noise) for features in (cubics, products) if len(features)]
    statistics = np.concatenate([each for each, _ in found], axis=None)
    dfs = np.concatenate([each for _, each in found], axis=None)
    return _Tests(statistics / inflation, dfs, len(noise.rows) / inflation)


def _score_statistics(features: np.ndarray, noise: Noise) -> tuple[np.ndarray, np.ndarray]:
    """Rao's score statistics for the dependence of residuals on predictors, and their means under the model.

    Both are (tests, functions). `noise.values` (functions, rows) are functions r of the residuals, and
    `noise.variances` their variances under the model, which broadcast to that shape. For each test, F is
    `features` (tests, terms, rows), centred within `noise.groups` (rows,).

    The statistic is ``u' (V + I)^-1 u``, with the score ``u = F r`` and its covariance
    ``V = F diag(variances) F'``. The identity I is a ridge that keeps a row or two from deciding. The mean,
    ``trace((V + I)^-1 V) = terms - trace((V + I)^-1)``, is the effective degrees of freedom.
    """
    terms = features.shape[1]
    features = centred(features, noise.groups)
    scores = (features @ noise.values.T).swapaxes(1, 2)  # (tests, functions, terms)
    weighted = features[:, None] * noise.variances[:, None]  # (tests, functions or 1, terms, rows)
    inverse = np.linalg.inv(weighted @ features[:, None].swapaxes(-1, -2) + np.eye(terms))
    statistics = np.einsum("...i,...ij,...j->...", scores, inverse, scores)
    means = terms - np.trace(inverse, axis1=-2, axis2=-1)
    return statistics, np.broadcast_to(means, statistics.shape)
