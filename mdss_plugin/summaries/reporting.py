"""Which questions a result of summaries answers. Moments do not fix how a number acts on levels."""

from collections.abc import Iterable
from dataclasses import replace

import networkx as nx

from ..answers.effects.adjustment import Adjustment, CausalOrder
from ..answers.effects.estimation import Answer
from ..answers.effects.sample import Question
from ..errors import InputError, listed
from ..results.record import Record
from .effects import by_counts, by_lines
from .notes import MARK

REMEDY = "That depends on the shape of the numbers, which only the rows show. Run discover on the rows"


def is_of_summaries(result: Record) -> bool:
    return any(note.startswith(MARK) for note in result.notes)


def refuse_unfixed(result: Record, what: str, outcomes: Iterable[str], causes: Iterable[str] = ()) -> None:
    """Refuse to simulate the `outcomes`, with the `causes` set, where that needs an unfixed mechanism.

    Without causes, all the outcomes' ancestors are needed. With them, the outcomes and the paths to them are.
    Equations of numbers are additive, so other ancestors matter only behind a discrete variable.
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
                f"{what} depends on the direction of the edge between {cause!r} and {effect!r}. It is open, "
                f"and summaries do not fix how {cause!r} would act on {effect!r}. Give the direction as "
                "knowledge, or run discover on the rows."
            )


def effect_from_summary(
    result: Record, question: Question, order: CausalOrder, adjustment: Adjustment, domain: str | None
) -> Answer:
    """On a number, by least squares. On a discrete outcome, from the counts if no number is involved."""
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
            f"This effect needs to know how {listed(numbers)} acts on {question.outcome!r}, which summaries "
            f"do not fix. {REMEDY}, or cut the numbers into levels before you summarise."
        )
        if cause not in numeric:
            message += f" If nothing causes {cause!r}, name it as a root and give values=."
        raise InputError(message)
    return by_counts(summary, model.columns, question, adjustment)


def _refuse_among(result: Record, what: str, names: set[str]) -> None:
    unfixed = dict.fromkeys(effect for _, effect in _unfixed_edges(result) if effect in names)
    if unfixed:
        raise InputError(
            f"{what} needs to know how numbers act on {listed(unfixed)}, which summaries do not fix. "
            f"{REMEDY}."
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
