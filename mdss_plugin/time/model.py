"""Any model, with the context of each row as further parents. The search sees only the present."""

from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np

from ..constants import CHANGE_COST
from ..data.context import without_context
from ..data.dataset import Dataset
from ..data.knowledge import Knowledge, ruled_out
from ..graphs import Family, Parents, families_of
from ..scores.fits import fit_families, fit_family, fit_graph
from ..scores.local import LocalScore
from ..scores.mechanism import Mechanism
from ..scores.model import Model
from ..scores.wrapper import Wrapper
from . import notes
from .changes import change_between_times, change_by_trend_or_cycle, combined
from .lagged import lagged_causes
from .measurement import lags_do_harm, proxy_log_odds, without_lags
from .score import ContextFamilies, ScoreInContext
from .selection import Selection


@dataclass(frozen=True, eq=False)
class TemporalModel(Wrapper):
    """`inner` is over the present variables and the context."""

    handles_gaps = True  # as `inner` does

    selection: Selection
    #: The model with the lags, where measurement noise made this one drop them. It still tells the proxies.
    with_lags: "TemporalModel | None" = None

    @classmethod
    def around(cls, inner: Model, present: Dataset) -> "TemporalModel":
        return cls(present, inner.options, inner, Selection(inner.dataset, inner.options))

    @cached_property
    def _families(self) -> ContextFamilies:
        return ContextFamilies(self.inner, self.selection)

    def outer_score(self, score: LocalScore, with_costs: bool = True) -> LocalScore:
        return ScoreInContext(score, self._families, with_costs)

    def inner_graph(self, dag: np.ndarray) -> np.ndarray:
        return self._families.graph(dag)

    def inner_parents(self, child: int, parents: Parents) -> Parents:
        [(_, terms)] = self._families.extended([(child, parents)])
        return terms

    def _fit_one(self, child: int, parents: Parents) -> Mechanism:
        """Fit `child` on its `parents` and on the chosen lags, trends and cycles, and report those apart.

        The evidence for a change of mean alone is lowered by `persistence_cost`. Where the user gave times, a
        cycle, a trend or, in a panel, a difference between times counts as a change too.
        """
        selection = self.selection
        count = len(parents)
        terms = self.inner_parents(child, parents)
        fitted = fit_family(self.inner, child, terms)
        change = fitted.change
        if change.kinds == ("mean",):  # a random walk's level differs between any two stretches
            change = replace(change, evidence=change.evidence - selection.persistence_cost(child, child))
        mechanism = Mechanism(
            fitted.forms[:count],
            fitted.strengths[:count],
            self._gains(child, parents, fitted),
            change,
            lagged=lagged_causes(selection, child, terms, fitted, self.options.min_strength),
            context=dict(zip(terms[count:], fitted.forms[count:], strict=True)),
            remembers=bool(selection.optional[list(terms)].any()),
        )
        if self.options.time is None:
            return mechanism
        if self.dataset.times is not None:
            mechanism = replace(mechanism, by_time=change_between_times(self.inner, selection, child, terms))
        by_clock = change_by_trend_or_cycle(selection, child, terms, fitted, self.options.penalty)
        return replace(mechanism, change=combined(change, [by_clock, mechanism.by_time]))

    def _gains(self, child: int, parents: Parents, fitted: Mechanism) -> np.ndarray:
        """(parents,): what each parent adds to the child's score, in nats, less a penalty for slow variables.

        `fitted` is the child's regression on the parents and then on its lags, trends and cycles. The gain is
        the smaller of two: with those further regressors held fixed, and with them chosen anew. `with_lags`
        is set if the lags were dropped for measurement noise, and is the model that has them. The gain is
        then at most `CHANGE_COST` less the log odds that the parent is only a proxy of another. The penalty,
        `persistence_cost`, allows for spurious regression between series near random walks.
        """
        held_fixed = fitted.gains[: len(parents)]
        chosen_anew = self.score.gains(child, parents)  # `score` selects them for each set of parents
        gains = np.minimum(held_fixed, chosen_anew)
        if self.with_lags:
            terms = self.with_lags.inner_parents(child, parents)
            gains = np.minimum(gains, CHANGE_COST - proxy_log_odds(self.with_lags.selection, child, terms))
        return gains - [self.selection.persistence_cost(parent, child) for parent in parents]

    def fit(self, families: list[Family]) -> list[Mechanism]:
        # These two fill the caches in batches, from which `_fit_one` then reads.
        fit_families(self.inner, self._families.extended(families))
        self.score.gains_of(families)
        return [self._fit_one(*family) for family in families]

    def refined(self, dag: np.ndarray) -> Model:
        """Drop the lags where measurement noise makes them harmful, unless the user has asked for lags."""
        neighbourhoods = families_of(dag | dag.T)
        if self.options.lags or not lags_do_harm(self.selection, self._families.extended(neighbourhoods)):
            return super().refined(dag)
        dataset = without_lags(self.inner.dataset)
        return replace(self.around(self.inner.on(dataset), without_context(dataset)), with_lags=self)

    def notes(self, dag: np.ndarray) -> list[str]:
        """The wrapped model's notes for the user on `dag`, and then those that concern time.

        They cover lagged effects, lags that were dropped for measurement noise (`with_lags` is then set), the
        variables that follow a cycle and, if the user gave no times, those that drift.
        """
        found = super().notes(dag) + self._notes_on_lags(dag)
        if self.with_lags:
            found.append(notes.MEASUREMENT_NOISE)
        graph = self.inner_graph(dag)  # [cause, effect], with a further node for each lag, trend and cycle
        context = self.selection.context  # those further nodes' columns, by position
        # The sine and cosine terms that some variable depends on.
        waves = [v for v, column in context.items() if column.role == "cycle" and graph[v].any()]
        if waves:
            followers = self.dataset.names_of(np.flatnonzero(graph[waves].any(axis=0)))
            # A cycle's `lag` is its length in time steps.
            found.append(notes.on_cycles(followers, sorted({context[wave].lag for wave in waves})))
        drifting = self._drifting(graph) if self.options.time is None else []
        if drifting:
            found.append(notes.on_drift(self.dataset.names_of(np.array(drifting))))
        return found

    def _notes_on_lags(self, dag: np.ndarray) -> list[str]:
        """On the lagged effects that are too long for `lags`, and on those that go against the knowledge."""
        dataset = self.dataset
        forbidden = dataset.searched(ruled_out(self.options.knowledge or Knowledge(), dataset.names))
        unlisted, against_knowledge = [], []
        for child, mechanism in enumerate(fit_graph(self, dag)):
            for lagged in mechanism.lagged:
                if lagged.cause == child:
                    continue
                effect = (dataset.column(lagged.cause).name, dataset.column(child).name, lagged.lag)
                if lagged.lag > self.options.lags:
                    unlisted.append((lagged.strength, effect))
                if forbidden[lagged.cause, child]:
                    against_knowledge.append(effect)
        found = []
        if unlisted:
            strongest_first = [effect for _, effect in sorted(unlisted, reverse=True)]
            found.append(notes.on_unlisted_lags(strongest_first, self.options.lags))
        if against_knowledge:
            found.append(notes.on_lags_against_knowledge(against_knowledge))
        return found

    def _drifting(self, graph: np.ndarray) -> list[int]:
        """The variables whose trend term in `graph` gains more score than their `persistence_cost`."""
        trends = [v for v, column in self.selection.context.items() if column.role == "trend"]
        return [
            child
            for trend in trends
            for child, terms in families_of(graph)
            if trend in terms
            and self.inner.score.gains(child, terms)[terms.index(trend)]
            > self.selection.persistence_cost(child, child)
        ]
