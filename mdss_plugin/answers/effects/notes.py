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
    return f"the {kept:,} of {rows:,} rows in which both values of the cause are likely"


def treated_rows(rows: int, lag: int) -> str:
    when = f" that come {counted(lag, 'step')} after treatment began" if lag else ""
    return f"the {rows:,} treated rows{when}"


# Why the rows do not determine it. Each reason completes the sentence of `undetermined`.


def undetermined(question: Question, domain: str | None, reason: str) -> str:
    where = "" if domain is None else f" of domain {domain!r}"
    return (
        f"The rows{where} do not determine the effect of {question.cause!r} on {question.outcome!r}: "
        f"{reason}."
    )


NO_ROWS = "no usable row is left. Ask about another domain"
TOO_FEW_ROWS = (
    "there are too few rows, or the cause does not vary once the other columns are adjusted for. Use more "
    "rows, or leave out a column that predicts the cause almost exactly"
)
CONSTANT = "the cause or the outcome has the same value in every row. Ask about rows in which both vary"
NEARLY_ALL_MISSING = (
    "the cause, the outcome or a column to adjust for is missing in nearly every row. Leave out that "
    "column, or ask about rows that have it"
)
NO_COMPLETE_ROW = (
    "no row has the cause, the outcome and all columns to adjust for. Leave out an often missing column"
)
NO_OVERLAP = (
    "the rows with one value of the cause and those with the other do not overlap. They share no domain, or "
    "they differ too much in the columns that are adjusted for. The effect needs similar rows with each "
    "value"
)
ABSORBED = (
    "the fixed effects of the unit and of the time absorb the cause. The cause moves alike in all units, so "
    "no unit can serve as a control. Add units in which it changes at other times, or not at all"
)
NONE_TREATED = "no row is treated, at least at that lag. Ask about a treated unit, or a shorter lag"
TOO_FEW_UNTREATED = (
    "too few rows are untreated to estimate the standard error. Add untreated units or earlier times"
)
NO_LOG_ODDS = (
    "the outcome's probability would be 0 or 1, which has no log odds. Give two values of the cause as "
    "values=, for a difference of probabilities"
)
MODEL_UNDETERMINED = (
    "the fitted model could not estimate a coefficient on the path from the cause to the outcome, because "
    "of too few rows, a constant column or too many levels. Use more rows, or merge rare levels"
)


def too_short(lag: int) -> str:
    later = f" and a row {counted(lag, 'step')} after it" if lag else ""
    return f"no row has the earlier rows to adjust for{later}. Use a longer series, or a shorter lag"


def too_few_times(times: int) -> str:
    return f"no unit has {times} consecutive times without gaps. Use a longer panel, or a shorter lag"


# What cannot be asked.

NEEDS_ROWS = "needs the rows of the data. Load the result with data= (--data); summaries hold no rows."
NEEDS_NO_HIDDEN = "cannot allow for the hidden common causes found. Run discover without hidden=True."


def inseparable_in_panel(confounders: Sequence[str]) -> str:
    if not confounders:
        return (
            "In panel data (units followed over time), the indirect effect through a mediator (through=) "
            "cannot be estimated in log odds. Give two values of the cause to compare as values=, and the "
            "effect is then given as a difference in the outcome's probability."
        )
    return (
        "In panel data, this effect cannot be split into direct and indirect parts, because "
        f"{listed(confounders)} may act on both a mediator and the outcome. Add {listed(confounders)} to "
        "holding=, the columns that are held fixed."
    )


# How it was estimated.

DOMAINS_LACK_A_VALUE = (
    "The effect compares two values of the cause. Domains (groups of rows) in which one of those values "
    "never occurs are left out, so the estimate may not hold for them."
)
POOR_OVERLAP = (
    "Some rows are left out: the columns that are adjusted for predict their value of the cause almost "
    "exactly, so no similar rows have the other value. The effect in those rows may differ."
)
DIFFERENCE_IN_DIFFERENCES = (
    "The effect is a difference in differences. It assumes that, without the treatment, the outcome would "
    "have moved in parallel in treated and untreated units."
)
NO_COMPARISON = (
    "Some treated rows are left out, because their unit is never seen untreated, or no unit is untreated at "
    "their time, so there is nothing to compare them with. The estimate is for the other treated rows only."
)
TOO_FEW_TREATED_TO_SPLIT = (
    "too few units are treated to give an interval for the indirect effect (through=). Ask instead for the "
    "total effect, and for the direct effect with the mediator held fixed by holding= (--holding)"
)
SHORT_PANEL = (
    "Each unit has few time points, so the effect is estimated from the changes between them. That assumes "
    "that the effect is linear. If the cause reacts to earlier values of the outcome, that is allowed for "
    "only where the data show it."
)
CHANGED_FOR_ONE_STEP = (
    "This is the effect of changing the cause for one time step only. At later steps the cause keeps the "
    "values that it would have had anyway."
)
WITHIN_ONE_STEP = (
    "This is only the immediate effect, on the outcome at the same time step as the cause. For the effect on "
    "the outcome some steps later, give that number of steps as lag= (--lag)."
)
NO_RATIO = (
    "The effect is given as a difference only, and not as a ratio of the outcome's means at the two compared "
    "values of the cause: one of those means may be about 0, so the ratio would be unreliable."
)
FROM_SAVED_MODEL = (
    "This estimate comes from the saved model, not from the data, so it misses any part of the effect that "
    "runs through edges absent from the graph. To estimate the effect from the data, pass them as data= "
    "(--data) when you load the result."
)
FROM_HIDDEN_MODEL = (
    "This estimate is simulated from the fitted model, and not taken straight from the rows, so that it "
    "allows for the hidden (unmeasured) common causes that were found. It is right only if the graph and "
    "the fitted equations are, so treat it with more caution than an estimate from the rows."
)


