"""The effect under each admissible graph, with what it rests on."""

import math

from ...data.columns import DISCRETE_KINDS
from ...errors import InputError, listed
from ...structural.effect import Interval
from ..record import Record
from ..wording import printable
from .admissible import Admissible
from .total import Traced, trace


def total_effects(
    result: Record, cause: str, outcome: str, domain: str | None
) -> tuple[list[Interval], list[str]]:
    """The best graph's comes first."""
    admissible = Admissible(result.names, result.pdag, result.equations)
    best = trace(admissible.best, cause, outcome, domain)
    rivals = [best, *(trace(graph, cause, outcome, domain) for graph in admissible.graphs(cause, outcome))]
    for rival in rivals:
        if math.isnan(rival.estimate):
            children = [e.child for e in rival.passed if math.isnan(e.slopes(domain).values.sum())]
            raise InputError(
                f"The rows{'' if domain is None else f' of domain {domain!r}'} do not determine the weights "
                f"into {listed(children)}: they are too few, a cause is constant, or levels are too many."
            )
    return [Interval(rival.estimate, rival.margin) for rival in rivals], _notes(result, best, outcome)


def _notes(result: Record, best: Traced, outcome: str) -> list[str]:
    kinds, notes = dict(zip(result.columns["variable"], result.columns["kind"], strict=True)), []
    if not best.passed:
        notes.append("No directed path joins them in the best graph.")
    elif kinds[outcome] in DISCRETE_KINDS:
        levels = result.columns.set_index("variable").loc[outcome, "levels"]
        notes.append(f"It is in log odds of the next level of {outcome!r} ({printable(levels)}).")
    stepped = any(kinds[equation.child] in DISCRETE_KINDS for equation in best.passed[:-1])
    if stepped or sum(equation.bends for equation in best.passed) > 1:
        notes.append("It multiplies average slopes through curves or levels, so it is an approximation.")
    if any(each.lag for equation in result.equations for each in equation.inputs):
        notes.append("It is the effect within one time step, with the past held fixed.")
    return notes
