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
        """The state x of ``x(t) = sum_k W_k x(t - k) + input(t)`` at ``t = steps``, with x = 0 before t = 0.

        `self.weights` maps each lag k, 0 included, to W_k (effects, causes), which is square over the
        components of x. `inputs` and the result are (components,) or (components, k). The inputs act at t = 0
        or, if `lasting`, at all times. Components marked `held` (components,) lose their incoming weights,
        and so equal their inputs.
        """
        weights = {lag: each * ~held[:, None] for lag, each in self.weights.items()}
        total_effects = np.linalg.inv(np.eye(len(held)) - weights.pop(0))
        later_inputs = inputs if lasting else np.zeros_like(inputs)
        # past[-k] is x(t - k).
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
        """Simulate rows from the equations `needed`, and keep their moments for fitting linear models.

        `needed` must be in causal order and include all parents. `ROWS` rows are drawn for each of `domains`,
        where None mixes all domains. `orders` are causal orders, the best first, of the "present" variables:
        the user's columns, and not the added lags, cycles and hidden factors ("context").

        A "feature" is a standardised variable, or one dummy of a nominal one: ``width(False)`` counts them
        and ``features(values, False)`` gives them as (features, rows), both without splines. Their covariance
        is pooled within domains, with a small ridge.
        """
        self._model = model
        self._orders = orders
        #: The variables that are not context.
        self.present = list(orders[0])
        variables = {mechanism.child: mechanism.variable for mechanism in needed}
        # (all features,): the variable of each feature, context included.
        self._members = np.repeat(list(variables), [each.width(False) for each in variables.values()])
        self._is_present = np.isin(self._members, self.present)
        #: (features,): the variable of each present feature.
        self.owners = self._members[self._is_present]

        runs, blocks, centred_blocks = [], [], []
        for domain in domains:
            simulation = Sampler.of(model, needed, domain, ROWS)
            # The simulated values are (1 parameter draw, 1 scenario, rows).
            runs.append({child: values[0, 0] for child, values in simulation.run().items()})
            blocks.append(np.vstack([each.features(runs[-1][v], False) for v, each in variables.items()]))
            # (rows,): each row's domain. `places` is (1 scenario, rows or 1), and the same in every equation.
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

    def relative_to_best(self, answer: Callable[[Lines], np.ndarray]) -> np.ndarray:
        """(orders, ...): `answer` for each causal order's linear model, less that for the first order's."""
        answers = np.array([answer(self._lines(order)) for order in self._orders])
        return answers - answers[0]

    def _lines(self, order: tuple[int, ...]) -> Lines:
        """The linear model that regresses each variable on all before it in the causal `order`.

        A variable enters by its features: its standardised value, or its dummies if nominal. Variables
        outside `order` (lags, cycles, hidden factors) come first. With the features' covariance ``L L'`` so
        ordered, the weights are ``I - D L^-1``, where D has L's diagonal blocks, one for each variable. The
        equations of the variables in `order` are returned, split by lag.
        """
        rank_of = {variable: rank for rank, variable in enumerate(order)}
        # `_members` (features,) is each feature's variable, and `_covariance` is (features, features).
        ranks = np.array([rank_of.get(member, -1) for member in self._members.tolist()])
        places = np.argsort(ranks, kind="stable")
        identity = np.eye(len(places))
        factor = np.linalg.cholesky(self._covariance[np.ix_(places, places)])
        diagonal_blocks = factor * (ranks[places, None] == ranks[places])
        # (effects, causes), in the features' original order.
        weights = np.empty_like(identity)
        weights[np.ix_(places, places)] = identity - diagonal_blocks @ solve_triangular(
            factor, identity, lower=True
        )
        # `_is_present` (features,) marks the features of the variables in `order`.
        return self._by_lag(weights[self._is_present])

    def _by_lag(self, weights: np.ndarray) -> Lines:
        """Split regression `weights` (unlagged features, all features) into one square matrix for each lag.

        A feature is a standardised variable, or one dummy of a nominal one. Each matrix is (effects, causes)
        over the unlagged features. A lagged copy is standardised by its own scale, so its weights are
        converted to the sds of the variable that it lags. Weights on cycles and hidden factors are dropped.
        """
        variables = self._model.variables
        # `_is_present` (all features,) marks the unlagged features, whose variables are `self.present`.
        by_lag = {0: weights[:, self._is_present]}
        # `sources` maps each lagged copy to the variable whose past it is.
        for copy, source in self._model.sources.items():
            if source in self.present and copy in self._members:
                is_nominal = variables[copy].column.kind == "nominal"
                ratio = 1 if is_nominal else variables[source].scale / variables[copy].scale
                lagged = by_lag.setdefault(variables[copy].lag, np.zeros_like(by_lag[0]))
                # `owners` (unlagged features,) and `_members` (all features,) give each feature's variable.
                lagged[:, self.owners == source] = weights[:, self._members == copy] * ratio
        return Lines(by_lag)


