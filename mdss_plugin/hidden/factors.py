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

        The inverse of S, a sample covariance of `rows` rows, is a sparse matrix less a part
        ``U U'`` of low rank (Chandrasekaran et al., 2012). U (p, count) is estimated from
        the partial correlations. S is then fitted exactly by unit noise variances,
        ``(I - B)'(I - B) = S^-1 + U U'`` and, up to a rotation,
        ``L = (I - B) S U (I + U' S U)^(-1/2)``.

        Returns I - B (p, p), L (p, count) and the noise variances (p,). Here I - B is a Cholesky factor,
        whose diagonal need not be 1.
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

        The model is ``W x = L f + noise`` with f ~ N(0, I), `unmixing` W (p, p), `loadings` L (p, k), and
        independent noise whose `variances` (p,) are the diagonal of D. The covariance is
        ``V = (I + L' D^-1 L)^-1``, and the mean is the slopes ``V L' D^-1 W`` times x.
        """
        weighted = self.loadings.T / self.variances
        spread = np.linalg.inv(np.eye(len(weighted)) + weighted @ self.loadings)
        return spread @ weighted @ self.unmixing, spread

    def joint_covariance(self, covariance: np.ndarray) -> np.ndarray:
        """The E step: the expected covariance of the p columns and then the k factors, (p + k, p + k).

        `covariance` S (p, p) is that of the columns x in the sample. Given x, the factors have the mean A x
        and the covariance V. So the blocks are S, ``cov(f, x) = A S`` and ``cov(f) = V + A S A'``.
        """
        slopes, spread = self.posterior()  # A (k, p) and V (k, k)
        crossed = slopes @ covariance
        return np.block([[covariance, crossed.T], [crossed, spread + crossed @ slopes.T]])

    def partial_covariance(self, covariance: np.ndarray) -> np.ndarray:
        """The columns' `covariance` (p, p) given the factors: the Schur complement in `joint_covariance`."""
        size = len(covariance)
        joint = self.joint_covariance(covariance)  # (p + k, p + k): the p columns, then the k factors
        crossed = joint[size:, :size]  # (k, p): cov(factors, columns)
        return covariance - crossed.T @ np.linalg.solve(joint[size:, size:], crossed)

    def likelihood(self, covariance: np.ndarray) -> float:
        """The Gaussian log likelihood per row of a sample `covariance` (p, p), plus ``p / 2 log(2 pi e)``.

        The model is ``W x = L f + noise``, with `unmixing` W = I - B (p, p), `loadings` L (p, k), f ~ N(0,
        I) and noise `variances` (p,). The value is ``(p - log det M - trace(M^-1 R)) / 2``, with
        ``R = W covariance W'`` and ``M = L L' + diag(variances)``. B must be acyclic with a zero diagonal,
        so that ``log det W = 0``.
        """
        implied = self.loadings @ self.loadings.T + np.diag(self.variances)
        observed = self.unmixing @ covariance @ self.unmixing.T
        _, log_determinant = np.linalg.slogdet(implied)
        return float(len(implied) - log_determinant - np.trace(np.linalg.solve(implied, observed))) / 2

    def fitted(self, covariance: np.ndarray, graph: np.ndarray, rows: float) -> "Factors":
        """The factor model refitted by EM, from this fit, to the `covariance` (p, p) of so many `rows`.

        Each column is regressed on all factors and on its parents in the acyclic `graph` (p, p), which has
        ``[i, j]`` for ``i -> j``. EM stops once a step adds less than `TOLERANCE` to the log likelihood, or
        after `MOST_STEPS`. The loadings are then rotated to a standard form.
        """
        families = _padded_families(graph, self.loadings.shape[1])  # the loadings are (p, factors)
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
        """The same model with its loadings L (p, factors) in a standard rotation, which keeps ``L L'``.

        For the noise `variances` (p,), ``L' diag(1 / variances) L`` becomes diagonal, with its largest entry
        first. Each factor's sign is chosen so that its loadings sum to 0 or more.
        """
        _, axes = np.linalg.eigh(self.loadings.T / self.variances @ self.loadings)
        loadings = self.loadings @ axes[:, ::-1]  # `eigh` puts the smallest eigenvalue first
        signs = np.where(loadings.sum(axis=0) < 0, -1, 1)
        return Factors(self.unmixing, loadings * signs, self.variances)

    def drawn(self, dataset: Dataset, features: np.ndarray, seed: int) -> np.ndarray:
        """One draw (k, rows) of the k factors from their posterior, given the columns `features` (p, rows).

        It is the factors' posterior mean in the row's domain, plus the regression on the features centred
        within domains, plus Gaussian noise. That noise is made white and uncorrelated with the features in
        the sample, so that within domains the draw has exactly the covariances that the posterior implies.
        """
        slopes, spread = self.posterior()  # (k, p), and the posterior covariance (k, k)
        count = len(spread)
        centred = dataset.within(features)
        noise = np.empty((count, dataset.rows))
        # Dealt out in a seeded order that does not depend on the order of the user's rows.
        noise[:, shuffled(dataset, seed)] = np.random.default_rng(seed).normal(size=noise.shape)
        noise = dataset.within(noise)
        noise -= solve_normal_equations(centred @ centred.T, centred @ noise.T).T @ centred
        root = np.linalg.cholesky(noise @ noise.T / dataset.rows + JITTER * np.eye(count))
        white = np.linalg.solve(root, noise)
        feature_means = group_sums(features, dataset.domain_of_row) / dataset.counts  # (p, domains)
        means = self._domain_means(feature_means, dataset.counts)  # (k, domains)
        return means[:, dataset.domain_of_row] + slopes @ centred + np.linalg.cholesky(spread) @ white

    def _domain_means(self, means: np.ndarray, counts: np.ndarray) -> np.ndarray:
        """The posterior mean of the k factors in the c domains (k, c), from the p columns' `means` (p, c).

        `counts` (c,) has the domains' rows. In a domain of n rows, `unmixing` (p, p) times the centred means
        is ``loadings @ m + shift + error``, with `loadings` (p, k). The factors' mean m has the variances
        ``t + 1 / n``, the columns' own random intercepts `shift` have s, and the sampling error has
        `variances` (p,) / n.

        `MOST_STEPS` rounds alternate the Gaussian posterior of m with moment estimates of t (k,) and s (p,),
        cut off at 0. So the columns whose intercepts do not vary determine m.
        """
        count = self.loadings.shape[1]
        residuals = self.unmixing @ (means - np.average(means, axis=1, weights=counts)[:, None])
        error_variances = self.variances[:, None] / counts  # (p, c)
        shift_variances = residuals.var(axis=1, keepdims=True) / 2  # (p, 1)
        factor_variances = np.ones(count)  # t; `shift_variances` is s
        for _ in range(MOST_STEPS):
            precisions = 1 / (shift_variances + error_variances)
            information = np.einsum("pk,pc,pl->ckl", self.loadings, precisions, self.loadings)
            prior_variances = factor_variances + 1 / counts[:, None]  # (c, k)
            # (c, k, k): the posterior covariance of m.
            spreads = np.linalg.inv(information + np.eye(count) / prior_variances[:, None])
            factor_means = np.einsum("ckl,lc->kc", spreads, self.loadings.T @ (precisions * residuals))

            # (p, c): the posterior variance of loadings @ m.
            uncertainty = np.einsum("pk,ckl,pl->pc", self.loadings, spreads, self.loadings)
            shift_squares = (residuals - self.loadings @ factor_means) ** 2 + uncertainty
            shift_variances = np.maximum((shift_squares - error_variances).mean(axis=1, keepdims=True), 0)
            factor_squares = factor_means.T**2 + spreads.diagonal(axis1=1, axis2=2)
            factor_variances = np.maximum((factor_squares - 1 / counts[:, None]).mean(axis=0), 0)
        return factor_means


def _low_rank_part(matrix: np.ndarray, rank: int, rows: float) -> np.ndarray:
    """U (p, rank) such that ``U U'`` fits most partial correlations off the diagonal of `matrix` (p, p).

    It starts from the leading eigenvectors of the matrix with a zero diagonal, clipped at m, its median
    absolute entry off the diagonal. Then come `MOST_STEPS` steps of reweighted least squares for each row of
    U, each averaged with the last U. The Geman-McClure weights ``1 / (1 + residual^2 / s^2)^2`` make the
    large entries of a graph's edges hardly count. ``s^2 = (m / 2)^2 + 1 / rows`` includes the sampling
    variance of a correlation.
    """
    off_diagonal = ~np.eye(len(matrix), dtype=bool)
    matrix = matrix * off_diagonal
    median = np.median(abs(matrix[off_diagonal])) + JITTER
    eigenvalues, vectors = np.linalg.eigh(matrix.clip(-median, median))  # rising, so the last lead
    factor = vectors[:, -rank:] * np.sqrt(abs(eigenvalues[-rank:]))
    squared_scale = median**2 / 4 + 1 / rows
    for _ in range(MOST_STEPS):
        weights = off_diagonal / (1 + (matrix - factor @ factor.T) ** 2 / squared_scale) ** 2
        grams = np.einsum("pq,qk,ql->pkl", weights, factor, factor) + JITTER * np.eye(rank)
        products = (weights * matrix) @ factor  # (p, rank)
        factor = (factor + np.linalg.solve(grams, products[..., None])[..., 0]) / 2
    return factor


def _padded_families(graph: np.ndarray, count: int) -> np.ndarray:
    """The indices (terms, p) of p regressions: for each child its parents, the `count` factors, and itself.

    `graph` (p, p) has ``[i, j]`` for ``i -> j``. The factors are numbered from p on. The child, which is the
    response, is always in the last row. Shorter lists are padded in front with the dummy index ``p + count``.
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

    `joint` (p + k, p + k) has the p columns and then the k factors. `families` (terms, p) has each
    regression's positions in `joint`, the response last, padded with p + k. The factors are then rescaled to
    unit covariance (parameter-expanded EM; Liu, Rubin and Wu, 1998). A noise variance is at least
    `LEAST_UNIQUE_SHARE` of the column's summed squared loadings.

    Returns the model ``x = B x + L f + noise`` as I - B (p, p), L (p, k) and the noise variances (p,).
    """
    terms, size = families.shape
    padded = np.pad(joint, (0, 1))  # position p + k is a dummy of zeros
    grams = padded[families[:, None], families] + JITTER * np.eye(terms)[..., None]  # (terms, terms, p)
    fits = least_squares(grams)  # `coefficients` (terms - 1, p); `squares` (p,) are residual variances
    weights = np.zeros((size, len(padded)))  # (responses, regressors): p columns, k factors, the dummy
    weights[np.arange(size), families[:-1]] = fits.coefficients
    loadings = weights[:, size:-1] @ np.linalg.cholesky(joint[size:, size:])
    variances = np.maximum(fits.squares, LEAST_UNIQUE_SHARE * (loadings**2).sum(axis=1))
    return Factors(np.eye(size) - weights[:, :size], loadings, variances)
