"""Logistic regression for any number of levels, with a shift of each domain's own.

In domain c, the logits of the levels are ``a + S (W' x + d_c)``, where S holds the levels' scores. That is
logistic regression for two levels, the adjacent-category model for ordered ones, and multinomial regression
otherwise. a, W and each d_c have Gaussian priors, and are integrated out by Laplace's method.
"""

from dataclasses import dataclass
from functools import cached_property

import numpy as np

from ...constants import LOGIT_PRIOR_SD
from .cells import Cells, contrasts

SHARED = 1e8  # the prior precision of a d_c that is in effect 0
MOST_STEPS = 25
TOLERANCE = 0.2  # nats; the last step's gain is added from its quadratic form, so far less is lost


@dataclass(frozen=True)
class Quadratic:
    """The log likelihood near one point. Q counts the shared parameters (a, W), and M the columns of S."""

    shared: np.ndarray  # (Q,)
    own: np.ndarray  # (domains, M): d_c
    likelihoods: np.ndarray  # (domains,), also of those that the fit leaves out
    residuals: np.ndarray  # (cells, M): observed less expected scores
    variances: np.ndarray  # (cells, M): of the scores
    gradient: np.ndarray  # (Q,)
    information: np.ndarray  # (Q, Q)
    own_gradients: np.ndarray  # (domains, M)
    own_information: np.ndarray  # (domains, M, M)
    cross_information: np.ndarray  # (domains, Q, M)
    used: np.ndarray  # (domains,): 1, or 0 for a domain that is left out


@dataclass(frozen=True)
class Optimum:
    """The top of a `Quadratic` under each of several priors. Arrays start with the axis (priors,)."""

    shared: np.ndarray
    own: np.ndarray
    covariance: np.ndarray  # of the shared parameters
    sharpening: np.ndarray  # (priors, domains, M, M): the posterior precision of d_c, over its prior one
    start: np.ndarray  # the log posterior at the point of expansion, less its constant
    gain: np.ndarray  # from there to the top

    @cached_property
    def marginal(self) -> np.ndarray:
        """The log marginal likelihood, by Laplace's method."""
        volume = (
            np.linalg.slogdet(self.sharpening)[1].sum(axis=1)
            - np.linalg.slogdet(self.covariance / LOGIT_PRIOR_SD**2)[1]
        )
        return self.start + self.gain - volume / 2


