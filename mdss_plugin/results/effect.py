"""A total effect in the user's terms: its contrast, its units, what it rests on, or why it cannot be had."""

import math
from dataclasses import dataclass
from numbers import Integral
from typing import Any

import numpy as np

from .. import limits
from ..constants import SETTLED
from ..errors import InputError, listed, refuse_unknown
from ..structural.effect import Interval, Question, total_effect, undetermined
from ..structural.mechanism import FittedMechanism
from ..structural.model import StructuralModel
from ..structural.open_edges import rival_effects, unconfounded_effect
from ..structural.variable import Variable
from .asking import NEGLIGIBLE, fitted_model, graph_is_firm, own_value, place_of, refuse_constant, unit_of
from .integrity import require_fits
from .record import Record
from .version_2.effect import total_effects
from .wording import counted, interval, printable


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
    lag : int
        The steps from the cause to the outcome.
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
    lag: int = 0

    def __repr__(self) -> str:
        where = "" if self.domain is None else f" in {self.domain}"
        where += f", {counted(self.lag, 'step')} later" * bool(self.lag)
        figures = interval(self.estimate, self.lower, self.upper)
        lines = [f"Total effect of {self.cause} on {self.outcome}{where}: {figures}"]
        if self.contrast:
            others = f" and {listed(self.adjusted_for)}" * bool(self.adjusted_for)
            lines.append(f"For {self.contrast}; in {self.unit}; adjusted for the domain{others}.")
        return "\n".join(map(printable, [*lines, *(f"Note: {note}" for note in self.notes)]))


def effect_in(result: Record, cause: str, outcome: str, domain: str | None, values: Any, lag: Any) -> Effect:
    refuse_unknown([cause, outcome], result.names, "effect")
    place = None if domain is None else place_of(result, domain, "effect")
    require_fits(result, "effect")
    _refuse_ends(result, cause, outcome, values)
    _refuse_lag(result, lag)
    if (model := result.fitted_model) is None:
        return _spanning(cause, outcome, domain, *total_effects(result, cause, outcome, domain))

    ends = model.places[cause], model.places[outcome]
    first, last = (model.variables[end] for end in ends)
    question = Question(*ends, None if values is None else _standardised(first, values), place, int(lag))
    path = question.path(model)
    if unknown := undetermined(path, {cause, *(m.variable.column.name for m in path)}, place):
        raise InputError(
            f"The rows{'' if domain is None else f' of domain {domain!r}'} do not determine the weights into "
            f"{listed(m.variable.column.name for m in unknown)}: they are too few, a cause is constant, or "
            "levels are too many."
        )
    best = total_effect(model, question)
    rivals = rival_effects(model, question, best, graph_is_firm(result))
    rivals = [
        rival
        for rival in rivals
        if abs(rival.estimate - best.estimate) > NEGLIGIBLE * best.margin or not rival.margin
    ]
    parents = {model.variables[term.variable] for term in model.mechanisms[ends[0]].terms} - {
        None if lag else last
    }
    on_hidden, may_be_real = _on_hidden_causes(result, cause, outcome, path)
    return _spanning(
        cause,
        outcome,
        domain,
        [best, *rivals, *([unconfounded_effect(model, question)] if may_be_real else [])],
        on_hidden + _notes(model, question, list(result.domains), best),
        _contrast(first, values),
        unit_of(last, values is None),
        tuple(
            name for name in result.names if any(v.column.name == name and not v.in_context for v in parents)
        ),
        question.lag,
    )


