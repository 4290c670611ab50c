"""Which weights are shrunk: those of weak parents, and the effects of many levels."""

from collections.abc import Callable
from dataclasses import replace
from typing import NamedTuple

import numpy as np

from ...constants import JITTER, MOST_LOGIT_LEVELS, WEAK_WEIGHT_SD
from .design import Design
from .pooling import Coefficients


class Prior(NamedTuple):
    """The weights are ``mixing u``, where the u are independent normals."""

    sds: np.ndarray  # (features,): of u, in noise sds. Infinite ones are not shrunk
    mixing: np.ndarray | None = None

    def fit(self, fit: Callable[[Design, np.ndarray], Coefficients], design: Design) -> Coefficients:
        if self.mixing is None:
            return fit(design, self.sds)
        values, covariance, df = fit(replace(design, features=self.mixing.T @ design.features), self.sds)
        mixing = np.kron(self.mixing, np.eye(len(design.offset)))
        return Coefficients(mixing @ values, mixing @ covariance @ mixing.T, df)


def prior_on(design: Design, owners: np.ndarray, weak: list[bool], weak_sd: float, copies: int) -> Prior:
    """Many levels are drawn from one normal law, whose variance comes from their F ratio.

    Their contrasts with the first then have the covariance ``I + 1 1'``, of which `mixing` is the root.
    """
    sds, mixing = np.where(weak, weak_sd, np.inf)[owners], np.eye(len(owners))
    many, rows = np.flatnonzero(np.bincount(owners) >= MOST_LOGIT_LEVELS), len(design.child) / copies
    for own in owners == many[:, None]:
        features, child, count = design.within(design.features), design.within(design.child), own.sum()
        ratio = (
            (squares(features[~own], child) / squares(features, child) - 1) * max(rows - len(own), 1) / count
        )
        spread = np.sqrt(max(ratio - 1, 0) * (count + 1) / rows)
        sds[own] = np.minimum(sds[own], max(spread, WEAK_WEIGHT_SD))
        mixing[np.ix_(own, own)] += (np.sqrt(count + 1) - 1) / count
    return Prior(sds, mixing if len(many) else None)


def squares(features: np.ndarray, outcome: np.ndarray) -> float:
    """The residual sum of squares of a regression on `features` (features, rows)."""
    gram, crossed = features @ features.T + JITTER * len(outcome) * np.eye(len(features)), features @ outcome
    return max(outcome @ outcome - crossed @ np.linalg.solve(gram, crossed), JITTER)
