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

#: A factor must act on so many variables. Any three fit one factor exactly.
LEAST_FACTOR_REACH = 4
#: The partial correlation from which a variable counts towards those: twice the default `min_strength`.
LEAST_LOADING = 0.2
#: More could not be told from a dense graph, and each costs several searches.
MOST_FACTORS = 5
#: Of a search and a fit of the loadings in turn. Each costs a search.
MOST_ROUNDS = 6
#: In nats. A round that gains less is far below the cost of one edge, so the graph has settled.
LEAST_ROUND_GAIN = 1


def with_factors(study: Study) -> Study:
    """`study` with one posterior draw of each latent factor found as a further parent of every variable.

    The factors are fitted to the pooled within-domain covariance of the "features": each variable's column,
    followed by its levels' contrasts if it has any. Missing cells have the mean of their imputations. The new
    `HiddenModel` gets the draw (factors, rows), the loadings (variables, factors) of each variable's first
    feature, and a quick linear Gaussian score (a "sketch") with the factors partialled out. If no factor is
    found, both arrays are empty, and the sketch is that of the present model.
    """
    dataset = study.dataset
    moments = Moments(dataset, splines=False)
    sketch = SketchScore.of(moments, study.options)
    sketch = sketch.on(sketch.scatter)  # this scores the pooled scatter alone, as the factor model does
    factors = _best_factors(study, sketch)
    if factors is None:
        values = np.zeros((0, dataset.rows))
        loadings = np.zeros((dataset.size, 0))
        given_factors = study.model.score.sketch
    else:
        imputed = np.mean(list(imputations(dataset)), axis=0)  # (variables, rows)
        features = [moments.features_of(v, moments.level_counts[v], imputed[v]) for v in range(dataset.size)]
        values = factors.drawn(dataset, np.vstack(features), study.options.seed)
        loadings = factors.loadings[_first_features(sketch)]  # `factors.loadings` is (features, factors)
        given_factors = _with_factors_partialled_out(factors, sketch)
    return replace(study, model=HiddenModel.around(study.model, values, loadings, given_factors))


def _best_factors(study: Study, sketch: SketchScore) -> Factors | None:
    """The fit with 1, 2, ... factors, up to the last that improves the BIC, or None if one factor does not.

    `sketch` is the BIC of a linear Gaussian graph, higher being better, and the graph is searched anew for
    each number of factors. Each factor must also have a partial correlation over `LEAST_LOADING` with at
    least `LEAST_FACTOR_REACH` variables, or the count stops. At most `MOST_FACTORS` are tried, and at most
    one for every `LEAST_FACTOR_REACH` variables.
    """
    problem = replace(study.problem(sketch), options=replace(study.options, progress=False))
    best_score = sketch.total(_best_dag(problem))  # with no factor
    best = None
    for count in range(1, min(MOST_FACTORS, sketch.size // LEAST_FACTOR_REACH) + 1):
        score, factors = _bic_and_fit_with_graph(problem, sketch, count)
        # `factors.strengths` has a row for each column or level contrast. A variable's rows are consecutive,
        # and it gets the largest of their absolute partial correlations.
        strengths = np.maximum.reduceat(factors.strengths, _first_features(sketch))  # (variables, factors)
        reach = (strengths > LEAST_LOADING).sum(axis=0)  # (factors,)
        if score <= best_score or reach.min() < LEAST_FACTOR_REACH:
            break
        best_score = score
        best = factors
    return best


def _bic_and_fit_with_graph(problem: Problem, sketch: SketchScore, count: int) -> tuple[float, Factors]:
    """Alternate a search for the graph given `count` factors with a fit of the factors given the graph.

    `sketch` is the linear Gaussian BIC. Its `scatter` is (features, features), where a variable has `widths`
    consecutive features: its column and any contrasts of its levels.

    Returns (score, fit) of the last round that gained `LEAST_ROUND_GAIN`, within `MOST_ROUNDS`. The score is
    the log likelihood, less the penalties of the edges and BIC's penalty for the free loadings: all but the
    ``count (count - 1) / 2`` that rotation fixes.
    """
    rows = sketch.rows
    covariance = sketch.scatter / rows
    variable_of = np.repeat(np.arange(sketch.size), sketch.widths)  # (features,)
    within_variables = np.triu(variable_of[:, None] == variable_of, 1)  # its contrasts are not independent
    free_loadings = len(variable_of) * count - count * (count - 1) / 2
    loadings_cost = problem.options.penalty * weight_cost(rows) * free_loadings  # log(rows) / 2 for each
    best_score = -np.inf
    best = Factors.start(covariance, count, rows)
    for _ in range(MOST_ROUNDS):
        # (variables, variables), at [parent, child].
        dag = _best_dag(replace(problem, score=_with_factors_partialled_out(best, sketch)))
        factors = best.fitted(covariance, dag[np.ix_(variable_of, variable_of)] | within_variables, rows)
        # `likelihood` is the log likelihood per row. `edge_costs` is at [child, parent], hence the transpose.
        score = rows * factors.likelihood(covariance) - sketch.edge_costs.T[dag].sum() - loadings_cost
        if score < best_score + LEAST_ROUND_GAIN:
            break
        best_score = score
        best = factors
    return best_score, best


def _best_dag(problem: Problem) -> np.ndarray:
    return plugins.load("searchers", "boss", "search")().search(problem)


def _with_factors_partialled_out(factors: Factors, sketch: SketchScore) -> SketchScore:
    """The linear Gaussian score `sketch`, on the scatter matrix from which `factors` are partialled out."""
    return sketch.on(factors.partial_covariance(sketch.scatter / sketch.rows) * sketch.rows)


def _first_features(sketch: SketchScore) -> np.ndarray:
    """(variables,): each variable's first row in the scatter matrix. Its levels' contrasts follow that."""
    return np.cumsum(sketch.widths) - sketch.widths
