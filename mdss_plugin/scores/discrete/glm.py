"""Generalised linear models with a random intercept for each domain, fitted by Newton's method.

In domain c the L linear predictors are ``C a + S (W' x + d_c)``, with fixed contrasts C (L, A) and scores
S (L, M). The Q shared parameters (a, W) have independent N(0, LOGIT_PRIOR_SD^2) priors. Each domain's shift
d_c (M,) has a Gaussian prior of a given precision. All are integrated out by Laplace's method.
"""

from abc import ABC, abstractmethod
from copy import copy
from dataclasses import dataclass
from functools import cache, cached_property

import numpy as np

from ...constants import LOGIT_PRIOR_SD, LOGIT_SHIFT_SD
from .cells import Cells
from .information import Information, Response, one_predictor

#: The prior precision of a d_c that is in effect 0.
SHARED = 1e8
#: Of any parameter in one step. A rare level has little information at first, and a full step would leave it
#: with none.
LONGEST_STEP = 3.0
#: The shares of a step that are tried in turn, until the posterior rises.
STEP_SHARES = (1.0, 0.3, 0.1, 0.01)
#: A guard only: a fit takes about four steps.
MOST_STEPS = 25
#: A fit ends when a step would gain fewer nats. That gain is still added, so the error is far smaller.
TOLERANCE = 0.2
#: Where further parameters gain more nats, the quadratic about the fit without them is too rough to go by.
REFIT_GAIN = 2.0


@dataclass(frozen=True)
class Quadratic:
    """The log likelihood to second order about (`shared`, `own`). Unused domains add to no derivative."""

    shared: np.ndarray  # (Q,): a, and then W row by row
    own: np.ndarray  # (domains, M): d_c
    used: np.ndarray  # (domains,): 1, or 0 for a domain that is left out
    likelihoods: np.ndarray  # (domains,), also of those that are left out
    gradient: np.ndarray  # (Q,)
    own_gradients: np.ndarray  # (domains, M)
    information: np.ndarray  # (Q, Q)
    own_information: np.ndarray  # (domains, M, M)
    cross_information: np.ndarray  # (domains, Q, M)
    cell_gradients: np.ndarray  # (L, cells): in the linear predictors
    variances: np.ndarray  # (cells, M): of `Glm.residuals`

    def log_posterior(self, precisions: np.ndarray) -> np.ndarray:
        """The used domains' log likelihood plus the Gaussian log priors, without their constants: (...).

        `precisions` (..., domains) are the prior precisions of the domains' intercepts, `own`.
        """
        of_shared = self.shared @ self.shared / LOGIT_PRIOR_SD**2
        of_shifts = precisions @ (self.own**2).sum(axis=1)
        return self.likelihoods @ self.used - (of_shared + of_shifts) / 2


@dataclass(frozen=True)
class Optimum:
    """The posterior mode under a `Quadratic`. Leading axes (...) are those of `precisions`."""

    point: Quadratic
    precisions: np.ndarray  # (..., domains): of the priors on d_c
    step: np.ndarray  # (..., Q): from `point` to the mode
    own_step: np.ndarray  # (..., domains, M)
    gain: np.ndarray  # (...): the rise of the log posterior over that step
    shared_precision: np.ndarray  # (..., Q, Q): of the posterior, with every d_c integrated out
    own_precision: np.ndarray  # (..., domains, M, M): of the posterior of d_c, given the shared parameters

    @property
    def shared(self) -> np.ndarray:
        """The shared parameters at the mode: (..., Q)."""
        return self.point.shared + self.step

    @property
    def own(self) -> np.ndarray:
        """The domains' intercepts at the mode: (..., domains, M)."""
        return self.point.own + self.own_step

    @property
    def covariance(self) -> np.ndarray:
        """The posterior covariance of the shared parameters: (..., Q, Q)."""
        return np.linalg.inv(self.shared_precision)

    @cached_property
    def marginal(self) -> np.ndarray:
        """Laplace's approximation to the log marginal likelihood: (...).

        It is the log posterior at the mode, less ``log(|posterior precision| / |prior precision|) / 2``. The
        determinant is a product over each domain's intercepts and the shared parameters. The mode lies `gain`
        nats above `point`.
        """
        own_ratios = self.own_precision / self.precisions[..., None, None]
        shared_ratio = self.shared_precision * LOGIT_PRIOR_SD**2
        log_ratio = log_determinants(own_ratios).sum(axis=-1) + log_determinants(shared_ratio)
        return self.point.log_posterior(self.precisions) + self.gain - log_ratio / 2


