"""One set of weights for all rows of a design, with an intercept for each domain."""

from dataclasses import dataclass

import numpy as np
from scipy.special import softmax

from ..constants import LOGIT_SHIFT_SD, MOST_LOGIT_WEIGHTS
from ..models.discrete.cells import Cells
from ..models.discrete.departures import SHIFT_SDS
from ..models.discrete.logit import SHARED, Logit, optimum
from .design import Design


@dataclass(frozen=True)
class Regression:
    weights: np.ndarray  # (features, outputs)
    covariance: np.ndarray  # of the flattened weights
    freedom: float
    intercepts: np.ndarray  # (domains, 1), or (domains, levels) of logits
    responses: np.ndarray  # (domains, outputs, outputs): as `Slopes.response`


def regress(design: Design) -> Regression:
    return _linear(design) if design.scores is None else _logistic(design, design.scores)


def _linear(design: Design) -> Regression:
    """Least squares. The covariance is MacKinnon and White's HC2, since noise may differ between rows."""
    centred, child = design.centred, design.within(design.child)
    weights = design.inverse @ (centred @ child)
    residuals = (child - weights @ centred) / np.sqrt(np.maximum(1 - design.leverages, 1e-6))
    influence = design.inverse @ (centred * residuals)
    intercepts = design.means(design.child) - weights @ design.means(design.features)
    return Regression(
        weights[:, None],
        influence @ influence.T * design.inflation,
        float(np.rint(len(child) - design.leverages.sum())),
        intercepts[:, None],
        np.ones((len(intercepts), 1, 1)),
    )


def _logistic(design: Design, scores: np.ndarray) -> Regression:
    """With a random shift for each domain, since free ones would inflate the weights in small domains.

    The shifts may follow the domains' means of the features (Mundlak), so a shared driver does no harm.
    """
    (levels, outputs), (width, rows), domains = scores.shape, design.features.shape, len(design.counts)
    if width * outputs > MOST_LOGIT_WEIGHTS:
        unknown = np.full((width * outputs,) * 2, np.nan)
        responses = np.full((domains, outputs, outputs), np.nan)
        weights = np.full((width, outputs), np.nan)
        return Regression(weights, unknown, 0, np.full((domains, levels), np.nan), responses)
    place = design.by_row(np.arange(domains))
    order = np.lexsort((*design.centred, place))  # equal rows share a cell
    first = np.diff(np.vstack([design.centred, place])[:, order], prepend=np.inf).any(axis=0)
    counts = np.bincount(
        (np.cumsum(first) - 1) * levels + design.child[order], minlength=first.sum() * levels
    )
    cells = Cells(counts.reshape(-1, levels) * 1.0, place[order[first]], order[first], None)
    means = design.means(design.features)
    between = (means - means.mean(axis=1, keepdims=True))[: width * (domains > 1)]
    logit = Logit(cells, np.vstack([design.centred[:, cells.rows], between[:, cells.domains]]).T, scores)

    used, candidates = np.ones(domains), np.append(SHARED, SHIFT_SDS**-2)[:, None] * np.ones(domains)
    point = logit.fit(np.full(domains, LOGIT_SHIFT_SD**-2), used)
    precisions = candidates[optimum(point, candidates).marginal.argmax()]
    top = optimum(logit.fit(precisions, used, point), precisions[None])
    shared, own = top.shared[0], slice(levels - 1, levels - 1 + width * outputs)
    weights, contextual = shared[own].reshape(width, outputs), shared[own.stop :].reshape(-1, outputs)
    intercepts = logit.contrasts @ shared[: levels - 1] + (top.own[0] + between.T @ contextual) @ scores.T

    shares = softmax(intercepts[cells.domains] + logit.terms[:, :width] @ weights @ scores.T, axis=1)
    expected, totals = shares @ scores, cells.counts.sum(axis=1, keepdims=True)
    squares = np.einsum("kl,lm,ln->kmn", cells.by_domain(shares * totals), scores, scores)
    squares -= cells.by_domain((expected * totals)[:, :, None] * expected[:, None])
    return Regression(
        weights,
        top.covariance[0][own, own] * design.inflation,
        rows - width - 1,
        intercepts - means.T @ weights @ scores.T,
        squares / design.counts[:, None, None],  # the derivative of a mean score is the scores' covariance
    )
