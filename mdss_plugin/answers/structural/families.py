"""Least squares, the logit and the log link behind one interface: weights, and an intercept per domain."""

from abc import ABC, abstractmethod
from dataclasses import dataclass

import numpy as np
from scipy.special import gammainc, gammaincinv, softmax

from ... import limits
from ...constants import JITTER, LOGIT_PRIOR_SD, LOGIT_SHIFT_SD, MOST_LOGIT_WEIGHTS, NOISE_QUANTILES
from ...scores.discrete.cells import Cells
from ...scores.discrete.counts import NegativeBinomial
from ...scores.discrete.departures import SHIFT_SDS
from ...scores.discrete.glm import SHARED, Glm, optimum
from ...scores.discrete.logit import Logit
from .design import Design
from .pooling import Coefficients

#: The variance of a weight that the rows cannot determine. Any above its root is taken for such a weight.
#: A far larger one would drown the other variances in its rounding.
UNDETERMINED = 1e8
INTERCEPT_STEPS = 12


@dataclass(frozen=True)
class Gaussian:
    inflation: float  # of variances, by the dependence between rows in time

    def fit(self, design: Design, prior_sds: np.ndarray) -> Coefficients:
        """Weighted least squares, with a normal prior on the weights whose `prior_sds` are finite.

        The covariance is a sandwich: HC2 (MacKinnon and White, 1985), or CR1 over clusters.
        """
        roots, rows = np.sqrt(design.weights), len(design.child)
        features, child = (
            design.within(design.features) * roots,
            design.within(design.child - design.offset[0]) * roots,
        )
        gram, ridge = features @ features.T, JITTER * rows * np.eye(len(features))
        unexplained = child - np.linalg.solve(gram + ridge, features @ child) @ features
        copies = np.mean(design.sampling.copies)
        prior = np.diag(prior_sds**-2.0) / copies  # in units of the noise's variance
        inverse = np.linalg.inv(gram + prior + ridge)
        weights, loadings = inverse @ (features @ child), inverse @ features
        residuals = child - weights @ features
        leverages = (loadings * features).sum(axis=0) + design.weights * (
            design.by_row(1 / design.sums(1.0)) + design.trend**2
        )
        df = np.rint(rows - leverages.sum())
        if design.sampling.made_up:  # moments fix each domain's variance, but not which rows have it
            spare = np.maximum(copies * design.sums(1.0) - np.add.reduceat(leverages, design.starts), 1e-6)
            influence = loadings * np.sqrt(
                design.by_row(np.add.reduceat(residuals**2, design.starts) / spare)
            )
        elif design.sampling.clusters is None:
            influence = (
                loadings * residuals / np.sqrt(np.maximum(1 - leverages, 1e-6) * design.sampling.copies)
            )
        else:
            influence = design.cluster_totals(loadings * residuals)
            clusters = influence.shape[1]
            influence *= np.sqrt(clusters / max(clusters - 1, 1) * (rows - 1) / max(df, 1))
            df = min(df, clusters - 1)
        noise = unexplained @ unexplained / max(rows - leverages.sum(), 1) / copies
        covariance = influence @ influence.T * self.inflation + noise * inverse @ prior @ inverse
        # Where only the ridge holds a combination of the weights, its share of the precision is near 1.
        root = np.linalg.matrix_power(inverse @ ridge, 2)
        held = root @ root.T + (df < 1) * np.eye(len(features))
        return Coefficients(
            weights, covariance + UNDETERMINED * held, np.full(len(weights), max(df, 1), float)
        )

    def intercepts(self, design: Design, signal: np.ndarray) -> np.ndarray:
        """(domains, 1), given `signal` (outputs, rows), the weighted sum of the features."""
        return design.means(design.child - signal[0])[:, None]

    def variances(self, design: Design, predictor: np.ndarray) -> np.ndarray:
        """(domains, 1): of an intercept, times the rows. Each domain borrows one row's worth from all."""
        own = design.means(design.within(design.child - predictor[0]) ** 2)
        return (own + np.average(own, weights=design.counts) / design.counts)[:, None]


