"""Which questions a result of summaries answers. Moments do not fix how a number acts on levels."""

from collections.abc import Iterable
from dataclasses import replace

import networkx as nx

from ..answers.effects.adjustment import Adjustment, CausalOrder
from ..answers.effects.estimation import Answer
from ..answers.effects.sample import Question
from ..errors import InputError, listed
from ..results.record import Record, is_of_summaries
from .effects import by_counts, by_lines

REMEDY = "Means and covariances are not enough for that. Run discover on the rows"


def refuse_unfixed(result: Record, what: str, outcomes: Iterable[str], causes: Iterable[str] = ()) -> None:
    """Refuse to simulate `outcomes` from summaries if that needs how a number acts on a discrete variable.

    Moments do not determine such an equation. Without `causes`, those of all the outcomes' ancestors are
    needed. With `causes` set, those of the outcomes, of the variables on paths to them, and of the ancestors
    of any discrete one of these. It also refuses such an edge of unsettled direction that may lead to an
    outcome. `what` names the request in the error.
    """
    if result.fitted_model is None or not is_of_summaries(result):
        return
    graph, outcomes, causes = _graph(result), set(outcomes), set(causes)
    needed = _with_ancestors(graph, outcomes)
    if causes:
        on_paths = needed & {name for cause in causes for name in nx.descendants(graph, cause)}
        changed = (on_paths | outcomes) - causes
        discrete = {name for name in changed if result.fitted_model.columns[name].is_discrete}
        needed = changed | _with_ancestors(graph.subgraph(set(graph) - causes), discrete)
    _refuse_among(result, what, needed)

    # An answer spans both directions of an open edge, which takes the weight of that edge.
    open_edges = _edges(result, only_open=True)
    graph.add_edges_from((effect, cause) for cause, effect in open_edges)
    possible_ancestors = _with_ancestors(graph, outcomes)
    for cause, effect in _unfixed_edges(result):
        if (cause, effect) in open_edges and effect in possible_ancestors:
            raise InputError(
                f"{what} depends on the direction of the edge between {cause!r} and {effect!r}, which the "
                f"data do not settle, and summaries do not determine how {cause!r} would act on {effect!r}. "
                "If you know the direction, give it in knowledge=. Otherwise run discover on the rows."
            )


def effect_from_summary(
    result: Record, question: Question, order: CausalOrder, adjustment: Adjustment, domain: str | None
) -> Answer:
    """The effect from a summary, in `domain` or overall: by least squares, or from counts if discrete.

    It refuses what needs a number's effect on a discrete variable. For a difference of probabilities with the
    cause's parents known, other numeric covariates are dropped first.
    """
    summary, model, cause = result.summary, result.fitted_model, question.cause
    assert summary is not None and model is not None
    if domain is not None:
        summary = replace(summary, moments={domain: summary.moments[domain]})
    numeric = set(summary.numeric)
    if question.outcome in numeric:
        if cause in numeric:
            graph = _graph(result)
            mediators = nx.descendants(graph, cause) & nx.ancestors(graph, question.outcome)
            _refuse_among(result, "This effect", mediators)
        return by_lines(summary, model.columns, question, adjustment)

    if not question.log_odds and (order.given or cause in order.knowledge.roots):
        # The cause's parents are known, so the other covariates would only add precision.
        fixed = [name for name in adjustment.fixed if name not in numeric or order.dag.has_edge(name, cause)]
        adjustment = replace(adjustment, fixed=tuple(fixed))
    numbers = [name for name in (cause, *adjustment.fixed, *adjustment.optional) if name in numeric]
    if numbers:
        message = (
            f"This effect depends on how the numeric column {listed(numbers)} acts on "
            f"{question.outcome!r}, which summaries do not determine. {REMEDY}, or group the numbers into "
            "categories before you summarise."
        )
        if cause not in numeric:
            message += f" If {cause!r} is randomised, name it in knowledge= as a root, and give values=."
        raise InputError(message)
    return by_counts(summary, model.columns, question, adjustment)


def _refuse_among(result: Record, what: str, names: set[str]) -> None:
    """Refuse the request `what` if any of `names` is a discrete variable with a numeric parent."""
    unfixed = dict.fromkeys(effect for _, effect in _unfixed_edges(result) if effect in names)
    if unfixed:
        raise InputError(
            f"{what} depends on how numeric columns act on the categorical column {listed(unfixed)}, which "
            f"summaries do not determine. {REMEDY}."
        )


def _unfixed_edges(result: Record) -> list[tuple[str, str]]:
    """The edges from a numeric column into a discrete one."""
    assert result.fitted_model is not None
    columns = result.fitted_model.columns
    return [
        (cause, effect)
        for cause, effect in _edges(result)
        if columns[effect].is_discrete and not columns[cause].is_discrete
    ]


def _edges(result: Record, only_open: bool = False) -> list[tuple[str, str]]:
    edges = result.edges[~result.edges["settled"]] if only_open else result.edges
    return list(zip(edges["cause"], edges["effect"], strict=True))


def _graph(result: Record) -> nx.DiGraph:
    graph = nx.DiGraph(_edges(result))
    graph.add_nodes_from(result.names)
    return graph


def _with_ancestors(graph: nx.DiGraph, names: set[str]) -> set[str]:
    return names.union(*(nx.ancestors(graph, name) for name in names))
