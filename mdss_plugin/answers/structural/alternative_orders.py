"""What other answers would be if open edges pointed the other way.

Straight lines are fitted to simulated rows, once for each causal order that the settled arrows allow. Only
the difference from the best order's lines is used, so that curves and levels keep their say in the answer.
"""

from collections import deque
from collections.abc import Callable, Iterable
from typing import NamedTuple

import networkx as nx
import numpy as np
from scipy.linalg import solve_triangular

from ...constants import JITTER, ROWS_PER_DRAW
from ...groups import centred
from .causal_orders import causal_orders
from .contrast import Intervention
from .mechanism import FittedMechanism
from .model import StructuralModel
from .simulation import Sampler

ROWS = 8_192  # a correlation is then good to 0.01


class Lines(NamedTuple):
    """``x(t) = sum_k weights[k] x(t - k) + input``, over the features of the present variables."""

    weights: dict[int, np.ndarray]  # by lag: (effects, causes)

    def response(self, inputs: np.ndarray, steps: int, held: np.ndarray, lasting: bool) -> np.ndarray:
        """x after `steps` further steps from a past of 0, in the shape of `inputs` (features, ...).

        The inputs act at the first step or, if `lasting`, at all. Features marked `held` equal their inputs.
        """
        weights = {lag: each * ~held[:, None] for lag, each in self.weights.items()}
        total_effects = np.linalg.inv(np.eye(len(held)) - weights.pop(0))
        later_inputs = inputs if lasting else np.zeros_like(inputs)
        past = deque([total_effects @ inputs], maxlen=max(weights, default=1))
        for _ in range(steps):
            from_past = sum(each @ past[-lag] for lag, each in weights.items() if lag <= len(past))
            past.append(total_effects @ (from_past + later_inputs))
        return past[-1]


class LinearApproximation:
    """The means and the covariance within domains of the lines and dummies of some simulated variables."""

    def __init__(
        self,
        model: StructuralModel,
        needed: list[FittedMechanism],
        domains: list[int | None],
        orders: list[tuple[int, ...]],
    ) -> None:
        """Simulate the `needed` mechanisms in each of `domains`. `orders[0]` is the best graph's order."""
        self._model = model
        self._orders = orders
        #: The variables that are not context.
        self.present = list(orders[0])
        variables = {mechanism.child: mechanism.variable for mechanism in needed}
        self._members = np.repeat(list(variables), [each.width(False) for each in variables.values()])
        self._is_present = np.isin(self._members, self.present)
        #: (features,): the variable of each present feature.
        self.owners = self._members[self._is_present]

        runs, blocks, centred_blocks = [], [], []
        for domain in domains:
            simulation = Sampler.of(model, needed, domain, ROWS)
            runs.append({child: values[0, 0] for child, values in simulation.run().items()})
            blocks.append(np.vstack([each.features(runs[-1][v], False) for v, each in variables.items()]))
            row_domains = np.broadcast_to(simulation.equations[needed[0].child].places[0], ROWS)
            centred_blocks.append(centred(blocks[-1], row_domains))
        within = np.hstack(centred_blocks)
        self._covariance = within @ within.T / within.shape[1] + JITTER**0.5 * np.eye(len(within))
        #: (domains, features): the mean of each present feature.
        self.means = np.array([block.mean(axis=1)[self._is_present] for block in blocks])
        #: By present variable, the slope of its values in the data's units on its standardised ones.
        self.units = {}
        for child in self.present:
            values = np.hstack([run[child] for run in runs])
            covariance = np.cov(values, variables[child].own_units(values), bias=True)[0, 1]
            self.units[child] = float(covariance / (values.var() + JITTER))

    def changes(self, answer: Callable[[Lines], np.ndarray]) -> np.ndarray:
        """(orders, ...): `answer` for each causal order's linear model, less that for the first order's."""
        answers = np.array([answer(self._lines(order)) for order in self._orders])
        return answers - answers[0]

    def _lines(self, order: tuple[int, ...]) -> Lines:
        """The linear model that regresses each variable on all before it in `order`.

        Variables outside `order` (lags, cycles, hidden factors) come first. With the covariance
        ``L L'`` so ordered, the weights are ``I - D L^-1``, where D has L's diagonal blocks,
        one for each variable's features.
        """
        rank_of = {variable: rank for rank, variable in enumerate(order)}
        ranks = np.array([rank_of.get(member, -1) for member in self._members.tolist()])
        places = np.argsort(ranks, kind="stable")
        identity = np.eye(len(places))
        factor = np.linalg.cholesky(self._covariance[np.ix_(places, places)])
        diagonal_blocks = factor * (ranks[places, None] == ranks[places])
        weights = np.empty_like(identity)
        weights[np.ix_(places, places)] = identity - diagonal_blocks @ solve_triangular(
            factor, identity, lower=True
        )
        return self._by_lag(weights[self._is_present])

    def _by_lag(self, weights: np.ndarray) -> Lines:
        """Split `weights` (unlagged features, all features) by lag, in the unlagged variables' sds."""
        variables = self._model.variables
        by_lag = {0: weights[:, self._is_present]}
        for copy, source in self._model.sources.items():
            if source in self.present and copy in self._members:
                is_nominal = variables[copy].column.kind == "nominal"
                ratio = 1 if is_nominal else variables[source].scale / variables[copy].scale
                lagged = by_lag.setdefault(variables[copy].lag, np.zeros_like(by_lag[0]))
                lagged[:, self.owners == source] = weights[:, self._members == copy] * ratio
        return Lines(by_lag)


