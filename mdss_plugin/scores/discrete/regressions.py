"""A discrete child or a count, described by a generalised linear model, and score tests on its fit."""

import math

import numpy as np

from ...constants import LOGIT_SHIFT_SD
from ...regression import log_sum_exp
from .departures import (
    CUT,
    KEPT,
    MOST_ROUNDS,
    SHIFT_SDS,
    SHIFTED,
    Departures,
    Description,
    next_to_depart,
    no_departures,
    summed_over_assignments,
    updated_evidence,
)
from .glm import REFIT_GAIN, SHARED, Glm, Quadratic, inverses, log_determinants, optimum
from .weights import varying_weights_gain

#: The prior precisions of the domains' shifts: for none, and then for each of `SHIFT_SDS`.
SHIFT_PRECISIONS = np.append(SHARED, SHIFT_SDS**-2)
#: Departures gain up to about this multiple of their evidence, since a refit also frees the baseline.
EVIDENCE_MARGIN = 1.5


class GlmDescription(Description):
    """A regression from which a domain departs by its intercepts, by its weights, or by being cut off."""

    def __init__(self, glm: Glm, forms: tuple[str, ...], cost: float) -> None:
        """Fit `glm` without and with random intercepts and, given covariates and domains, random weights.

        `forms` names each parent's functional form. `cost` nats are taken off each log marginal likelihood.
        """
        # The size is rough: a family keeps about four fits, each with a few numbers for each cell and level.
        super().__init__(forms, glm.design.size + 12 * glm.cells.counts.size)
        self.glm, self._cost = glm, cost
        self._refits: dict[bytes, Quadratic] = {}
        self.fit = self._integrate_shifts()  # with the domains' shifts, if they gain much
        if glm.terms.size and len(glm.cells.sizes) > 1:
            self.weights_gain = varying_weights_gain(glm, self.fit)

    def _integrate_shifts(self) -> Quadratic:
        """Set the log marginal likelihoods, less the cost, without (`unchanged`) and with random intercepts.

        The latter, `dense`, averages over the sds `SHIFT_SDS`. Returns the fit about which it was expanded:
        the pooled one, or one with domain intercepts if those gain over `REFIT_GAIN`.
        """
        glm = self.glm
        # (1 + sds, domains): row 0 holds the intercepts at 0, and the others are for `SHIFT_SDS`.
        precisions = SHIFT_PRECISIONS[:, None].repeat(len(glm.cells.sizes), axis=1)
        fit = glm.pooled_fit
        marginals = optimum(fit, precisions).marginal
        unchanged, with_shifts = marginals[0], marginals[1:]
        if with_shifts.max() > unchanged + REFIT_GAIN:
            fit = glm.shifted_fit
            with_shifts = optimum(fit, precisions[1:]).marginal
        self.unchanged = float(unchanged) - self._cost
        self.dense = float(log_sum_exp(with_shifts)) - math.log(len(SHIFT_SDS)) - self._cost
        return fit

    def _search(self, costs: np.ndarray, floor: float) -> Departures:
        """Forward selection of the domains that do not share the common regression.

        A domain is `KEPT` in it, `SHIFTED` (it has its own intercept) or `CUT` (the parents have no effect
        there, so it is fitted alone). `costs` (domains,) are minus the log prior odds of either change. Each
        round takes both log odds for every kept domain against the current fit, moves the clearest domains to
        the likelier state, and refits.

        The search ends when no domain moves, after `MOST_ROUNDS` refits, or if the log marginal likelihood
        plus `EVIDENCE_MARGIN` times the positive log odds left is below `floor`. Returns the log marginal
        likelihood, summed over further domains that may differ, and each domain's state and log odds.
        """
        glm = self.glm
        # Without parents, to be cut off is only to be shifted.
        if_cut = glm.cut_marginals() if glm.terms.size else np.full(len(costs), -np.inf)
        states = np.full(len(costs), KEPT)
        evidence = np.zeros(len(costs))
        # The start has all domains alike. `fit.likelihoods` (domains,) are their log likelihoods.
        fit, marginal = glm.pooled_fit, self.unchanged
        path = b""
        for rounds in range(MOST_ROUNDS + 1):
            kept = states == KEPT
            shift_odds = _shift_gains(fit) - costs
            cut_odds = if_cut - fit.likelihoods - costs
            evidence = updated_evidence(evidence, np.logaddexp(shift_odds, cut_odds), kept)
            within_reach = marginal + EVIDENCE_MARGIN * np.maximum(evidence[kept], 0).sum()
            if within_reach < floor or rounds == MOST_ROUNDS:
                break
            departing = next_to_depart(evidence, kept)
            if not departing.any():
                break
            states = np.where(departing, np.where(cut_odds > shift_odds, CUT, SHIFTED), states)
            # The prior precisions of the domains' intercepts. `SHARED` is so large that it holds one at 0.
            precisions = np.where(states == SHIFTED, LOGIT_SHIFT_SD**-2, SHARED)
            # A fit depends a little on its start, so only a search that took the same path may reuse it.
            path += states.tobytes()
            if path not in self._refits:
                self._refits[path] = glm.fit(precisions, (states != CUT).astype(float), fit)
            fit = self._refits[path]
            # `_cost` is the penalty in nats for this regression's splines and data-chosen contrasts.
            marginal = float(optimum(fit, precisions).marginal) - self._cost
            marginal += if_cut[states == CUT].sum() - costs[states != KEPT].sum()
        return summed_over_assignments(marginal, states, evidence)


