"""What a result of summaries may say. Moments do not fix how a number acts on a discrete variable."""

from collections.abc import Iterable
from dataclasses import replace

import networkx as nx
import numpy as np

from ..answers.effects.adjustment import Adjustment, CausalOrder
from ..answers.effects.estimation import Answer
from ..answers.effects.sample import Question
from ..answers.structural.model import StructuralModel
from ..errors import InputError, listed
from ..results.fitted import Fitted
from ..results.record import Record
from .effects import by_counts, by_lines
from .entrance import MARK

REMEDY = "That depends on the shape of the numbers, which only the rows show. Run discover on the rows"


def is_of_summaries(result: Record) -> bool:
    return any(note.startswith(MARK) for note in result.notes)


def without_unfixed(fitted: Fitted) -> Fitted:
    """The weights and estimates of such mechanisms become NaN, and they have no curves."""
    unfixed, weights, estimates = _unfixed(fitted.model), fitted.weights.copy(), fitted.estimates.copy()
    weights.loc[weights["effect"].isin(unfixed), ["weight", "lower", "upper"]] = np.nan
    estimates.loc[estimates["variable"].isin(unfixed), ["estimate", "lower", "upper"]] = np.nan
    curves = fitted.curves[~fitted.curves["variable"].isin(unfixed)].reset_index(drop=True)
    return replace(fitted, weights=weights, estimates=estimates, curves=curves)


def refuse_unfixed(result: Record, what: str, outcomes: Iterable[str], causes: Iterable[str] = ()) -> None:
    """If such a mechanism leads to the `outcomes`: from the `causes` or, without any, from anywhere."""
    model = result.fitted_model
    if model is None or not is_of_summaries(result):
        return
    graph = nx.DiGraph(zip(result.edges["cause"], result.edges["effect"], strict=True))
    graph.add_nodes_from(result.names)
    needed = {name for outcome in outcomes for name in (outcome, *nx.ancestors(graph, outcome))}
    if causes := set(causes):
        needed &= {name for cause in causes for name in nx.descendants(graph, cause)} - causes
    if unfixed := [name for name in _unfixed(model) if name in needed]:
        raise InputError(
            f"{what} needs to know how numbers act on {listed(unfixed)}, which summaries do not fix. "
            f"{REMEDY}."
        )


def effect_from_summary(
    result: Record, question: Question, order: CausalOrder, adjustment: Adjustment, domain: str | None
) -> Answer:
    summary, model, cause = result.summary, result.fitted_model, question.cause
    assert summary is not None and model is not None
    if domain is not None:
        summary = replace(summary, moments={domain: summary.moments[domain]})
    numeric = set(summary.numeric)
    if question.outcome in numeric:
        if cause in numeric:
            refuse_unfixed(result, "This effect", [question.outcome], [cause])
        return by_lines(summary, model.columns, question, adjustment)
    if not question.log_odds and (order.given or cause in order.knowledge.roots):
        # The cause's parents are known, so the other covariates would only add precision.
        fixed = [name for name in adjustment.fixed if name not in numeric or order.dag.has_edge(name, cause)]
        adjustment = replace(adjustment, fixed=tuple(fixed))
    if needed := [name for name in (cause, *adjustment.fixed, *adjustment.optional) if name in numeric]:
        way_out = (
            "" if cause in numeric else ". If nothing causes the cause, name it as a root and give values="
        )
        raise InputError(
            f"This effect needs to know how {listed(needed)} acts on {question.outcome!r}, which summaries "
            f"do not fix. {REMEDY}, or cut the numbers into levels before you summarise{way_out}."
        )
    return by_counts(summary, model.columns, question, adjustment)


def _unfixed(model: StructuralModel) -> list[str]:
    """The discrete variables with an edge from a number."""
    return [
        mechanism.variable.column.name
        for mechanism in model.mechanisms.values()
        if mechanism.variable.column.is_discrete
        and any(
            not (term.weak or model.variables[term.variable].column.is_discrete) for term in mechanism.terms
        )
    ]