def _approximation(
    model: StructuralModel, wanted: Iterable[int], domains: list[int | None], firm: bool
) -> LinearApproximation | None:
    """Linearise all possible ancestors of `wanted`. None if no edge among them has an unsettled direction."""
    either_way = model.flow.copy()
    either_way.add_edges_from((head, tail) for tail, head in model.open_edges)
    layers = nx.bfs_layers(either_way.reverse(copy=False), list(wanted))
    possible_ancestors = {variable for layer in layers for variable in layer}
    open_edges = [edge for edge in model.open_edges if possible_ancestors.issuperset(edge)]
    if not open_edges:
        return None
    needed = model.behind(possible_ancestors)
    present = [mechanism.child for mechanism in needed if not mechanism.variable.in_context]
    return LinearApproximation(model, needed, domains, causal_orders(model, present, open_edges, firm))


def changes_in_contributions(
    model: StructuralModel, outcome: int, domain: int, reference: int, steps: int, firm: bool
) -> dict[int, np.ndarray]:
    """By variable (orders,): its contribution under each causal order, less that under the best order.

    A contribution to the outcome's mean in `domain` less that in `reference` is, in a linear approximation,
    the shift of the variable's intercept times its total effect after `steps` steps, in the outcome's units.
    """
    linear = _approximation(model, [outcome], [reference, domain], firm)
    if linear is None:
        return {}
    difference = linear.means[1] - linear.means[0]
    owners, present, unit = linear.owners, linear.present, linear.units[outcome]

    def contributions(lines: Lines) -> np.ndarray:
        shifts = difference - sum(lines.weights.values()) @ difference
        effects = lines.response(np.diag(shifts), steps, np.zeros(len(owners), bool), lasting=True)
        return np.bincount(owners, effects[owners == outcome][0] * unit)[present]

    return dict(zip(present, linear.changes(contributions).T, strict=True))


def changes_in_means(
    model: StructuralModel, do: dict[int, float], domain: int | None, steps: int, firm: bool
) -> dict[int, np.ndarray]:
    """By variable (orders,): its mean under each causal order less that under the best, with `do` held.

    This is a linear approximation. `do` is standardised. The result is in the data's units or,
    for a nominal variable, the share of the level that varies most. It is empty if no direction
    is in doubt, or nothing is set.
    """
    linear = _approximation(model, model.places.values(), [domain], firm) if do else None
    if linear is None:
        return {}
    owners = linear.owners
    held = np.isin(owners, list(do))
    targets = linear.means[0].copy()
    for variable, value in do.items():
        targets[owners == variable] = model.variables[variable].features(np.array([value]), False)[:, 0]
    inputs = targets - linear.means[0]
    changes = linear.changes(lambda lines: lines.response(inputs, steps, held, lasting=True))
    found = {}
    for variable in linear.present:
        own = changes[:, owners == variable]
        unit = 1 if model.variables[variable].column.kind == "nominal" else linear.units[variable]
        found[variable] = own[:, np.ptp(own, axis=0).argmax()] * unit
    return found


def changes_in_effect(model: StructuralModel, asked: Intervention, firm: bool) -> list[float]:
    """For each causal order, the linear approximation of the effect `asked`, less that for the best order.

    It is in the effect's units, `asked.lag` steps later. The list is empty if no direction is in doubt.
    """
    cause, outcome = asked.cause, asked.outcome
    linear = _approximation(model, [cause, outcome], [asked.domain], firm)
    if linear is None:
        return []
    simulation = asked.simulation(model).affordable(ROWS_PER_DRAW, 1)
    values = simulation.run()
    before, after, distance = asked.step(model, values[cause][0, 0])
    features = model.variables[cause].features
    step = features(after, False).mean(axis=1) - features(before, False).mean(axis=1)
    held = linear.owners == cause
    inputs = np.zeros(len(held))
    inputs[held] = step / distance * linear.units[outcome]
    variable = model.variables[outcome]
    if variable.column.is_discrete and not asked.values:  # one log odds moves the mean by its variance
        inputs /= (variable.own_units(values[outcome]) - simulation.equations[outcome].mean(values)).var()
    changes = linear.changes(lambda lines: lines.response(inputs, asked.lag, held, lasting=False))
    return changes[:, linear.owners == outcome][:, 0].tolist()
