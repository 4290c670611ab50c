"""Least squares and the logit behind one interface: one set of weights, with an intercept for each domain."""

from dataclasses import dataclass

import numpy as np
from scipy.special import softmax

from ..constants import JITTER, LOGIT_PRIOR_SD, LOGIT_SHIFT_SD, MOST_LOGIT_WEIGHTS
from ..models.discrete.cells import Cells
from ..models.discrete.departures import SHIFT_SDS
from ..models.discrete.glm import SHARED, optimum
from ..models.discrete.logit import Logit
from .design import Design
from .pooling import Estimate

#: The variance of a weight that the rows cannot determine. Any above its root is taken for such a weight.
UNDETERMINED = 1e12
INTERCEPT_STEPS = 12


@dataclass(frozen=True)
class Gaussian:
    inflation: float  # of variances, by the dependence between rows in time

    def fit(self, design: Design, prior_sds: np.ndarray) -> Estimate:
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
        prior = np.diag(prior_sds**-2.0)  # in units of the noise's variance
        inverse = np.linalg.inv(gram + prior + ridge)
        weights, loadings = inverse @ (features @ child), inverse @ features
        residuals = child - weights @ features
        leverages = (loadings * features).sum(axis=0) + design.weights * (
            design.by_row(1 / design.sums(1.0)) + design.trend**2
        )
        freedom = np.rint(rows - leverages.sum())
        if design.sampling.clusters is None:
            influence = loadings * residuals / np.sqrt(np.maximum(1 - leverages, 1e-6))
        else:
            influence = design.cluster_totals(loadings * residuals)
            clusters = influence.shape[1]
            influence *= np.sqrt(clusters / max(clusters - 1, 1) * (rows - 1) / max(freedom, 1))
            freedom = min(freedom, clusters - 1)
        noise = unexplained @ unexplained / max(rows - leverages.sum(), 1)
        covariance = influence @ influence.T * self.inflation + noise * inverse @ prior @ inverse
        # Where only the ridge holds a combination of the weights, its share of the precision is near 1.
        held = np.linalg.matrix_power(inverse @ ridge, 4) + (freedom < 1) * np.eye(len(features))
        return Estimate(
            weights, covariance + UNDETERMINED * held, np.full(len(weights), max(freedom, 1), float)
        )

    def intercepts(self, design: Design, signal: np.ndarray, shared: bool) -> np.ndarray:
        """(domains, 1), given `signal` (outputs, rows), the weighted sum of the features."""
        means = design.means(design.child - signal[0])
        return np.where(shared, np.average(means, weights=design.sums(1.0)), means)[:, None]

    def variances(self, design: Design, predictor: np.ndarray) -> np.ndarray:
        """(domains, 1): of an intercept, times the rows. Each domain borrows one row's worth from all."""
        own = design.means(design.within(design.child - predictor[0]) ** 2)
        return (own + np.average(own, weights=design.counts) / design.counts)[:, None]