def _on_hidden_causes(
    result: Record, cause: str, outcome: str, path: list[FittedMechanism]
) -> tuple[list[str], bool]:
    """Notes, and whether the pair's hidden cause may be a real effect instead."""
    if not result.options.get("hidden"):
        return [], False
    pairs, members = result.confounded, [cause, *(mechanism.variable.column.name for mechanism in path)]
    own = pairs.loc[pairs[["first", "second"]].isin([cause, outcome]).all(axis=1), "probability"]
    if len(own) and own.iloc[0] < SETTLED:
        return ["It is not identified: the two may share a hidden cause, or one may act on the other."], True
    notes = [
        "The two share a hidden cause, which is allowed for. No direct effect is fitted beside it."
    ] * len(own)
    edges = result.edges[result.edges["cause"].isin(members) & result.edges["effect"].isin(members[1:])]
    if len(doubtful := edges[~edges["settled"]]):
        shown = listed(doubtful["cause"] + " -- " + doubtful["effect"])
        notes.append(
            f"It is not identified: {shown} may be a hidden common cause. The estimate takes it for real."
        )
    return notes, False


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
    if values is not None:
        fitted_model(result, "values=")
    kinds = dict(zip(result.columns["variable"], result.columns["kind"], strict=True))
    fitted = (
        result.fitted_model.places
        if result.fitted_model
        else {equation.child for equation in result.equations}
    )
    for name in cause, outcome:
        refuse_constant(name, fitted)
    for name, advice in (outcome, "Merge its levels into two."), (cause, "Name two of them in values=."):
        if kinds[name] == "nominal" and (name == outcome or values is None):
            raise InputError(
                f"Column {name!r} has levels without an order, so no one number is the effect. {advice}"
            )


def _refuse_lag(result: Record, lag: Any) -> None:
    if isinstance(lag, bool) or not isinstance(lag, Integral) or lag < 0:
        raise InputError(f"lag must be a whole number of steps, 0 or more, not {lag!r}.")
    if lag:
        limits.refuse_above(limits.STEPS, int(lag), "steps of lag", "Take longer steps of time.")
        fitted_model(result, "lag=")
        if not any(result.options.get(name) for name in ("time", "time_order", "lags")):
            raise InputError("lag= needs rows in time. Run discover with time= and lags=.")


def _standardised(cause: Variable, values: Any) -> tuple[float, float]:
    if isinstance(values, str) or not hasattr(values, "__len__") or len(values) != 2:
        raise InputError(f"values must be two values of the cause, such as (0, 1), not {values!r}.")
    before, after = (
        float(cause.standardised(np.array(own_value(cause, value, "values")))) for value in values
    )
    return before, after


def _contrast(cause: Variable, values: Any) -> str:
    column = cause.column
    if values is None and column.kind != "binary":
        return f"one more {'level' if column.is_discrete else 'unit'} of {column.name}"
    own = (0, 1) if values is None else [own_value(cause, value, "values") for value in values]
    before, after = (column.levels[int(each)] if column.is_discrete else f"{each:.6g}" for each in own)
    return f"{column.name} = {after} against {before}"


def _notes(model: StructuralModel, question: Question, labels: list[str], best: Interval) -> list[str]:
    notes, path, cause = [], question.path(model), model.variables[question.cause]
    if not path or (question.lag and not any(best)):
        notes.append(f"No directed path {'of this lag ' * bool(question.lag)}joins them in the best graph.")
    for mechanism in path if question.domain is None else ():
        if left_out := [
            labels[d] for d in np.flatnonzero(mechanism.absent.all(axis=1)) if d not in mechanism.departures
        ]:
            notes.append(
                f"Domain {listed(left_out)} does not count for the weights into "
                f"{mechanism.variable.column.name!r}, since its causes have no effect there, as in an "
                "experiment."
            )
    if any(map(cause.is_far, question.values or ())):
        notes.append("A value lies far outside the data, so the effect rests on the model's form alone.")
    if question.lag:
        notes.append("The cause is changed for one step. After it, it has the values that it would have had.")
    elif any(
        model.variables[t.variable].lag
        for m in model.between(question.cause, question.outcome, True)
        for t in m.terms
    ):
        notes.append(
            "It is the effect within one time step, with the past held fixed. lag= gives later ones."
        )
    return notes
