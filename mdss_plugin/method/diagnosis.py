"""Whether the model is seen to fit: each variable's noise must be independent of all that comes before it."""

from dataclasses import dataclass

import numpy as np
from numpy.polynomial.legendre import legvander
from scipy.special import chdtrc, expit, logsumexp, ndtri
from scipy.stats import rankdata

from ..constants import LEAST_TRUST, MODEL_TRUST
from ..data.counts import piles_up
from ..data.dataset import Dataset
from ..data.samples import sample_of
from ..graphs import families_of, further_parents
from ..groups import centred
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
#: The prior odds that the model describes a table without piles. Few real tables are without them.
ODDS_OF_FIT = 1.0
#: The noise of a real column with so many rows passes a test of normality half of the time.
NORMAL_ROWS = 150


@dataclass(frozen=True)
class Diagnosis:
    """The arrays have one flag per variable."""

    dependent: np.ndarray  # its noise depends on its parents or on earlier variables
    tied: np.ndarray  # it is numeric, yet many rows have one value: a bound, a pile of zeros, a coarse scale
    diffuse: bool = False  # of the whole table: many tests lean the wrong way, though none need fail
    trust: float = 0.0  # the probability that the model describes the table, up to a slight flaw
    checked: bool = True  # there were rows to check

    @property
    def fits(self) -> bool:
        """As a whole, and by a check that could have refused it."""
        return bool(self.passed.any()) and self.trust >= 0.5

    @property
    def say(self) -> np.ndarray:
        """For each pair, the likelihood's share of the model's answer. It is half where a flaw is seen."""
        heard = ~self.tied & ~self.tied[:, None] & self.checked & (self.trust > LEAST_TRUST)
        return MODEL_TRUST * np.where(self.passed, 1, heard / 2)

    @property
    def passed(self) -> np.ndarray:
        """Mark the pairs on which the model's likelihood may speak.

        Where a table fails in places, those that pass mostly lack the rows to fail.
        """
        failed = self.dependent | self.tied
        whole = (
            not self.diffuse and failed.sum() <= MOST_MISFIT_SHARE * len(failed) and self.trust > LEAST_TRUST
        )
        return whole & ~failed & ~failed[:, None]


def diagnose(model: Model, dag: np.ndarray) -> Diagnosis:
    nobody = np.zeros(len(dag), bool)
    if model.dataset.only_moments:  # stand-ins would pass any check, and have no traits to go by
        return Diagnosis(nobody, nobody, diffuse=True, trust=1.0, checked=False)
    sample, tied = sample_of(model.dataset), piled_variables(model.dataset, dag)
    if has_piles(model.dataset, dag):
        return Diagnosis(nobody, tied)
    ranks = (2 * rankdata(sample.values, axis=1) - 1) / sample.rows - 1  # from -1 to 1
    joined, ordered, chances = dag | dag.T, dag | model.precedes, np.ones(len(dag))
    excess, df, exposure, normal_odds = 0.0, 0.0, 0.0, 0.0
    for child, parents in families_of(dag):
        others = [*parents, *_nearest_earlier(ordered, joined, child)][:CHECKED_VARIABLES]
        noise = model.noise(child, parents)
        if not noise or not len(noise.rows):
            chances[child] = 0 if others else 1
            continue
        rows = len(noise.rows) / sample.dependence.covariance
        normal_odds += _log_odds_of_normality(noise.standardised, rows) if joined[child].any() else 0
        if not others:
            continue
        statistics, dfs = _tests(noise, ranks[others], len(parents))
        statistics /= sample.dependence.covariance
        chances[child] = chdtrc(np.maximum(dfs, 1), statistics).min() * len(statistics)  # Bonferroni's bound
        excess, df, exposure = excess + (statistics - dfs).sum(), df + dfs.sum(), exposure + rows * dfs.sum()
    share, sds = DIFFUSE_MISFIT
    # Half of the tables that the model describes are taken to have Gaussian noise throughout.
    log_odds = np.log(ODDS_OF_FIT / 2) + np.logaddexp(0, normal_odds) + _log_odds_of_fit(excess, df, exposure)
    return Diagnosis(
        chances * len(dag) < FALSE_MISFIT_CHANCE,
        tied,
        bool(excess > max(share * df, sds * np.sqrt(2 * df))),
        float(expit(log_odds)),
    )


