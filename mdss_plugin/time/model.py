"""Any model, with the context of each row as further parents. The search sees only the present."""

from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np

from ..constants import CHANGE_COST
from ..data.context import without_context
from ..data.dataset import Dataset
from ..graphs import Family, Parents, families_of
from ..scores.local import LocalScore
from ..scores.mechanism import Mechanism
from ..scores.model import Model
from ..scores.wrapper import Wrapper
from .fitting import lagged_causes, notes_on_time, with_changes_over_time
from .measurement import spoils_the_steps, stand_ins, without_past
from .score import InContext, Widening
from .selection import Selection


@dataclass(frozen=True, eq=False)
class TemporalModel(Wrapper):
    """`inner` is over the present variables and the context."""

    selection: Selection
    #: The model with the past, where this one does without it. It still tells the stand-ins.
    by_steps: "TemporalModel | None" = None

    @classmethod
    def around(cls, wide: Model, present: Dataset) -> "TemporalModel":
        return cls(present, wide.options, wide, Selection(wide.dataset, wide.options))

    @cached_property
    def widening(self) -> Widening:
        return Widening(self.inner, self.selection)

    def outer_score(self, score: LocalScore, priced: bool = True) -> LocalScore:
        return InContext(score, self.widening, priced)

    def inner_graph(self, dag: np.ndarray) -> np.ndarray:
        return self.widening.graph(dag)

    def inner_parents(self, child: int, parents: Parents) -> Parents:
        return self.widening([(child, parents)])[0][1]

    def fit(self, child: int, parents: Parents) -> Mechanism:
        terms, count = self.inner_parents(child, parents), len(parents)
        whole = self.inner.mechanism(child, terms)
        change = whole.change
        if change.kinds == ("mean",):  # a random walk's level differs between any two stretches
            change = replace(change, evidence=change.evidence - self.selection.wandering_cost(child, child))
        surcharges = [self.selection.wandering_cost(parent, child) for parent in parents]
        gains = np.minimum(whole.gains[:count], self.score.gains(child, parents))
        if steps := self.by_steps:
            standing_in = stand_ins(steps.selection, child, steps.inner_parents(child, parents))
            gains = np.minimum(gains, CHANGE_COST - standing_in)
        mechanism = Mechanism(
            whole.forms[:count],
            whole.strengths[:count],
            gains - surcharges,
            change,
            lagged=lagged_causes(self, child, terms, whole),
            context=dict(zip(terms[count:], whole.forms[count:], strict=True)),
            remembers=bool(self.selection.optional[list(terms)].any()),
        )
        return with_changes_over_time(mechanism, self, child, terms, whole)

    def fit_many(self, families: list[Family]) -> list[Mechanism]:
        self.inner.fitted(self.widening(families))
        self.score.gains_of(families)
        return super().fit_many(families)

    def refined(self, dag: np.ndarray) -> Model:
        """Where measurement noise spoils the steps, go by the levels, unless the user asks about the past."""
        if self.options.lags or not spoils_the_steps(self.selection, self.widening(families_of(dag | dag.T))):
            return super().refined(dag)
        wide = without_past(self.inner.dataset)
        return replace(self.around(self.inner.on(wide), without_context(wide)), by_steps=self)

    def notes(self, dag: np.ndarray) -> list[str]:
        return super().notes(dag) + notes_on_time(self, dag, self.inner_graph(dag))

    def _complete_rows(self, child: int, parents: Parents) -> None:
        return None  # `inner` sees to it
