"""Answer `Result.effect`: take the estimate from rows, summaries or the model, and span what is left open."""

import math
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import replace
from functools import partial
from typing import Any

import networkx as nx
import numpy as np

from ..constants import INTERVAL_LEVEL, SETTLED
from ..data.columns import Column
from ..errors import InputError, refuse_unknown, warn
from ..results.record import Record
from ..summaries.reporting import effect_from_summary, refuse_unfixed
from .asking import graph_is_firm, place_of, refuse_single_row
from .effect import Effect
from .effect_question import question_of
from .effects import notes
from .effects.estimation import Answer, Reading, estimate
from .effects.from_model import modelled
from .effects.inference import Estimate, UndeterminedError, p_value_of_differences
from .effects.inquiry import Inquiry
from .subgroups import COLUMNS, Subgroups, subgroups_of

NO_EFFECT = Reading(Estimate(0.0, 0.0), (0.0, 0.0), 1.0, Estimate(0.0, 0.0))
#: A ratio or a bound beyond this, or below its inverse, comes from a fit that ran off to a mean of 0.
MOST_RATIO = 1e9


def effect_in(result: Record, cause: str, outcome: str, domain: str | None, **asked: Any) -> Effect:
    """Estimate the effect, in `domain` or overall, and issue its warnings. `asked` is for `question_of`."""
    refuse_unknown([cause, outcome], result.names, "effect")
    columns = _columns(result, cause, outcome)
    inquiry = Inquiry(result, columns, question_of(result, columns, cause, outcome, **asked), domain)
    target = inquiry.target
    inquiry.check_roles()
    answer = _effect_over_rows(inquiry, target)
    for message in answer.warnings:
        warn(message)
    return _with_spanning_interval(inquiry, answer)


def _columns(result: Record, cause: str, outcome: str) -> Mapping[str, Column]:
    """Each column's type and levels, from the rows or else from the saved model, if that can answer."""
    if result.rows is not None:
        return result.rows.columns
    if result.fitted_model is None:
        raise InputError(
            "An earlier release saved this result without a fitted model, so an effect can be estimated "
            "only from the original table of data. Load the result again, and pass that table as data= (on "
            "the command line, --data)."
        )
    for name in cause, outcome:
        if name in result.fitted_model.copies and result.summary is None:
            raise InputError(
                f"Column {name!r} is a copy or a sum of other columns, so the saved model has no equation "
                "for it, and estimating this effect needs the rows of the original data. Load the result "
                "again, and pass that table as data= (on the command line, --data)."
            )
    return result.fitted_model.columns


def _effect_over_rows(inquiry: Inquiry, target: np.ndarray) -> Answer:
    """The effect over the rows of the mask `target`, allowing for doubt about the causal direction.

    Let q be the probability that the outcome is causally prior to the cause. From q = `INTERVAL_LEVEL` the
    effect is exactly 0. For a smaller q > 0 it is 0, with the estimates as alternatives. For q = 0 it is the
    estimate. Then 0 is an alternative, unless a lag, an instrument or the graph makes the cause prior.
    """
    question = inquiry.question
    reverse = _chance_outcome_first(inquiry)
    if reverse >= INTERVAL_LEVEL:
        return Answer(NO_EFFECT, allowed_for="", notes=[_why_zero(inquiry, reverse)])
    try:
        answer = _if_cause_first(inquiry, target)
    except UndeterminedError as error:
        raise UndeterminedError(notes.undetermined(question, inquiry.domain, str(error))) from None

    best, alternatives = answer.best, answer.alternatives
    in_words = notes.estimate_in_words(best.effect.value, best.bounds, best.p_value)
    values = []
    if alternatives and not answer.contradicted:
        values = [each.effect.value for each in (best, *alternatives)]
    if reverse:
        remarks = [notes.if_arrows_are_wrong(_why_zero(inquiry, reverse), in_words)]
        answer = replace(answer, best=NO_EFFECT, alternatives=[best, *alternatives])
    elif (
        question.lag or question.instruments or inquiry.order.chance_before(question.cause, question.outcome)
    ):
        remarks = notes.open_edges(question, None, values)
    else:
        remarks = notes.open_edges(question, in_words, values)
        answer = replace(answer, alternatives=[*alternatives, NO_EFFECT])
    return replace(answer, notes=[*remarks, *answer.notes, *_cautions(inquiry, answer)])


def _chance_outcome_first(inquiry: Inquiry) -> float:
    """P(the outcome is causally prior to the cause): 0 with a lag, and with an instrument unless it is 1."""
    question = inquiry.question
    if question.lag:
        return 0.0
    chance = inquiry.order.chance_before(question.outcome, question.cause)
    if question.instruments and chance < 1:  # a hidden confounder can make the search reverse an arrow
        return 0.0
    return chance