@dataclass(frozen=True)
class Generalised(ABC):
    inflation: float

    @abstractmethod
    def glm(self, design: Design, terms: np.ndarray, offsets: np.ndarray) -> Glm:
        """On `terms` (rows, p), with one cell for each row. `offsets` are (outputs, rows)."""

    def is_robust(self, design: Design) -> bool:
        """Whether the covariance must be a sandwich."""
        return bool(design.sampling) and not design.sampling.pseudo_data

    def fit(self, design: Design, prior_sds: np.ndarray) -> Coefficients:
        """With a random shift for each domain, since free ones would inflate the weights in small domains.

        The shifts may follow the domains' means of the features (Mundlak, 1978), so a shared driver does no
        harm. The covariance is Laplace's, or a sandwich.
        """
        outputs, (width, rows), domains = len(design.offset), design.features.shape, len(design.counts)
        if not 0 < (size := width * outputs) <= (MOST_LOGIT_WEIGHTS if outputs > 1 else 3 * limits.LEVELS):
            return Coefficients(np.zeros(size), UNDETERMINED * np.eye(size), np.ones(size))
        # A narrower prior is a smaller feature. The logistic noise has an sd of pi / sqrt(3).
        shrinking = np.minimum(prior_sds * np.pi / 3**0.5 / LOGIT_PRIOR_SD, 1)[:, None]
        centred, means = design.within(design.features) * shrinking, design.means(design.features) * shrinking
        between = (means - means.mean(axis=1, keepdims=True))[: width * (domains > 1)]
        terms, used = np.vstack([centred, design.by_row(between)]), np.ones(domains)
        glm = self.glm(design, terms.T, design.within(design.offset))
        candidates = np.append(SHARED, SHIFT_SDS**-2)[:, None] * used
        point = glm.fit(LOGIT_SHIFT_SD**-2 * used, used)
        precisions = candidates[optimum(point, candidates).marginal.argmax()]
        top = optimum(point := glm.fit(precisions, used, point), precisions[None])
        shared, covariance, df = top.shared[0], top.covariance[0], rows - width - 1
        if self.is_robust(design):
            gradients = glm.response(glm.predictors(shared, top.own[0])).gradients
            own = glm.scores.T @ gradients  # (outputs, rows)
            pulls = np.vstack([glm.contrasts.T @ gradients, (terms[:, None] * own).reshape(-1, rows)])
            loadings = point.cross_information @ np.linalg.inv(
                point.own_information + precisions[0] * np.eye(outputs)
            )
            influence = covariance @ (pulls - np.einsum("rqm,mr->qr", loadings[glm.cells.domains], own))
            influence = influence if design.sampling.clusters is None else design.cluster_totals(influence)
            df = min(df, (units := influence.shape[1]) - 1)
            from_prior = covariance @ covariance / LOGIT_PRIOR_SD**2
            covariance = influence @ influence.T * units / max(units - 1, 1) + from_prior
        weights, factors = glm.contrasts.shape[1] + np.arange(size), np.repeat(shrinking, outputs)
        covariance = covariance[np.ix_(weights, weights)] * np.outer(factors, factors) * self.inflation
        constant = np.repeat((abs(centred).max(axis=1) < 1e-9) & np.isinf(prior_sds), outputs)
        return Coefficients(
            shared[weights] * factors,
            covariance + UNDETERMINED * np.diag(constant),
            np.full(size, max(df, 1), float),
        )


def _cells(design: Design, counts: np.ndarray) -> Cells:
    places = design.by_row(np.arange(len(design.counts)))
    return Cells(counts * design.weights[:, None], places, np.arange(len(places)), None)


@dataclass(frozen=True)
class Counted(Generalised):
    def glm(self, design: Design, terms: np.ndarray, offsets: np.ndarray) -> NegativeBinomial:
        return NegativeBinomial(_cells(design, np.ones(1)), terms, design.child, offsets[0])

    def is_robust(self, design: Design) -> bool:
        """Real counts seldom have just the negative binomial's variance."""
        return True

    def intercepts(self, design: Design, signal: np.ndarray) -> np.ndarray:
        """(domains, 1), which give the observed totals. A tenth of an event keeps a total of 0 finite."""
        observed, expected = design.sums(design.child), design.sums(np.exp(signal[0].clip(-700, 700)))
        return np.log(np.maximum(observed, 0.1) / expected)[:, None]

    def variances(self, design: Design, predictor: np.ndarray) -> np.ndarray:
        """(domains, 1): of the log of a total, times the rows."""
        expected = np.exp(predictor[0])
        means = design.means(expected) + 1 / design.counts
        return (np.maximum(design.means((design.child - expected) ** 2), means) / means**2)[:, None]

    def frailties(self, design: Design, predictor: np.ndarray) -> np.ndarray:
        """The gamma factor of each row's Poisson rate, as the means of equally likely ranges."""
        offsets = predictor - np.log(np.exp(predictor).mean())
        shape = 1 / self.glm(design, np.empty((len(design.child), 0)), offsets).dispersion
        bounds = gammaincinv(shape, np.linspace(0, 1, NOISE_QUANTILES + 1))
        return np.diff(gammainc(shape + 1, bounds)) * NOISE_QUANTILES


@dataclass(frozen=True)
class Categorical(Generalised):
    scores: np.ndarray  # (levels, outputs)

    def glm(self, design: Design, terms: np.ndarray, offsets: np.ndarray) -> Logit:
        cells = _cells(design, np.eye(len(self.scores))[design.child])
        return Logit(cells, terms, self.scores, self.scores @ offsets)

    def intercepts(self, design: Design, signal: np.ndarray) -> np.ndarray:
        """(domains, levels) of logits that give the observed counts, by iterative scaling.

        Each domain gets one more row, spread over the levels as all rows are, so that none is impossible.
        """
        counts = design.sums(design.child == np.arange(len(self.scores))[:, None])
        usual = (counts.sum(axis=1, keepdims=True) + 0.5) / (counts.sum() + len(counts) / 2)
        logits, intercepts = self.scores @ signal, np.zeros(counts.shape)
        for _ in range(INTERCEPT_STEPS):
            shares = softmax(logits + design.by_row(intercepts), axis=0)
            expected, spread = design.sums(shares), design.sums(shares * (1 - shares))
            rows = counts.sum(axis=0)
            wanted = (counts + usual) / (rows + 1)
            # Newton's step for each level against the rest, halved since all levels move at once.
            steps = (wanted * rows - expected) / (2 * spread + 1e-9)
            intercepts += steps.clip(-1, 1)
        return intercepts.T

    def variances(self, design: Design, predictor: np.ndarray) -> np.ndarray:
        """(domains, levels): of independent errors in the logits, times the rows.

        ``(1 - mean p) / mean(p (1 - p))`` is exact for two levels, and for any number without parents.
        """
        shares = softmax(predictor, axis=0)
        return ((1 - design.means(shares)) / (design.means(shares * (1 - shares)) + 1 / design.counts)).T