@dataclass(frozen=True)
class Categorical:
    inflation: float
    scores: np.ndarray  # (levels, outputs)

    def fit(self, design: Design, prior_sds: np.ndarray) -> Estimate:
        """With a random shift for each domain, since free ones would inflate the weights in small domains.

        The shifts may follow the domains' means of the features (Mundlak, 1978), so a shared driver does no
        harm. The covariance is Laplace's or, for weighted or clustered rows, a sandwich.
        """
        (levels, outputs), (width, rows), domains = (
            self.scores.shape,
            design.features.shape,
            len(design.counts),
        )
        if (size := width * outputs) > MOST_LOGIT_WEIGHTS or not size:
            return Estimate(np.zeros(size), UNDETERMINED * np.eye(size), np.ones(size))
        # A narrower prior is a smaller feature. The logistic noise has an sd of pi / sqrt(3).
        shrinking = np.minimum(prior_sds * np.pi / 3**0.5 / LOGIT_PRIOR_SD, 1)[:, None]
        centred, means = design.within(design.features) * shrinking, design.means(design.features) * shrinking
        between = (means - means.mean(axis=1, keepdims=True))[: width * (domains > 1)]
        place, terms = design.by_row(np.arange(domains)), np.vstack([centred, design.by_row(between)])
        offsets = self.scores @ design.within(design.offset)

        keys = np.vstack([centred, offsets, place])  # equal rows share a cell
        order = np.lexsort(keys)
        first = np.diff(keys[:, order], prepend=np.inf).any(axis=0)
        counts = np.bincount(
            (first.cumsum() - 1) * levels + design.child[order], design.weights[order], first.sum() * levels
        )
        cells = Cells(counts.reshape(-1, levels), place[order[first]], order[first], None)
        logit, used = (
            Logit(cells, terms[:, cells.rows].T, self.scores, offsets[:, cells.rows]),
            np.ones(domains),
        )
        candidates = np.append(SHARED, SHIFT_SDS**-2)[:, None] * used
        point = logit.fit(LOGIT_SHIFT_SD**-2 * used, used)
        precisions = candidates[optimum(point, candidates).marginal.argmax()]
        top = optimum(point := logit.fit(precisions, used, point), precisions[None])
        shared, covariance, freedom = top.shared[0], top.covariance[0], rows - width - 1

        if design.sampling:
            signal = terms.T @ shared[levels - 1 :].reshape(-1, outputs) + top.own[0][place]
            shares = softmax(
                logit.contrasts @ shared[: levels - 1] + signal @ self.scores.T + offsets.T, axis=1
            )
            residuals = (np.eye(levels)[design.child] - shares) * design.weights[:, None]
            own = residuals @ self.scores
            pulls = np.hstack(
                [residuals @ logit.contrasts, (terms.T[:, :, None] * own[:, None]).reshape(rows, -1)]
            )
            loadings = point.cross_information @ np.linalg.inv(
                point.own_information + precisions[0] * np.eye(outputs)
            )
            influence = covariance @ (pulls - np.einsum("rqm,rm->rq", loadings[place], own)).T
            influence = influence if design.sampling.clusters is None else design.cluster_totals(influence)
            freedom = min(freedom, (units := influence.shape[1]) - 1)
            covariance = (
                influence @ influence.T * units / max(units - 1, 1)
                + covariance @ covariance / LOGIT_PRIOR_SD**2
            )
        own_weights, factors = slice(levels - 1, levels - 1 + size), np.repeat(shrinking, outputs)
        covariance = covariance[own_weights, own_weights] * np.outer(factors, factors) * self.inflation
        constant = np.repeat((abs(centred).max(axis=1) < 1e-9) & np.isinf(prior_sds), outputs)
        return Estimate(
            shared[own_weights] * factors,
            covariance + UNDETERMINED * np.diag(constant),
            np.full(size, max(freedom, 1), float),
        )

    def intercepts(self, design: Design, signal: np.ndarray, shared: bool) -> np.ndarray:
        """(domains, levels) of logits that give the observed counts, by iterative scaling.

        Each domain gets one more row, spread over the levels as all rows are, so that none is impossible.
        """
        counts = design.sums(design.child == np.arange(len(self.scores))[:, None])
        usual = (counts.sum(axis=1, keepdims=True) + 0.5) / (counts.sum() + len(counts) / 2)
        logits, intercepts = self.scores @ signal, np.zeros(counts.shape)
        counts = counts.sum(axis=1, keepdims=True) if shared else counts
        for _ in range(INTERCEPT_STEPS):
            shares = softmax(logits + design.by_row(intercepts), axis=0)
            expected, spread = design.sums(shares), design.sums(shares * (1 - shares))
            if shared:
                expected, spread = expected.sum(axis=1, keepdims=True), spread.sum(axis=1, keepdims=True)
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