def no_path(question: Question) -> str:
    return (
        f"The fitted graph has no chain of arrows from {question.cause} to {question.outcome}. There may "
        "still be an effect too small to have been detected, and the confidence interval allows for that."
    )


def hidden_pair(question: Question, doubted: bool) -> str:
    pair = f"{question.cause} and {question.outcome}"
    if doubted:
        return (
            f"The effect is not identified: {pair} may share a hidden cause, or one may act on the other. "
            "The data cannot tell which, so rely on the confidence interval, which covers both cases."
        )
    return f"{pair} share a hidden cause, which is allowed for. The model has no direct effect between them."


def hidden_open_edge(question: Question) -> str:
    return (
        f"The effect is not identified: {question.cause} and {question.outcome} may be related only through "
        "a hidden (unmeasured) common cause. The estimate assumes that there is no such cause; if there is "
        "one, the true effect may be 0."
    )


def extrapolated(question: Question) -> str:
    return (
        f"One of the two values of {question.cause} that you asked to compare lies far outside its observed "
        "range, so the effect is an extrapolation and may be far off. Choose values= within that range."
    )


def includes_experiments(question: Question, domains: Iterable[str]) -> str:
    return (
        f"The effect is averaged over all domains, including {listed(domains)}. There {question.outcome} "
        "does not depend on at least one of its usual causes, as if an experiment had set it, so this effect "
        "may be weaker or absent. For each domain's own effect, call .by() on this effect with no argument "
        "(--by)."
    )


# What comes first.


def outcome_first(question: Question, source: str) -> str:
    return f"The effect is 0: {source} you gave bars {question.cause} from causing {question.outcome}."


def outcome_probably_first(question: Question, probability: float) -> str:
    shown = min(probability, 0.99)  # so that it is not rounded up to certainty
    return (
        f"The effect is 0, since the arrows that were found lead from {question.outcome} to "
        f"{question.cause}, and not the other way. The probability that this direction is right is "
        f"{shown:.2f}."
    )


def if_arrows_are_wrong(why_zero: str, estimate: str) -> str:
    return f"{why_zero} If that direction is wrong, the effect is {estimate}. The interval covers both cases."


def open_edges(question: Question, estimate: str | None, values: Sequence[float]) -> list[str]:
    """The note, if there is need of one, on what the edges of unsettled direction leave in doubt.

    `estimate` is the effect in words if the cause may not act on the outcome at all, and otherwise None.
    `values` are the effects under the possible adjustment sets, and empty if those agree.
    """
    if estimate is None and not values:
        return []
    sentences = ["The effect depends on open edges, whose direction the data do not settle:"]
    if estimate is not None:
        sentences.append(
            f"{question.cause} may or may not act on {question.outcome}. If it does, the effect is "
            f"{estimate}; if not, it is 0. The interval covers both cases."
        )
    if values:
        sentences.append(
            f"{'it is' if estimate is None else 'It is also'} unclear which columns are causes of "
            f"{question.cause}, and so must be adjusted for. Over the possible choices the effect runs from "
            f"{min(values):.3g} to {max(values):.3g}, and the interval covers them all."
        )
    if estimate is not None:
        sentences.append(
            "If you know which columns come first, that narrows it: run again with "
            "knowledge=Knowledge(tiers=[earlier columns, later columns]), or the flag --tier."
        )
    return [" ".join(sentences)]


# Instruments.


def instrument_assumptions(question: Question, first_stage_f: float) -> str:
    names = listed(question.instruments)
    return (
        f"The estimate assumes that the instrument {names} acts on {question.outcome} only through "
        f"{question.cause}, which no data can show. If the effect differs between rows, this is the effect "
        f"in the rows whose {question.cause} responds to {names}. The instrument's strength (first-stage F) "
        f"is {first_stage_f:,.1f}; under 10 is weak."
    )


def weak_instrument(question: Question, first_stage_f: float) -> str:
    return (
        f"The instrument {listed(question.instruments)} is weak: it hardly moves {question.cause} "
        f"(first-stage F: {first_stage_f:.1f}). The point estimate may be badly biased, so rely on the "
        "confidence interval, or use a stronger instrument."
    )


def contradicted_exclusion(question: Question, name: str, effects: tuple[float, float] | None) -> str:
    """The note that `name` predicts the outcome. `effects` are the adjusted and instrumented estimates."""
    cause, outcome = question.cause, question.outcome
    found = (
        f"The data contradict the graph or the forbidden edges that you gave: {name!r} should act on "
        f"{outcome} only through {cause}, but it predicts {outcome} even with {cause} held fixed. Either "
        f"{name!r} has another path to {outcome}, or {cause} and {outcome} have a hidden common cause."
    )
    if effects is None:
        return f"{found} In the second case this estimate is biased."
    return (
        f"{found} In the first case the effect is {effects[0]:.3g}. In the second, instrument={name!r} gives "
        f"{effects[1]:.3g}. The interval spans both."
    )
