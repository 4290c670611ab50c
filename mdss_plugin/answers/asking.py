"""What the questions to a result share: checks of their names and values, and the units of their answers."""

import math
from collections.abc import Container
from numbers import Real
from typing import Any

from ..data.columns import Column
from ..errors import InputError, listed, refuse_unknown
from ..results.record import Record
from .structural.model import StructuralModel

NUMBERS_OF_WORDS = {"False": 0.0, "True": 1.0}


def fitted_model(result: Record, what: str) -> StructuralModel:
    if result.fitted_model is None:
        raise InputError(f"{what} needs the fitted model, which this old result lacks. Run discover again.")
    return result.fitted_model


def graph_is_firm(result: Record) -> bool:
    """False if the model was found to misfit, or hidden causes are allowed: colliders may then be missed."""
    return result.model_fits is not False and not result.options.get("hidden")


def place_of(result: Record, domain: Any, what: str) -> int:
    refuse_unknown([str(domain)], list(result.domains), what, "domains")
    return list(result.domains).index(str(domain))


def usual_reference(result: Record, domain: str) -> str:
    """The domain with which `domain` is compared if the user names none.

    It is the first of these to be unique and not `domain` itself: the search's reference, the unit's period
    before, the other domain, the other unit. If none is, raise `InputError`.
    """
    periods = result.periods
    is_own = periods["domain"] == domain
    period_before = periods.groupby("unit")["domain"].shift()[is_own].dropna()
    others = [label for label in result.domains if label != domain]
    own_labels = {domain, *periods.loc[is_own, "unit"]}
    other_units = [unit for unit in periods["unit"].unique() if unit and unit not in own_labels]
    for candidates in [result.options.get("reference")], list(period_before), others, other_units:
        if len(candidates) == 1 and candidates[0] not in (None, domain):
            return str(candidates[0])
    raise InputError(
        f"To say what changed in domain {domain!r}, a baseline domain is needed, and none could be chosen "
        "automatically. Name the baseline with reference= (on the command line, --reference). "
        + (f"The other domains are: {listed(others)}." if others else "This result has no other domain.")
    )


def refuse_single_row(result: Record, domain: Any) -> None:
    if result.domains.get(str(domain)) == 1:
        raise InputError(
            f"Domain {str(domain)!r} has one row, so no estimate can be given for it: the fitted model "
            "leaves that row out, so that a saved result cannot reveal its values. Ask about another domain, "
            "or merge this domain with another and run discover again."
        )


def source_of(model: StructuralModel, name: str) -> tuple[str, float, float]:
    """The variable that a column copies, or itself, and a and b in ``column = a * variable + b``."""
    copy = model.copies.get(name)
    if copy is None:
        return name, 1.0, 0.0
    if len(copy.sources) > 1:
        raise InputError(
            f"Column {name!r} is computed exactly from {listed(copy.sources)}, so the model gives it no "
            "causes or effects of its own. Ask about one of the columns from which it is computed instead."
        )
    return copy.sources[0], copy.weights[0], copy.intercept


def refuse_constant(name: str, fitted: Container[str]) -> None:
    if name not in fitted:
        raise InputError(
            f"Column {name!r} does not vary within any domain, so its effects cannot be separated from other "
            "differences between the domains. Ask about a column that varies within a domain."
        )


def own_value(column: Column, value: Any, what: str) -> float:
    """Read `value`, which may be text, as a level's code or as a number in the data's units.

    Raise, naming the argument `what`, if it is no level, is not finite, or has no
    log or root that `column` needs.
    """
    number = _number(value)
    if column.is_discrete:
        for code, level in enumerate(column.levels):
            if str(value) == level or (str(value) not in column.levels and number == _number(level)):
                return code
        raise InputError(
            f"{what} gives {value!r} for {column.name!r}. Use one of its levels: {listed(column.levels)}."
        )
    if not math.isfinite(number):
        raise InputError(
            f"{what} gives {value!r} for the numeric column {column.name!r}. Use a finite number."
        )
    shifted = number + column.offset
    if column.power != 1 and (shifted < 0 or (shifted == 0 and column.power == 0)):
        raise InputError(
            f"{what} gives {value!r} for column {column.name!r}, but the model uses {column.label}, which is "
            "not defined at that value. Give a larger value."
        )
    return number


def _number(value: Any) -> float:
    """`value` as a float, or NaN if it is not a number, a number's text, or True or False."""
    try:
        return float(value if isinstance(value, Real) else NUMBERS_OF_WORDS.get(str(value), str(value)))
    except ValueError:
        return math.nan


def unit_of(outcome: Column, log_odds: bool) -> str:
    name, levels = outcome.name, outcome.levels
    if outcome.kind == "binary":
        return f"{'log odds' if log_odds else 'probability'} of {name} = {levels[1]}"
    if outcome.kind == "ordinal":
        return f"{'log odds of the next level' if log_odds else 'levels'} of {name} ({', '.join(levels)})"
    return f"units of {name}"
