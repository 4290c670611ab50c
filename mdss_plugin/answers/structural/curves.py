"""Points on a mechanism's fitted curves, domain by domain, so that it can be drawn without the data."""

import numpy as np

from ...constants import LEAST_HIDDEN_ROWS, LEAST_ROWS_TOGETHER, STORED_STEP
from .fitting import Fit
from .variable import coarsened

MOST_DOMAINS = 30  # more curves could not be told apart
MOST_LEVELS = 20  # of a nominal child: the commonest, each of which gets a panel
POINTS = 15  # enough for the six splines of a curve to look smooth
REACH = 2.0  # standard deviations to either side of a domain's mean, which hold most of its rows

#: variable, level, parent, domain, x and y, each with one entry per point
Points = tuple[np.ndarray, ...]


def curves_of(fit: Fit, places: list[int]) -> list[Points]:
    """Points for plotting the fitted child against parents, by domain: one set for each of `places`.

    `places` index the equation's terms, one for each parent. That parent runs over a grid in the data's
    units, while the other regressors, products included, stay at their means over all rows. A line asks for 2
    points, and a curve for `POINTS`. The list is empty if no domain has enough rows to be drawn.

    With no `places` there is one set, in which x is -1, 0 and 1, and the linear predictor lies x
    within-domain sds of the child from the domain's mean. A discrete or count child
    (`moves_in_steps`) has x = 0 only.
    """
    mechanism, data = fit.mechanism, fit.data
    domains = _domains_to_draw(fit.independent_rows)
    if not len(domains):
        return []
    weights = np.array([mechanism.weights(domain).values for domain in domains.tolist()])
    # (domains, features, outputs). Features are regressors, and only a nominal child has several outputs.
    weights = weights.reshape(len(domains), -1, mechanism.variable.outputs)
    if not places:
        steps = np.array([0.0] if fit.variable.moves_in_steps else [-1.0, 0, 1])
        sds = np.sqrt(data.means(data.within(data.child) ** 2))[domains, None]
        # (domains, steps, outputs), without intercepts. `feature_means` is (features, all domains).
        signal = data.feature_means.T[domains, None] @ weights + (sds * steps)[..., None]
        # "" stands for no parent's name.
        return [_fitted_points(fit, domains, "", np.tile(steps, (len(domains), 1)), signal)]

    # `data.features` is (features, rows).
    average = data.features.mean(axis=1)
    found = []
    for place in places:
        term = mechanism.terms[place]
        parent = fit.variables[term.variable]
        # A `power` other than 1 is a log or a root.
        is_transformed = term.logged or parent.column.power != 1 or fit.variable.column.power != 1
        is_straight = not (term.curved or is_transformed or fit.variable.moves_in_steps)
        # (domains, points), standardised.
        grid = _parent_grid(fit, place, 2 if is_straight else POINTS)[domains]
        features = np.tile(average, (*grid.shape, 1))  # (domains, points, features)
        # (the term's features, domains * points). `fit.owners` (features,) is each feature's term.
        own = term.features(fit.variables, grid.ravel())
        features[..., fit.owners == place] = own.T.reshape(*grid.shape, -1)
        found.append(
            _fitted_points(fit, domains, parent.column.name, parent.own_units(grid), features @ weights)
        )
    return found


def _domains_to_draw(rows: np.ndarray) -> np.ndarray:
    """The indices of the domains to plot: up to `MOST_DOMAINS`, evenly spaced among those with enough rows.

    `rows` (domains,) are their sizes. Enough is a third of the largest size, clipped to between
    `LEAST_HIDDEN_ROWS` and `LEAST_ROWS_TOGETHER`.
    """
    domains = np.flatnonzero(rows >= np.clip(rows.max() / 3, LEAST_HIDDEN_ROWS, LEAST_ROWS_TOGETHER))
    if len(domains) <= MOST_DOMAINS:
        return domains
    return domains[np.linspace(0, len(domains) - 1, MOST_DOMAINS).round().astype(int)]


def _parent_grid(fit: Fit, place: int, count: int) -> np.ndarray:
    """(domains, points): standardised values at which to plot the parent in the equation's term `place`.

    A discrete parent has each of its levels. Any other has `count` evenly spaced values, within `REACH` sds
    of the domain's mean and within its range there. The ends are rounded inwards, by up to `STORED_STEP`. If
    they then cross, all points lie at the lower end.
    """
    data = fit.data
    parent = fit.variables[fit.spec.terms[place].variable]
    if parent.column.is_discrete:
        return np.tile(parent.standardised(np.arange(len(parent.column.levels))), (len(data.counts), 1))
    # (rows,), standardised and grouped by domain. `data.counts` and `data.starts` (domains,) are each
    # domain's number of rows and first row, and `data.means` averages within each domain.
    values = fit.parents[place]
    means = data.means(values)
    reach = REACH * np.sqrt(np.maximum(data.means(values**2) - means**2, 0))
    low = np.maximum(means - reach, np.minimum.reduceat(values, data.starts))
    high = np.minimum(means + reach, np.maximum.reduceat(values, data.starts))
    # Rounded so that no row's value is saved, and inwards so that a transform stays defined. `coarsened`
    # moves a value by at most half a `STORED_STEP`.
    low, high = coarsened(low + STORED_STEP / 2), coarsened(high - STORED_STEP / 2)
    return np.linspace(low, np.maximum(low, high), count, axis=1)


def _fitted_points(fit: Fit, domains: np.ndarray, parent: str, x: np.ndarray, signal: np.ndarray) -> Points:
    """Flat columns (variable, level, parent, domain, x, y) of the fitted child at `x` (domains, points).

    `domains` are the indices of the plotted domains, and `parent` names the x axis. `signal` (domains,
    points, outputs) is the linear predictor without intercepts, with several outputs only for a nominal
    child. y is the child in the data's units, the probability of each of the first `MOST_LEVELS` nominal
    levels, or the mean code of ordered levels. The level is "" unless the child is nominal.
    """
    child, mechanism = fit.variable, fit.mechanism
    levels = [""]
    # `scores` is None unless the child is discrete. For ordered levels it is their codes, (levels, 1).
    if child.scores is None:
        # `intercepts` is (2, all domains, 1). Index 1 goes with each domain's own coefficients.
        y = child.expected(signal + mechanism.intercepts[1, domains, None])
    else:
        # Probabilities (levels, domains * points), and then (domains, points, levels).
        shares = mechanism.shares(signal.reshape(x.size, -1).T, domains.repeat(x.shape[1]))
        shares = shares.T.reshape(*x.shape, -1)
        if child.column.kind == "nominal":
            levels = list(child.column.levels[:MOST_LEVELS])
            y = shares[..., :MOST_LEVELS]
        else:
            y = shares @ child.scores
    labels = np.array(fit.dataset.labels, object)[domains]
    texts = [np.array(text, object) for text in (child.column.name, levels, parent)]
    # Each becomes (domains, points, 1 or levels).
    columns = np.broadcast_arrays(*texts, labels[:, None, None], x[..., None], y)
    return tuple(column.ravel() for column in columns)
