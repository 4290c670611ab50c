"""Whether the model is seen to fit: each variable's noise must be independent of all that comes before it."""

from dataclasses import dataclass

import numpy as np
from numpy.polynomial.legendre import legvander
from scipy.special import chdtrc
from scipy.stats import rankdata

from ..constants import (
    CHECKED_VARIABLES,
    DIFFUSE_MISFIT,
    FALSE_MISFIT_CHANCE,
    MOST_MISFIT_SHARE,
)
from ..data.counts import piles_up
from ..data.time.timeline import centred
from ..graphs import families_of, further_parents
from ..models.base import Model
from ..models.mechanism import Noise


@dataclass(frozen=True)
class Diagnosis:
    """The arrays have one flag per variable."""

    dependent: np.ndarray  # its noise depends on its parents or on earlier variables
    tied: np.ndarray  # it is numeric, yet many rows have one value: a bound, a pile of zeros, a coarse scale
    diffuse: bool = False  # of the whole table: many tests lean the wrong way, though none need fail

    @property
    def fits(self) -> bool:
        """As a whole. Where a table fails in places, those that pass mostly lack the rows to fail."""
        return not self.diffuse and bool(
            (self.dependent | self.tied).sum() <= MOST_MISFIT_SHARE * len(self.tied)
        )

    @property
    def trusted(self) -> np.ndarray:
        """Mark the pairs on which the model's likelihood may speak."""
        passed = ~(self.dependent | self.tied) & self.fits
        return passed & passed[:, None]


def diagnose(model: Model, dag: np.ndarray) -> Diagnosis:
    if model.dataset.only_moments:  # stand-ins would pass any check
        return Diagnosis(np.zeros(len(dag), bool), np.zeros(len(dag), bool), diffuse=True)
    sample = model.dataset.sample
    ranks = (2 * rankdata(sample.values, axis=1) - 1) / sample.rows - 1  # from -1 to 1
    joined, chances, totals = dag | dag.T, np.ones(len(dag)), np.zeros(2)
    ordered = dag | model.precedes
    for child, parents in families_of(dag):
        if not (others := [*parents, *_nearest_earlier(ordered, joined, child)][:CHECKED_VARIABLES]):
            continue
        if not (noise := model.noise(child, parents)) or not len(noise.rows):
            chances[child] = 0
            continue
        statistics, freedom = _tests(noise, ranks[others], len(parents))
        statistics /= sample.dependence.covariance
        chances[child] = chdtrc(freedom, statistics).min() * len(statistics)  # Bonferroni's bound
        totals += statistics.sum(), freedom.sum()
    excess, share, sds = totals[0] - totals[1], *DIFFUSE_MISFIT
    tied = [
        not sample.discrete[v] and piles_up(sample.values[v, sample.observed([v])]) for v in range(len(dag))
    ]
    return Diagnosis(
        chances * len(dag) < FALSE_MISFIT_CHANCE,
        np.array(tied, bool) & joined.any(axis=0),
        bool(excess > max(share * totals[1], sds * np.sqrt(2 * totals[1]))),
    )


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
    return np.hstack(
        [np.broadcast_arrays(_score_statistics(each, noise).ravel(), each.shape[1]) for each in groups]
    )


def _score_statistics(features: np.ndarray, noise: Noise) -> np.ndarray:
    """Rao's ``u' I^-1 u``, with u = F r and I = F diag(variances) F' + 1, of shape (tests, functions).

    F is `features` (tests, terms, rows) less its groups' means. The 1 keeps a row or two from deciding.
    """
    _, terms, rows = features.shape
    features = centred(features.reshape(-1, rows), noise.groups).reshape(features.shape)
    pulls = (features @ noise.values.T).swapaxes(1, 2)  # (tests, functions, terms)
    information = (features[:, None] * noise.variances[:, None]) @ features[:, None].swapaxes(-1, -2)
    information += np.eye(terms)
    return (pulls * np.linalg.solve(information, pulls[..., None])[..., 0]).sum(axis=-1)