def optimum(point: Quadratic, precisions: np.ndarray) -> Optimum:
    """One Newton step on the log posterior from `point`, in the shared parameters and domain intercepts.

    `precisions` (..., domains) are the intercepts' prior precisions. With the priors included, the gradient
    (g, h) and the information have a block for either set, and the step (s, t) solves
    ``[[A, B], [B', D]] (s, t) = (g, h)``. D is block diagonal, so ``s = (A - B D^-1 B')^-1 (g - B D^-1 h)``
    and ``t = D^-1 (h - B's)``. The gain is ``(g's + h't) / 2``.

    `point` has the log likelihood's derivatives in the Q `shared` coefficients, which have independent
    N(0, `LOGIT_PRIOR_SD`^2) priors, and in each domain's M intercepts, `own` (domains, M), whose priors have
    mean 0. Its `gradient` is (Q,), `own_gradients` (domains, M), `information` (Q, Q), `own_information`
    (domains, M, M) and `cross_information` (domains, Q, M). Leading axes (...) are alternative priors.
    Returns s (..., Q), t (..., domains, M), the gain (...), ``A - B D^-1 B'`` and the blocks of D.
    """
    domains, size, rank = point.cross_information.shape
    flat = (*precisions.shape[:-1], domains * rank)  # all domains' intercepts on one axis
    gradient = point.gradient - point.shared / LOGIT_PRIOR_SD**2  # g
    own_gradients = (point.own_gradients - precisions[..., None] * point.own).reshape(*flat, 1)  # h
    own_precision = point.own_information + precisions[..., None, None] * _identity(rank)  # D
    own_covariance = inverses(own_precision)
    crossed = point.cross_information.swapaxes(1, 2)  # B'
    loadings = _products(own_covariance, crossed).reshape(*flat, size)  # D^-1 B'
    own_alone = _products(own_covariance, own_gradients.reshape(*precisions.shape, rank, 1))  # D^-1 h
    own_alone = own_alone.reshape(*flat, 1)

    coupling = crossed.reshape(-1, size).T  # B
    shared_precision = point.information + _identity(size) / LOGIT_PRIOR_SD**2 - coupling @ loadings
    step = np.linalg.solve(shared_precision, gradient[:, None] - coupling @ own_alone)
    own_step = own_alone - loadings @ step
    gain = (gradient @ step + (own_gradients * own_step).sum(axis=-2))[..., 0] / 2
    own_step = own_step.reshape(*precisions.shape, rank)
    return Optimum(point, precisions, step[..., 0], own_step, gain, shared_precision, own_precision)


