"""Factor analysis beside a graph, by EM on the covariance within domains.

    x = B x + L f + noise,    f ~ N(the domain's mean, I),    noise ~ N(the domain's shift, D),    D diagonal

The axes are p: the features x, which are the variables and their levels' contrasts; k: factors; c: domains.
"""

from dataclasses import dataclass

import numpy as np

from ..constants import JITTER
from ..data.dataset import Dataset
from ..data.samples import shuffled
from ..graphs import parents_of
from ..groups import group_sums
from ..regression import least_squares, solve_normal_equations

#: A variable keeps this much noise of its own, against the factors' part. Otherwise a factor can copy it.
LEAST_UNIQUE_SHARE = 0.005
#: Of each iteration here. It bounds the time where EM crawls, as it does near a variance of 0.
MOST_STEPS = 60
#: In nats. A step of EM that gains less could not decide on an edge or a factor.
TOLERANCE = 0.05


@dataclass(frozen=True)
class Factors:
    unmixing: np.ndarray  # (p, p): I - B
    loadings: np.ndarray  # (p, k): L
    variances: np.ndarray  # (p,): the diagonal of D

    @classmethod
    def start(cls, covariance: np.ndarray, count: int, rows: float) -> "Factors":
        """A first fit of ``x = B x + L f + noise``, with `count` factors f, to the `covariance` S (p, p).

        The inverse of S is a sparse matrix less a part ``U U'`` of low rank (Chandrasekaran et al., 2012).
        With U from `_low_rank_part`, S is fitted exactly by unit noise variances,
        ``(I - B)'(I - B) = S^-1 + U U'`` and, up to a rotation, ``L = (I - B) S U (I + U' S U)^(-1/2)``. S
        rests on so many `rows`.
        """
        precision = np.linalg.inv(covariance + JITTER * np.eye(len(covariance)))
        scales = np.sqrt(precision.diagonal())
        partial_correlations = -precision / np.outer(scales, scales)
        low_rank = scales[:, None] * _low_rank_part(partial_correlations, count, rows)
        unmixing = np.linalg.cholesky(precision + low_rank @ low_rank.T).T
        root = np.linalg.cholesky(np.linalg.inv(np.eye(count) + low_rank.T @ covariance @ low_rank))
        return cls(unmixing, unmixing @ covariance @ low_rank @ root, np.ones(len(covariance)))

    @property
    def strengths(self) -> np.ndarray:
        """(columns, factors): ``|loading| / sqrt(loading^2 + noise variance)``, a partial correlation.

        That is exact if the factor keeps variance 1 given the column's parents, and too high otherwise.
        """
        return abs(self.loadings) / np.sqrt(self.loadings**2 + self.variances[:, None])

    def posterior(self) -> tuple[np.ndarray, np.ndarray]:
        """The Gaussian posterior of the k factors given the p columns: slopes (k, p) and covariance (k, k).

        For the loadings L, noise variances D and `unmixing` W, they are ``V L' D^-1 W`` and
        ``V = (I + L' D^-1 L)^-1``.
        """
        weighted = self.loadings.T / self.variances
        spread = np.linalg.inv(np.eye(len(weighted)) + weighted @ self.loadings)
        return spread @ weighted @ self.unmixing, spread

    def joint_covariance(self, covariance: np.ndarray) -> np.ndarray:
        """The E step: the expected covariance of the p columns and then the k factors, (p + k, p + k)."""
        slopes, spread = self.posterior()
        crossed = slopes @ covariance
        return np.block([[covariance, crossed.T], [crossed, spread + crossed @ slopes.T]])

    def partial_covariance(self, covariance: np.ndarray) -> np.ndarray:
        """The columns' `covariance` (p, p) given the factors: the Schur complement in `joint_covariance`."""
        size = len(covariance)
        joint = self.joint_covariance(covariance)
        crossed = joint[size:, :size]
        return covariance - crossed.T @ np.linalg.solve(joint[size:, size:], crossed)

    def likelihood(self, covariance: np.ndarray) -> float:
        """The Gaussian log likelihood per row of a sample `covariance` (p, p), plus ``p / 2 log(2 pi e)``.

        It is ``(p - log det M - trace(M^-1 R)) / 2``, where R is the covariance after `unmixing`, and M the
        one that the loadings and the noise imply. The graph is acyclic, so `unmixing` has determinant 1.
        """
        implied = self.loadings @ self.loadings.T + np.diag(self.variances)
        observed = self.unmixing @ covariance @ self.unmixing.T
        _, log_determinant = np.linalg.slogdet(implied)
        return float(len(implied) - log_determinant - np.trace(np.linalg.solve(implied, observed))) / 2

    def fitted(self, covariance: np.ndarray, graph: np.ndarray, rows: float) -> "Factors":
        """EM from this fit on `covariance` (p, p), with the edges of `graph` (p, p), to `TOLERANCE` nats."""
        families = _padded_families(graph, self.loadings.shape[1])
        fit = self
        likelihood = -np.inf
        for _ in range(MOST_STEPS):
            fit = _maximised(fit.joint_covariance(covariance), families)
            before = likelihood
            likelihood = rows * fit.likelihood(covariance)
            if likelihood < before + TOLERANCE:
                break
        return fit.rotated()

    def rotated(self) -> "Factors":
        """Rotate the loadings L so that ``L' diag(1 / variances) L`` is diagonal and falls; sums are >= 0."""
        _, axes = np.linalg.eigh(self.loadings.T / self.variances @ self.loadings)
        loadings = self.loadings @ axes[:, ::-1]
        signs = np.where(loadings.sum(axis=0) < 0, -1, 1)
        return Factors(self.unmixing, loadings * signs, self.variances)

    def drawn(self, dataset: Dataset, features: np.ndarray, seed: int) -> np.ndarray:
        """One draw (factors, rows) from the `posterior` given `features` (p, rows), about `_domain_means`.

        The random part is made white and uncorrelated with the features in the sample, so that the draw has
        exactly the `joint_covariance`.
        """
        slopes, spread = self.posterior()
        count = len(spread)
        centred = dataset.within(features)
        noise = np.empty((count, dataset.rows))
        noise[:, shuffled(dataset, seed)] = np.random.default_rng(seed).normal(size=noise.shape)
        noise = dataset.within(noise)
        noise -= solve_normal_equations(centred @ centred.T, centred @ noise.T).T @ centred
        root = np.linalg.cholesky(noise @ noise.T / dataset.rows + JITTER * np.eye(count))
        white = np.linalg.solve(root, noise)
        feature_means = group_sums(features, dataset.domain_of_row) / dataset.counts
        means = self._domain_means(feature_means, dataset.counts)
        return means[:, dataset.domain_of_row] + slopes @ centred + np.linalg.cholesky(spread) @ white

    def _domain_means(self, means: np.ndarray, counts: np.ndarray) -> np.ndarray:
        """The posterior mean of the k factors in the c domains (k, c), from the p columns' `means` (p, c).

        In a domain of n rows, `unmixing` times the centred means is ``loadings @ m + shift + error``. The
        variances are ``t + 1 / n`` for the factors' mean m, s for the shift, and `variances` / n for the
        error. An EM-like iteration estimates t (k,) and s (p,), so columns without shifts determine m.
        """
        count = self.loadings.shape[1]
        residuals = self.unmixing @ (means - np.average(means, axis=1, weights=counts)[:, None])
        error_variances = self.variances[:, None] / counts  # (p, c)
        shift_variances = residuals.var(axis=1, keepdims=True) / 2  # (p, 1)
        factor_variances = np.ones(count)
        for _ in range(MOST_STEPS):
            precisions = 1 / (shift_variances + error_variances)
            information = np.einsum("pk,pc,pl->ckl", self.loadings, precisions, self.loadings)
            prior_variances = factor_variances + 1 / counts[:, None]  # (c, k)
            spreads = np.linalg.inv(information + np.eye(count) / prior_variances[:, None])
            factor_means = np.einsum("ckl,lc->kc", spreads, self.loadings.T @ (precisions * residuals))

            uncertainty = np.einsum("pk,ckl,pl->pc", self.loadings, spreads, self.loadings)
            shift_squares = (residuals - self.loadings @ factor_means) ** 2 + uncertainty
            shift_variances = np.maximum((shift_squares - error_variances).mean(axis=1, keepdims=True), 0)
            factor_squares = factor_means.T**2 + spreads.diagonal(axis1=1, axis2=2)
            factor_variances = np.maximum((factor_squares - 1 / counts[:, None]).mean(axis=0), 0)
        return factor_means