class Logit:
    def __init__(
        self, cells: Cells, terms: np.ndarray, scores: np.ndarray, offsets: np.ndarray | float = 0.0
    ) -> None:
        """`terms` (cells, p) are the x, `scores` (levels, M) is S, and `offsets` add to the logits."""
        self.cells, self.terms, self.scores, self._offsets = cells, terms, scores, offsets
        (count, width), (levels, self.rank) = terms.shape, scores.shape
        self.size = levels - 1 + width * self.rank
        self.contrasts = contrasts(levels)
        self._totals = cells.counts.sum(axis=1)
        # What each parameter, and then d_c, adds to each level's logit: (levels, Q + M, cells).
        self._design = np.empty((levels, self.size + self.rank, count))
        self._design[:, : levels - 1] = self.contrasts[..., None]
        self._design[:, self.size :] = scores[..., None]
        self._design[:, levels - 1 : self.size] = (terms.T[None, :, None] * scores[:, None, :, None]).reshape(
            levels, -1, count
        )

    def fit(self, precisions: np.ndarray, used: np.ndarray, start: Quadratic | None = None) -> Quadratic:
        """Newton's method. `precisions` (domains,) are those of the priors on d_c."""
        if start is None:
            shared = np.zeros(self.size)
            shared[: len(self.scores) - 1] = 2 * np.log(self.cells.counts.sum(axis=0) + 0.5) @ self.contrasts
            point = self._expand(shared, np.zeros((len(used), self.rank)), used)
        elif (start.used == used).all() and not start.own[precisions == SHARED].round(4).any():
            point = start
        else:
            point = self._expand(start.shared, start.own * (precisions < SHARED)[:, None], used)
        for _ in range(MOST_STEPS):
            top = optimum(point, precisions[None])
            if top.gain[0] < TOLERANCE:
                break
            for share in 1, 0.3, 0.1, 0.01:
                shared, own = (
                    old + share * (new[0] - old)
                    for old, new in ((point.shared, top.shared), (point.own, top.own))
                )
                trial = self._expand(shared, own, used)
                if _log_posterior(trial, precisions) > top.start[0]:
                    break
            point = trial
        return point

    def _expand(self, shared: np.ndarray, own: np.ndarray, used: np.ndarray) -> Quadratic:
        cells, size = self.cells, self.size
        logits = shared @ self._design[:, :size] + (self.scores @ own.T)[:, cells.domains]  # (levels, cells)
        logits += self._offsets
        logits -= logits.max(axis=0)
        probabilities = np.exp(logits)
        probabilities /= (norm := probabilities.sum(axis=0))
        likelihoods = cells.by_domain((cells.counts.T * logits).sum(axis=0) - self._totals * np.log(norm))
        expected = probabilities * self._totals
        residuals = cells.counts.T - expected
        spread = self._design - np.einsum("lqr,lr->qr", self._design, probabilities)
        weighted = spread * expected[:, None]
        cross = np.einsum("lqr,lmr->rqm", spread, weighted[:, size:])
        by_domain, score_residuals = cells.by_domain(cross), residuals.T @ self.scores
        if not used.all():
            weighted, residuals = weighted * used[cells.domains], residuals * used[cells.domains]
        return Quadratic(
            shared=shared,
            own=own,
            likelihoods=likelihoods,
            residuals=score_residuals,
            variances=cross[:, size:].diagonal(axis1=1, axis2=2),
            gradient=(self._design[:, :size] @ residuals[..., None]).sum(axis=0)[:, 0],
            information=(spread[:, :size] @ weighted[:, :size].swapaxes(1, 2)).sum(axis=0),
            own_gradients=cells.by_domain(score_residuals),
            own_information=by_domain[:, size:],
            cross_information=by_domain[:, :size],
            used=used,
        )


def optimum(point: Quadratic, precisions: np.ndarray) -> Optimum:
    """Maximise and integrate under each row of `precisions` (priors, domains), by a Schur complement."""
    (_, size, rank), used = point.cross_information.shape, point.used[:, None]
    own = point.own_information * used[..., None] + precisions[..., None, None] * np.eye(rank)
    own_pull = (point.own_gradients * used - precisions[..., None] * point.own)[..., None]
    inverses, cross = 1 / own if rank == 1 else np.linalg.inv(own), point.cross_information * used[..., None]
    loadings = cross @ inverses  # (priors, domains, Q, M)
    information = (
        point.information + np.eye(size) / LOGIT_PRIOR_SD**2 - (loadings @ cross.swapaxes(-1, -2)).sum(axis=1)
    )
    pull = point.gradient - point.shared / LOGIT_PRIOR_SD**2
    covariance = np.linalg.inv(information)
    step = (covariance @ (pull[:, None] - (loadings @ own_pull).sum(axis=1)))[..., 0]
    own_step = (inverses @ own_pull - loadings.swapaxes(-1, -2) @ step[:, None, :, None])[..., 0]

    start = _log_posterior(point, precisions)
    gain = (step @ pull + (own_step * own_pull[..., 0]).sum(axis=(1, 2))) / 2
    sharpening = own / precisions[..., None, None]
    return Optimum(point.shared + step, point.own + own_step, covariance, sharpening, start, gain)


def _log_posterior(point: Quadratic, precisions: np.ndarray) -> np.ndarray:
    prior = point.shared @ point.shared / LOGIT_PRIOR_SD**2 + precisions @ (point.own**2).sum(axis=1)
    return point.likelihoods @ point.used - prior / 2
