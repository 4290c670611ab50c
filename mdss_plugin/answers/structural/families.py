"""Least squares, the logit and the log link behind one interface: weights, and an intercept per domain.

A signal (outputs, rows) is the weighted sum of the features. A predictor also has the intercepts.
"""

from abc import ABC, abstractmethod
from dataclasses import dataclass

import numpy as np
from scipy.special import gammainc, gammaincinv, softmax

from ... import limits
from ...constants import JITTER, LOGIT_PRIOR_SD, LOGIT_SHIFT_SD, MOST_LOGIT_WEIGHTS, NOISE_QUANTILES, TINY
from ...scores.discrete.cells import Cells
from ...scores.discrete.counts import NegativeBinomial
from ...scores.discrete.departures import SHIFT_SDS
from ...scores.discrete.glm import SHARED, Glm, Optimum, Quadratic, optimum
from ...scores.discrete.logit import Logit
from .pooling import UNDETERMINED, Coefficients
from .regression_data import RegressionData

#: Each step moves a logit by at most 1 and, near the solution, halves its error.
INTERCEPT_STEPS = 12
#: The standard deviation of the logistic distribution, which is the noise of a logit.
LOGISTIC_SD = np.pi / 3**0.5


@dataclass(frozen=True)
class Gaussian:
    inflation: float  # of variances, by the dependence between rows in time

    def fit(self, data: RegressionData, prior_sds: np.ndarray) -> Coefficients:
        """Weighted least squares with an intercept for each domain, and normal priors on the slopes.

        X is `data.within_features` (regressors, rows) transposed, and y the child less `data.offset` (1,
        rows). Both are centred within domains, and multiplied by the root of `data.weights`, which average 1.
        `prior_sds` (regressors,) are in noise sds, above 0, and inf for no prior. Their precisions P are
        divided by the mean frequency weight, if the rows are pseudo-data that stand for more.

        With ``A = (X'X + P)^-1`` and a tiny ridge, the slopes are ``A X'y``. Their covariance is ``inflation
        * sandwich + noise variance * A P A``, where `self.inflation` is the design effect of dependence in
        time. The huge variance `UNDETERMINED` is added along unidentified directions, or along all if df < 1.
        Returns the slopes, that covariance, and the sandwich's df (at least 1) for each slope.
        """
        rows = len(data.child)
        features = data.within_features
        child = data.within(data.child - data.offset[0])
        if data.sampling.weights is not None:
            features = features * np.sqrt(data.weights)
            child = child * np.sqrt(data.weights)
        frequency = np.mean(data.sampling.copies) if data.sampling.pseudo_data else 1.0
        precisions = prior_sds**-2.0 / frequency
        ridge = JITTER * rows
        gram = features @ features.T
        crossed = features @ child
        inverse = np.linalg.inv(gram + np.diag(precisions + ridge))
        weights = inverse @ crossed

        loadings = inverse @ features
        # (rows,): the leverage on the slopes, plus that on the domain's intercept and any trend.
        leverages = np.einsum("fr,fr->r", loadings, features) + data.domain_leverages
        sandwich, df = _sandwich(data, loadings, child - weights @ features, leverages)
        covariance = sandwich * self.inflation
        if precisions.any():
            unshrunk = np.linalg.solve(gram + ridge * np.eye(len(gram)), crossed)
            residuals = child - unshrunk @ features
            noise = residuals @ residuals / max(rows - leverages.sum(), 1) / frequency
            covariance += noise * (inverse * precisions) @ inverse

        # ``ridge * inverse`` has the eigenvalue 1 where the ridge alone holds the weights, and near 0
        # elsewhere. Its fourth power is therefore the projection on what the rows do not determine.
        squared = ridge**2 * inverse @ inverse
        covariance += UNDETERMINED * squared @ squared.T
        if df < 1:
            covariance += UNDETERMINED * np.eye(len(gram))
        return Coefficients(weights, covariance, np.full(len(weights), max(df, 1.0)))

    def intercepts(self, data: RegressionData, signal: np.ndarray) -> np.ndarray:
        """(domains, 1): each domain's mean of the child less the `signal`."""
        return data.means(data.child - signal[0])[:, None]

    def variances(self, data: RegressionData, predictor: np.ndarray) -> np.ndarray:
        """(domains, 1): each intercept's variance times its rows, which is the mean squared residual.

        The pooled mean square over the domain's rows is added, so that none is 0.
        """
        own = data.means(data.within(data.child - predictor[0]) ** 2)
        return (own + np.average(own, weights=data.counts) / data.counts)[:, None]