def _low_rank_part(matrix: np.ndarray, rank: int, rows: float) -> np.ndarray:
    """U (p, rank) such that ``U U'`` fits most partial correlations off the diagonal of `matrix` (p, p).

    It starts from the leading eigenvectors of the matrix clipped at its median absolute entry. Then come
    half steps of reweighted least squares, under Geman-McClure weights, so that the large entries of a
    graph's edges hardly count. Their scale is half that median, with the sampling error of so many `rows`.
    """
    off_diagonal = ~np.eye(len(matrix), dtype=bool)
    matrix = matrix * off_diagonal
    median = np.median(abs(matrix[off_diagonal])) + JITTER
    eigenvalues, vectors = np.linalg.eigh(matrix.clip(-median, median))
    factor = vectors[:, -rank:] * np.sqrt(abs(eigenvalues[-rank:]))
    squared_scale = median**2 / 4 + 1 / rows
    for _ in range(MOST_STEPS):
        weights = off_diagonal / (1 + (matrix - factor @ factor.T) ** 2 / squared_scale) ** 2
        grams = np.einsum("pq,qk,ql->pkl", weights, factor, factor) + JITTER * np.eye(rank)
        products = (weights * matrix) @ factor
        factor = (factor + np.linalg.solve(grams, products[..., None])[..., 0]) / 2
    return factor


def _padded_families(graph: np.ndarray, count: int) -> np.ndarray:
    """(terms, p): for each of the p columns, its parents in `graph` (p, p), the `count` factors, and itself.

    The factors are numbered after the columns. Short lists are padded in front with ``p + count``.
    """
    size = len(graph)
    factors = range(size, size + count)
    families = np.full((graph.sum(axis=0).max() + count + 1, size), size + count)
    for child in range(size):
        family = [*parents_of(graph, child), *factors, child]
        families[-len(family) :, child] = family
    return families


def _maximised(joint: np.ndarray, families: np.ndarray) -> Factors:
    """The M step: regress each column on its parents and the factors, under their `joint` covariance.

    `families` (terms, columns) has each regression's positions in `joint`, the response last. The factors are
    then rescaled to unit covariance (parameter-expanded EM; Liu, Rubin and Wu, 1998). A noise variance is at
    least `LEAST_UNIQUE_SHARE` of the column's summed squared loadings.
    """
    terms, size = families.shape
    padded = np.pad(joint, (0, 1))
    grams = padded[families[:, None], families] + JITTER * np.eye(terms)[..., None]
    fits = least_squares(grams)
    weights = np.zeros((size, len(padded)))
    weights[np.arange(size), families[:-1]] = fits.coefficients
    loadings = weights[:, size:-1] @ np.linalg.cholesky(joint[size:, size:])
    variances = np.maximum(fits.squares, LEAST_UNIQUE_SHARE * (loadings**2).sum(axis=1))
    return Factors(np.eye(size) - weights[:, :size], loadings, variances)
