"""Any model, with the context of each row as further parents. The search sees only the present."""

from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np

from ...data.dataset import Dataset
from ...graphs import Family, Parents
from ..base import Cues, Model
from ..mechanism import Mechanism, Noise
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
        change = whole.change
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
            remembers=bool(self.selection.optional[list(terms)].any()),
        )
        return with_changes_over_time(mechanism, self, child, terms, whole)

    def fit_many(self, families: list[Family]) -> list[Mechanism]:
        self.wide.fitted(self.widening(families))
        self.score.gains_of(families)
        return super().fit_many(families)

    def refined(self, dag: np.ndarray) -> Model:
        wide = self.wide.refined(self.widening.graph(dag))
        return self if wide is self.wide else replace(self, wide=wide)

    def cues(self, dag: np.ndarray) -> Cues:
        cues = self.wide.cues(self.widening.graph(dag))
        return Cues(
            InContext(cues.likelihood, self.widening) if cues.shape else self.likelihood,
            cues.shape and InContext(cues.shape, self.widening, priced=False),
            cues.score and InContext(cues.score, self.widening),
        )

    def noise(self, child: int, parents: Parents) -> Noise | None:
        return self.wide.noise(child, self._terms(child, parents))

    @property
    def driven(self) -> tuple[int, ...]:
        return self.wide.driven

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

    def _terms(self, child: int, parents: Parents) -> Parents:
        return self.widening([(child, parents)])[0][1]

    def _complete_rows(self, child: int, parents: Parents) -> None:
        return None  # `wide` sees to it
