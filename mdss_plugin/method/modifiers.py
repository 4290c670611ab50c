"""Effect modification: two causes that act through their product, which additive mechanisms cannot see."""

from dataclasses import replace
from typing import NamedTuple

import numpy as np

from ..answers.effects.design import Design, lines_of
from ..answers.effects.regression import FREE, Regression
from ..answers.effects.sample import Sample
from ..constants import JITTER, MOST_LOGIT_LEVELS
from ..data.dataset import Dataset
from ..data.samples import sample_of
from ..graphs import Parents, is_acyclic, parents_of
from ..regression import solve_normal_equations
from ..scores.costs import edge_cost, least_gain, strengths_of
from ..scores.fits import fit_family
from .directions import Oriented
from .study import Study

#: Products that are screened against every variable. More would cost more than the search.
MOST_PRODUCTS = 5_000
#: Candidates that get a full fit, the clearest first.
MOST_TESTS = 8


class Modifier(NamedTuple):
    """The effect of `cause` on `child` differs with `by`."""

    child: int
    cause: int
    by: int
    strength: float  # the product's partial correlation


def with_modifiers(graph: Oriented, study: Study) -> tuple[Oriented, list[Modifier]]:
    """Find the products of two variables, one of them discrete, that act on a third, and add their edges.

    Returns the new graph and the products. A product's gain in log likelihood must exceed both an edge's
    cost, raised for the number of products, and twice the gain of a partial correlation of `min_strength`.
    Its partial correlation must exceed that of any settled arrow that it reverses. At most `MOST_TESTS` sets
    of three variables are tested, each with its likeliest child only.
    """
    dataset = sample_of(study.dataset)
    if dataset.size < 3 or not dataset.discrete.any():
        return graph, []
    rows = dataset.rows / dataset.inflation.covariance
    products_tried = dataset.discrete.sum() * (dataset.size - 1)
    cost = edge_cost(rows, dataset.size, study.options, margin=np.log(products_tried))
    needed = max(cost, 2 * least_gain(rows, study.options))
    found: list[Modifier] = []
    tested: set[frozenset[int]] = set()
    for child, first, second in _candidates(dataset, graph.dag, cost / rows):
        if len(tested) == MOST_TESTS:
            break
        triple = frozenset((child, first, second))
        joined = None if triple in tested else _joined(graph, study, child, (first, second))
        if joined is None or not all(joined.dag[[each.cause, each.by], each.child].all() for each in found):
            continue  # it was tested, or would turn an edge of a clearer product
        tested.add(triple)
        gain = _gain(dataset, child, parents_of(joined.dag, child), (first, second))
        strength = float(strengths_of(np.array(gain), rows))
        if gain > needed and strength > _strongest_turned(graph, joined, study):
            # The one that had no edge is news, so it is named as the cause.
            skeleton = graph.dag | graph.dag.T
            cause, by = sorted((first, second), key=lambda v: (skeleton[v, child], not dataset.discrete[v]))
            found.append(Modifier(child, cause, by, strength))
            graph = joined
    return graph, found