def has_piles(dataset: Dataset, dag: np.ndarray) -> bool:
    """In too many variables for the model to fit."""
    return not dataset.only_moments and bool(
        piled_variables(dataset, dag).sum() > MOST_MISFIT_SHARE * len(dag)
    )


def piled_variables(dataset: Dataset, dag: np.ndarray) -> np.ndarray:
    """Mark the numeric variables with an edge that have many rows at one value."""
    sample, joined = sample_of(dataset), (dag | dag.T).any(axis=0) & dataset.continuous
    return np.array(
        [joined[v] and piles_up(sample.values[v, sample.observed([v])]) for v in range(len(dag))], bool
    )


def _log_odds_of_fit(excess: float, df: float, exposure: float) -> float:
    """The log Bayes factor of a slight misfit against that of a real table. It is near 0 without power.

    The tests' chi-squared statistics exceed their `df` by ``misfit * exposure``, which is the sum of their
    degrees of freedom times their rows. The tests overlap, so the variance is twice that of independent ones.
    """
    if not exposure:
        return 0.0
    quantiles = ndtri((np.arange(200) + 0.5) / 200)

    def log_density(misfits: np.ndarray) -> float:
        variances = 2 * (2 * df + 4 * misfits * exposure) + 1
        return float(
            logsumexp(-((excess - misfits * exposure) ** 2) / (2 * variances) - np.log(variances) / 2)
        )

    median, spread = REAL_MISFIT
    return log_density(SLIGHT_MISFIT * abs(quantiles)) - log_density(median * np.exp(spread * quantiles))


def _log_odds_of_normality(noise: np.ndarray | None, rows: float) -> float:
    """The log Bayes factor of Gaussian noise against a real column's, from Jarque and Bera's test at 1%."""
    if noise is None or not noise.std():
        return 0.0
    scores = (noise - noise.mean()) / noise.std()
    statistic = rows / 6 * (np.mean(scores**3) ** 2 + (np.mean(scores**4) - 3) ** 2 / 4)
    passing = NORMAL_ROWS / (rows + NORMAL_ROWS)
    if chdtrc(2, statistic) < FALSE_MISFIT_CHANCE:
        return float(np.log(FALSE_MISFIT_CHANCE / (1 - passing)))
    return float(-np.log(passing))


def _nearest_earlier(dag: np.ndarray, joined: np.ndarray, child: int) -> list[int]:
    """The variables that are neither parents nor descendants, the nearest in the skeleton first."""
    reached, closeness = np.arange(len(dag)) == child, np.zeros(len(dag))
    for _ in range(3):
        reached = reached | joined[reached].any(axis=0)
        closeness += reached
    order = np.argsort(-closeness, kind="stable")
    return order[further_parents(dag, child)[order]].tolist()


def _tests(noise: Noise, ranks: np.ndarray, parents: int) -> np.ndarray:
    """Chi-squared statistics and their degrees of freedom: (2, tests).

    Each function of the noise is tested against a cubic in each row of `ranks`, and against each product of
    two of the first `parents` rows.
    """
    cubics = np.moveaxis(legvander(ranks[:, noise.rows], 3)[..., 1:] * np.sqrt([3, 5, 7]), -1, 1).copy()
    first, second = np.triu_indices(min(parents, len(ranks)), 1)
    groups = [features for features in (cubics, cubics[first, :1] * cubics[second, :1]) if len(features)]
    return np.hstack([_score_statistics(each, noise).reshape(2, -1) for each in groups])


def _score_statistics(features: np.ndarray, noise: Noise) -> np.ndarray:
    """Rao's ``u' I^-1 u`` and its mean: (2, tests, functions), with u = F r and I = F diag(variances) F' + 1.

    F is `features` (tests, terms, rows) less its groups' means. The 1 keeps a row or two from deciding.
    The mean is the trace of ``I^-1 (I - 1)``, which counts only the terms that the column's values support.
    """
    _, terms, rows = features.shape
    features = centred(features.reshape(-1, rows), noise.groups).reshape(features.shape)
    pulls = (features @ noise.values.T).swapaxes(1, 2)  # (tests, functions, terms)
    information = (features[:, None] * noise.variances[:, None]) @ features[:, None].swapaxes(-1, -2)
    information += np.eye(terms)
    inverse = np.linalg.inv(information)
    statistics = np.einsum("...i,...ij,...j->...", pulls, inverse, pulls)
    return np.array(np.broadcast_arrays(statistics, terms - np.trace(inverse, axis1=-2, axis2=-1)))
