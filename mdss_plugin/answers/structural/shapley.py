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
    intervals, and `steps`. A contribution's variance is its mean squared change under draws of the
    parameters, found on fewer simulated rows, plus the Monte Carlo variance of its mean over the rows.
    """
    needed = model.behind([outcome], later=True)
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

    # The scenarios: in the k-th, k players have switched to `domain`.
    arms = len(players) + 1
    simulation = Sampler(model, by_child, ROWS, steps=steps or 0)
    # (players, rows). `_moves` gives (parameter draws, players, rows), and the only draw is the estimates.
    moves = _moves(simulation.affordable(ROWS, arms), outcome, players, player_of)[0]
    rows_per_draw = SMOOTH_ROWS_PER_DRAW
    # A discrete or count ancestor responds to a small change in few rows, so more rows are needed.
    if any(each.variable.moves_in_steps for each in needed if each.child != outcome):
        rows_per_draw = max(ROWS_PER_DRAW // arms, SMOOTH_ROWS_PER_DRAW)
    small = simulation.affordable(rows_per_draw, arms, drawn=True)
    drawn = _moves(small, outcome, players, player_of, drawn=True)
    # (parameter draws, players)
    errors = (drawn - _moves(small, outcome, players, player_of)).mean(axis=2)
    variances = (errors**2).mean(axis=0) + moves.var(axis=1) / moves.shape[1]
    return Split(players, moves.mean(axis=1), INTERVAL_Z * np.sqrt(variances), steps)


def _moves(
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
    # For each player, (scenarios, rows): the domain, 0 or 1, whose parameters act. It becomes `places`.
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
        # The outcome's two equations start on the same normals, so that they err together.
        for_mean = _drawn(for_mean, orthogonal_normals())
        normals = orthogonal_normals()
        for child in [outcome, *(other for other in mixed if other != outcome)]:
            mixed[child] = _drawn(mixed[child], normals)
    # (parameter draws, scenarios, rows). A player's change is from scenario `turn` to the next.
    means = replace(simulation, equations=mixed).read(Equation.mean, for_mean, arms)
    return np.take_along_axis(np.diff(means, axis=1), turns[None], axis=1)


def _drawn(equation: Equation, normals: Iterator[np.ndarray]) -> Equation:
    """Draw the equation's weights, intercepts and noise sds from their sampling distributions."""
    return equation.with_drawn_weights(normals).with_drawn_intercepts_and_sds(normals)