def _candidates(dataset: Dataset, dag: np.ndarray, least: float) -> list[tuple[int, int, int]]:
    """The triples (child, first, second) whose interaction may gain over `least` nats per row, best first.

    The gain is estimated as ``r^2 / 2``, for the correlation r of the child's linear residual with a product
    of two `_terms`, one of them discrete. About `MOST_PRODUCTS` are tried, and no nominal child. The ranking
    is by r^2, doubled for a numeric child, and times 4 if both variables are its parents in `dag` already.
    """
    terms, owners = _terms(dataset)
    residuals = dataset.within(dataset.values)
    for child in range(dataset.size):
        given = terms[dag[owners, child]]
        residuals[child] -= solve_normal_equations(given @ given.T, given @ residuals[child]) @ given
    residuals /= np.linalg.norm(residuals, axis=1, keepdims=True) + JITTER
    residuals[[dataset.column(v).kind == "nominal" for v in range(dataset.size)]] = 0

    best: dict[tuple[int, int, int], float] = {}
    discrete_terms = np.flatnonzero(dataset.discrete[owners])
    for term in discrete_terms[: max(MOST_PRODUCTS // len(terms), 1)]:
        products = terms * terms[term]
        products -= products.mean(axis=1, keepdims=True)
        squares = (residuals @ products.T / (np.linalg.norm(products, axis=1) + JITTER)) ** 2
        for child, other in np.argwhere(squares / 2 > least).tolist():
            first, second = sorted(owners[[term, other]].tolist())
            if len({child, first, second}) == 3:
                clarity = squares[child, other]
                clarity *= 1 if dataset.discrete[child] else 2
                clarity *= 4 if dag[[first, second], child].all() else 1
                best[child, first, second] = max(best.get((child, first, second), 0), clarity)
    return sorted(best, key=lambda triple: -best[triple])


def _terms(dataset: Dataset) -> tuple[np.ndarray, np.ndarray]:
    """Each variable, or each indicator of a nominal one, centred within domains: (terms, rows).

    The second array (terms,) has the variable to which each belongs.
    """
    terms, owners = [], []
    for variable in range(dataset.size):
        column = dataset.column(variable)
        own = dataset.values[[variable]]
        if column.kind == "nominal":
            levels = np.arange(min(len(column.levels), MOST_LOGIT_LEVELS))
            own = (dataset.unscaled(variable) == levels[:, None]).astype(float)
        terms.append(dataset.within(own))
        owners += [variable] * len(own)
    return np.vstack(terms), np.array(owners)


def _joined(graph: Oriented, study: Study, child: int, causes: tuple[int, int]) -> Oriented | None:
    """`graph` with both `causes` as parents of `child`, or None if the constraints or a cycle forbid that.

    A new or reversed arrow has probability 0.5 and no reason, or 1 if the user has forbidden its reverse.
    """
    dag, probability, basis = graph.dag.copy(), graph.probability.copy(), graph.basis.copy()
    allowed = study.constraints.allowed
    for cause in causes:
        if dag[cause, child]:
            continue
        if not allowed[cause, child]:
            return None
        dag[cause, child], dag[child, cause] = True, False
        probability[cause, child] = 0.5 if allowed[child, cause] else 1.0
        probability[child, cause] = 1 - probability[cause, child]
        basis[child, cause] = ""
        basis[cause, child] = "" if allowed[child, cause] else "knowledge"
    if not is_acyclic(dag) or dag[:, child].sum() > study.constraints.max_parents:
        return None
    return replace(graph, dag=dag, probability=probability, basis=basis)


def _strongest_turned(graph: Oriented, joined: Oriented, study: Study) -> float:
    """The largest partial correlation among the settled arrows of `graph` that `joined` lacks, or else 0."""
    strongest = 0.0
    for cause, child in np.argwhere(graph.dag & ~graph.open & ~joined.dag).tolist():
        parents = parents_of(graph.dag, child)
        strongest = max(strongest, fit_family(study.model, child, parents).strengths[parents.index(cause)])
    return strongest


def _gain(dataset: Dataset, child: int, parents: Parents, pair: tuple[int, int]) -> float:
    """The log likelihood that the product of `pair` adds to an additive regression of `child` on `parents`.

    It is approximated by ``n / 2 log(1 + W / m)``, less BIC's penalty for each of the product's coefficients
    beyond one, for m complete and n effective rows. W is Wald's statistic with a sandwich variance. It is 0
    for a constant child, and for a product with no coefficient or more than `MOST_LOGIT_LEVELS`.
    """
    measured = dataset.observed([*parents, child])
    outcome = dataset.counts_of(child) if dataset.counted[child] else dataset.unscaled(child)
    if measured.sum() < 2 or not np.ptp(outcome[measured]):
        return 0.0
    columns = {v: replace(dataset.column(v), power=1.0, offset=0.0) for v in parents}
    values = {v: dataset.unscaled(v) for v in parents}
    sample = Sample(columns, values, dataset.domain_of_row, np.ones(dataset.rows)).take(measured)
    first, second = lines_of(sample, [pair[0]]), lines_of(sample, [pair[1]])
    products = (first - first.mean(axis=0))[:, :, None] * (second - second.mean(axis=0))[:, None]
    products = products.reshape(len(sample), -1)
    count = products.shape[1]
    if not 0 < count <= MOST_LOGIT_LEVELS:
        return 0.0

    link = {"binary": "logit", "count": "log"}.get(dataset.column(child).kind, "identity")
    design = Design(sample, None, parents, link, products=False)
    blocks = np.append(np.full(count, FREE), design.blocks)
    fit = Regression(np.hstack([products, design.matrix]), blocks, outcome[measured], sample, link)
    nothing = np.zeros(sample.groups.max() + 1), np.zeros(len(sample))
    influence = np.array([fit.statistic(0, axis, *nothing).influence for axis in np.eye(count, len(blocks))])
    coefficients = fit.coefficients[:count]
    wald = coefficients @ solve_normal_equations(influence @ influence.T, coefficients)
    rows = len(sample) / dataset.inflation.covariance
    return float(rows / 2 * np.log1p(wald / len(sample)) - (count - 1) * np.log(rows) / 2)
