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
from .model import StructuralModel
from .parameters import Law, orthogonal_normals
from .simulation import Sampler

TIME = -1  # stands for all the context: cycles, a panel's shared effects, and what is left of a series' start
#: Rows for the contributions, and for each draw where no mediator moves in whole steps.
ROWS, SMOOTH_ROWS_PER_DRAW = 8_192, 256


class Split(NamedTuple):
    players: list[int]  # the variables that act on the outcome, and perhaps `TIME`
    contributions: np.ndarray  # (players,)
    margins: np.ndarray
    steps: int | None  # for which a series was followed. None, if it does not settle, and so is not


def split(model: StructuralModel, outcome: int, domain: int, reference: int) -> Split:
    needed, pair = model.behind([outcome], later=True), np.array([reference, domain])
    player = {m.child: TIME if m.variable.role not in ("", "factor") else m.child for m in needed}
    laws = {m.child: Law.of(m, pair, np.zeros((1, 1), int)) for m in needed}
    if not (
        players := sorted(
            {player[child] for child, law in laws.items() if law.varies or player[child] != TIME}
        )
    ):
        return Split([], np.zeros(0), np.zeros(0), 0)
    each = [Sampler.of(model, needed, place, ROWS).steps_to_settle() for place in (reference, domain)]
    steps = None if None in each else max(count or 0 for count in each)
    arms, whole = len(players) + 1, Sampler(model, laws, ROWS, steps=steps or 0)

    def moves(simulation: Sampler, drawn: bool = False) -> np.ndarray:
        """(draws, players, rows)."""
        turns = np.random.default_rng(0).random((len(players), simulation.rows)).argsort(axis=0)
        switched = {
            p: (np.arange(arms)[:, None] > turn).astype(np.int8)
            for p, turn in zip(players, turns, strict=True)
        }
        mixed = {c: law._replace(places=switched.get(player[c], law.places)) for c, law in laws.items()}
        last = mixed[outcome].for_mean()
        if drawn:
            last, normals = _drawn(last, orthogonal_normals()), orthogonal_normals()
            mixed |= {c: _drawn(mixed[c], normals) for c in sorted(mixed, key=lambda c: c != outcome)}
        found = replace(simulation, laws=mixed).read(Law.mean, last, arms)
        return np.take_along_axis(np.diff(found, axis=1), turns[None], axis=1)

    stepped = any(m.variable.moves_in_steps for m in needed if m.child != outcome)
    part = whole.affordable(max(stepped * ROWS_PER_DRAW // arms, SMOOTH_ROWS_PER_DRAW), arms, drawn=True)
    found, errors = (
        moves(whole.affordable(ROWS, arms))[0],
        (moves(part, drawn=True) - moves(part)).mean(axis=2),
    )
    # With the simulation's own error.
    variances = (errors**2).mean(axis=0) + found.var(axis=1) / found.shape[1]
    return Split(players, found.mean(axis=1), INTERVAL_Z * np.sqrt(variances), steps)


def _drawn(law: Law, normals: Iterator[np.ndarray]) -> Law:
    return law.with_drawn_weights(normals).with_drawn_levels(normals)