def _linearised_if_undirected(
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

    A contribution to the `outcome`'s mean in `domain` less that in `reference` is, in a linear approximation,
    the lasting shift of the variable's intercept times its total effect after `steps` time steps, in the
    outcome's units. The orders are those that the undirected edges allow, without new colliders if `firm`.
    The result is empty if no edge among the outcome's possible ancestors is undirected.
    """
    linear = _linearised_if_undirected(model, [outcome], [reference, domain], firm)
    if linear is None:
        return {}
    # (features,): the mean in `domain` less that in `reference`. A feature is a standardised variable, or one
    # dummy of a nominal one.
    difference = linear.means[1] - linear.means[0]
    # Each feature's variable (features,), the variables' indices, and the outcome's data units per sd.
    owners, present, unit = linear.owners, linear.present, linear.units[outcome]

    def contributions(lines: Lines) -> np.ndarray:
        # `weights` has a matrix (effects, causes) for each lag. At equilibrium, intercepts
        # are (I - sum) means.
        shifts = difference - sum(lines.weights.values()) @ difference
        # (responding feature, shifted feature). The all-False mask holds no feature fixed.
        effects = lines.response(np.diag(shifts), steps, np.zeros(len(owners), bool), lasting=True)
        # [0] is the outcome's first feature, its only one unless it is nominal. Sum by shifted variable.
        return np.bincount(owners, effects[owners == outcome][0] * unit)[present]

    changes = linear.relative_to_best(contributions)  # (orders, variables)
    return dict(zip(present, changes.T, strict=True))


def changes_in_means(
    model: StructuralModel, do: dict[int, float], domain: int | None, steps: int, firm: bool
) -> dict[int, np.ndarray]:
    """By variable (orders,): its mean under each causal order less that under the best, with `do` held.

    `do` maps variables to standardised values, which are held for `steps` further time steps in `domain`
    (None: all). The orders are those that the undirected edges allow, without new colliders if `firm`. The
    result is a linear approximation, in the data's units or, for a nominal variable, in the probability of
    the level that varies most over the orders. It is empty if no edge is undirected, or nothing is set.
    """
    linear = _linearised_if_undirected(model, model.places.values(), [domain], firm) if do else None
    if linear is None:
        return {}
    # (features,): the variable of each feature, which is a standardised value or a nominal level's dummy.
    owners = linear.owners
    held = np.isin(owners, list(do))
    # `means` is (1 domain, features).
    targets = linear.means[0].copy()
    for variable, value in do.items():
        # `features` gives (the variable's features, 1 value). False asks for no splines.
        targets[owners == variable] = model.variables[variable].features(np.array([value]), False)[:, 0]
    inputs = targets - linear.means[0]
    # (orders, features)
    changes = linear.relative_to_best(lambda lines: lines.response(inputs, steps, held, lasting=True))
    found = {}
    for variable in linear.present:
        own = changes[:, owners == variable]
        unit = 1 if model.variables[variable].column.kind == "nominal" else linear.units[variable]
        found[variable] = own[:, np.ptp(own, axis=0).argmax()] * unit
    return found


def changes_in_effect(model: StructuralModel, asked: Intervention, firm: bool) -> list[float]:
    """For each causal order, the linear approximation of the effect `asked`, less that for the best order.

    The effect is that of one change of the cause on the outcome `asked.lag` time steps later: between the two
    `asked.values`, or else per unit of the cause. It is in the outcome's units, or in log odds for a discrete
    outcome's slope, by dividing by the residual variance, about ``p (1 - p)``. The orders are those that the
    undirected edges allow, without new colliders if `firm`. The list is empty if there is no such edge among
    the possible ancestors of the cause and the outcome.
    """
    cause, outcome = asked.cause, asked.outcome
    linear = _linearised_if_undirected(model, [cause, outcome], [asked.domain], firm)
    if linear is None:
        return []
    # One scenario, with no intervention. `values` has (1 draw, 1 scenario, rows) by variable, standardised.
    simulation = asked.observational_sampler(model).affordable(ROWS_PER_DRAW, 1)
    values = simulation.run()
    # The cause's low and high settings (rows,), and the divisor that makes the effect one per unit.
    before, after, distance = asked.step(model, values[cause][0, 0])
    # A feature is a standardised value or a nominal level's dummy. False asks for no splines.
    features = model.variables[cause].features
    step = features(after, False).mean(axis=1) - features(before, False).mean(axis=1)
    # `owners` (features,) is each feature's variable, and `units` a variable's data units per sd.
    held = linear.owners == cause
    inputs = np.zeros(len(held))
    inputs[held] = step / distance * linear.units[outcome]
    variable = model.variables[outcome]
    if variable.column.is_discrete and not asked.values:  # one log odds moves the mean by its variance
        residuals = variable.own_units(values[outcome]) - simulation.equations[outcome].mean(values)
        inputs /= residuals.var()
    changes = linear.relative_to_best(lambda lines: lines.response(inputs, asked.lag, held, lasting=False))
    # `changes` is (orders, features). Take the outcome's first feature, its only one unless it is nominal.
    return changes[:, linear.owners == outcome][:, 0].tolist()
