"""Check what `Result.effect` is asked, and say in words what is answered."""

from collections.abc import Iterable, Mapping
from numbers import Integral
from typing import Any

from .. import limits
from ..data.columns import Column
from ..errors import InputError, listed, refuse_unknown
from ..results.record import Record
from .asking import own_value, unit_of
from .effects.sample import Question


def question_of(
    result: Record,
    columns: Mapping[str, Column],
    cause: str,
    outcome: str,
    values: Any,
    lag: Any,
    level: Any,
    **named: Any,
) -> Question:
    """`named` are `through`, `holding` and `instrument`."""
    if cause == outcome:
        raise InputError(f"effect needs two variables, but got {cause!r} twice.")
    through, holding, instruments = (
        _names(named[what], what, result) for what in ("through", "holding", "instrument")
    )
    everything = [cause, outcome, *through, *holding, *instruments]
    if len(set(everything)) < len(everything):
        twice = {name for name in everything if everything.count(name) > 1}
        raise InputError(f"{listed(sorted(twice))} has more than one role in this effect. Name it once.")
    _check_lag(result, lag)
    if instruments and (through or holding or lag):
        raise InputError(
            "instrument= gives the total effect within one step. Leave out through=, holding= and lag=."
        )
    if lag and (through or holding):
        raise InputError("through= and holding= split the effect within one step. Leave them out, or lag=.")
    first, last = columns[cause], columns[outcome]
    if last.kind == "nominal" and level is None:
        raise InputError(
            f"Column {outcome!r} has levels without an order, so no one number is the effect. Name one "
            f"of them "
            "as level= (--level). Merge levels to ask about several."
        )
    if level is not None and not last.is_discrete:
        raise InputError(f"level= needs an outcome with levels, but column {outcome!r} holds numbers.")
    if first.kind == "nominal" and (values is None or instruments):
        way_out = "Keep the rows with two of them." if instruments else "Name two of them in values=."
        raise InputError(
            f"Column {cause!r} has levels without an order, so no one number is the effect. {way_out}"
        )
    return Question(
        cause,
        outcome,
        _values(first, values),
        log_odds=last.is_discrete and values is None and not instruments,
        lag=int(lag),
        level=None if level is None else int(own_value(last, level, "level")),
        through=through,
        holding=holding,
        instruments=instruments,
    )


def contrast_in_words(question: Question, column: Column) -> str:
    if question.values is None:
        return f"one more {'level' if column.is_discrete else 'unit'} of {column.name}"
    before, after = (column.levels[int(v)] if column.is_discrete else f"{v:.6g}" for v in question.values)
    return f"{column.name} = {after} against {before}"


def unit_in_words(question: Question, column: Column) -> str:
    if question.level is not None:
        column = Column(column.name, "binary", ("", column.levels[question.level]))
    return unit_of(column, question.log_odds)


def _names(given: Any, what: str, result: Record) -> tuple[str, ...]:
    """One name stands for a list of it."""
    several = isinstance(given, Iterable) and not isinstance(given, str)
    names = tuple(map(str, given)) if several else () if given is None else (str(given),)
    refuse_unknown(names, result.names, what)
    return names


def _check_lag(result: Record, lag: Any) -> None:
    if isinstance(lag, bool) or not isinstance(lag, Integral) or lag < 0:
        raise InputError(f"lag must be a whole number of steps, 0 or more, not {lag!r}.")
    limits.refuse_above(limits.STEPS, int(lag), "steps of lag", "Take longer steps of time.")
    if lag and not any(result.options.get(name) for name in ("time", "time_order", "lags")):
        raise InputError("lag= needs rows in time. Run discover with time= and lags=.")


def _values(column: Column, values: Any) -> tuple[float, float] | None:
    if values is None:
        return (0.0, 1.0) if column.kind == "binary" else None
    if isinstance(values, str) or not hasattr(values, "__len__") or len(values) != 2:
        raise InputError(f"values must be two values of the cause, such as (0, 1), not {values!r}.")
    before, after = (float(own_value(column, value, "values")) for value in values)
    if before == after:
        raise InputError(f"values must be two different values of the cause, not {values!r}.")
    return before, after
