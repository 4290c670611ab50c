"""Points on a mechanism's fitted curves, domain by domain, so that it can be drawn without the data."""

import numpy as np
from scipy.special import softmax

from ..constants import LEAST_ROWS_TOGETHER
from .design import Term
from .family import FamilyFit, Recipe

MOST_DOMAINS = 30  # more curves could not be told apart
POINTS = 15
REACH = 2.0  # standard deviations to either side of a domain's mean

#: variable, level, parent, domain, x and y, each with one entry per point
Points = tuple[np.ndarray, ...]


def curves_of(fit: FamilyFit, parents: int) -> list[Points]:
    """Against each of the first `parents` terms, with the others at their means.

    Without parents, x is -1, 0 and 1, and y lies that many standard deviations from the domain's mean.
    """
    design, child = fit.design, Term(fit.dataset, fit.recipe.child)
    places, cut = _drawn(design.counts), fit.recipe.cut
    weights = np.array(
        [fit.mixing.T @ fit.own[p][1].weights if fit.own else fit.pooled.weights for p in places]
    )
    intercepts = np.array(
        [fit.own[p][1].intercepts[0] if fit.own else fit.pooled.intercepts[p] for p in places]
    )
    flat = FamilyFit(fit.dataset, Recipe(fit.recipe.child, {}, ~cut, False)) if cut.any() else None
    average, start, found = design.features.mean(axis=1), 0, []
    for term in fit.terms[:parents]:
        own = slice(start, start := start + term.owners.shape[1])
        straight = design.scores is None and not term.basis and term.column.power == child.column.power == 1
        grid = _grid(fit, term, design.features[own.start], 2 if straight else POINTS)[places]
        features = np.tile(average, (*grid.shape, 1))  # (domains, points, features)
        features[..., own] = term.features(grid.ravel()).T.reshape(*grid.shape, -1)
        x = term.column.in_own_units(term.unscaled(grid))
        found.append(_points(fit, places, term.column.name, x, features @ weights, intercepts))
        if flat:
            found.append(_level(flat, term.column.name, np.linspace(x.min(), x.max(), x.shape[1])))
    if not parents:
        steps = np.array([-1.0, 0, 1] if design.scores is None else [0.0])
        spreads = np.sqrt(design.means(design.within(design.child) ** 2))[places, None]
        signal = (average @ weights)[:, None] + (spreads * steps)[..., None]
        found.append(_points(fit, places, "", np.tile(steps, (len(places), 1)), signal, intercepts))
        found += [_level(flat, "", steps)] if flat else []
    return found


def _drawn(counts: np.ndarray) -> np.ndarray:
    """The places of the domains to draw: evenly spread, and none of a few rows beside far larger ones."""
    places = np.flatnonzero(counts >= min(LEAST_ROWS_TOGETHER, counts.max() / 3))
    return places[np.unique(np.linspace(0, len(places) - 1, MOST_DOMAINS).round().astype(int))]


def _level(flat: FamilyFit, parent: str, x: np.ndarray) -> Points:
    """Where the child is cut from its parents, or held constant."""
    places = _drawn(flat.design.counts)
    signal = np.zeros((len(places), len(x), flat.pooled.weights.shape[1]))
    return _points(flat, places, parent, np.tile(x, (len(places), 1)), signal, flat.pooled.intercepts[places])


def _grid(fit: FamilyFit, term: Term, column: np.ndarray, count: int) -> np.ndarray:
    """(domains, points) of standardised values: each level, or where most of a domain's rows lie."""
    design, dataset = fit.design, fit.dataset
    if term.column.is_discrete:
        codes = np.arange(len(term.column.levels)) - dataset.centres[term.variable]
        return np.tile(codes / dataset.scales[term.variable], (len(design.counts), 1))
    means = design.means(column)
    reach = REACH * np.sqrt(np.maximum(design.means(column**2) - means**2, 0))
    low = np.maximum(means - reach, np.minimum.reduceat(column, design.starts))
    high = np.minimum(means + reach, np.maximum.reduceat(column, design.starts))
    return np.linspace(low, high, count, axis=1)


def _points(
    fit: FamilyFit, places: np.ndarray, parent: str, x: np.ndarray, signal: np.ndarray, intercepts: np.ndarray
) -> Points:
    """`x` is (domains, points), and `signal` (domains, points, outputs) is the weighted sum of features."""
    child, scores = Term(fit.dataset, fit.recipe.child), fit.design.scores
    if scores is None:
        y, levels = child.column.in_own_units(child.unscaled(signal + intercepts[:, None])), [""]
    else:
        y, levels = softmax(signal @ scores.T + intercepts[:, None], axis=-1), list(child.column.levels)
        y, levels = (y, levels) if child.column.kind == "nominal" else (y @ scores, [""])
    labels = np.array([fit.dataset.labels[domain] for domain in fit.design.domains[places]], object)
    texts = [np.array(text, object) for text in (child.column.name, levels, parent)]
    columns = np.broadcast_arrays(*texts, labels[:, None, None], x[..., None], y)
    return tuple(column.ravel() for column in columns)
