"""What other answers would be if open edges pointed the other way.

Straight lines are fitted to simulated rows, once for each causal order that the settled arrows allow. Only
the difference from the best order's lines is used, so that curves and levels keep their say in the answer.
"""

from collections import deque
from collections.abc import Callable, Iterable, Iterator
from typing import NamedTuple

import networkx as nx
import numpy as np
from scipy.linalg import solve_triangular

from ...constants import JITTER, ROWS_PER_DRAW
from ...groups import centred
from .contrast import Intervention
from .model import StructuralModel
from .simulation import Sampler

#: Causal orders that are tried for the range of other answers. Each costs a factorisation.
MOST_RIVAL_ORDERS = 64

ROWS = 8_192  # a correlation is then good to 0.01


class Lines(NamedTuple):
    """``x(t) = sum_k weights[k] x(t - k) + input``, over the features of the present variables."""

    weights: dict[int, np.ndarray]  # by lag: (effects, causes)

    def response(self, inputs: np.ndarray, steps: int, held: np.ndarray, lasting: bool) -> np.ndarray:
        """x after so many steps, under `inputs` (features, k). The `held` features follow nothing else."""
        weights = {lag: each * ~held[:, None] for lag, each in self.weights.items()}
        total = np.linalg.inv(np.eye(len(held)) - weights.pop(0))
        past = deque([total @ inputs], maxlen=max(weights, default=1))
        for _ in range(steps):
            past.append(
                total
                @ sum((w @ past[-lag] for lag, w in weights.items() if lag <= len(past)), inputs * lasting)
            )
        return past[-1]


class Rivals:
    """For the variables that may act on those `wanted`. Unless the model `fits`, any open edge may turn."""

    def __init__(self, model: StructuralModel, wanted: Iterable[int], fits: bool) -> None:
        self._model, self._fits = model, fits
        either = model.flow.copy()
        either.add_edges_from((head, tail) for tail, head in model.open_edges)
        near = {v for layer in nx.bfs_layers(either.reverse(copy=False), list(wanted)) for v in layer}
        self._needed = model.behind(near)
        self.present = [m.child for m in self._needed if not m.variable.in_context]
        self.open_edges = [edge for edge in model.open_edges if near.issuperset(edge)]

    def simulate(self, domains: list[int | None]) -> None:
        """Take the means in each of these domains, and the covariance within them."""
        variables, blocks, groups, own = self._model.variables, [], [], []
        members = [mechanism.child for mechanism in self._needed]
        for domain in domains:
            simulation = Sampler.of(self._model, self._needed, domain, ROWS)
            values = {v: each[0, 0] for v, each in simulation.run().items()}
            blocks.append(np.vstack([variables[v].features(values[v], False) for v in members]))
            own.append([variables[v].own_units(values[v]) for v in members])
            groups.append(np.broadcast_to(simulation.laws[members[0]].places[0], ROWS))
        self._members = np.repeat(members, [variables[v].width(False) for v in members])
        self._now = np.isin(self._members, self.present)
        within = np.hstack([centred(block, group) for block, group in zip(blocks, groups, strict=True)])
        self._covariance = within @ within.T / within.shape[1] + JITTER**0.5 * np.eye(len(within))
        #: The variable of each present feature, and its mean in each domain.
        self.owners, self.means = (
            self._members[self._now],
            np.array([b.mean(axis=1)[self._now] for b in blocks]),
        )
        #: How far each variable moves in the data's units for one unit of its feature.
        self.units = {
            v: float(
                np.cov(x := np.hstack([b[self._members == v][0] for b in blocks]), y, bias=True)[0, 1]
                / (x.var() + JITTER)
            )
            for v, y in zip(members, np.hstack(own), strict=True)
        }

    def changes(self, answer: Callable[[Lines], np.ndarray]) -> np.ndarray:
        """(orders, ...): how far each rival order moves an answer. The best order comes first, with zeros."""
        found = np.array([answer(self._lines(order)) for order in dict.fromkeys(self._orders())])
        return found - found[0]

    def _orders(self) -> Iterator[tuple[int, ...]]:
        """Each end of an open edge as early and as late as it can be, and then random orders."""
        yield tuple(self.present)
        rng, ranks = np.random.default_rng(0), np.arange(len(self.present), dtype=float)
        ends = [self.present.index(v) for v in dict.fromkeys(np.ravel(self.open_edges[::-1]).tolist())]
        wishes = [np.where(ranks == end, side, ranks) for end in ends for side in (-1, len(ranks))]
        wishes += [rng.permutation(ranks) for _ in ends[2:] * 4]
        joined = nx.Graph((a, b) for a, b, term in self._model.graph.edges(data="term") if not term.weak)
        neighbours = {v: set(joined.adj.get(v, ())).intersection(self.present) for v in self.present}
        for wish in wishes[:MOST_RIVAL_ORDERS]:
            yield self._order([self.present[place] for place in np.argsort(-wish)], neighbours)

    def _order(self, latest_first: list[int], neighbours: dict[int, set[int]]) -> tuple[int, ...]:
        """Take off one last variable after another (Dor and Tarsi, 1992), making no collider if it can be."""
        graph, left, order = self._model.graph, set(latest_first), []
        settled = {v: {w for w, edge in graph[v].items() if edge["term"].settled} for v in left}

        def collides(variable: int) -> bool:
            around = neighbours[variable] & left
            turned = around.intersection(graph[variable])
            return self._fits and any(around - neighbours[other] - {other} for other in turned)

        while latest_first:  # the best order's last variable always qualifies
            order.append(next(v for v in latest_first if left.isdisjoint(settled[v]) and not collides(v)))
            latest_first.remove(order[-1])
            left.remove(order[-1])
        return tuple(order[::-1])

    def _lines(self, order: tuple[int, ...]) -> Lines:
        """Each variable's regression on the context and on all before it, by one Cholesky factorisation."""
        rank = dict(zip(order, range(len(order)), strict=True))
        ranks = np.array([rank.get(v, -1) for v in self._members.tolist()])
        places = np.argsort(ranks, kind="stable")
        factor = np.linalg.cholesky(self._covariance[np.ix_(places, places)])
        # The levels of one variable do not act on each other.
        own = factor * (ranks[places, None] == ranks[places])
        weights = np.eye(len(places)) - own @ solve_triangular(factor, np.eye(len(places)), lower=True)
        weights = weights[np.ix_(back := np.argsort(places), back)][self._now]
        by_lag, variables = {0: weights[:, self._now]}, self._model.variables
        for copy, source in self._model.sources.items():
            if source in rank and copy in self._members:
                into = by_lag.setdefault(variables[copy].lag, np.zeros_like(by_lag[0]))
                nominal = variables[copy].column.kind == "nominal"
                ratio = 1 if nominal else variables[source].scale / variables[copy].scale
                into[:, self.owners == source] = weights[:, self._members == copy] * ratio
        return Lines(by_lag)


