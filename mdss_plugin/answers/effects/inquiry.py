"""A question about an effect, with what a result knows that bears on it."""

from collections.abc import Mapping
from dataclasses import dataclass, replace
from functools import cached_property

import networkx as nx
import numpy as np

from ...constants import INTERVAL_LEVEL, MOST_LOGIT_LEVELS
from ...data.columns import Column
from ...data.knowledge import Knowledge
from ...errors import InputError
from ...results.record import Record, is_given
from ...results.view import edge_records
from ..asking import graph_is_firm, place_of, refuse_constant
from .adjustment import Adjustment, CausalOrder, with_copies
from .sample import Question
from .series import Lag


@dataclass(frozen=True)
class Inquiry:
    result: Record
    columns: Mapping[str, Column]
    question: Question
    domain: str | None

    @cached_property
    def order(self) -> CausalOrder:
        """The result's graph and the user's prior knowledge, with the columns that vary within domains."""
        result, model = self.result, self.result.fitted_model
        dag = nx.DiGraph()
        dag.add_nodes_from(result.names)
        for edge in edge_records(result):
            facts = {"settled": edge["settled"], "probability": edge["direction_probability"]}
            dag.add_edge(edge["cause"], edge["effect"], **facts)
        if model is None:
            assert result.rows is not None
            varying = frozenset(filter(result.rows.varies, result.names))
        else:
            varying = frozenset(model.places)
            if result.rows is not None or result.summary is not None:
                dag, varying = with_copies(dag, varying, model.copies, self.question)
        knowledge = Knowledge(**(result.options.get("knowledge") or {}))
        return CausalOrder(result.names, dag, knowledge, is_given(result), graph_is_firm(result), varying)

    @cached_property
    def adjustment(self) -> Adjustment:
        """The covariates that the graph calls for, less doubtful parents that are nominal with many levels.

        The search always directs an edge from such a column to a numeric one, though it may be a mediator. So
        for a numeric cause it leaves the main set (`chosen`), and stays among the alternatives.
        """
        adjustment = self.order.adjustment(self.question)
        if self.columns[self.question.cause].is_discrete:
            return adjustment
        chosen = tuple(name for name in adjustment.chosen if not _has_many_levels(self.columns[name]))
        return replace(adjustment, chosen=chosen)

    @cached_property
    def target(self) -> np.ndarray:
        """A mask (rows,) of the rows of `domain`, or of all rows. It has length 0 if the result has no rows.

        If `domain` names a unit whose series was split into several domains, the mask covers them all.

        `self.domain` is the label asked about, or None for all. `rows.units` and `rows.domains` (rows,) are
        positions in `rows.unit_labels` and in the result's domain labels. A label that is both means the
        domain. An unknown label raises, even without rows.
        """
        rows = self.result.rows
        if rows is not None and self.domain in rows.unit_labels and self.domain not in rows.labels:
            return rows.units == rows.unit_labels.index(self.domain)
        place = None if self.domain is None else place_of(self.result, self.domain, "effect")
        if rows is None:
            return np.zeros(0, bool)
        return np.ones(len(rows), bool) if place is None else rows.domains == place

    @cached_property
    def past(self) -> list[Lag]:
        """The lagged parents of the cause and of the outcome, as (name, steps before the cause's time).

        They include the fitted model's terms that are too weak to be reported as edges. For an effect
        `question.lag` steps later, the later outcome's parents are added if they are earlier than the cause.
        """
        question, model = self.question, self.result.fitted_model
        ends = question.cause, question.outcome
        edges = [tuple(row) for row in self.result.lagged[["cause", "effect", "lag"]].to_numpy()]
        for name in ends:
            if model is not None and name in model.places:
                parents = [
                    model.variables[term.variable] for term in model.mechanisms[model.places[name]].terms
                ]
                edges += [(parent.column.name, name, parent.lag) for parent in parents]
        lags = {(parent, lag) for parent, child, lag in edges if child in ends}
        lags |= {(parent, lag - question.lag) for parent, child, lag in edges if child == question.outcome}
        return sorted((parent, int(lag)) for parent, lag in lags if lag > 0)

    @property
    def logged(self) -> list[str]:
        """The columns that the command's --log replaced by their logs."""
        return self.result.source.get("flags", {}).get("log") or []

    @cached_property
    def has_ratio(self) -> bool:
        """Whether the effect can also be reported as a ratio of the outcome's two means.

        For a discrete outcome the mean must be a probability: the outcome is binary, or one of its levels is
        asked about. A numeric outcome must have no negative value, which takes the data's rows to check, and
        must not be in `self.logged`, the columns that the user replaced by their logs.
        """
        rows, name = self.result.rows, self.question.outcome
        if self.columns[name].is_discrete:
            return self.columns[name].kind == "binary" or self.question.level is not None
        return rows is not None and name not in self.logged and bool(np.nanmin(rows.values(name)) >= 0)

    @cached_property
    def chance_confounded(self) -> float | None:
        """The probability that the cause and the outcome share a hidden cause. None if none was found."""
        pairs = self.result.confounded
        is_own = pairs[["first", "second"]].isin([self.question.cause, self.question.outcome]).all(axis=1)
        return float(pairs.loc[is_own, "probability"].iloc[0]) if is_own.any() else None

    @cached_property
    def needs_hidden_causes(self) -> bool:
        """Whether the cause or a covariate has a hidden cause, which only the fitted model can allow for."""
        result = self.result
        if result.fitted_model is None or self.question.instruments:
            return False
        confounded = {*result.factors["variable"], *result.confounded["first"], *result.confounded["second"]}
        return not confounded.isdisjoint([self.question.cause, *self.adjustment.best])

    def check_roles(self) -> None:
        """Refuse a variable that is constant, or that the graph or the knowledge bars from its role."""
        question, order = self.question, self.order
        for name in question.variables:
            refuse_constant(name, order.varying)
        for name in (*question.through, *question.holding):
            if order.chance_before(question.outcome, name) and not order.chance_before(
                name, question.outcome
            ):
                raise InputError(
                    f"Column {name!r} comes after the outcome: by the graph or your constraints, "
                    f"{question.outcome!r} can affect {name!r}, and not the reverse. So the effect of "
                    f"{question.cause!r} on {question.outcome!r} cannot pass through {name!r}, and holding "
                    f"that column fixed could bias the estimate. Remove {name!r} from through= or holding=."
                )
        for name in question.through:
            if order.chance_before(name, question.cause) >= INTERVAL_LEVEL:
                raise InputError(
                    f"Column {name!r} comes before the cause: by the graph or your constraints, "
                    f"{question.cause!r} does not affect {name!r}. So no part of the effect on "
                    f"{question.outcome!r} passes through {name!r}. Remove {name!r} from through=. To see "
                    f"how the effect differs between subgroups of that column, call .by({name!r}) on the "
                    "effect (on the command line, --by)."
                )
        required = nx.restricted_view(nx.DiGraph(order.knowledge.required), [question.cause], [])
        for name in question.instruments:
            if name in required and question.outcome in nx.descendants(required, name):
                raise InputError(
                    f"Column {name!r} is no instrument for {question.cause!r}. An instrument may affect the "
                    "outcome only through the cause, but the edges that you required in the graph lead from "
                    f"{name!r} to {question.outcome!r} without passing through {question.cause!r}. Leave "
                    f"{name!r} out of instrument=, or run discover again without requiring those edges."
                )


def _has_many_levels(column: Column) -> bool:
    return column.kind == "nominal" and len(column.levels) > MOST_LOGIT_LEVELS