def _sandwich(
    data: RegressionData, loadings: np.ndarray, residuals: np.ndarray, leverages: np.ndarray
) -> tuple[np.ndarray, float]:
    """The robust covariance (p, p) of a linear estimate ``loadings @ y``, and its degrees of freedom.

    `loadings` is (p, rows). `residuals` and `leverages` are (rows,), and df is the rows less the sum of the
    leverages, rounded. y and its residuals must be multiplied by the root of the rows' weights, which
    average 1. Independent rows (`clusters` None) get HC2 (MacKinnon and White, 1985), each row's part divided
    by its frequency weight (`sampling.copies`, usually 1). Clusters get CR1, with df at most their number
    less 1. Synthetic rows that only reproduce moments (`made_up`) use their domain's residual variance for
    each squared residual.
    """
    rows = len(residuals)
    df = float(np.rint(rows - leverages.sum()))
    if data.sampling.made_up:
        # (domains,): the real rows behind each. `totals` sums weights that are scaled to a mean of 1. The
        # rows are grouped by domain, and `starts` has each domain's first row.
        observations = np.mean(data.sampling.copies) * data.totals
        own_df = np.maximum(observations - np.add.reduceat(leverages, data.starts), 1e-6)
        variances = np.add.reduceat(residuals**2, data.starts) / own_df
        influence = loadings * data.by_row(np.sqrt(variances))
    elif data.sampling.clusters is None:
        influence = loadings * (residuals / np.sqrt(np.maximum(1 - leverages, 1e-6) * data.sampling.copies))
    else:
        # (p, clusters)
        influence = data.cluster_totals(loadings * residuals)
        clusters = influence.shape[1]
        influence *= np.sqrt(clusters / max(clusters - 1, 1) * (rows - 1) / max(df, 1))
        df = min(df, clusters - 1.0)
    return influence @ influence.T, df


@dataclass(frozen=True)
class Generalised(ABC):
    inflation: float  # of variances, by the dependence between rows in time

    @abstractmethod
    def glm(self, data: RegressionData, terms: np.ndarray, offsets: np.ndarray) -> Glm:
        """The model of the child on `terms` (rows, p). `offsets` (outputs, rows) add to the signal."""

    def needs_sandwich(self, data: RegressionData) -> bool:
        """Whether the covariance must be a sandwich, as it must for survey weights and clusters."""
        return bool(data.sampling) and not data.sampling.pseudo_data

    def fit(self, data: RegressionData, prior_sds: np.ndarray) -> Coefficients:
        """Fit a logit or count regression with a random intercept per domain, and return the slopes' mode.

        `data.features` (regressors, rows) are centred within domains and, with several domains, their domain
        means are further terms (Mundlak, 1978). `data.offset` (outputs, rows) is a known part of the
        predictor, with several outputs only for a nominal child. `prior_sds` (regressors,) are in units of
        `LOGISTIC_SD`, and capped at `LOGIT_PRIOR_SD`.

        Returns the within-domain slopes, flattened from (regressors, outputs), their covariance and their df.
        The covariance is Laplace's or a sandwich, times the design effect `self.inflation`. A constant
        regressor with a flat prior gets the huge variance `UNDETERMINED`. So do all slopes, which are left at
        0, if they number over `MOST_LOGIT_WEIGHTS` or, with one output, ``3 limits.LEVELS``.
        """
        outputs = len(data.offset)
        width, rows = data.features.shape
        size = width * outputs
        most = MOST_LOGIT_WEIGHTS if outputs > 1 else 3 * limits.LEVELS
        if not 0 < size <= most:
            return Coefficients(np.zeros(size), UNDETERMINED * np.eye(size), np.ones(size))

        # `Glm` gives every weight one prior, so a feature is scaled down to give it a narrower one.
        scales = np.minimum(prior_sds * LOGISTIC_SD / LOGIT_PRIOR_SD, 1)[:, None]
        terms = within = data.within_features * scales
        if len(data.counts) > 1:
            # `feature_means` is (regressors, domains).
            between = data.feature_means - data.feature_means.mean(axis=1, keepdims=True)
            terms = np.vstack([within, data.by_row(between * scales)])
        glm = self.glm(data, terms.T, data.within(data.offset))
        # The likelihood's expansion, the posterior mode, and the random intercepts' precision. The arrays of
        # `top` have a leading axis of length 1. Its fixed effects, `shared`, are the intercepts (one for each
        # column of `glm.contrasts`), then the within-domain slopes, then those of the domain means.
        point, top, precision = _with_random_intercepts(glm, len(data.counts))
        covariance = top.covariance[0]
        df = rows - width - 1
        if self.needs_sandwich(data):
            covariance, units = _glm_sandwich(data, glm, point, top, precision)
            df = min(df, units - 1)

        places = glm.contrasts.shape[1] + np.arange(size)  # after the intercepts
        factors = np.repeat(scales, outputs)
        covariance = covariance[np.ix_(places, places)] * np.outer(factors, factors) * self.inflation
        is_constant = (abs(within).max(axis=1) < 1e-9) & np.isinf(prior_sds)
        covariance += UNDETERMINED * np.diag(is_constant.repeat(outputs))
        return Coefficients(top.shared[0, places] * factors, covariance, np.full(size, max(df, 1), float))


