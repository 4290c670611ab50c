"""The sentences of an effect: what it is of, its notes, and why the rows may not determine it."""

from collections.abc import Container, Iterable, Sequence

from ...data.columns import Column
from ...errors import listed
from ...results.wording import counted, figures, p_value_in_words
from ..asking import unit_of
from .sample import Question

# What the effect is of.


def contrast_in_words(question: Question, cause: Column, logged: Container[str]) -> str:
    """Such as "one more unit of dose". The `logged` columns were replaced by their logs on reading."""
    name = _shown_name(cause, logged)
    if question.values is None:
        return f"one more {'level' if cause.is_discrete else 'unit'} of {name}"
    if cause.is_discrete:
        before, after = (cause.levels[int(code)] for code in question.values)
    else:
        before, after = (f"{value:.6g}" for value in question.values)
    return f"{name} = {after} against {before}"


def unit_in_words(question: Question, outcome: Column, logged: Container[str]) -> str:
    """Such as "units of log(income)" or "probability of ill = yes"."""
    name = _shown_name(outcome, logged)
    if question.level is None:
        shown = Column(name, outcome.kind, outcome.levels)
    else:
        shown = Column(name, "binary", ("", outcome.levels[question.level]))
    return unit_of(shown, question.log_odds)


def _shown_name(column: Column, logged: Container[str]) -> str:
    return f"log({column.name})" if column.name in logged else column.name


def estimate_in_words(value: float, bounds: tuple[float, float], p_value: float) -> str:
    estimate, lower, upper = figures(value, *bounds)
    return f"{estimate} ({lower} to {upper}; {p_value_in_words(p_value)})"


def overlapping_rows(kept: int, rows: int) -> str:
    return f"the {kept:,} of {rows:,} rows where the two values overlap"


def treated_rows(rows: int, lag: int) -> str:
    when = f" that come {counted(lag, 'step')} after their unit's start" if lag else ""
    return f"the {rows:,} treated rows{when}"


# Why the rows do not determine it. Each reason completes the sentence of `undetermined`.


def undetermined(question: Question, domain: str | None, reason: str) -> str:
    where = "" if domain is None else f" of domain {domain!r}"
    return (
        f"The rows{where} do not determine the effect of {question.cause!r} on {question.outcome!r}: "
        f"{reason}."
    )


NO_ROWS = "there are none. Ask about another domain"
TOO_FEW_ROWS = (
    "they are too few, or the cause does not vary once the other columns are adjusted for. Use more rows, "
    "or leave out a column that all but fixes the cause"
)
CONSTANT = "the cause or the outcome has only one value in them. Ask about rows in which both vary"
NEARLY_ALL_MISSING = (
    "the cause, the outcome or a column to adjust for is missing in nearly all of them. Leave out that "
    "column, or ask about rows that have it"
)
NO_COMPLETE_ROW = (
    "none has the cause, the outcome and all the columns to adjust for. Leave out a column with many gaps"
)
NO_OVERLAP = (
    "the rows with one value of the cause and those with the other do not overlap. They share no domain, or "
    "they differ too much in the columns that are adjusted for. The effect needs similar rows with each "
    "value"
)
ABSORBED = (
    "the effects of the unit and of the time absorb the cause. It moves alike in all units, so no unit "
    "shows what would have happened without it. Add units in which it moves differently"
)
NONE_TREATED = "in none of them has the cause been switched on. Ask about a treated unit, or a shorter lag"
TOO_FEW_UNTREATED = (
    "too few are untreated to show how large the noise is. Add untreated units or earlier times"
)
NO_LOG_ODDS = (
    "the outcome's probability would be 0 or 1, which has no log odds. Give two values of the cause as "
    "values=, for a difference of probabilities"
)
MODEL_UNDETERMINED = (
    "for a variable on the way from one to the other, the rows were too few, a cause was constant, or the "
    "levels were too many. Use more rows, or merge rare levels"
)


def too_short(lag: int) -> str:
    later = f" and a row {counted(lag, 'step')} after it" if lag else ""
    return f"no row has the earlier rows that are adjusted for{later}. Use a longer series, or a shorter lag"


def too_few_times(times: int) -> str:
    return f"no unit has {times} consecutive times without gaps. Use a longer panel, or a shorter lag"


# What cannot be asked.

NEEDS_ROWS = "needs the rows. Load the result with data= (--data). A result from summaries has none."
NEEDS_NO_HIDDEN = "cannot allow for the hidden causes that were found. Run discover without hidden=True."


def inseparable_in_panel(confounders: Sequence[str]) -> str:
    if not confounders:
        return (
            "In a panel, an effect in log odds cannot be split with through=. Give two values of the cause "
            "as values=, for a difference of probabilities."
        )
    return (
        f"In a panel, this effect cannot be split while {listed(confounders)} may act on both a mediator and "
        "the outcome. Name that in holding= too."
    )


# How it was estimated.

