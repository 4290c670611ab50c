"""Check the arguments of `Result.effect`, and turn them into a `Question`."""

from collections.abc import Iterable, Mapping
from numbers import Integral
from typing import Any

from .. import limits
from ..data.columns import Column
from ..errors import InputError, listed, refuse_unknown
from ..results.record import Record
from .asking import own_value
from .effects.sample import Question


def question_of(
    result: Record,
    columns: Mapping[str, Column],
    cause: str,
    outcome: str,
    *,
    values: Any,
    lag: Any,
    level: Any,
    through: Any,
    holding: Any,
    instrument: Any,
) -> Question:
    """The checked arguments. A discrete outcome is in log odds, unless `values` or an instrument is given."""
    if cause == outcome:
        raise InputError(f"The cause and the outcome are both {cause!r}. Name two different columns.")
    _check_lag(result, lag)
    instruments = _names(instrument, "instrument", result)
    _check_cause(columns[cause], values, instruments)
    question = Question(
        cause,
        outcome,
        _values(columns[cause], values),
        log_odds=columns[outcome].is_discrete and values is None and not instruments,
        lag=int(lag),
        level=_level(columns[outcome], level),
        through=_names(through, "through", result),
        holding=_names(holding, "holding", result),
        instruments=instruments,
    )
    _check_combination(question)
    return question


def _check_combination(question: Question) -> None:
    names = question.variables
    repeated = sorted({name for name in names if names.count(name) > 1})
    if repeated:
        raise InputError(
            f"Column {listed(repeated)} has more than one role in this effect: it is named more than once "
            "among the cause, the outcome, through=, holding= and instrument=. Name it in only one of them."
        )
    is_split = question.through or question.holding
    if question.instruments and (is_split or question.lag):
        raise InputError(
            "instrument= estimates only the total effect at the same time step, so it cannot be combined "
            "with a direct or indirect effect (holding=, through=) or a delayed one (lag=). Leave out "
            "through=, holding= and lag=, or else leave out instrument=."
        )
    if question.lag and is_split:
        raise InputError(
            "An effect can be split into direct and indirect parts (holding=, through=) only within one "
            "time step. Leave out those two options, or leave out lag=."
        )


def _check_cause(column: Column, values: Any, instruments: tuple[str, ...]) -> None:
    if column.kind != "nominal":
        return
    problem = f"Column {column.name!r} has levels without an order, so it has no effect per unit."
    if instruments:
        raise InputError(f"{problem} To use an instrument, keep only the rows with two of the levels.")
    if values is None:
        raise InputError(f"{problem} Name the two levels to compare in values=.")


def _level(outcome: Column, level: Any) -> int | None:
    """The code of the outcome's level whose probability is asked for, or None if no level is given."""
    if level is None:
        if outcome.kind == "nominal":
            raise InputError(
                f"The outcome {outcome.name!r} has levels (categories) without an order, so it has no mean "
                "for the cause to change. Name one category in level= (--level on the command line) to get "
                "the effect on that category's probability. Merge categories in your data to ask about "
                "several together."
            )
        return None
    if not outcome.is_discrete:
        raise InputError(
            f"level= asks for the probability of one level of the outcome, but column {outcome.name!r} "
            "holds numbers. Leave level= out."
        )
    return int(own_value(outcome, level, "level"))


def _names(given: Any, what: str, result: Record) -> tuple[str, ...]:
    """The columns that the option `what` names: None, one name, or several."""
    if given is None:
        return ()
    is_several = isinstance(given, Iterable) and not isinstance(given, str)
    names = tuple(map(str, given)) if is_several else (str(given),)
    refuse_unknown(names, result.names, what)
    return names


def _check_lag(result: Record, lag: Any) -> None:
    if isinstance(lag, bool) or not isinstance(lag, Integral) or lag < 0:
        raise InputError(f"lag must be a whole number of steps, 0 or more, not {lag!r}.")
    limits.refuse_above(limits.STEPS, int(lag), "steps of lag", "Take longer steps of time.")
    if lag and not any(result.options.get(name) for name in ("time", "time_order", "lags")):
        raise InputError(
            "A delayed effect (lag=) needs rows in time order, but this result was not fitted as a time "
            "series. Run discover again with time= (the column of times) and lags= (how many steps back to "
            "look for causes), or leave out lag=."
        )


def _values(column: Column, values: Any) -> tuple[float, float] | None:
    """The cause's two values to compare, as numbers or level codes. Default: (0, 1) if binary, else None."""
    if values is None:
        return (0.0, 1.0) if column.kind == "binary" else None
    if isinstance(values, str) or not hasattr(values, "__len__") or len(values) != 2:
        raise InputError(f"values must be two values of the cause, such as (0, 1), not {values!r}.")
    before, after = (float(own_value(column, value, "values")) for value in values)
    if before == after:
        raise InputError(f"values must be two different values of the cause, not {values!r}.")
    return before, after
