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
from ..graphs import is_acyclic, parents_of
from ..scores.costs import edge_cost, least_gain, strengths_of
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
    """Join to a variable each two, of which one has levels, whose product pays for an edge.

    A product ties three variables alike, so the child is the one that it explains best. New edges are open.
    """
    dataset, found = sample_of(study.dataset), list[Modifier]()
    if dataset.size < 3 or not dataset.discrete.any():
        return graph, found
    rows = dataset.rows / dataset.inflation.covariance
    tries = np.log(dataset.discrete.sum() * (dataset.size - 1))
    cost = edge_cost(rows, dataset.size, study.options, margin=tries)
    tested: set[frozenset[int]] = set()
    for child, first, second in _candidates(dataset, graph.dag, cost / rows):
        triple, joined = frozenset((child, first, second)), _joined(graph, study, child, (first, second))
        if joined is None or triple in tested or len(tested) == MOST_TESTS:
            continue
        if not all(joined.dag[[each.cause, each.by], each.child].all() for each in found):
            continue  # it would turn an edge of a clearer product
        tested.add(triple)
        gain = _gain(dataset, child, parents_of(joined.dag, child), (first, second))
        strength = float(strengths_of(np.array(gain), rows))
        if gain > max(cost, 2 * least_gain(rows, study.options)) and strength > _turned(graph, joined, study):
            # The one that had no edge is news, so it is named as the cause.
            skeleton = graph.dag | graph.dag.T
            cause, by = sorted((first, second), key=lambda v: (skeleton[v, child], not dataset.discrete[v]))
            found.append(Modifier(child, cause, by, strength))
            graph = joined
    return graph, found


def _candidates(dataset: Dataset, dag: np.ndarray, least: float) -> list[tuple[int, int, int]]:
    """(child, first, second), by the correlation of the child's residual with the product of two lines.

    `least` is the gain per row that it must promise.
    """
    within = dataset.within(dataset.values)
    lines, owners = [], []
    for variable in range(dataset.size):
        column = dataset.column(variable)
        levels = range(min(len(column.levels), MOST_LOGIT_LEVELS)) if column.kind == "nominal" else ()
        own = [dataset.within((dataset.unscaled(variable) == level) * 1.0) for level in levels]
        lines += own or [within[variable]]
        owners += [variable] * max(len(own), 1)
    table, owner = np.array(lines), np.array(owners)
    residuals = within.copy()
    for child in range(dataset.size):
        given = table[dag[owner, child]]
        residuals[child] -= np.linalg.lstsq(given @ given.T, given @ within[child], rcond=1e-9)[0] @ given
    residuals /= np.linalg.norm(residuals, axis=1, keepdims=True) + JITTER
    residuals[[dataset.column(v).kind == "nominal" for v in range(dataset.size)]] = 0

    best: dict[tuple[int, int, int], float] = {}
    discrete = np.flatnonzero(dataset.discrete[owner])
    for place in discrete[: max(MOST_PRODUCTS // len(table), 1)]:
        products = table * table[place]
        products -= products.mean(axis=1, keepdims=True)
        squares = (residuals @ products.T / (np.linalg.norm(products, axis=1) + JITTER)) ** 2
        for child, other in np.argwhere(squares / 2 > least).tolist():
            triple = child, *sorted((int(owner[place]), int(owner[other])))
            if len(set(triple)) == 3:
                # A number shows more of a product than levels can, so it is the likelier child.
                score = squares[child, other] * (1 if dataset.discrete[child] else 2)
                best[triple] = max(best.get(triple, 0), score)  # type: ignore[index, arg-type]
    # Where the graph has both edges already, that reading of the three goes first.
    return sorted(best, key=lambda triple: -best[triple] * (4 if dag[triple[1:], triple[0]].all() else 1))


def _joined(graph: Oriented, study: Study, child: int, causes: tuple[int, int]) -> Oriented | None:
    """With edges from both, or None where knowledge or a cycle rules that out."""
    dag, probability, basis = graph.dag.copy(), graph.probability.copy(), graph.basis.copy()
    allowed = study.constraints.allowed
    for cause in (cause for cause in causes if not dag[cause, child]):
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


def _turned(graph: Oriented, joined: Oriented, study: Study) -> float:
    """The strength of the settled arrows that are lost. They were settled as if there were no product."""
    lost = graph.dag & ~graph.open & ~joined.dag
    return max(
        (
            study.model.mechanisms(graph.dag)[b].strengths[graph.dag[:a, b].sum()]
            for a, b in np.argwhere(lost)
        ),
        default=0.0,
    )


def _gain(dataset: Dataset, child: int, parents: tuple[int, ...], pair: tuple[int, int]) -> float:
    """The log likelihood that the product adds to the parents' curves, less BIC's price of further levels.

    It comes from Wald's statistic with a sandwich variance, so that uneven noise gains nothing.
    """
    columns = {v: replace(dataset.column(v), power=1.0, offset=0.0) for v in parents}
    values = {v: dataset.unscaled(v) for v in parents}
    sample = Sample(columns, values, dataset.domain_of_row, np.ones(dataset.rows))
    measured = dataset.observed([*parents, child])
    outcome = dataset.counts_of(child) if dataset.counted[child] else dataset.unscaled(child)
    if measured.sum() < 2 or not np.ptp(outcome[measured]):
        return 0.0
    sample = sample.take(measured)
    link = (
        "logit" if dataset.column(child).kind == "binary" else "log" if dataset.counted[child] else "identity"
    )
    design = Design(sample, None, parents, link, products=False)
    first, second = (lines - lines.mean(axis=0) for lines in (lines_of(sample, [v]) for v in pair))
    products = (first[:, :, None] * second[:, None]).reshape(len(sample), -1)
    count = products.shape[1]
    if not 0 < count <= MOST_LOGIT_LEVELS:
        return 0.0
    blocks = np.append(np.full(count, FREE), design.blocks)
    fit = Regression(np.hstack([products, design.matrix]), blocks, outcome[measured], sample, link)
    nothing = np.zeros(sample.groups.max() + 1), np.zeros(len(sample))
    influence = np.array([fit.statistic(0, axis, *nothing).influence for axis in np.eye(count, len(blocks))])
    coefficients = fit.coefficients[:count]
    wald = coefficients @ np.linalg.pinv(influence @ influence.T, 1e-9) @ coefficients
    rows = len(sample) / dataset.inflation.covariance
    return float(rows / 2 * np.log1p(wald / len(sample)) - (count - 1) * np.log(rows) / 2)
