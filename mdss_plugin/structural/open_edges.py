"""What an effect would be if open edges pointed the other way.

Only the cause's parents matter, since adjusting for them gives the effect (IDA: Maathuis, Kalisch and
Buehlmann, Annals of Statistics 37, 2009). The regressions run on simulated rows, so they need no data.
"""

from collections.abc import Iterator
from itertools import combinations, compress

import networkx as nx
import numpy as np

from ..constants import JITTER, MOST_PARENT_SETS
from ..data.time.timeline import centred
from .effect import Interval, Question
from .model import Population, StructuralModel
from .pooling import margin


def open_neighbours(model: StructuralModel, cause: int) -> list[int]:
    edges = [*model.graph.in_edges(cause, "term"), *model.graph.out_edges(cause, "term")]
    return sorted(tail + head - cause for tail, head, term in edges if not term.settled)


def rival_effects(
    model: StructuralModel, question: Question, population: Population, best: Interval, fits: bool
) -> list[Interval]:
    """Unless the model `fits`, its missing edges rule out no collider, and any open edge may turn."""
    cause, outcome, graph = question.cause, question.outcome, model.graph
    settled = nx.subgraph_view(graph, filter_edge=lambda tail, head: graph.edges[tail, head]["term"].settled)
    if nx.has_path(settled, outcome, cause):
        return []
    rivals = [] if fits or nx.has_path(settled, cause, outcome) else [Interval(0.0, 0.0)]
    if not (neighbours := open_neighbours(model, cause)):
        return rivals
    own = frozenset(graph.pred[cause]).intersection(neighbours)
    fixed = [v for v in population.values if v in settled.pred[cause] or model.variables[v].in_context]
    regression = _Adjusted(model, question, population, fixed, neighbours)
    # Where the best graph has a path, only the difference from it is taken from a straight line.
    offset = best.estimate - regression(own).estimate if outcome not in own and best.margin else 0.0
    above = {v: nx.ancestors(settled, v) for v in neighbours}
    for parents in _subsets(neighbours):
        joined = all(graph.has_edge(a, b) or graph.has_edge(b, a) for a, b in combinations(parents, 2))
        cyclic = any(above[v] & {cause, *neighbours} - parents for v in parents)
        if parents == own or cyclic or (fits and not joined and not parents <= own):
            continue
        if any(outcome in {v, *above[v]} for v in parents):
            rivals.append(Interval(0.0, 0.0))
        else:
            found = regression(parents)
            rivals.append(found._replace(estimate=found.estimate + offset))
    return rivals


def _subsets(items: list[int]) -> Iterator[frozenset[int]]:
    """All of them or, where they are too many, the extreme ones and a random choice."""
    if 2 ** len(items) <= MOST_PARENT_SETS:
        marks = np.arange(2 ** len(items))[:, None] >> np.arange(len(items)) & 1
    else:
        rng, few = np.random.default_rng(0), np.eye(len(items) + 1, len(items), dtype=bool)
        marks = np.vstack(
            [few, ~few, rng.random((MOST_PARENT_SETS, len(items))) < rng.random((MOST_PARENT_SETS, 1))]
        )
    return (frozenset(compress(items, row)) for row in marks)


class _Adjusted:
    """The outcome's regression within domains on the cause, on `fixed`, and on some of `optional`."""

    def __init__(
        self,
        model: StructuralModel,
        question: Question,
        population: Population,
        fixed: list[int],
        optional: list[int],
    ) -> None:
        def features(variable: int, values: np.ndarray) -> np.ndarray:
            return model.variables[variable].features(values, variable in curved)

        curved = {term.variable for _, _, term in model.graph.edges(data="term") if term.curved}
        members, self._always = [question.cause, *fixed, *optional], [question.cause, *fixed]
        parts = [features(member, population.values[member]) for member in members]
        self._owners = np.repeat(members, [len(part) for part in parts])
        before, after, distance = question.step(model, population)
        self._contrast = (features(question.cause, after) - features(question.cause, before)).mean(
            axis=1
        ) / distance

        mechanism, own = model.mechanisms[question.outcome], population.domain is not None
        outcome = mechanism.variable.own_units(population.values[question.outcome])
        if (
            mechanism.variable.column.is_discrete and not question.values
        ):  # a mean moves by its variance per log odds
            weights = mechanism.weights(population.domain).values
            signal = mechanism.signal(mechanism.features(population.values, len(outcome)), weights)
            self._contrast /= (outcome - mechanism.predict(signal, population.domains, own)).var()
        columns = centred(np.vstack([*parts, outcome]), population.domains)
        self._covariance = columns @ columns.T / len(outcome)
        self._rows = model.rows[population.domain] if own else model.rows.sum()

    def __call__(self, parents: frozenset[int]) -> Interval:
        used, count = np.flatnonzero(np.isin(self._owners, [*self._always, *parents])), len(self._contrast)
        inverse = np.linalg.inv(self._covariance[np.ix_(used, used)] + JITTER * np.eye(len(used)))
        weights = inverse @ self._covariance[used, -1]
        noise, freedom = (
            self._covariance[-1, -1] - weights @ self._covariance[used, -1],
            max(self._rows - len(used), 1),
        )
        variance = noise / freedom * self._contrast @ inverse[:count, :count] @ self._contrast
        return Interval(float(self._contrast @ weights[:count]), float(margin(variance, freedom)))
