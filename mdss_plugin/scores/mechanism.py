"""One variable's fitted mechanism: what changes in it, and how strong each parent is."""

from functools import cached_property

import numpy as np

from ..graphs import Parents
from . import mixed_model
from .regression import IndependentChangeScore
from .residuals import robust_noise_gain

KINDS = ("mean", "noise", "weights")


class Mechanism:
    def __init__(self, score: IndependentChangeScore, child: int, parents: Parents) -> None:
        self.score, self.child, self.parents = score, child, parents
        self.terms = score.terms(child, parents)
        self.gram, self.counts = self.terms.statistics(score.moments)
        self.knocked_out = score.moments.dataset.knocked_out[child]

    @property
    def curved(self) -> np.ndarray:
        """One flag per parent."""
        return self.terms.bends[0] > 0

    @property
    def evidence(self) -> float:
        """The log Bayes factor for the likeliest change against none, less the price of that change."""
        return self._likeliest_change[0]

    @property
    def likeliest_kinds(self) -> dict[str, bool]:
        """What changes, if anything does."""
        evidence, *kinds, _ = self._likeliest_change
        if self.knocked_out.any():
            kinds = [True, True, bool(self.parents) or (evidence > 0 and kinds[2])]
        return dict(zip(KINDS, map(bool, kinds), strict=True))

    @cached_property
    def strengths(self) -> np.ndarray:
        """Each parent's partial correlation within domains; for a curve, the root of its partial R^2.

        Where the weights change, each domain has its own, so a weight that changes sign stays strong.
        """
        evidence, _, noise, _, weight_ratio = self._likeliest_change
        noise, ratio = noise and evidence > 0, np.array([[weight_ratio * (evidence > 0)]])
        owners = np.concatenate(
            [np.arange(len(self.parents)), np.repeat(np.arange(len(self.parents)), self.terms.bends[0])]
        )
        kept = np.ones((len(self.gram), len(self.parents) + 1))
        kept[1:-1, 1:] = owners[:, None] != np.arange(len(self.parents))
        gram = self.gram * (kept[:, None] * kept)[..., None]
        counts = np.repeat(self.counts, len(self.parents) + 1, axis=0)
        fit = mixed_model.fit(gram, counts, len(self.parents), ratio, mixed_model.FREE_INTERCEPTS)
        squares = fit.squares[int(noise), 0, :, 0][:, self.counts[0] > 0]
        if noise:
            log_variances = np.log(squares) @ self.counts[self.counts > 0] / self.counts.sum()
        else:
            log_variances = np.log(squares.sum(axis=1))
        return np.sqrt(np.maximum(-np.expm1(log_variances[0] - log_variances[1:]), 0))

    @cached_property
    def _likeliest_change(self) -> tuple[float, bool, bool, bool, float]:
        """The evidence, a flag for each of `KINDS`, and the weight ratio."""
        score, varying = self.score, len(self.parents)
        # One batch entry for each of: nothing changes, the mean, the weights, both.
        mean, weights = np.array([0, 1, 0, 1]), np.array([0, 0, 1, 1]) * bool(varying)
        gram, counts = np.repeat(self.gram, 4, axis=2), np.repeat(self.counts, 4, axis=0)
        ratios = score.WEIGHT_RATIOS[1:] * weights, score.MEAN_RATIOS[1:] * mean
        scores, weight_ratios, _ = score.refine(gram, counts, varying, *ratios)
        noise_gains = scores[1] + score.change_cost - scores[0]
        if noise_gains.max() > score.change_cost:
            robust = robust_noise_gain(score.moments, self.terms)
            if robust < score.change_cost:
                scores[1] -= np.maximum(noise_gains - robust, 0)
        unchanged, scores[0, (mean == 0) & (weights == 0)] = scores[0, 0], -np.inf
        noise, best = divmod(int(scores.argmax()), 4)
        evidence = float(scores.max() - unchanged)
        return evidence, bool(mean[best]), bool(noise), bool(weights[best]), float(weight_ratios[best])
