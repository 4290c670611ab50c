"""Answer `Result.effect`: from the rows where there are any, over all that the open edges allow."""

import math
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any

import networkx as nx
import numpy as np

from ..constants import INTERVAL_LEVEL, SETTLED
from ..data.columns import Column
from ..data.knowledge import Knowledge
from ..errors import InputError, listed, refuse_unknown, warn
from ..options import NO_SEARCH
from ..results.record import Record
from ..results.view import edge_records
from ..results.wording import figures, p_value_in_words
from ..summaries.reporting import effect_from_summary, refuse_unfixed
from .asking import graph_is_firm, place_of, refuse_constant, refuse_single_row
from .effect import Effect
from .effect_question import contrast_in_words, question_of, unit_in_words
from .effects.adjustment import Adjustment, CausalOrder, with_copies
from .effects.estimation import Answer, Reading, estimate
from .effects.from_model import modelled
from .effects.inference import Estimate, UndeterminedError, p_value_of_differences
from .effects.policy import DIFFERENCE_IN_DIFFERENCES
from .effects.sample import Question
from .subgroups import COLUMNS, Subgroups, subgroups_of

NO_EFFECT = Reading(Estimate(0.0, 0.0), (0.0, 0.0), 1.0, Estimate(0.0, 0.0))
#: A ratio or a bound beyond this, or below its inverse, comes from a fit that ran off to a mean of 0.
MOST_RATIO = 1e9
NEEDS_ROWS = "needs the rows. Load the result with data= (--data). A summary has none."


def effect_in(result: Record, cause: str, outcome: str, domain: str | None, **asked: Any) -> Effect:
    refuse_unknown([cause, outcome], result.names, "effect")
    if result.rows is not None:
        columns = result.rows.columns
    elif result.fitted_model is not None:
        columns = result.fitted_model.columns
    else:
        raise InputError(
            "An earlier release saved this result, so effect needs its rows. Load it with data= (--data)."
        )
    has_data = result.rows is not None or result.summary is not None
    if not has_data and result.fitted_model and {cause, outcome} & set(result.fitted_model.copies):
        raise InputError(f"An effect of a copy, or on one, {NEEDS_ROWS}")
    inquiry = _Inquiry(result, columns, question_of(result, columns, cause, outcome, **asked), domain)
    effect, answer = inquiry.effect(None)
    for message in answer.warnings:
        warn(message)
    if result.rows is not None:
        object.__setattr__(effect, "_split", lambda name: inquiry.by(name, effect))
    return effect