class Glm(ABC):
    """A subclass gives the distribution of the child, and its `information` unless it has one predictor."""

    first_fit: Quadratic | None = None  # from which other fits start, if there is one
    added: np.ndarray | None = None  # (L, cells): a fixed part of the linear predictors

    def __init__(self, cells: Cells, terms: np.ndarray, contrasts: np.ndarray, scores: np.ndarray) -> None:
        """Model L linear predictors as ``contrasts a + scores (W' x + d)``, with intercepts d by domain.

        A cell is a group of rows with one domain and the same covariates x, which are `terms` (cells, p).
        `contrasts` (L, A) and `scores` (L, M) are fixed codings. The common intercepts a (A,), the slopes W
        (p, M) and each domain's d (M,) are the parameters, which are fitted later.
        """
        self.cells, self.contrasts, self.scores = cells, contrasts, scores
        self.design = np.ones((1 + terms.shape[1], len(terms)))  # (1 + p, cells): a row of ones, and then x
        self.design[1:] = terms.T
        self.terms = self.design[1:].T  # (cells, p): a view
        self.rank = scores.shape[1]  # M
        self._pooled_fit: Quadratic | None = None
        self._shifted_fit: Quadratic | None = None

    @abstractmethod
    def response(self, predictors: np.ndarray) -> Response:
        """The cells' log likelihoods and their derivatives at the linear `predictors` (L, cells)."""

    @abstractmethod
    def first_intercepts(self) -> np.ndarray:
        """The starting values of the shared intercepts, one for each contrast."""

    @abstractmethod
    def cut_marginals(self) -> np.ndarray:
        """Each domain's log marginal likelihood (domains,) if the parents have no effect there."""

    def information(self, response: Response) -> Information:
        return one_predictor(response, self.cells, self.design)

    def predictors(self, shared: np.ndarray, own: np.ndarray) -> np.ndarray:
        """The L linear predictors (L, cells), ``contrasts a + scores (W' x + d)``, at the covariates x.

        `contrasts` is (L, A) and `scores` (L, M = `rank`). `shared` (A + p M,) holds the common intercepts a
        and then the slopes W (p, M) by rows. `own` (domains, M) holds each domain's intercepts d. The cells
        are sorted by domain, with `cells.sizes` (domains,) in each. `design` (1 + p, cells) has a row of ones
        and then x. Any fixed part, `added`, is included.
        """
        count = self.contrasts.shape[1]
        intercepts = (self.contrasts @ shared[:count])[:, None] + self.scores @ own.T  # (L, domains)
        slopes = self.scores @ shared[count:].reshape(-1, self.rank).T  # (L, p)
        predictors = intercepts.repeat(self.cells.sizes, axis=1) + np.dot(slopes, self.design[1:])
        return predictors if self.added is None else predictors + self.added

    def plus(self, added: np.ndarray, start: Quadratic) -> "Glm":
        """A copy with `added` (L, cells) more in its predictors, whose fits start at `start`'s parameters."""
        glm = copy(self)
        glm._pooled_fit = glm._shifted_fit = None  # those are fits without `added`
        glm.added = added if self.added is None else self.added + added
        glm.first_fit = glm.expand(start.shared, start.own, start.used)
        return glm

    def residuals(self, fit: Quadratic) -> np.ndarray:
        """Each cell's gradient (cells, M) in its domain's M intercepts: in a logit, observed - expected."""
        return np.dot(self.scores.T, fit.cell_gradients).T

    @property
    def pooled_fit(self) -> Quadratic:
        """The fit in which the huge prior precision `SHARED` holds the domains' intercepts at 0; cached."""
        if self._pooled_fit is None:
            used = np.ones(len(self.cells.sizes))
            self._pooled_fit = self.fit(SHARED * used, used)
        return self._pooled_fit

    @property
    def shifted_fit(self) -> Quadratic:
        """The fit with a random intercept for each domain, of prior sd `LOGIT_SHIFT_SD`; cached."""
        if self._shifted_fit is None:
            used = np.ones(len(self.cells.sizes))
            self._shifted_fit = self.fit(used / LOGIT_SHIFT_SD**2, used, self.first_fit or self.pooled_fit)
        return self._shifted_fit

    def fit(self, precisions: np.ndarray, used: np.ndarray, start: Quadratic | None = None) -> Quadratic:
        """The log likelihood's quadratic expansion near the posterior mode, by damped Newton steps.

        `precisions` (domains,) are the prior precisions of the domains' intercepts, and `used` (domains,) is
        0 for a domain to leave out. `optimum` gives the full Newton step, which is cut so that no parameter
        moves by over `LONGEST_STEP`. The first of `STEP_SHARES` of it that raises the posterior is taken, or
        else the last. The fit ends once a full step would gain under `TOLERANCE` nats.
        """
        point = self._first_point(precisions, used, start or self.first_fit)
        height = point.log_posterior(precisions)
        for _ in range(MOST_STEPS):
            top = optimum(point, precisions)
            if top.gain < TOLERANCE:
                break
            longest = max(abs(top.step).max(), abs(top.own_step).max())
            for share in STEP_SHARES:
                length = share * min(LONGEST_STEP / longest, 1)
                trial = self.expand(point.shared + length * top.step, point.own + length * top.own_step, used)
                trial_height = trial.log_posterior(precisions)
                if trial_height > height:
                    break
            point, height = trial, trial_height
        return point

    def _first_point(self, precisions: np.ndarray, used: np.ndarray, start: Quadratic | None) -> Quadratic:
        """The quadratic expansion of the log likelihood from which Newton's method starts.

        `precisions` (domains,) are the prior precisions of the domains' intercepts, and `used` (domains,) is
        0 for a domain to leave out. Without `start`, the common intercepts are `first_intercepts`, and the
        slopes (p * M,) and the domains' intercepts (domains, M) are 0, for M = `rank`.

        Otherwise the parameters are those of `start`, except that a domain with the huge precision `SHARED`
        gets intercepts (`own`) of 0. `start` itself is returned if it uses the same domains, and those
        intercepts are 0 to four decimals already.
        """
        if start is None:
            weights = np.zeros(self.terms.shape[1] * self.rank)
            shared = np.concatenate([self.first_intercepts(), weights])
            return self.expand(shared, np.zeros((len(used), self.rank)), used)
        unshifted = precisions == SHARED
        if (start.used == used).all() and not start.own[unshifted].round(4).any():
            return start
        return self.expand(start.shared, np.where(unshifted[:, None], 0, start.own), used)

    def expand(self, shared: np.ndarray, own: np.ndarray, used: np.ndarray) -> Quadratic:
        """Each domain's log likelihood, with the gradient and Fisher's information, at the given parameters.

        The L linear predictors are ``contrasts a + scores (W' x + d)``, with `contrasts` (L, A), `scores`
        (L, M) and `design` (1 + p, cells) = (1, x). `shared` holds the common intercepts a and then the
        slopes W (p, M) by rows, and `own` (domains, M) the domains' intercepts d. `used` (domains,) is 1, or
        0 for a domain that adds nothing to the gradient and the information. The cells, which are groups of
        like rows, are sorted by domain, and every domain must have one.
        """
        cells = self.cells
        # Each cell's log likelihood, and its `gradients` and `precisions` (L, cells) in the predictors.
        response = self.response(self.predictors(shared, own))
        if not used.all():
            kept = used.repeat(cells.sizes)  # (cells,)
            response = response._replace(
                gradients=response.gradients * kept, precisions=response.precisions * kept
            )
        information = self.information(response)
        by_term = self.design @ response.gradients.T  # (1 + p, L)
        by_domain = np.add.reduceat(response.gradients, cells.starts, axis=1)  # (L, domains)
        return Quadratic(
            shared=shared,
            own=own,
            used=used,
            likelihoods=cells.by_domain(response.likelihoods),
            # Row 0 of `by_term`, from the ones, gives the gradient in a, and the other rows that in W.
            gradient=np.concatenate([by_term[0] @ self.contrasts, (by_term[1:] @ self.scores).ravel()]),
            own_gradients=by_domain.T @ self.scores,
            information=information.shared,
            own_information=information.own,
            cross_information=information.crossed,
            cell_gradients=response.gradients,
            variances=information.variances.T,  # (cells, M): each cell's information about its domain's d
        )


# Most children have M = 1, where plain arithmetic is several times as quick as a stack of LAPACK calls.


def inverses(matrices: np.ndarray) -> np.ndarray:
    """The inverse of each matrix in (..., n, n)."""
    return 1 / matrices if matrices.shape[-1] == 1 else np.linalg.inv(matrices)


def log_determinants(matrices: np.ndarray) -> np.ndarray:
    """The log determinant (...) of each positive definite matrix in (..., n, n)."""
    return np.log(matrices[..., 0, 0]) if matrices.shape[-1] == 1 else np.linalg.slogdet(matrices)[1]


def _products(left: np.ndarray, right: np.ndarray) -> np.ndarray:
    """``left @ right``, for (..., n, n) and (..., n, k)."""
    return left * right if left.shape[-1] == 1 else left @ right


_identity = cache(np.eye)
