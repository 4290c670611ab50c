"""A changing mechanism's parameters in each domain, by least squares, with 95% intervals."""

import numpy as np
import pandas as pd
from scipy.special import chdtri, stdtrit

from .mechanism import Mechanism

RIDGE = 1e-6
LEVEL = 0.975


def table(mechanisms: list[Mechanism]) -> pd.DataFrame:
    """One row per variable, changing parameter and domain, in the data's own units."""
    keys, intervals = [], [np.empty((3, 0))]
    for mechanism in mechanisms:
        dataset = mechanism.score.moments.dataset
        variable = dataset.names[dataset.columns[mechanism.child]]
        for parameter, interval in _intervals(mechanism).items():
            keys += [(variable, parameter, label) for label in dataset.labels]
            intervals.append(interval)
    numbers = pd.DataFrame(np.hstack(intervals).T, columns=["estimate", "lower", "upper"])
    return pd.DataFrame(keys, columns=["variable", "parameter", "domain"]).join(numbers)


def _intervals(mechanism: Mechanism) -> dict[str, np.ndarray]:
    dataset, kinds = mechanism.score.moments.dataset, mechanism.likeliest_kinds
    own = [0] * kinds["mean"] + list(range(1, len(mechanism.parents) + 1)) * kinds["weights"]
    estimates, errors, sd, freedom = _least_squares(mechanism, own, kinds["noise"])
    margins = stdtrit(freedom, LEVEL)[:, None] * errors
    scale, centre = dataset.scales[mechanism.child], dataset.centres[mechanism.child]
    levels = np.array([dataset.values[mechanism.child, block.start] for block in dataset.blocks])

    rows: dict[str, np.ndarray] = {}
    for position, column in enumerate(own):
        interval = estimates[:, position] + margins[:, position] * np.array([[0], [-1], [1]])
        interval = np.where(mechanism.knocked_out, levels * (column == 0), interval)
        if column == 0:
            rows["mean at average parents" if mechanism.parents else "mean"] = centre + scale * interval
            continue
        parent = mechanism.parents[column - 1]
        name = dataset.names[dataset.columns[parent]]
        if mechanism.curved[column - 1]:
            rows[f"size of the curve in {name}"] = scale * interval
        else:
            rows[f"weight of {name}"] = scale / dataset.scales[parent] * interval
    if kinds["noise"]:
        spread = np.sqrt(freedom / chdtri(freedom, [[1 - LEVEL], [LEVEL]]))
        rows["noise sd"] = np.where(mechanism.knocked_out, 0, scale * np.vstack([sd, sd * spread]))
    return rows


def _least_squares(mechanism: Mechanism, own: list[int], noise_changes: bool) -> tuple[np.ndarray, ...]:
    """Fit the `own` columns per domain and the rest jointly.

    Returns, per domain, the own coefficients, their errors, the noise sd and its degrees of freedom.
    What a domain's rows cannot determine is NaN.
    """
    gram, counts = mechanism.gram[:, :, 0].transpose(2, 0, 1), mechanism.counts[0]
    rest = [column for column in range(len(mechanism.gram)) if column not in own]
    inverses = np.linalg.inv(gram[:, own][:, :, own] + RIDGE * np.eye(len(own)))
    loadings = inverses @ gram[:, own][:, :, rest]
    partial = gram[:, rest][:, :, rest] - gram[:, rest][:, :, own] @ loadings
    joint = np.linalg.inv(partial.sum(axis=0)[:-1, :-1] + RIDGE * np.eye(len(rest) - 1))
    contrast = np.append(-joint @ partial.sum(axis=0)[:-1, -1], 1)
    squares = np.maximum(partial @ contrast @ contrast, 0)
    freedom = np.maximum(counts - len(own), 0)
    if not noise_changes:
        squares, freedom = (
            np.full_like(squares, squares.sum()),
            np.full_like(freedom, freedom.sum() - len(joint)),
        )
    freedom = np.where(freedom >= 1, freedom, np.nan)
    variances = squares / freedom
    shared = joint @ np.tensordot(np.nan_to_num(variances), partial[:, :-1, :-1], 1) @ joint
    leverages = inverses.diagonal(axis1=1, axis2=2)
    errors = variances[:, None] * leverages + (loadings[..., :-1] @ shared * loadings[..., :-1]).sum(axis=-1)
    estimates = np.where(leverages * RIDGE < 1e-3, loadings @ contrast, np.nan)
    return estimates, np.sqrt(np.maximum(errors, 0)), np.sqrt(variances), freedom
