"""Factor analysis beside a graph, by EM on the scatter within domains.

    x = B x + L f + noise,    f ~ N(the domain's mean, I),    noise ~ N(the domain's shift, diag(variances))

The axes are p: the lines of the variables, k: factors, and c: domains.
"""

from dataclasses import dataclass

import numpy as np

from ..constants import JITTER
from ..data.dataset import Dataset
from ..data.samples import shuffled
from ..graphs import parents_of

#: A variable keeps this much noise of its own, against the factors' part. Otherwise a factor can copy it.
LEAST_UNIQUE_SHARE = 0.005

MOST_STEPS, TOLERANCE = 60, 0.05  # nats
MEAN_STEPS = 60


@dataclass(frozen=True)
class Factors:
    unmixing: np.ndarray  # (p, p): I - B
    loadings: np.ndarray  # (p, k)
    variances: np.ndarray  # (p,)

    @classmethod
    def start(cls, covariance: np.ndarray, count: int, rows: float) -> "Factors":
        """The precision is the graph's, which is sparse, less a part ``U U'`` (Chandrasekaran et al., 2012).

        U is fitted to the partial correlations with Cauchy's weights, so that the graph's entries hardly
        count.
        """
        precision = np.linalg.inv(covariance + JITTER * np.eye(len(covariance)))
        scales, apart = np.sqrt(precision.diagonal()), 1 - np.eye(len(covariance))
        partial = -precision / np.outer(scales, scales) * apart
        usual = np.median(abs(partial[apart > 0])) + JITTER
        values, vectors = np.linalg.eigh(partial.clip(-usual, usual))
        low = vectors[:, -count:] * np.sqrt(abs(values[-count:]))
        for _ in range(MOST_STEPS):
            weights = apart / (1 + (partial - low @ low.T) ** 2 / (usual**2 / 4 + 1 / rows)) ** 2
            grams = np.einsum("pq,qk,ql->pkl", weights, low, low) + JITTER * np.eye(count)
            low = (low + np.linalg.solve(grams, (weights * partial @ low)[..., None])[..., 0]) / 2
        low *= scales[:, None]
        unmixing = np.linalg.cholesky(precision + low @ low.T).T
        root = np.linalg.cholesky(np.linalg.inv(np.eye(count) + low.T @ covariance @ low))
        return cls(unmixing, unmixing @ covariance @ low @ root, np.ones(len(covariance)))

    @property
    def strengths(self) -> np.ndarray:
        """(p, k): partial correlations, given the parents and the other factors."""
        return abs(self.loadings) / np.sqrt(self.loadings**2 + self.variances[:, None])

    def posterior(self) -> tuple[np.ndarray, np.ndarray]:
        """The factors' regression on x (k, p), and their covariance given x."""
        weighted = self.loadings.T / self.variances
        spread = np.linalg.inv(np.eye(len(weighted)) + weighted @ self.loadings)
        return spread @ weighted @ self.unmixing, spread

    def completed(self, covariance: np.ndarray) -> np.ndarray:
        """The expected covariance of (x, f)."""
        slopes, spread = self.posterior()
        crossed = slopes @ covariance
        return np.block([[covariance, crossed.T], [crossed, spread + crossed @ slopes.T]])

    def left(self, covariance: np.ndarray) -> np.ndarray:
        """The expected covariance of x given f."""
        whole, size = self.completed(covariance), len(covariance)
        return covariance - whole[:size, size:] @ np.linalg.solve(whole[size:, size:], whole[size:, :size])

    def likelihood(self, covariance: np.ndarray) -> float:
        """Per row, without the constant that the sketch leaves out too."""
        model, residual = (
            self.loadings @ self.loadings.T + np.diag(self.variances),
            self.unmixing @ covariance @ self.unmixing.T,
        )
        return (
            float(len(model) - np.linalg.slogdet(model)[1] - np.trace(np.linalg.solve(model, residual))) / 2
        )

    def fitted(self, covariance: np.ndarray, graph: np.ndarray, rows: float) -> "Factors":
        """From here to the best fit under `graph` (p, p). Each step also rescales f, which is far quicker."""
        size, count = self.loadings.shape
        most, zero = graph.sum(axis=0).max(), size + count
        terms = np.array(
            [
                [*(zero,) * (most - graph[:, v].sum()), *parents_of(graph, v), *range(size, zero)]
                for v in range(size)
            ]
        )
        fit, best, children = self, -np.inf, np.arange(size)[:, None]
        for _ in range(MOST_STEPS):
            whole = np.pad(fit.completed(covariance), (0, 1))
            grams = whole[terms[:, :, None], terms[:, None]] + JITTER * np.eye(terms.shape[1])
            weights = np.zeros((size, zero + 1))
            weights[children, terms] = np.linalg.solve(grams, whole[children, terms][..., None])[..., 0]
            variances = (whole.diagonal()[:size] - (weights * whole[:size]).sum(axis=1)).clip(min=JITTER)
            loadings = weights[:, size:zero] @ np.linalg.cholesky(whole[size:zero, size:zero])
            variances = np.maximum(variances, LEAST_UNIQUE_SHARE * (loadings**2).sum(axis=1))
            fit = Factors(np.eye(size) - weights[:, :size], loadings, variances)
            best, before = rows * fit.likelihood(covariance), best
            if best < before + TOLERANCE:
                break
        # The data fix the factors only up to a rotation. This one puts the strongest first, and mostly
        # positive.
        axes = np.linalg.eigh(fit.loadings.T / fit.variances @ fit.loadings)[1][:, ::-1]
        loadings = fit.loadings @ axes
        return Factors(fit.unmixing, loadings * np.where(loadings.sum(axis=0) < 0, -1, 1), fit.variances)

    def drawn(self, dataset: Dataset, lines: np.ndarray, seed: int) -> np.ndarray:
        """(k, rows), given `lines` (p, rows). The draw's own part is made uncorrelated with them."""
        (slopes, spread), centred = self.posterior(), dataset.within(lines)
        own = np.empty((len(spread), dataset.rows))
        own[:, shuffled(dataset, seed)] = np.random.default_rng(seed).normal(size=own.shape)
        own = dataset.within(own)
        own -= np.linalg.lstsq(centred @ centred.T, centred @ own.T, rcond=1e-9)[0].T @ centred
        own = np.linalg.solve(np.linalg.cholesky(own @ own.T / dataset.rows + JITTER * np.eye(len(own))), own)
        means = self._means(np.add.reduceat(lines, dataset.starts, axis=1) / dataset.counts, dataset.counts)
        return means[:, dataset.domain_of_row] + slopes @ centred + np.linalg.cholesky(spread) @ own

    def _means(self, means: np.ndarray, counts: np.ndarray) -> np.ndarray:
        """(k, c), by EM for the variance of each variable's own shifts. Stable ones then pin the factors."""
        residuals = self.unmixing @ (means - (means @ counts / counts.sum())[:, None])
        sampling, count = self.variances[:, None] / counts, self.loadings.shape[1]
        own, usual = residuals.var(axis=1, keepdims=True) / 2, np.ones(count)
        for _ in range(MEAN_STEPS):
            precisions = 1 / (own + sampling)
            information = np.einsum("pk,pc,pl->ckl", self.loadings, precisions, self.loadings)
            spread = np.linalg.inv(information + np.eye(count) / (usual + 1 / counts[:, None])[:, None])
            found = np.einsum("ckl,lc->kc", spread, self.loadings.T @ (precisions * residuals))
            squares = (residuals - self.loadings @ found) ** 2 + np.einsum(
                "pk,ckl,pl->pc", self.loadings, spread, self.loadings
            )
            own = np.maximum((squares - sampling).mean(axis=1, keepdims=True), 0)
            usual = np.maximum((found.T**2 + spread.diagonal(0, 1, 2) - 1 / counts[:, None]).mean(axis=0), 0)
        return found
