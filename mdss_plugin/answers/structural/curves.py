"""Points on a mechanism's fitted curves, domain by domain, so that it can be drawn without the data."""

import numpy as np

from ...constants import LEAST_HIDDEN_ROWS, LEAST_ROWS_TOGETHER, STORED_STEP
from .fitting import Fit
from .variable import coarsened

MOST_DOMAINS = 30  # more curves could not be told apart
MOST_LEVELS = 20  # of a nominal child: the commonest, each of which gets a panel
POINTS = 15
REACH = 2.0  # standard deviations to either side of a domain's mean

#: variable, level, parent, domain, x and y, each with one entry per point
Points = tuple[np.ndarray, ...]


def curves_of(fit: Fit, places: list[int]) -> list[Points]:
    """Against each of these terms, with the others at their means.

    Without any, x is -1, 0 and 1, and y lies that many standard deviations from the domain's mean.
    """
    mechanism, design, domains = fit.mechanism, fit.design, _drawn(fit.independent_rows)
    if not len(domains):
        return []
    weights = np.array([mechanism.weights(d).values.reshape(-1, mechanism.outputs) for d in domains.tolist()])
    if not places:
        steps = np.array([0.0] if fit.variable.moves_in_steps else [-1.0, 0, 1])
        spreads = np.sqrt(design.means(design.within(design.child) ** 2))[domains, None]
        signal = design.means(design.features).T[domains, None] @ weights + (spreads * steps)[..., None]
        return [_points(fit, domains, "", np.tile(steps, (len(domains), 1)), signal)]
    found = []
    for place in places:
        term = mechanism.terms[place]
        parent = fit.variables[term.variable]
        straight = (
            not (term.curved or term.logged or fit.variable.moves_in_steps)
            and parent.column.power == fit.variable.column.power == 1
        )
        grid = _grid(fit, place, 2 if straight else POINTS)[domains]
        features = np.tile(design.features.mean(axis=1), (*grid.shape, 1))  # (domains, points, features)
        features[..., fit.owners == place] = term.features(fit.variables, grid.ravel()).T.reshape(
            *grid.shape, -1
        )
        found.append(_points(fit, domains, parent.column.name, parent.own_units(grid), features @ weights))
    return found


def _drawn(counts: np.ndarray) -> np.ndarray:
    """The domains to draw: evenly spread, and none of a few rows beside far larger ones."""
    domains = np.flatnonzero(counts >= np.clip(counts.max() / 3, LEAST_HIDDEN_ROWS, LEAST_ROWS_TOGETHER))
    if not len(domains):
        return domains
    return domains[np.unique(np.linspace(0, len(domains) - 1, MOST_DOMAINS).round().astype(int))]


def _grid(fit: Fit, place: int, count: int) -> np.ndarray:
    """(domains, points) of standardised values: each level, or where most of a domain's rows lie."""
    design, parent, column = fit.design, fit.variables[fit.spec.terms[place].variable], fit.parents[place]
    if parent.column.is_discrete:
        return np.tile(parent.standardised(np.arange(len(parent.column.levels))), (len(design.counts), 1))
    means = design.means(column)
    reach = REACH * np.sqrt(np.maximum(design.means(column**2) - means**2, 0))
    low = np.maximum(means - reach, np.minimum.reduceat(column, design.starts))
    high = np.minimum(means + reach, np.maximum.reduceat(column, design.starts))
    # Inwards, so that a transform stays defined.
    low, high = coarsened(low + STORED_STEP / 2), coarsened(high - STORED_STEP / 2)
    return np.linspace(low, np.maximum(low, high), count, axis=1)


def _points(fit: Fit, domains: np.ndarray, parent: str, x: np.ndarray, signal: np.ndarray) -> Points:
    """`x` is (domains, points), and `signal` (domains, points, outputs)."""
    child, mechanism, levels = fit.variable, fit.mechanism, [""]
    if child.scores is None:
        y = child.expected(signal + mechanism.intercepts[1, domains, None])
    else:
        y = mechanism.shares(signal.reshape(x.size, -1).T, domains.repeat(x.shape[1])).T.reshape(*x.shape, -1)
        if child.column.kind == "nominal":
            y, levels = y[..., :MOST_LEVELS], list(child.column.levels[:MOST_LEVELS])
        else:
            y = y @ child.scores
    labels = np.array([fit.dataset.labels[domain] for domain in domains], object)
    texts = [np.array(text, object) for text in (child.column.name, levels, parent)]
    return tuple(
        column.ravel() for column in np.broadcast_arrays(*texts, labels[:, None, None], x[..., None], y)
    )