DOMAINS_LACK_A_VALUE = "Domains in which only one of the two values of the cause occurs are left out."
POOR_OVERLAP = (
    "Rows are left out where the columns that are adjusted for all but fix the cause, since they have no "
    "similar rows with the other value. The effect in those rows may differ."
)
DIFFERENCE_IN_DIFFERENCES = (
    "It is a difference in differences: it assumes that, without the cause, the outcome would have moved "
    "alike in treated and untreated units."
)
NO_COMPARISON = (
    "Treated rows are left out where their unit, or their time, has no untreated row to compare with."
)
TOO_FEW_TREATED_TO_SPLIT = (
    "Too few units are treated to tell how sure the part through a mediator is. Ask for the total effect, "
    "and for the direct one with holding= (--holding)."
)
SHORT_PANEL = (
    "Each unit has few times, so the effect is estimated from the changes between them. That assumes that "
    "the effect is linear, and that the cause does not react to earlier values of the outcome."
)
CHANGED_FOR_ONE_STEP = (
    "The cause is changed for one time step. After that, it has the values that it would have had anyway."
)
WITHIN_ONE_STEP = "It is the effect within one time step. lag= (--lag) gives the effect at later steps."
NO_RATIO = (
    "The outcome's mean is about 0 under one value of the cause, as with no events, so there is no ratio."
)
FROM_SAVED_MODEL = (
    "It comes from the saved model, which leaves out edges that the search did not find. To estimate it "
    "from the rows, load the result with data= (--data)."
)
FROM_HIDDEN_MODEL = (
    "It comes from the fitted model, and not straight from the rows, so that the hidden causes that were "
    "found are allowed for."
)


def no_path(question: Question) -> str:
    return (
        f"The fitted model has no path from {question.cause} to {question.outcome}. There may still be a "
        "small effect, which the interval allows for."
    )


def hidden_pair(question: Question, doubted: bool) -> str:
    pair = f"{question.cause} and {question.outcome}"
    if doubted:
        return (
            f"It is not identified: {pair} may share a hidden cause, or one may act on the other. The "
            "interval spans both."
        )
    return f"{pair} share a hidden cause, which is allowed for. The model has no direct effect between them."


def hidden_open_edge(question: Question) -> str:
    return (
        f"It is not identified: {question.cause} and {question.outcome} may be related only through a hidden "
        "common cause. The estimate assumes that they are not."
    )


def extrapolated(question: Question) -> str:
    return (
        f"A value of {question.cause} lies far outside the data, so the effect is an extrapolation. Choose "
        "values= within the data."
    )


def includes_experiments(question: Question, domains: Iterable[str]) -> str:
    return (
        f"The mean includes domain {listed(domains)}, where a cause of {question.outcome} stops acting on "
        "it, as in an experiment. by() (--by) gives each domain's effect."
    )


# What comes first.


def outcome_first(question: Question, source: str) -> str:
    return f"It is 0, since {source} puts {question.outcome} before {question.cause}."


def outcome_probably_first(question: Question, probability: float) -> str:
    shown = min(probability, 0.99)  # so that it is not rounded up to certainty
    return (
        f"It is 0, since settled arrows put {question.outcome} before {question.cause}, with a probability "
        f"of {shown:.2f}."
    )


def if_arrows_are_wrong(why_zero: str, estimate: str) -> str:
    return f"{why_zero} If they are wrong, it is {estimate}. The interval spans both."


def direction_is_open(question: Question, estimate: str) -> str:
    return (
        f"It depends on open edges: the data do not settle that {question.cause} comes before "
        f"{question.outcome}. If it does, the effect is {estimate}; if not, it is 0. The interval spans "
        "both. If you know the order, give tiers or roots as knowledge= (--tier, --root)."
    )


def adjustment_is_open(question: Question, values: Sequence[float]) -> str:
    return (
        f"It depends on open edges: the data do not settle which columns come before {question.cause}, and "
        f"so must be adjusted for. Over those choices the effect runs from {min(values):.3g} to "
        f"{max(values):.3g}, and the interval spans them all."
    )


# Instruments.


def instrument_assumptions(question: Question, first_stage_f: float) -> str:
    names = listed(question.instruments)
    return (
        f"It assumes that {names} acts on {question.outcome} only through {question.cause}, which no data "
        f"can show. If the effect differs between rows, this is the effect in those whose {question.cause} "
        f"responds to {names}. First-stage F: {first_stage_f:,.1f}."
    )


def weak_instrument(question: Question, first_stage_f: float) -> str:
    return (
        f"The instrument {listed(question.instruments)} is weak: it hardly moves {question.cause} "
        f"(first-stage F: {first_stage_f:.1f}). Rely on the interval, and not on the estimate."
    )


def contradicted_exclusion(question: Question, name: str, effects: tuple[float, float] | None) -> str:
    """`effects` are the adjusted estimate and that with `name` as an instrument, if it can be one."""
    cause, outcome = question.cause, question.outcome
    found = (
        f"The data contradict what was given: {name!r} should act on {outcome} only through {cause}, but it "
        f"predicts {outcome} even with {cause} held fixed. Either it has another path to {outcome}, or "
        f"{cause} and {outcome} have a hidden common cause."
    )
    if effects is None:
        return f"{found} In the second case this estimate is biased."
    return (
        f"{found} In the first case the effect is {effects[0]:.3g}. In the second, instrument={name!r} gives "
        f"{effects[1]:.3g}. The interval spans both."
    )
