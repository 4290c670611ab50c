"""A total effect in the user's terms: its contrast, its units, what it rests on, or why it cannot be had."""

import math
from dataclasses import dataclass
from numbers import Real
from typing import Any

import numpy as np

from ..constants import SIMULATED_ROWS
from ..errors import InputError, listed, refuse_unknown
from ..structural.effect import Interval, Question, total_effect, undetermined
from ..structural.model import StructuralModel
from ..structural.open_edges import open_neighbours, rival_effects
from ..structural.variable import Variable
from .integrity import require_fits
from .record import Record
from .version_2.effect import total_effects
from .wording import interval, printable

#: A rival that differs by less than this share of the interval's half-width is the simulation's own noise.
NEGLIGIBLE = 0.25
NUMBERS_OF_WORDS = {"False": 0.0, "True": 1.0}


@dataclass(frozen=True)
class Effect:
    """How far `outcome` moves when `cause` is changed.

    Attributes
    ----------
    cause, outcome : str
    domain : str or None
    estimate : float
        Under `Result.dag`.
    lower, upper : float
        A 95% interval. Where open edges matter, it spans the intervals of all their directions.
    range : (float, float)
        The least and the greatest estimate over those directions.
    notes : tuple of str
    contrast, unit : str
        What is done to the cause, and in what the outcome is measured.
    adjusted_for : tuple of str
        The variables that are allowed for, beside the domain.
    """

    cause: str
    outcome: str
    domain: str | None
    estimate: float
    lower: float
    upper: float
    range: tuple[float, float]
    notes: tuple[str, ...]
    contrast: str = ""
    unit: str = ""
    adjusted_for: tuple[str, ...] = ()

    def __repr__(self) -> str:
        where = "" if self.domain is None else f" in {self.domain}"
        figures = interval(self.estimate, self.lower, self.upper)
        lines = [f"Total effect of {self.cause} on {self.outcome}{where}: {figures}"]
        if self.contrast:
            others = f" and {listed(self.adjusted_for)}" * bool(self.adjusted_for)
            lines.append(f"For {self.contrast}; in {self.unit}; adjusted for the domain{others}.")
        return "\n".join(map(printable, [*lines, *(f"Note: {note}" for note in self.notes)]))


def effect_in(result: Record, cause: str, outcome: str, domain: str | None, values: Any) -> Effect:
    refuse_unknown([cause, outcome], result.names, "effect")
    refuse_unknown([] if domain is None else [domain], list(result.domains), "effect", "domains")
    require_fits(result, "effect")
    _refuse_ends(result, cause, outcome, values)
    if (model := result.fitted_model) is None:
        return _spanning(cause, outcome, domain, *total_effects(result, cause, outcome, domain))

    ends, place = (
        (model.places[cause], model.places[outcome]),
        None if domain is None else list(result.domains).index(domain),
    )
    first, last = (model.variables[end] for end in ends)
    question = Question(*ends, None if values is None else _standardised(first, values))
    if unknown := undetermined(model, question, place):
        raise InputError(
            f"The rows{'' if domain is None else f' of domain {domain!r}'} do not determine the weights into "
            f"{listed(m.variable.column.name for m in unknown)}: they are too few, a cause is constant, or "
            "levels are too many."
        )
    population = model.simulate([*ends, *open_neighbours(model, ends[0])], place, SIMULATED_ROWS)
    best = total_effect(model, question, population)
    rivals = rival_effects(model, question, population, best, result.model_fits is not False)
    rivals = [
        rival
        for rival in rivals
        if abs(rival.estimate - best.estimate) > NEGLIGIBLE * best.margin or not rival.margin
    ]
    parents = {model.variables[term.variable] for term in model.mechanisms[ends[0]].terms} - {last}
    return _spanning(
        cause,
        outcome,
        domain,
        [best, *rivals],
        _notes(model, question, list(result.domains), place),
        _contrast(first, values),
        _unit(last, values is None),
        tuple(
            name for name in result.names if any(v.column.name == name and not v.in_context for v in parents)
        ),
    )


def _spanning(
    cause: str, outcome: str, domain: str | None, found: list[Interval], notes: list[str], *description: Any
) -> Effect:
    """The first of `found` is that of the best graph."""
    least, greatest = min(each.estimate for each in found), max(each.estimate for each in found)
    if not math.isclose(least, greatest, rel_tol=1e-6):
        notes = [
            f"It depends on open edges. Over their directions it runs from {least:.3g} to {greatest:.3g}, "
            "and the interval spans them all.",
            *notes,
        ]
    lower, upper = (
        min(value - margin for value, margin in found),
        max(value + margin for value, margin in found),
    )
    return Effect(
        cause, outcome, domain, found[0].estimate, lower, upper, (least, greatest), tuple(notes), *description
    )


