"""Generalised linear models with a shift of each domain's own: the logit and the log link.

In domain c the linear predictors are ``C a + S (W' x + d_c)``. A logit has one for each level, and a count
has one. a, W and each d_c have Gaussian priors, and are integrated out by Laplace's method.
"""

from abc import ABC, abstractmethod
from dataclasses import dataclass
from functools import cached_property

import numpy as np

from ...constants import LOGIT_PRIOR_SD, LOGIT_SHIFT_SD
from ...regression import ols
from . import information
from .cells import Cells
from .information import Response

SHARED = 1e8  # the prior precision of a d_c that is in effect 0
LONGEST_STEP = 3.0  # of a weight, in log odds per standard deviation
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


class Glm(ABC):
    first_fit: Quadratic | None = None  # from which others start, if there is one

    def __init__(self, cells: Cells, terms: np.ndarray, contrasts: np.ndarray, scores: np.ndarray) -> None:
        """`terms` (cells, p) are the x, `contrasts` (predictors, A) is C, `scores` (predictors, M) S."""
        self.cells, self.terms, self.contrasts, self.scores = cells, terms, contrasts, scores
        self.rank = scores.shape[1]
        self.size = contrasts.shape[1] + terms.shape[1] * self.rank

    @abstractmethod
    def response(self, predictors: np.ndarray) -> Response:
        """The family's own part."""

    @abstractmethod
    def first_intercepts(self) -> np.ndarray:
        """The a from which a fit starts."""

    @abstractmethod
    def own_marginals(self) -> np.ndarray:
        """Each domain's log marginal likelihood if it is cut off from its parents: (domains,)."""

    def predictors(self, shared: np.ndarray, own: np.ndarray) -> np.ndarray:
        count = self.contrasts.shape[1]
        intercepts, weights = shared[:count], shared[count:].reshape(-1, self.rank)
        signal = weights.T @ self.terms.T + own.T.take(self.cells.domains, axis=1)
        return (self.contrasts @ intercepts)[:, None] + np.dot(self.scores, signal)

    @cached_property
    def _intercepts_as_shifts(self) -> np.ndarray:
        """The T (M, A) for which ``C = S T`` up to a constant in each column, which no logit sees."""
        return ols(self.scores - self.scores.mean(axis=0), self.contrasts)

    @cached_property
    def pooled_fit(self) -> Quadratic:
        """The fit in which no domain has a shift."""
        everywhere = np.ones(len(self.cells.starts))
        return self.fit(SHARED * everywhere, everywhere)

    @cached_property
    def shifted_fit(self) -> Quadratic:
        """The fit in which each domain has a shift, with a prior sd of `LOGIT_SHIFT_SD`."""
        everywhere = np.ones(len(self.cells.starts))
        return self.fit(everywhere / LOGIT_SHIFT_SD**2, everywhere, self.first_fit or self.pooled_fit)

    def fit(self, precisions: np.ndarray, used: np.ndarray, start: Quadratic | None = None) -> Quadratic:
        """Newton's method. `precisions` (domains,) are those of the priors on d_c."""
        if (start := start or self.first_fit) is None:
            shared = np.zeros(self.size)
            shared[: self.contrasts.shape[1]] = self.first_intercepts()
            point = self.expand(shared, np.zeros((len(used), self.rank)), used)
        elif (start.used == used).all() and not start.own[precisions == SHARED].round(4).any():
            point = start
        else:
            point = self.expand(start.shared, start.own * (precisions < SHARED)[:, None], used)
        for _ in range(MOST_STEPS):
            top = optimum(point, precisions[None])
            if top.gain[0] < TOLERANCE:
                break
            # A rare level has little information at first, and a full step would leave it with none.
            longest = max(abs(top.shared[0] - point.shared).max(), abs(top.own[0] - point.own).max())
            for share in min(LONGEST_STEP / longest, 1) * np.array([1, 0.3, 0.1, 0.01]):
                shared, own = (
                    old + share * (new[0] - old)
                    for old, new in ((point.shared, top.shared), (point.own, top.own))
                )
                trial = self.expand(shared, own, used)
                if _log_posterior(trial, precisions) > top.start[0]:
                    break
            point = trial
        return point

    def expand(self, shared: np.ndarray, own: np.ndarray, used: np.ndarray) -> Quadratic:
        """The likelihood, gradient and information at `shared` (Q,) and `own` (domains, M).

        `used` (domains,) is 0 for a domain that does not inform the shared parameters.
        """
        cells, terms = self.cells, self.terms.T
        response = self.response(self.predictors(shared, own))
        if self.rank == 1:
            fisher = information.with_one_score(
                response, cells, terms, used, self.contrasts, self.scores[:, 0]
            )
        else:
            fisher = information.multinomial(
                response, cells, terms, used, self.scores, self._intercepts_as_shifts
            )
        residuals = self.scores.T @ response.gradients
        kept = used[cells.domains]
        return Quadratic(
            shared=shared,
            own=own,
            likelihoods=cells.by_domain(response.likelihoods),
            residuals=residuals.T,
            variances=fisher.variances.T,
            gradient=np.append(self.contrasts.T @ (response.gradients @ kept), terms @ (residuals * kept).T),
            information=fisher.shared,
            own_gradients=np.add.reduceat(residuals, cells.starts, axis=1).T,
            own_information=fisher.own,
            cross_information=fisher.crossed,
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
