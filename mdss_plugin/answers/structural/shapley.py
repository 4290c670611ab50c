"""The difference in an outcome's mean between two domains, split among the mechanisms by Shapley's rule.

Each simulated row takes the mechanisms in a random order of its own. Arm k has the first k of them from the
domain, and the rest from the reference. A mechanism's contribution is the mean of the steps that it makes, so
the contributions add up exactly.
"""

from collections.abc import Iterator
from dataclasses import replace
from typing import NamedTuple

import numpy as np

from ...constants import INTERVAL_Z, ROWS_PER_DRAW
from .equation import Equation, orthogonal_normals
from .model import StructuralModel
from .simulation import Sampler

TIME = -1  # stands for all the context: cycles, a panel's shared effects, and what is left of a series' start
#: Rows for the contributions. Their error, which the intervals include, is then a hundredth of a step's sd.
ROWS = 8_192
#: Rows for each draw of the parameters, where no mediator moves in whole steps and every row responds.
SMOOTH_ROWS_PER_DRAW = 256


class Split(NamedTuple):
    players: list[int]  # the variables that act on the outcome, and perhaps `TIME`
    contributions: np.ndarray  # (players,), in the outcome's units
    margins: np.ndarray  # (players,): half the width of each 95% interval
    steps: int | None  # for which a series was followed. None, if it does not settle, and so is not


def split(model: StructuralModel, outcome: int, domain: int, reference: int) -> Split:
    """Split the outcome's mean in `domain`, less that in `reference`, among the equations by Shapley values.

    The players are the structural equations of `outcome` and of its ancestors, also through lags. Each user's
    variable and each hidden factor is one player. All other added variables (lags, cycles, effects of time,
    and hidden causes of pairs) form the single player `TIME`, which is left out if none of their equations
    differs between the two domains. A time series is simulated until it forgets its start in both domains, or
    for just one time step if it never does (`steps` is then None).

    Returns the players, their contributions (players,) in the outcome's units, the half widths of their 95%
    intervals, which cover the error of the parameters and that of the simulation, and `steps`.
    """
    needed = model.behind([outcome], later=True)  # its equation and its ancestors', also through lags
    pair = np.array([reference, domain])
    # The zeros start every scenario and row at position 0 of `pair`, the reference.
    by_child = {each.child: Equation.of(each, pair, np.zeros((1, 1), int)) for each in needed}
    # The role "" is that of a user's variable.
    player_of = {each.child: each.child if each.variable.role in ("", "factor") else TIME for each in needed}
    players = sorted({p for child, p in player_of.items() if p != TIME or by_child[child].varies})
    # Each is the steps after the first, or None if the series never settles. If neither is None, `or 0` only
    # narrows the type. If one is, `steps or 0` simulates the first step alone.
    settling = [Sampler.of(model, needed, place, ROWS).steps_to_settle() for place in (reference, domain)]
    steps = None if None in settling else max(count or 0 for count in settling)

    simulation = Sampler(model, by_child, ROWS, steps=steps or 0)
    # Only the rows that time allows, for one scenario at the start and one after each player's switch.
    large = simulation.affordable(ROWS, len(players) + 1)
    # (players, rows), at the estimates, which are the only parameter draw.
    changes = _marginal_contributions(large, outcome, players, player_of)[0]
    variances = _variance_from_parameters(simulation, outcome, players, player_of)
    variances += changes.var(axis=1) / changes.shape[1]
    return Split(players, changes.mean(axis=1), INTERVAL_Z * np.sqrt(variances), steps)


def _variance_from_parameters(
    simulation: Sampler, outcome: int, players: list[int], player_of: dict[int, int]
) -> np.ndarray:
    """(players,): the mean squared change in each player's mean contribution, over draws of the parameters.

    The arguments are those of `_marginal_contributions`. The draws and the estimates are compared on the same
    few simulated rows. A discrete or count ancestor responds to a small change in few rows, so it gets more.
    """
    scenarios = len(players) + 1
    rows = SMOOTH_ROWS_PER_DRAW
    ancestors = [simulation.model.mechanisms[each].variable for each in player_of if each != outcome]
    if any(variable.moves_in_steps for variable in ancestors):
        rows = max(ROWS_PER_DRAW // scenarios, SMOOTH_ROWS_PER_DRAW)
    small = simulation.affordable(rows, scenarios, drawn=True)  # fewer rows if the draws would be slow
    # (parameter draws, players, rows), and (1, players, rows).
    at_draws = _marginal_contributions(small, outcome, players, player_of, drawn=True)
    at_estimates = _marginal_contributions(small, outcome, players, player_of)
    return ((at_draws - at_estimates).mean(axis=2) ** 2).mean(axis=0)


def _marginal_contributions(
    simulation: Sampler, outcome: int, players: list[int], player_of: dict[int, int], drawn: bool = False
) -> np.ndarray:
    """(parameter draws, players, rows): the change in the outcome's mean as each player switches domain.

    The equations of `simulation` must hold two domains' parameters: the reference's at position 0, and the
    compared domain's at 1. A player is a set of equations, and `player_of` maps each variable to its player.
    Each simulated row switches the `players` from 0 to 1 in a random order of its own, so the mean over rows
    estimates the Shapley values. Equations of no player in `players` never switch. With `drawn`, the
    parameters are drawn from their sampling distribution. Otherwise the only draw is the estimates.
    """
    # The scenarios: in the k-th, a row's first k players have switched.
    arms = len(players) + 1
    # (players, rows): each player's position in each row's order.
    turns = np.random.default_rng(0).random((len(players), simulation.rows)).argsort(axis=0)
    # For each player, (scenarios, rows): the domain, 0 or 1, whose parameters act: an equation's `places`.
    switched = {
        player: (np.arange(arms)[:, None] > turn).astype(np.int8)
        for player, turn in zip(players, turns, strict=True)
    }
    mixed = {
        child: equation._replace(places=switched.get(player_of[child], equation.places))
        for child, equation in simulation.equations.items()
    }
    # The outcome's equation for its mean in the data's units: a separate fit if it was transformed.
    for_mean = mixed[outcome].for_mean()
    if drawn:
        # Each call starts the same stream of normals anew, so the outcome's two equations err together.
        for_mean = _with_drawn_parameters(for_mean, orthogonal_normals())
        normals = orthogonal_normals()
        for child in [outcome, *(other for other in mixed if other != outcome)]:
            mixed[child] = _with_drawn_parameters(mixed[child], normals)
    # `read` simulates, and evaluates the outcome's mean as (parameter draws, scenarios, rows).
    means = replace(simulation, equations=mixed).read(Equation.mean, for_mean, arms)
    # A player's change is from scenario `turn` to the next.
    return np.take_along_axis(np.diff(means, axis=1), turns[None], axis=1)


def _with_drawn_parameters(equation: Equation, normals: Iterator[np.ndarray]) -> Equation:
    """Draw the equation's weights, intercepts and noise sds from their sampling distributions."""
    return equation.with_drawn_weights(normals).with_drawn_intercepts_and_sds(normals)