class WithinDomainsGlm(GlmDescription):
    """A regression with nearly free intercepts for each domain, so only variation within domains counts."""

    def _integrate_shifts(self) -> Quadratic:
        """Set the log marginal likelihoods of a regression in which every domain has a nearly free intercept.

        `dense` is Laplace's approximation with intercepts of prior sd ``SHIFT_SDS[-2]``, the second largest
        of that grid and about 3.3, less `_cost`, the penalty in nats for the regression's form. `unchanged`,
        for equal intercepts, is ruled out as -inf. Returns the fit with random intercepts, about which the
        log likelihood was expanded.
        """
        fit = self.glm.shifted_fit
        precisions = np.full(len(fit.used), SHIFT_SDS[-2] ** -2)  # (domains,)
        self.unchanged = -np.inf
        self.dense = float(optimum(fit, precisions).marginal) - self._cost
        return fit

    def _search(self, costs: np.ndarray, floor: float) -> Departures:
        return no_departures(costs)


def _shift_gains(fit: Quadratic) -> np.ndarray:
    """The log Bayes factor (domains,) for giving each domain M extra intercepts with the prior N(0, s^2 I).

    s is `LOGIT_SHIFT_SD`, and the other parameters stay as in `fit`. A domain's log likelihood is taken as
    quadratic in its intercepts, with the gradient g in `own_gradients` (domains, M) and the information H in
    `own_information` (domains, M, M). With ``P = I + s^2 H`` that gives ``(s^2 g' P^-1 g - log|P|) / 2``. The
    first term is capped at minus the domain's log likelihood, which is what a perfect fit would gain.
    """
    variance = LOGIT_SHIFT_SD**2
    precision = np.eye(fit.own.shape[1]) + variance * fit.own_information
    squares = np.einsum("dm,dmn,dn->d", fit.own_gradients, inverses(precision), fit.own_gradients)
    return np.minimum(variance * squares / 2, -fit.likelihoods) - log_determinants(precision) / 2


def added_terms_gain(glm: Glm, fit: Quadratic, terms: np.ndarray) -> float:
    """About what further `terms` (k, cells) would add to the log likelihood: half their score statistics.

    Each new weight, with gradient U and information I, adds ``U^2 / (I + 1) / 2``. That takes the terms as
    uncorrelated, and the 1 as the precision of a prior.
    """
    gradients = terms @ glm.residuals(fit)  # (k, M): a term has one weight for each of the child's M scores
    information = terms**2 @ fit.variances  # (k, M), from each cell's information (cells, M)
    return float((gradients**2 / (information + 1)).sum() / 2)
