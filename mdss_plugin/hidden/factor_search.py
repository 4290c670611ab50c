"""Find hidden factors, before the search."""

from dataclasses import replace

import numpy as np

from .. import plugins
from ..data.samples import imputations
from ..method.study import Study
from ..scores.costs import weight_cost
from ..scores.gaussian.moments import Moments
from ..scores.gaussian.sketch import SketchScore
from ..search.protocols import Problem
from .factors import Factors
from .model import HiddenModel

#: A factor must touch so many variables, each by this partial correlation. Any three fit one factor exactly.
LEAST_FACTOR_REACH, LEAST_LOADING = 4, 0.2
#: More could not be told from a dense graph, and each costs several searches.
MOST_FACTORS = 5

FACTOR_ROUNDS = 6


def with_factors(study: Study) -> Study:
    """Add one factor after another, while it pays BIC's price for its loadings and touches many variables."""
    dataset, options = study.dataset, study.options
    moments = Moments(dataset, splines=False)
    sketch, starts = (
        SketchScore.of(moments, options),
        np.cumsum(1 + moments.level_counts[:-1]) - 1 - moments.level_counts[:-1],
    )
    sketch = sketch.on(sketch.scatter)
    problem = replace(study.problem(sketch), options=replace(options, progress=False))
    best, kept = sketch.total(_search(problem)), None
    for count in range(1, min(MOST_FACTORS, dataset.size // LEAST_FACTOR_REACH) + 1):
        total, factors = _beside_a_graph(problem, sketch, count, best)
        touched = np.maximum.reduceat(factors.strengths, starts) > LEAST_LOADING
        if total <= best or touched.sum(axis=0).min() < LEAST_FACTOR_REACH:
            break
        best, kept = total, factors
    if kept is None:
        return replace(
            study,
            model=HiddenModel.around(
                study.model, dataset.values[:0], np.zeros((dataset.size, 0)), study.model.score.sketch
            ),
        )
    filled = np.mean(list(imputations(dataset)), axis=0)
    lines = np.vstack(
        [moments.features_of(v, moments.level_counts[v], filled[v]) for v in range(dataset.size)]
    )
    left = sketch.on(kept.left(sketch.scatter / sketch.rows) * sketch.rows)
    return replace(
        study,
        model=HiddenModel.around(
            study.model, kept.drawn(dataset, lines, options.seed), kept.loadings[starts], left
        ),
    )


def _search(problem: Problem) -> np.ndarray:
    return plugins.load("searchers", "boss", "search")().search(problem)


def _beside_a_graph(problem: Problem, sketch: SketchScore, count: int, rival: float) -> tuple[float, Factors]:
    """Fit the loadings given the graph, and let the host search given the factors, in turn."""
    covariance, rows, owners = (
        sketch.scatter / sketch.rows,
        sketch.rows,
        np.repeat(np.arange(sketch.size), sketch.widths),
    )
    own = np.triu(owners[:, None] == owners, 1)  # a variable's contrasts are not independent
    price = problem.options.penalty * weight_cost(rows) * (len(owners) * count - count * (count - 1) / 2)
    best, factors = -np.inf, Factors.start(covariance, count, rows)
    for turn in range(FACTOR_ROUNDS):
        dag = _search(replace(problem, score=sketch.on(factors.left(covariance) * rows)))
        fit = factors.fitted(covariance, dag[np.ix_(owners, owners)] | own, rows)
        total = rows * fit.likelihood(covariance) - sketch.prices.T[dag].sum() - price
        if total < best + 1:
            break
        hopeless = turn and total + 2 * (total - best) < rival
        best, factors = total, fit
        if hopeless:
            break
    return best, factors