def _why_zero(inquiry: Inquiry, chance: float) -> str:
    if chance < 1:
        return notes.outcome_probably_first(inquiry.question, chance)
    return notes.outcome_first(
        inquiry.question, "the given graph" if inquiry.order.given else "the knowledge"
    )


def _if_cause_first(inquiry: Inquiry, target: np.ndarray) -> Answer:
    """The effect over the rows of the mask `target`, supposing that the outcome does not act on the cause.

    Without rows, or with a hidden confounder, it is from the summaries or else the fitted model. If the data
    contradict an edge that the user forbade, the instrumental-variable estimate becomes the main one.
    """
    result, question, adjustment = inquiry.result, inquiry.question, inquiry.adjustment
    if result.rows is not None and not inquiry.needs_hidden_causes:
        excluded = inquiry.order.excluded(question, adjustment.best)
        answer = estimate(result.rows, question, adjustment, inquiry.past, excluded, target)
        if answer.contradicted and not inquiry.order.given:
            # The user forbade that edge outright, so the instrument's estimate is the one to believe.
            *others, instrumented = answer.alternatives
            return replace(answer, best=instrumented, alternatives=[answer.best, *others])
        return answer
    level_needs_rows = question.level is not None and result.summary is None
    if question.through or question.holding or question.instruments or level_needs_rows:
        reason = notes.NEEDS_ROWS if result.rows is None else notes.NEEDS_NO_HIDDEN
        raise InputError(f"An effect with through=, holding=, instrument= or level= {reason}")
    if result.summary is not None:
        return effect_from_summary(result, question, inquiry.order, adjustment, inquiry.domain)
    return _from_fitted_model(inquiry)


def _from_fitted_model(inquiry: Inquiry) -> Answer:
    """The effect by simulation from the fitted model, with notes on that source and on hidden causes."""
    result, question, domain = inquiry.result, inquiry.question, inquiry.domain
    assert result.fitted_model is not None
    refuse_unfixed(result, "This effect", [question.outcome], [question.cause])
    refuse_single_row(result, domain)
    place = None if domain is None else place_of(result, domain, "effect")
    confounded = inquiry.chance_confounded
    doubted = confounded is not None and confounded < SETTLED
    answer = modelled(
        result.fitted_model, question, inquiry.adjustment, place, graph_is_firm(result), doubted
    )
    if confounded is not None:
        answer.notes.append(notes.hidden_pair(question, doubted))
    answer.notes.append(notes.FROM_SAVED_MODEL if result.rows is None else notes.FROM_HIDDEN_MODEL)
    return answer


def _cautions(inquiry: Inquiry, answer: Answer) -> list[str]:
    """The warnings, as text, that apply to an estimated effect.

    (1) The search allowed hidden common causes, and neither the graph nor the user puts the cause before the
    outcome. (2) The fitted model has the cause, and one of `question.values` (None for a slope) lies far
    outside its observed range. (3) The effect is over all domains (`domain` None), but in some an edge into
    the outcome is absent, as under an experiment. (4) The effect has no lag and is no difference in
    differences, yet the past of the cause or of another column, not the outcome, acts on the cause or the
    outcome, so that later effects may be missed.
    """
    result, question, model = inquiry.result, inquiry.question, inquiry.result.fitted_model
    cautions = []
    # The chance is 0 just if neither the user's knowledge nor a path of settled arrows gives that order.
    if result.options.get("hidden") and not inquiry.order.chance_before(question.cause, question.outcome):
        cautions.append(notes.hidden_open_edge(question))
    if model and question.values and question.cause in model.places:
        cause = model.variables[model.places[question.cause]]
        if any(map(cause.is_far, cause.standardised(np.array(question.values)))):
            cautions.append(notes.extrapolated(question))
    absent = result.absent_edges  # one row per edge and domain that lacks it; "effect" is the child
    experiments = absent.loc[absent["effect"] == question.outcome, "domain"].unique()
    if inquiry.domain is None and len(experiments):
        cautions.append(notes.includes_experiments(question, experiments))
    within_one_step = not question.lag and notes.DIFFERENCE_IN_DIFFERENCES not in answer.notes
    # `past` has the (column, lag) parents of the cause and of the outcome.
    if within_one_step and any(name != question.outcome for name, _ in inquiry.past):
        cautions.append(notes.WITHIN_ONE_STEP)
    return cautions


