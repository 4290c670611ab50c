"""Generalised linear models with a shift of each domain's own: the logit and the log link.

In domain c the linear predictors are ``C a + S (W' x + d_c)``. A logit has one for each level, and a count
has one. a, W and each d_c have Gaussian priors, and are integrated out by Laplace's method.
"""

from abc import ABC, abstractmethod
from dataclasses import dataclass
from functools import cached_property
from typing import NamedTuple

import numpy as np

from ...constants import LOGIT_PRIOR_SD
from .cells import Cells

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


class Response(NamedTuple):
    """A likelihood near its predictors, of shape (predictors, cells).

    Its information about one cell's predictors is ``diag(precisions) - precisions shares'``.
    """

    likelihoods: np.ndarray  # (cells,)
    gradients: np.ndarray
    precisions: np.ndarray
    shares: np.ndarray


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
        intercepts, weights = np.split(shared, [self.contrasts.shape[1]])
        signal = weights.reshape(-1, self.rank).T @ self.terms.T + own.T[:, self.cells.domains]
        return (self.contrasts @ intercepts)[:, None] + self.scores @ signal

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
        """By the chain rule. The axes are l: predictors, a: intercepts, m and n: scores, r: cells."""
        cells, contrasts, scores, terms = self.cells, self.contrasts, self.scores, self.terms.T
        likelihoods, gradients, precisions, shares = self.response(self.predictors(shared, own))
        weighted = precisions[:, None] * (scores[..., None] - scores.T @ shares)  # lmr
        variances, mixed = (np.tensordot(each, weighted, (0, 0)) for each in (scores, contrasts))  # mnr, amr
        crossed = np.concatenate([mixed, (terms[:, None, None] * variances).reshape(-1, *mixed.shape[1:])])
        residuals, kept = scores.T @ gradients, used[cells.domains]
        count, precisions = len(mixed), precisions * kept
        information = np.empty((self.size, self.size))
        information[:count, :count] = (
            contrasts.T @ (np.diag(precisions.sum(axis=1)) - precisions @ shares.T) @ contrasts
        )
        with_terms = crossed.reshape(-1, len(kept)) @ (kept_terms := terms * kept).T
        information[:, count:] = (
            with_terms.reshape(self.size, self.rank, -1).swapaxes(1, 2).reshape(self.size, -1)
        )
        information[count:, :count] = information[:count, count:].T
        return Quadratic(
            shared=shared,
            own=own,
            likelihoods=cells.by_domain(likelihoods),
            residuals=residuals.T,
            variances=variances.diagonal(),
            gradient=np.append(contrasts.T @ (gradients @ kept), kept_terms @ residuals.T),
            information=information,
            own_gradients=cells.by_domain(residuals.T),
            own_information=cells.by_domain(variances.T),
            cross_information=cells.by_domain(crossed.transpose(2, 0, 1)),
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