def _with_random_intercepts(glm: Glm, domains: int) -> tuple[Quadratic, Optimum, float]:
    """Fit `glm` with a random intercept for each of so many `domains`, choosing their sd by empirical Bayes.

    The sd is 0 (the very large precision `SHARED`) or one of `SHIFT_SDS`. Their marginal likelihoods
    are compared under one quadratic expansion, from a fit at the sd `LOGIT_SHIFT_SD`. Returns the log
    likelihood's expansion after refitting, the posterior mode with a leading axis of length 1, and
    the chosen precision.
    """
    # As the second argument of `glm.fit`, this says that every domain is used.
    every = np.ones(domains)
    # (candidates, domains): the intercepts' prior precisions, equal along each row.
    candidates = np.append(SHARED, SHIFT_SDS**-2)[:, None] * every
    start = glm.fit(LOGIT_SHIFT_SD**-2 * every, every)
    precisions = candidates[optimum(start, candidates).marginal.argmax()]
    point = glm.fit(precisions, every, start)
    return point, optimum(point, precisions[None]), precisions[0]


def _glm_sandwich(
    data: RegressionData, glm: Glm, point: Quadratic, top: Optimum, precision: float
) -> tuple[np.ndarray, int]:
    """The robust covariance (Q, Q) of a mixed GLM's fixed effects, and the number G of rows or clusters.

    It is ``V (G / (G - 1) sum s s' + I / LOGIT_PRIOR_SD^2) V``. V is Laplace's covariance at the mode `top`.
    s is a row's or cluster's score, less its projection on the score of its domain's random intercepts, whose
    prior precision is `precision`. `point` has the information matrices.

    The L linear predictors are ``contrasts a + scores (W' x + d)``, with `glm.contrasts` (L, A), `glm.scores`
    (L, M), covariates x in `glm.terms` (rows, p) and random intercepts d (M,). M counts the "outputs". The Q
    fixed effects are a, and then W (p, M) row by row.
    """
    # The arrays of `top` have a leading axis of length 1. `shared` is (a, W), and `own` the domains' d.
    laplace = top.covariance[0]
    # (L, rows): the derivatives of the log likelihood in the linear predictors.
    gradients = glm.response(glm.predictors(top.shared[0], top.own[0])).gradients
    own_scores = glm.scores.T @ gradients  # (outputs, rows)
    weight_scores = (glm.terms.T[:, None] * own_scores).reshape(-1, len(data.child))
    scores = np.vstack([glm.contrasts.T @ gradients, weight_scores])
    # (domains, M, M). `cross_information` is (domains, Q, M), and `cells.domains` (rows,).
    own_information = point.own_information + precision * np.eye(len(own_scores))
    projections = point.cross_information @ np.linalg.inv(own_information)
    scores -= np.einsum("rqm,mr->qr", projections[glm.cells.domains], own_scores)
    influence = laplace @ scores
    if data.sampling.clusters is not None:
        influence = data.cluster_totals(influence)
    units = influence.shape[1]
    from_prior = laplace @ laplace / LOGIT_PRIOR_SD**2
    return influence @ influence.T * units / max(units - 1, 1) + from_prior, units


def _cells(data: RegressionData, counts: np.ndarray) -> Cells:
    """A contingency table with one cell for each row, holding `counts` (rows or 1, levels) times its weight.

    `data.weights` (rows,) average 1. Synthetic rows that only reproduce a summary's moments (`made_up`) are
    scaled up by the mean number of real rows that each stands for (`copies`).
    """
    weights = data.weights * (np.mean(data.sampling.copies) if data.sampling.made_up else 1)
    domains = data.by_row(np.arange(len(data.counts)))  # (rows,): each row's domain
    # None: the cells are not grouped by their parents' values.
    return Cells(counts * weights[:, None], domains, rows=np.arange(len(domains)), configurations=None)


