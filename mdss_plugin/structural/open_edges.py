"""What an effect would be if open edges pointed the other way.

Only the cause's parents matter, since adjusting for them gives the effect (IDA: Maathuis, Kalisch and
Buehlmann, Annals of Statistics 37, 2009). The regressions run on simulated rows, so they need no data.
"""

from collections.abc import Iterator
from itertools import combinations, compress

import networkx as nx
import numpy as np

from ..constants import JITTER, MOST_PARENT_SETS, ROWS_PER_DRAW
from ..data.time.timeline import centred
from .effect import Interval, Question
from .laws import Law, Values
from .model import StructuralModel
from .pooling import margin
from .rival_orders import Rivals
from .simulation import Simulation


def open_neighbours(model: StructuralModel, cause: int) -> list[int]:
    edges = [*model.graph.in_edges(cause, "term"), *model.graph.out_edges(cause, "term")]
    return sorted(tail + head - cause for tail, head, term in edges if not term.settled)


def rival_effects(model: StructuralModel, question: Question, best: Interval, fits: bool) -> list[Interval]:
    """Unless the model `fits`, its missing edges rule out no collider, and any open edge may turn."""
    if question.lag:
        return _later(model, question, best, fits)
    cause, outcome, graph = question.cause, question.outcome, model.graph
    settled = nx.subgraph_view(graph, filter_edge=lambda tail, head: graph.edges[tail, head]["term"].settled)
    if nx.has_path(settled, outcome, cause):
        return []
    rivals = [] if fits or nx.has_path(settled, cause, outcome) else [Interval(0.0, 0.0)]
    if not (neighbours := open_neighbours(model, cause)):
        return rivals
    own = frozenset(graph.pred[cause]).intersection(neighbours)
    simulation = question.simulation(model, *neighbours)
    fixed = [
        v
        for v in simulation.laws
        if v in settled.pred[cause] or (model.variables[v].in_context and model.twins.get(v) != cause)
    ]
    regression = _Adjusted(model, question, simulation, fixed, neighbours)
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


def unconfounded_effect(model: StructuralModel, question: Question) -> Interval:
    """What it would be if the cause shared no hidden cause with any other variable."""
    parents = [v for v in model.graph.pred[question.cause] if v not in model.twins and v != question.outcome]
    return _Adjusted(model, question, question.simulation(model), parents, [])(frozenset())


def _later(model: StructuralModel, question: Question, best: Interval, fits: bool) -> list[Interval]:
    """Over several steps the other variables' parents matter too, so whole orders are tried."""
    cause, outcome = question.cause, question.outcome
    if not (rivals := Rivals(model, [cause, outcome], fits)).open_edges:
        return []
    rivals.simulate([question.domain])
    simulation, held = question.simulation(model).affordable(ROWS_PER_DRAW, 1), rivals.owners == cause
    values, law = simulation.run(), simulation.laws[outcome]
    *arms, distance = question.step(model, values[cause][0, 0])
    before, after = (model.variables[cause].features(arm, False).mean(axis=1) for arm in arms)
    inputs = np.zeros(len(held))
    inputs[held] = (after - before) / distance * rivals.units[outcome] / _per_log_odds(question, law, values)
    changes = rivals.changes(lambda lines: lines.response(inputs, question.lag, held, lasting=False))
    return [
        best._replace(estimate=best.estimate + change)
        for change in changes[:, rivals.owners == outcome][:, 0].tolist()
    ]


def _per_log_odds(question: Question, law: Law, values: Values) -> float:
    """Where the effect is in log odds, how far one of them moves the outcome's mean: by its variance."""
    if question.values or not (variable := law.mechanism.variable).column.is_discrete:
        return 1.0
    return float((variable.own_units(values[question.outcome]) - law.mean(values)).var())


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
        simulation: Simulation,
        fixed: list[int],
        optional: list[int],
    ) -> None:
        def features(variable: int, values: np.ndarray) -> np.ndarray:
            return model.variables[variable].features(values, variable in curved)

        values, law = simulation.run(), simulation.laws[question.outcome]
        curved = {term.variable for _, _, term in model.graph.edges(data="term") if term.curved}
        members, self._always = [question.cause, *fixed, *optional], [question.cause, *fixed]
        parts = [features(member, values[member][0, 0]) for member in members]
        self._owners = np.repeat(members, [len(part) for part in parts])
        before, after, distance = question.step(model, values[question.cause][0, 0])
        self._contrast = (features(question.cause, after) - features(question.cause, before)).mean(
            axis=1
        ) / distance

        outcome = law.mechanism.variable.own_units(values[question.outcome][0, 0])
        self._contrast /= _per_log_odds(question, law, values)
        columns = centred(np.vstack([*parts, outcome]), np.broadcast_to(law.places[0], len(outcome)))
        self._covariance = columns @ columns.T / len(outcome)
        self._rows = model.rows.sum() if question.domain is None else model.rows[question.domain]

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
