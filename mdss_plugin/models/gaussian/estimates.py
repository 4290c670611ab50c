"""A changing mechanism's parameters in each domain, by least squares, with 95% intervals."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
from scipy.special import chdtri, stdtrit

from ...constants import INTERVAL_LEVEL
from ...graphs import Parents
from .moments import Moments
from .regressions import Regressions
from .terms import Terms

RIDGE = 1e-6  # only so that what the rows cannot determine is finite until it is marked


@dataclass(frozen=True)
class _ByDomain:
    """What a domain's rows cannot determine is NaN."""

    estimates: np.ndarray  # (domains, own columns)
    errors: np.ndarray  # their standard errors
    sd: np.ndarray  # (domains,): of the noise
    freedom: np.ndarray  # its degrees of freedom


def intervals_by_domain(
    moments: Moments, terms: Terms, regressions: Regressions, parents: Parents, kinds: Sequence[str]
) -> dict[str, np.ndarray]:
    """For each parameter of these `kinds`, an array (3, domains) in the data's own units."""
    dataset, child = moments.dataset, terms.children[0]
    own = [0] * ("mean" in kinds) + list(range(1, len(parents) + 1)) * ("weights" in kinds)
    fit = _least_squares(regressions.of_first(len(parents)), own, "noise" in kinds)
    margins = stdtrit(fit.freedom, INTERVAL_LEVEL)[:, None] * fit.errors
    scale, centre = dataset.scales[child], dataset.centres[child]
    levels = np.array([dataset.values[child, block.start] for block in dataset.blocks])

    described = dataset.column(child)
    unit = f" on {described.label}" * (described.power != 1)
    rows: dict[str, np.ndarray] = {}
    for position, column in enumerate(own):
        interval = fit.estimates[:, position] + margins[:, position] * np.array([[0], [-1], [1]])
        interval = np.where(dataset.knocked_out[child], levels * (column == 0), interval)
        if column == 0:
            typical = "mean" if described.power == 1 else "typical value"
            rows[typical + " at average parents" * bool(parents)] = described.in_own_units(
                centre + scale * interval
            )
            continue
        parent = parents[column - 1]
        name = dataset.column(parent).label
        if terms.spline_counts[0, column - 1]:
            rows[
                f"size of the {'effect of' if moments.level_counts[parent] else 'curve in'} {name}{unit}"
            ] = scale * interval
        else:
            rows[f"weight of {name}{unit}"] = scale / dataset.scales[parent] * interval
    if "noise" in kinds:
        spread = np.sqrt(fit.freedom / chdtri(fit.freedom, [[1 - INTERVAL_LEVEL], [INTERVAL_LEVEL]]))
        rows[f"noise sd{unit}"] = np.where(
            dataset.knocked_out[child], 0, scale * np.vstack([fit.sd, fit.sd * spread])
        )
    return rows


def _least_squares(regressions: Regressions, own: list[int], noise_changes: bool) -> _ByDomain:
    """Fit the `own` columns per domain and the rest jointly. Column 0 is the intercept."""
    counts, gram = regressions.counts[0], regressions.grams().transpose(2, 0, 1)
    rest = [column for column in range(gram.shape[1]) if column not in own]
    inverses = np.linalg.inv(gram[:, own][:, :, own] + RIDGE * np.eye(len(own)))
    loadings = inverses @ gram[:, own][:, :, rest]
    partial = gram[:, rest][:, :, rest] - gram[:, rest][:, :, own] @ loadings
    joint = np.linalg.inv(partial.sum(axis=0)[:-1, :-1] + RIDGE * np.eye(len(rest) - 1))
    contrast = np.append(-joint @ partial.sum(axis=0)[:-1, -1], 1)
    squares = np.maximum(partial @ contrast @ contrast, 0)
    freedom = np.maximum(counts - len(own), 0)
    if not noise_changes:
        squares = np.full_like(squares, squares.sum())
        freedom = np.full_like(freedom, freedom.sum() - len(joint))
    freedom = np.where(freedom >= 1, freedom, np.nan)
    variances = squares / freedom
    shared = joint @ np.tensordot(np.nan_to_num(variances), partial[:, :-1, :-1], 1) @ joint
    leverages = inverses.diagonal(axis1=1, axis2=2)
    errors = variances[:, None] * leverages + (loadings[..., :-1] @ shared * loadings[..., :-1]).sum(axis=-1)
    estimates = np.where(leverages * RIDGE < 1e-3, loadings @ contrast, np.nan)
    return _ByDomain(estimates, np.sqrt(np.maximum(errors, 0)), np.sqrt(variances), freedom)