def rival_contributions(
    model: StructuralModel, outcome: int, domain: int, reference: int, steps: int, fits: bool
) -> dict[int, np.ndarray]:
    """By variable, how far each order moves its contribution: its shift, times its effect on the outcome."""
    if not (rivals := Rivals(model, [outcome], fits)).open_edges:
        return {}
    rivals.simulate([reference, domain])
    difference, owners = rivals.means[1] - rivals.means[0], rivals.owners

    def contributions(lines: Lines) -> np.ndarray:
        shifts = difference - sum(lines.weights.values()) @ difference
        effects = lines.response(np.diag(shifts), steps, np.zeros(len(owners), bool), lasting=True)
        return np.bincount(owners, effects[owners == outcome][0] * rivals.units[outcome])[rivals.present]

    return dict(zip(rivals.present, rivals.changes(contributions).T, strict=True))


def rival_means(
    model: StructuralModel, do: dict[int, float], domain: int | None, steps: int, fits: bool
) -> dict[int, np.ndarray]:
    """By variable, how far each order moves its mean under `do`. For a nominal one, a level's share."""
    if not do or not (rivals := Rivals(model, model.places.values(), fits)).open_edges:
        return {}
    rivals.simulate([domain])
    owners, inputs = rivals.owners, np.zeros(len(rivals.owners))
    for variable, value in do.items():
        inputs[owners == variable] = model.variables[variable].features(np.array([value]), False)[:, 0]
    held = np.isin(owners, list(do))
    changes = rivals.changes(
        lambda lines: lines.response((inputs - rivals.means[0]) * held, steps, held, True)
    )
    found = {}
    for variable in rivals.present:
        own = changes[:, owners == variable]
        nominal = model.variables[variable].column.kind == "nominal"
        found[variable] = own[:, np.ptp(own, axis=0).argmax()] * (1 if nominal else rivals.units[variable])
    return found


def rival_effects(model: StructuralModel, asked: Intervention, fits: bool) -> list[float]:
    """How far each order moves an effect some steps later."""
    cause, outcome = asked.cause, asked.outcome
    rivals = Rivals(model, [cause, outcome], fits)
    if not rivals.open_edges:
        return []
    rivals.simulate([asked.domain])
    simulation, held = asked.simulation(model).affordable(ROWS_PER_DRAW, 1), rivals.owners == cause
    values, variable = simulation.run(), model.variables[outcome]
    *arms, distance = asked.step(model, values[cause][0, 0])
    before, after = (model.variables[cause].features(arm, False).mean(axis=1) for arm in arms)
    inputs = np.zeros(len(held))
    inputs[held] = (after - before) / distance * rivals.units[outcome]
    if variable.column.is_discrete and not asked.values:  # one log odds moves the mean by its variance
        inputs /= (variable.own_units(values[outcome]) - simulation.laws[outcome].mean(values)).var()
    changes = rivals.changes(lambda lines: lines.response(inputs, asked.lag, held, lasting=False))
    return changes[:, rivals.owners == outcome][:, 0].tolist()