@dataclass(frozen=True)
class Counted(Generalised):
    def glm(self, data: RegressionData, terms: np.ndarray, offsets: np.ndarray) -> NegativeBinomial:
        return NegativeBinomial(_cells(data, np.ones(1)), terms, data.child, offsets[0])

    def needs_sandwich(self, data: RegressionData) -> bool:
        """Always, since real counts seldom have just the negative binomial's variance."""
        return True

    def intercepts(self, data: RegressionData, signal: np.ndarray) -> np.ndarray:
        """(domains, 1): each domain's Poisson estimate of its intercept, ``log(sum y / sum exp(signal))``.

        `signal` (1, rows) is the log rate without intercepts, clipped against overflow. y is the count
        `data.child` (rows,). The sums are within domains, with weights that average 1 over all rows, and
        sum y is raised to 0.1 to keep the log finite.
        """
        observed = np.maximum(data.sums(data.child), 0.1)
        expected = data.sums(np.exp(signal[0].clip(-700, 700)))
        return np.log(observed / expected)[:, None]

    def variances(self, data: RegressionData, predictor: np.ndarray) -> np.ndarray:
        """(domains, 1): n times the delta-method variance of a domain's log mean, ``var(y) / mean^2``.

        `predictor` (1, rows) is the fitted log rate of the count y, `data.child` (rows,). n is the
        domain's rows, `data.counts` (domains,). The mean is that of the fitted rates in the domain, plus
        ``1 / n`` to stay above 0. var(y) is the domain's mean squared residual, but at least that mean, as
        for a Poisson count.
        """
        expected = np.exp(predictor[0])
        means = data.means(expected) + 1 / data.counts
        variances = np.maximum(data.means((data.child - expected) ** 2), means)
        return (variances / means**2)[:, None]

    def frailties(self, data: RegressionData, predictor: np.ndarray) -> np.ndarray:
        """(`NOISE_QUANTILES`,): the means, in equally likely ranges, of the gamma factor on the Poisson rate.

        The factor has a mean of 1. Its variance is the dispersion of a negative binomial for the counts
        `data.child` (rows,), with no covariates and the fitted log rate `predictor` (1, rows) as an offset.
        """
        # Scaled to a mean rate of 1, since the model has an intercept of its own.
        offsets = predictor - np.log(np.exp(predictor).mean())
        # `dispersion` is clipped to `DISPERSIONS`, so it is above 0.
        shape = 1 / self.glm(data, np.empty((len(data.child), 0)), offsets).dispersion
        # For X ~ Gamma(shape, 1), E[X / shape; X < b] is the distribution function of Gamma(shape + 1) at b.
        bounds = gammaincinv(shape, np.linspace(0, 1, NOISE_QUANTILES + 1))
        return np.diff(gammainc(shape + 1, bounds)) * NOISE_QUANTILES


@dataclass(frozen=True)
class Categorical(Generalised):
    scores: np.ndarray  # (levels, outputs): what a unit of each output adds to each level's logit

    def glm(self, data: RegressionData, terms: np.ndarray, offsets: np.ndarray) -> Logit:
        cells = _cells(data, np.eye(len(self.scores))[data.child])
        return Logit(cells, terms, self.scores, self.scores @ offsets)

    def intercepts(self, data: RegressionData, signal: np.ndarray) -> np.ndarray:
        """(domains, levels): the logit intercepts under which each domain has its observed level frequencies.

        `signal` (outputs, rows) is the predictor without intercepts, which `self.scores` (levels, outputs)
        maps to the levels' logits. `data.child` (rows,) has the levels' codes. Each domain's frequencies are
        smoothed by one more row, spread over the levels as all rows are, with half a row added to each level.
        A fixed number `INTERCEPT_STEPS` of damped Newton steps is taken, each of at most 1.
        """
        # (levels, domains): counts under weights that average 1. `data.totals` sums them over the levels.
        counts = data.sums(data.child == np.arange(len(self.scores))[:, None])
        overall = (counts.sum(axis=1, keepdims=True) + 0.5) / (counts.sum() + len(counts) / 2)
        wanted = (counts + overall) * data.totals / (data.totals + 1)
        odds = softmax(self.scores @ signal, axis=0)
        intercepts = np.zeros(counts.shape)
        for _ in range(INTERCEPT_STEPS):
            # (levels, rows): the probabilities under the present intercepts.
            shares = odds * data.by_row(np.exp(intercepts))
            shares /= shares.sum(axis=0) + TINY
            information = data.sums(shares * (1 - shares))
            # Newton's step for each level against the rest, halved since all levels move at once.
            steps = (wanted - data.sums(shares)) / (2 * information + 1e-9)
            intercepts += steps.clip(-1, 1)
        return intercepts.T

    def variances(self, data: RegressionData, predictor: np.ndarray) -> np.ndarray:
        """(domains, levels): each intercept's variance times its rows, taking their errors as independent.

        ``(1 - mean p) / mean(p (1 - p))`` is exact for two levels, and for any number without parents. The
        term ``1 / rows`` keeps it finite.
        """
        shares = softmax(predictor, axis=0)
        information = data.means(shares * (1 - shares)) + 1 / data.counts
        return ((1 - data.means(shares)) / information).T