def _with_spanning_interval(inquiry: Inquiry, answer: Answer) -> Effect:
    """The `Effect` to report: the main estimate, with an interval that spans those of all alternatives.

    The p-value is their largest, or 1 if they differ in sign, so that it agrees with the interval.
    """
    question = inquiry.question
    readings = [answer.best, *answer.alternatives]
    values = [float(each.effect.value) for each in readings]
    signs_differ = min(values) < 0 < max(values)
    remarks = list(answer.notes)
    ratio = None
    log_ratios = [each.log_ratio for each in readings if each.log_ratio is not None]
    if inquiry.has_ratio and len(log_ratios) == len(readings):
        ratio = _ratio(log_ratios)
        if ratio is None:
            remarks.append(notes.NO_RATIO)
    return Effect(
        cause=question.cause,
        outcome=question.outcome,
        domain=inquiry.domain,
        estimate=values[0],
        lower=float(min(each.bounds[0] for each in readings)),
        upper=float(max(each.bounds[1] for each in readings)),
        range=(min(values), max(values)),
        notes=tuple(remarks),
        contrast=notes.contrast_in_words(question, inquiry.columns[question.cause], inquiry.logged),
        unit=notes.unit_in_words(question, inquiry.columns[question.outcome], inquiry.logged),
        adjusted_for=inquiry.adjustment.best if answer.allowed_for else (),
        lag=question.lag,
        p_value=1.0 if signs_differ else max(each.p_value for each in readings),
        ratio=ratio,
        through=question.through,
        holding=question.holding,
        instrument=question.instruments,
        population=answer.population,
        context=answer.allowed_for,
        subgroups=None if inquiry.result.rows is None else partial(_by_subgroup, inquiry),
    )


def _ratio(log_ratios: Sequence[Estimate]) -> tuple[float, float, float] | None:
    """Exp of the first log ratio and of the outermost bounds. None if a bound is `MOST_RATIO`-fold off 1."""
    lower = min(each.bounds[0] for each in log_ratios)
    upper = max(each.bounds[1] for each in log_ratios)
    if not max(-lower, upper) < math.log(MOST_RATIO):
        return None
    return math.exp(log_ratios[0].value), math.exp(lower), math.exp(upper)


def _by_subgroup(inquiry: Inquiry, overall: Effect, name: str | None) -> Subgroups:
    """The effect in each level of column `name`, or each domain, with Welch's test that they differ.

    With `name` None the subgroups are the domains. Each effect is estimated from the subgroup's rows among
    those asked about (`inquiry.target`, a mask of shape (rows,)), and empty subgroups are skipped. A line of
    the table has the level, the estimate, its bounds, and the number of rows. A subgroup whose rows do not
    determine the effect gets NaN and is left out of the test, which compares the main (`best`) estimates.
    `attrs` holds the test's p-value and the `overall` effect.
    """
    lines, readings = [], []
    for level, members in _subgroup_masks(inquiry, name):
        target = members & inquiry.target
        if not target.any():
            continue
        try:
            answer = _effect_over_rows(inquiry, target)
        except UndeterminedError:
            lines.append((level, np.nan, np.nan, np.nan, int(target.sum())))
            continue
        effect = _with_spanning_interval(inquiry, answer)
        lines.append((level, effect.estimate, effect.lower, effect.upper, int(target.sum())))
        readings.append(answer.best)
    table = Subgroups(lines, columns=COLUMNS)
    table.attrs = {
        "title": f"{overall.title}, by {name or 'domain'}",
        "by": name or "domain",
        "unit": overall.unit,
        "overall": (overall.estimate, overall.lower, overall.upper),
        "p_value": p_value_of_differences(
            [each.effect for each in readings], [each.cluster_errors for each in readings]
        ),
    }
    return table


def _subgroup_masks(inquiry: Inquiry, name: str | None) -> Iterator[tuple[str, np.ndarray]]:
    """Each subgroup of column `name`, as a label and a mask (rows,).

    None gives the domains. The cause, the outcome and the cause's settled descendants are refused.
    """
    result, question, rows = inquiry.result, inquiry.question, inquiry.result.rows
    assert rows is not None
    if inquiry.needs_hidden_causes:
        raise InputError(
            f"Effects by subgroup cannot be estimated: the search found that {question.cause!r}, or a column "
            "adjusted for, shares an unmeasured cause with other columns, and estimates within subgroups "
            "cannot correct for that. For the effect in one domain, pass domain= to effect(). If you can "
            "rule out unmeasured common causes, run discover again without hidden=True."
        )
    if name is None or (name not in result.names and name == str(rows.table.labels.name)):
        return ((label, rows.domains == place) for place, label in enumerate(rows.labels))
    refuse_unknown([name], result.names, "by")
    if name in (question.cause, question.outcome, *nx.descendants(inquiry.order.settled, question.cause)):
        raise InputError(
            f"Column {name!r} is the cause, the outcome or a consequence of {question.cause!r}, so splitting "
            "the rows by that column would bias the effect in each subgroup. Split by a column that "
            f"{question.cause!r} does not affect. If {name!r} lies between the cause and the outcome, pass "
            f"holding={name!r} to effect() for the direct effect with that column held fixed."
        )
    return subgroups_of(inquiry.columns[name], rows.values(name))
