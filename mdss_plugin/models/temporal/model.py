"""Any model, with the context of each row as further parents. The search sees only the present."""

from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np

from ...data.dataset import Dataset
from ...graphs import Family, Parents
from ..base import Climb, Cues, Model
from ..mechanism import Mechanism
from ..score import LocalScore
from .fitting import lagged_causes, notes_on_time, with_changes_over_time
from .score import InContext, Widening
from .selection import Selection


@dataclass(frozen=True, eq=False)
class TemporalModel(Model):
    wide: Model  # over the present variables and the context
    selection: Selection

    @classmethod
    def around(cls, wide: Model, present: Dataset) -> "TemporalModel":
        return cls(present, wide.options, wide, Selection(wide.dataset, wide.options.penalty))

    @cached_property
    def widening(self) -> Widening:
        return Widening(self.wide, self.selection)

    @cached_property
    def score(self) -> LocalScore:
        return InContext(self.wide.score, self.widening)

    @cached_property
    def likelihood(self) -> LocalScore:
        return InContext(self.wide.likelihood, self.widening)

    def fit(self, child: int, parents: Parents) -> Mechanism:
        terms, count = self._terms(child, parents), len(parents)
        whole = self.wide.mechanism(child, terms)
        change = replace(
            whole.change, absent=tuple(pair for pair in whole.change.absent if pair[1] in parents)
        )
        if change.kinds == ("mean",):  # a random walk's level differs between any two stretches
            change = replace(change, evidence=change.evidence - self.selection.wandering_cost(child, child))
        surcharges = [self.selection.wandering_cost(parent, child) for parent in parents]
        mechanism = Mechanism(
            whole.forms[:count],
            whole.strengths[:count],
            np.minimum(whole.gains[:count], self.score.gains(child, parents)) - surcharges,
            change,
            lagged=lagged_causes(self, child, terms, whole),
            context=dict(zip(terms[count:], whole.forms[count:], strict=True)),
        )
        return with_changes_over_time(mechanism, self, child, terms, whole)

    def fit_many(self, families: list[Family]) -> list[Mechanism]:
        self.wide.fitted(self.widening(families))
        self.score.gains_of(families)
        return super().fit_many(families)

    def refined(self, dag: np.ndarray, climb: Climb) -> Model:
        def climb_in_context(_: np.ndarray, score: LocalScore) -> np.ndarray:
            return self.widening.graph(climb(dag, InContext(score, self.widening)))

        wide = self.wide.refined(self.widening.graph(dag), climb_in_context)
        return self if wide is self.wide else replace(self, wide=wide)

    def cues(self, dag: np.ndarray) -> Cues:
        cues = self.wide.cues(self.widening.graph(dag))
        return Cues(
            InContext(cues.likelihood, self.widening) if cues.shape else self.likelihood,
            cues.shape and InContext(cues.shape, self.widening, priced=False),
            cues.score and InContext(cues.score, self.widening),
        )

    def misfit(self, dag: np.ndarray) -> float:
        return self.wide.misfit(self.widening.graph(dag))

    def notes(self, dag: np.ndarray) -> list[str]:
        graph = self.widening.graph(dag)
        return self.wide.notes(graph) + notes_on_time(self, dag, graph)

    def trusted_edges(self, dag: np.ndarray) -> np.ndarray:
        return self.wide.trusted_edges(self.widening.graph(dag))[: len(dag), : len(dag)]

    def separable_edges(self, dag: np.ndarray) -> np.ndarray:
        return self.wide.separable_edges(self.widening.graph(dag))[: len(dag), : len(dag)]

    def weak_parents(self, child: int, parents: Parents, candidates: np.ndarray) -> Parents:
        padded = np.pad(candidates, (0, self.wide.dataset.size - len(candidates)))
        return self.wide.weak_parents(child, self._terms(child, parents), padded)

    def is_symmetric(self, child: int, parents: Parents) -> bool:
        return self.wide.is_symmetric(child, self._terms(child, parents)) and not self.has_context(
            child, parents
        )

    def has_context(self, child: int, parents: Parents) -> bool:
        return bool(self.selection.optional[list(self._terms(child, parents))].any())

    def _terms(self, child: int, parents: Parents) -> Parents:
        return self.widening([(child, parents)])[0][1]

    def _complete_rows(self, child: int, parents: Parents) -> None:
        return None  # `wide` sees to it