@dataclass(frozen=True)
class _Inquiry:
    result: Record
    columns: dict[str, Column]
    question: Question
    domain: str | None

    def effect(self, subgroup: np.ndarray | None) -> tuple[Effect, Answer]:
        """Over the domain's rows, or over those of them that `subgroup` marks."""
        question, order, target = self.question, self._order, self._target
        cause, outcome = question.cause, question.outcome
        for name in cause, outcome, *question.through, *question.holding, *question.instruments:
            refuse_constant(name, order.varying)
        self._refuse_mediators()
        self._refuse_instruments()
        reverse = 0.0 if question.lag else order.chance_before(outcome, cause)
        if question.instruments and reverse < 1:  # a hidden cause can fake a settled arrow, but not knowledge
            reverse = 0.0
        if reverse >= INTERVAL_LEVEL:
            return self._spanning(
                Answer(NO_EFFECT, allowed_for="", notes=[self._why_zero(reverse)]), ()
            ), Answer(NO_EFFECT)
        try:
            answer = self._answer(target if subgroup is None else target & subgroup)
        except UndeterminedError as error:
            where = "" if self.domain is None else f" of domain {self.domain!r}"
            raise UndeterminedError(f"The rows{where} do not determine this effect: {error}.") from None

        notes = self._on_open_edges(answer)
        if reverse:
            doubt = f"{self._why_zero(reverse)} If they are wrong, it is {self._in_words(answer.best)}."
            answer = replace(answer, best=NO_EFFECT, alternatives=[answer.best, *answer.alternatives])
            notes = [f"{doubt} The interval spans both."]
        elif not (question.lag or question.instruments or order.chance_before(cause, outcome)):
            notes.insert(
                0,
                f"It depends on open edges: nothing settles that {cause} comes first. If it does, the "
                f"effect is "
                f"{self._in_words(answer.best)}; if not, it is 0. The interval spans both. Give tiers "
                f"or roots "
                "as knowledge= (--tier, --root) to settle it.",
            )
            answer = replace(answer, alternatives=[*answer.alternatives, NO_EFFECT])
        answer = replace(answer, notes=[*notes, *answer.notes, *self._cautions(answer)])
        return self._spanning(answer, self._adjustment.best), answer

    def by(self, name: str | None, overall: Effect) -> Subgroups:
        rows, question = self.result.rows, self.question
        assert rows is not None
        if self._on_hidden_causes:
            raise InputError(
                "by cannot allow for the hidden causes that were found. Use domain=, or leave hidden out."
            )
        if name is None:
            groups = ((label, rows.domains == place) for place, label in enumerate(rows.labels))
        else:
            refuse_unknown([name], self.result.names, "by")
            if name in (question.cause, question.outcome) or self._follows_cause(name):
                raise InputError(
                    f"Column {name!r} does not come before {question.cause!r}, so its subgroups would not be "
                    "comparable. Choose a column that does, or use holding=."
                )
            groups = (each for each in subgroups_of(self.columns[name], rows.values(name)).items())
        lines, estimates = [], []
        for level, marked in groups:
            count = int((marked & self._target).sum())
            if not count:
                continue
            try:
                effect, answer = self.effect(marked)
            except UndeterminedError:
                lines.append((level, np.nan, np.nan, np.nan, count))
                continue
            lines.append((level, effect.estimate, effect.lower, effect.upper, count))
            estimates.append(answer.best.effect)
        table = Subgroups(lines, columns=COLUMNS)
        table.attrs = {
            "title": f"{overall.title}, by {name or 'domain'}",
            "by": name or "domain",
            "unit": overall.unit,
            "overall": (overall.estimate, overall.lower, overall.upper),
            "p_value": p_value_of_differences(estimates),
        }
        return table

    def _answer(self, target: np.ndarray) -> Answer:
        result, question, adjustment = self.result, self.question, self._adjustment
        if result.rows is not None and not self._on_hidden_causes:
            excluded = self._order.excluded(question, adjustment.best)
            answer = estimate(result.rows, question, adjustment, self._past(), excluded, target)
            if answer.contradicted and not self._order.given:  # the user stated the exclusion outright
                *others, instrumented = answer.alternatives
                return replace(answer, best=instrumented, alternatives=[answer.best, *others])
            return answer
        assert result.fitted_model is not None
        has_level = question.level is not None and result.summary is None
        if question.through or question.holding or question.instruments or has_level:
            why = (
                NEEDS_ROWS if result.rows is None else "cannot allow for the hidden causes. Leave hidden out."
            )
            raise InputError(f"An effect with through=, holding=, instrument= or level= {why}")
        if result.summary is not None:
            return effect_from_summary(result, question, self._order, adjustment, self.domain)
        refuse_unfixed(result, "This effect", [question.outcome], [question.cause])
        refuse_single_row(result, self.domain)
        place = None if self.domain is None else place_of(result, self.domain, "effect")
        pair = self._hidden_pair
        doubted = pair is not None and pair < SETTLED
        answer = modelled(result.fitted_model, question, adjustment, place, graph_is_firm(result), doubted)
        note = "It comes from the fitted model, which allows for the hidden causes, and not from the rows."
        if result.rows is None:
            note = (
                "It comes from the saved model, and so leaves out what the search did not find. With "
                "the rows, "
                "as data= (--data) of load, it is estimated from them."
            )
        if doubted:
            answer.notes.append(
                "It is not identified: the two may share a hidden cause, or one may act on the other."
            )
        elif pair is not None:
            answer.notes.append(
                "The two share a hidden cause, which is allowed for. No direct effect is fitted beside it."
            )
        return replace(answer, notes=[*answer.notes, note])

    def _spanning(self, answer: Answer, adjusted: tuple[str, ...]) -> Effect:
        question, readings = self.question, [answer.best, *answer.alternatives]
        values, log_ratios = [each.effect.value for each in readings], [each.log_ratio for each in readings]
        lower, upper = min(each.bounds[0] for each in readings), max(each.bounds[1] for each in readings)
        ratio, notes = None, list(answer.notes)
        if self._has_ratio and all(log_ratios):
            ends = [end for each in log_ratios if each for end in (each.value, *each.bounds)]
            if max(map(abs, ends)) < math.log(MOST_RATIO):
                ratio = tuple(math.exp(end) for end in (ends[0], min(ends), max(ends)))
            else:
                notes.append("One of the two means is about 0, as with no events, so there is no ratio.")
        opposed = min(values) < 0 < max(values)
        return Effect(
            question.cause,
            question.outcome,
            self.domain,
            float(values[0]),
            float(lower),
            float(upper),
            (float(min(values)), float(max(values))),
            tuple(notes),
            contrast_in_words(question, self.columns[question.cause]),
            unit_in_words(question, self.columns[question.outcome]),
            adjusted,
            question.lag,
            1.0 if opposed else max(each.p_value for each in readings),
            ratio,  # type: ignore[arg-type]
            question.through,
            question.holding,
            question.instruments,
            answer.population,
            answer.allowed_for,
        )

    def _in_words(self, reading: Reading) -> str:
        value, lower, upper = figures(reading.effect.value, *reading.bounds)
        return f"{value} ({lower} to {upper}; {p_value_in_words(reading.p_value)})"

    def _why_zero(self, chance: float) -> str:
        first = f"{self.question.outcome} before {self.question.cause}"
        if chance == 1:
            return (
                f"It is 0, since {'the given graph' if self._order.given else 'the knowledge'} puts {first}."
            )
        return f"It is 0, since settled arrows put {first}, with a probability of {min(chance, 0.99):.2f}."

    def _on_open_edges(self, answer: Answer) -> list[str]:
        if answer.contradicted or not answer.alternatives:
            return []
        values = [each.effect.value for each in (answer.best, *answer.alternatives)]
        return [
            f"It depends on open edges, and on what else may come first. Over those choices it runs from "
            f"{min(values):.3g} to {max(values):.3g}, and the interval spans them all."
        ]

    def _cautions(self, answer: Answer) -> list[str]:
        question, model, notes = self.question, self.result.fitted_model, []
        if self.result.options.get("hidden") and not self._order.chance_before(
            question.cause, question.outcome
        ):
            notes.append(
                "It is not identified: an open edge may be a hidden common cause. The estimate takes it "
                "for real."
            )
        if model and question.values and question.cause in model.places:
            cause = model.variables[model.places[question.cause]]
            if any(map(cause.is_far, cause.standardised(np.array(question.values)))):
                notes.append(
                    "A value lies far outside the data, so the effect rests on the model's form alone."
                )
        absent = (
            self.result.absent_edges.set_index("domain")["effect"]
            .loc[lambda effect: effect == question.outcome]
            .index
        )
        if self.domain is None and len(absent):
            notes.append(
                f"Domain {listed(dict.fromkeys(absent))} counts too, though the outcome loses a cause "
                f"there, as in "
                "an experiment. by() gives each domain's effect."
            )
        one_step = not question.lag and DIFFERENCE_IN_DIFFERENCES not in answer.notes
        if one_step and any(name != question.outcome for name, _ in self._past()):
            notes.append("It is the effect within one time step. lag= gives later ones.")
        return notes

    def _refuse_instruments(self) -> None:
        """Where the user's own edges lead from one to the outcome, past the cause."""
        question = self.question
        stated = nx.restricted_view(nx.DiGraph(self._order.knowledge.required), [question.cause], [])
        for name in question.instruments:
            if name in stated and question.outcome in nx.descendants(stated, name):
                raise InputError(
                    f"By the edges that you gave, {name!r} acts on {question.outcome!r} other than through "
                    f"{question.cause!r}, so it is no instrument. Leave out instrument=, or that edge."
                )

    def _refuse_mediators(self) -> None:
        question, order = self.question, self._order
        for name in (*question.through, *question.holding):
            if order.chance_before(question.outcome, name) and not order.chance_before(
                name, question.outcome
            ):
                raise InputError(
                    f"Column {name!r} comes after the outcome, so it is no mediator. Leave it out."
                )
        for name in question.through:
            if order.chance_before(name, question.cause) >= INTERVAL_LEVEL:
                raise InputError(
                    f"Column {name!r} comes before the cause, so nothing passes through it. Use by()."
                )

    def _follows_cause(self, name: str) -> bool:
        """By arrows that are settled."""
        return name in nx.descendants(self._order.settled, self.question.cause)

    def _past(self) -> list[tuple[str, int]]:
        """The lagged causes of the two ends, counted back from the cause's time."""
        model, question = self.result.fitted_model, self.question
        found = [tuple(row) for row in self.result.lagged[["cause", "effect", "lag"]].to_numpy()]
        for name in question.cause, question.outcome:
            if model is None or name not in model.places:
                continue
            parents = [model.variables[term.variable] for term in model.mechanisms[model.places[name]].terms]
            found += [(parent.column.name, name, parent.lag) for parent in parents if parent.lag]
        steps = {
            (source, lag) for source, effect, lag in found if effect in (question.cause, question.outcome)
        }
        steps |= {(source, lag - question.lag) for source, effect, lag in found if effect == question.outcome}
        return sorted((source, int(lag)) for source, lag in steps if lag > 0)

    @cached_property
    def _order(self) -> CausalOrder:
        result, dag = self.result, nx.DiGraph()
        dag.add_nodes_from(result.names)
        for edge in edge_records(result):
            dag.add_edge(
                edge["cause"],
                edge["effect"],
                settled=edge["settled"],
                probability=edge["direction_probability"],
            )
        if result.fitted_model is not None:
            varying = frozenset(result.fitted_model.places)
        else:
            assert result.rows is not None
            varying = frozenset(filter(result.rows.varies, result.names))
        knowledge = Knowledge(**(result.options.get("knowledge") or {}))
        if result.fitted_model is not None and (result.rows is not None or result.summary is not None):
            dag, varying = with_copies(dag, varying, result.fitted_model.copies, self.question)
        return CausalOrder(
            result.names,
            dag,
            knowledge,
            result.options["search"] == NO_SEARCH,
            graph_is_firm(result),
            varying,
        )

    @cached_property
    def _adjustment(self) -> Adjustment:
        return self._order.adjustment(self.question)

    @cached_property
    def _target(self) -> np.ndarray:
        """Marks the domain's rows. A unit that time has cut into periods stands for them all."""
        rows = self.result.rows
        if rows is not None and self.domain in rows.unit_labels and self.domain not in rows.labels:
            return rows.units == rows.unit_labels.index(self.domain)
        place = None if self.domain is None else place_of(self.result, self.domain, "effect")
        if rows is None:
            return np.zeros(0, bool)
        return np.ones(len(rows), bool) if place is None else rows.domains == place

    @cached_property
    def _has_ratio(self) -> bool:
        rows, name = self.result.rows, self.question.outcome
        if self.columns[name].is_discrete:
            return self.columns[name].kind == "binary" or self.question.level is not None
        return rows is not None and bool(np.nanmin(rows.values(name)) >= 0)

    @cached_property
    def _hidden_pair(self) -> float | None:
        """The probability that the two ends share a hidden cause, if they are listed so."""
        pairs = self.result.confounded
        own = pairs[["first", "second"]].isin([self.question.cause, self.question.outcome]).all(axis=1)
        return float(pairs.loc[own, "probability"].iloc[0]) if own.any() else None

    @cached_property
    def _on_hidden_causes(self) -> bool:
        """Whether the cause or a covariate has a hidden cause, for which rows cannot be adjusted."""
        result, question = self.result, self.question
        touched = {*result.factors["variable"], *result.confounded["first"], *result.confounded["second"]}
        used = {question.cause, *self._adjustment.best}
        return result.fitted_model is not None and not question.instruments and not touched.isdisjoint(used)
