"""Fit one mechanism: what changes in it, and how strong each parent is."""

import math
from dataclasses import dataclass

import numpy as np

from ...graphs import Parents
from ..mechanism import KINDS, Mechanism
from . import mixed_model
from .estimates import intervals_by_domain
from .moments import Moments
from .residuals import robust_noise_gain
from .scores import IndependentChangeScore
from .terms import Terms


@dataclass(frozen=True)
class _Change:
    """The likeliest way for a mechanism to change."""

    evidence: float  # the log Bayes factor against no change, less the price
    kinds: tuple[str, ...]
    weight_ratio: float


def fit_mechanism(score: IndependentChangeScore, child: int, parents: Parents) -> Mechanism:
    terms, dataset = score.terms(child, parents), score.moments.dataset
    change = _likeliest_change(score, terms)
    evidence, kinds = change.evidence, change.kinds
    if dataset.knocked_out[child].any():
        evidence, kinds = math.inf, KINDS if parents else KINDS[:2]
    return Mechanism(
        forms=tuple("additive" if count else "linear" for count in terms.spline_counts[0]),
        strengths=_strengths(score.moments, terms, change),
        evidence=evidence,
        kinds=kinds,
        estimates=intervals_by_domain(score.moments, terms, parents, kinds),
    )


def _strengths(moments: Moments, terms: Terms, change: _Change) -> np.ndarray:
    """Each parent's partial correlation within domains; for a curve, the root of its partial R^2.

    Where the weights change, each domain has its own, so a weight that changes sign stays strong.
    """
    gram, counts = terms.statistics(moments)
    parents, changes = np.arange(terms.varying), change.evidence > 0
    noise, ratio = changes and "noise" in change.kinds, np.array([[change.weight_ratio * changes]])
    owners = np.concatenate([parents, np.repeat(parents, terms.spline_counts[0])])
    kept = np.ones((len(gram), len(parents) + 1))
    kept[1:-1, 1:] = owners[:, None] != parents
    reduced = gram * (kept[:, None] * kept)[..., None], np.repeat(counts, len(parents) + 1, axis=0)
    fit = mixed_model.fit(*reduced, len(parents), ratio, mixed_model.FREE_INTERCEPTS)
    squares = fit.squares[int(noise), 0, :, 0][:, counts[0] > 0]
    log_variances = (
        np.log(squares) @ counts[counts > 0] / counts.sum() if noise else np.log(squares.sum(axis=1))
    )
    return np.sqrt(np.maximum(-np.expm1(log_variances[0] - log_variances[1:]), 0))


def _likeliest_change(score: IndependentChangeScore, terms: Terms) -> _Change:
    # One batch entry for each of: nothing changes, the mean, the weights, both.
    mean, weights = np.array([0, 1, 0, 1]), np.array([0, 0, 1, 1]) * bool(terms.varying)
    gram, counts = terms.statistics(score.moments)
    ratios = score.WEIGHT_RATIOS[1:] * weights, score.MEAN_RATIOS[1:] * mean
    batch = np.repeat(gram, 4, axis=2), np.repeat(counts, 4, axis=0)
    scores, weight_ratios, _ = score.refine(*batch, terms.varying, *ratios)
    noise_gains = scores[1] + score.change_cost - scores[0]
    if noise_gains.max() > score.change_cost:
        robust = robust_noise_gain(score.moments, terms)
        if robust < score.change_cost:
            scores[1] -= np.maximum(noise_gains - robust, 0)
    unchanged, scores[0, (mean == 0) & (weights == 0)] = scores[0, 0], -np.inf
    noise, best = divmod(int(scores.argmax()), 4)
    kinds = tuple(kind for kind, used in zip(KINDS, (mean[best], noise, weights[best]), strict=True) if used)
    return _Change(float(scores.max() - unchanged), kinds, float(weight_ratios[best]))