def _refuse_ends(result: Record, cause: str, outcome: str, values: Any) -> None:
    if cause == outcome:
        raise InputError(f"effect needs two variables, but got {cause!r} twice.")
    if values is not None and result.fitted_model is None:
        raise InputError("values= needs a model that an earlier release did not save. Run discover again.")
    kinds = dict(zip(result.columns["variable"], result.columns["kind"], strict=True))
    fitted = (
        result.fitted_model.places
        if result.fitted_model
        else {equation.child for equation in result.equations}
    )
    for name in cause, outcome:
        if name not in fitted:
            raise InputError(
                f"Column {name!r} does not vary within any domain, so its effects cannot be told from the "
                "domain's."
            )
    for name, advice in (outcome, "Merge its levels into two."), (cause, "Name two of them in values=."):
        if kinds[name] == "nominal" and (name == outcome or values is None):
            raise InputError(
                f"Column {name!r} has levels without an order, so no one number is the effect. {advice}"
            )


def _standardised(cause: Variable, values: Any) -> tuple[float, float]:
    if isinstance(values, str) or not hasattr(values, "__len__") or len(values) != 2:
        raise InputError(f"values must be two values of the cause, such as (0, 1), not {values!r}.")
    before, after = (float(cause.standardised(np.array(_own(cause, value)))) for value in values)
    return before, after


def _own(cause: Variable, value: Any) -> float:
    """A number in the data's units, or a level's code. The command gives both as text."""
    column, number = cause.column, _number(value)
    if column.is_discrete:
        for code, level in enumerate(column.levels):
            if str(value) == level or (str(value) not in column.levels and number == _number(level)):
                return code
        raise InputError(
            f"values has {value!r}, but the levels of {column.name!r} are {listed(column.levels)}."
        )
    if not math.isfinite(number):
        raise InputError(f"values has {value!r}, but column {column.name!r} holds finite numbers.")
    if column.power != 1 and (number + column.offset < 0 or number + column.offset == column.power == 0):
        raise InputError(f"values has {value!r}, but column {column.name!r} is fitted as {column.label}.")
    return number


def _number(value: Any) -> float:
    try:
        return float(value if isinstance(value, Real) else NUMBERS_OF_WORDS.get(str(value), str(value)))
    except ValueError:
        return math.nan


def _contrast(cause: Variable, values: Any) -> str:
    column = cause.column
    if values is None and column.kind != "binary":
        return f"one more {'level' if column.is_discrete else 'unit'} of {column.name}"
    own = (0, 1) if values is None else [_own(cause, value) for value in values]
    before, after = (column.levels[int(each)] if column.is_discrete else f"{each:.6g}" for each in own)
    return f"{column.name} = {after} against {before}"


def _unit(outcome: Variable, as_slope: bool) -> str:
    name, levels = outcome.column.name, outcome.column.levels
    if outcome.column.kind == "binary":
        return f"{'log odds' if as_slope else 'probability'} of {name} = {levels[1]}"
    if outcome.column.kind == "ordinal":
        return f"{'log odds of the next level' if as_slope else 'levels'} of {name} ({', '.join(levels)})"
    return f"units of {name}"


def _notes(model: StructuralModel, question: Question, labels: list[str], domain: int | None) -> list[str]:
    notes, path, cause = [], model.between(question.cause, question.outcome), model.variables[question.cause]
    if not path:
        notes.append("No directed path joins them in the best graph.")
    for mechanism in path if domain is None else ():
        if left_out := [
            labels[d] for d in np.flatnonzero(mechanism.absent.all(axis=1)) if d not in mechanism.departures
        ]:
            notes.append(
                f"Domain {listed(left_out)} does not count for the weights into "
                f"{mechanism.variable.column.name!r}, since its causes have no effect there, as in an "
                "experiment."
            )
    low, high = cause.span
    if not cause.column.is_discrete and any(
        abs(v - (low + high) / 2) > high - low for v in question.values or ()
    ):
        notes.append("A value lies far outside the data, so the effect rests on the model's form alone.")
    if any(
        variable.in_context
        for m in path
        for term in m.terms
        if (variable := model.variables[term.variable]).lag
    ):
        notes.append("It is the effect within one time step, with the past held fixed.")
    return notes
