"""A table with discrete variables: each child gets the likelihood of its kind."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np

from ..constants import FEW_DISCRETE
from ..data.dataset import Dataset
from ..graphs import Family, Parents, further_parents, parents_of, with_parent
from .base import Cues, Model
from .costs import weight_cost
from .discrete.fitting import fit_discrete
from .discrete.noise import discrete_noise
from .discrete.score import DiscreteScore
from .gaussian.model import LinearModel
from .mechanism import Mechanism, Noise
from .score import LocalScore


class ByChild(LocalScore):
    """Each child's families go to the score at its place in `scores`."""

    def __init__(self, scores: Sequence[LocalScore]) -> None:
        super().__init__(len(scores))
        self._scores = scores
        self.batches_well = all(score.batches_well or isinstance(score, DiscreteScore) for score in scores)

    @cached_property
    def sketch(self) -> LocalScore:
        return ByChild([score.sketch for score in self._scores])

    def batches_for(self, child: int) -> bool:
        return self._scores[child].batches_well

    def evaluate(self, families: list[Family]) -> np.ndarray:
        return self._each(families, np.empty(len(families)), LocalScore.many)

    def prospects(self, families: list[Family]) -> np.ndarray | None:
        if not self.batches_well:
            return None
        return self._each(families, np.empty((len(families), self.size)), lambda s, f: s.prospects(f))

    def _each(self, families: list[Family], answers: np.ndarray, ask: Callable[..., object]) -> np.ndarray:
        owners = [self._scores[child] for child, _ in families]
        for score in dict.fromkeys(owners):
            rows = [row for row, owner in enumerate(owners) if owner is score]
            answers[rows] = ask(score, [families[row] for row in rows])
        return answers


class DiscreteScores:
    """The variants of the discrete score. They outlast a refinement, and so do their caches."""

    def __init__(self, regressions: LinearModel) -> None:
        self.full = DiscreteScore(regressions.score)
        self.tables = DiscreteScore(regressions.score, tables_only=True)
        self.within = DiscreteScore(regressions.score, shifts_everywhere=True)


@dataclass(frozen=True, eq=False)
class MixedModel(Model):
    """`numeric` describes the numeric children, of parents of any kind."""

    numeric: Model
    discrete: DiscreteScores
    tabled: frozenset[int]  # the children for which tables have been enough so far

    @classmethod
    def around(cls, numeric: Model) -> "MixedModel":
        dataset, options = numeric.dataset, numeric.options
        regressions = numeric if isinstance(numeric, LinearModel) else LinearModel(dataset, options)
        children = np.flatnonzero(dataset.discrete).tolist()
        return cls(
            dataset,
            options,
            numeric,
            DiscreteScores(regressions),
            frozenset(children * (len(children) > FEW_DISCRETE)),
        )

    @cached_property
    def score(self) -> LocalScore:
        return self._completed(self.numeric.score)

    @cached_property
    def likelihood(self) -> LocalScore:
        return self._completed(self.numeric.likelihood)

    def fit(self, child: int, parents: Parents) -> Mechanism:
        if self.dataset.discrete[child]:
            return fit_discrete(self.discrete.full, child, parents, self.reference)
        return self.numeric.fit(child, parents)

    def fit_many(self, families: list[Family]) -> list[Mechanism]:
        numeric = [family for family in families if not self.dataset.discrete[family[0]]]
        fits = dict(zip(numeric, self.numeric.fit_many(numeric), strict=True))
        return [fits.get(family) or self.fit(*family) for family in families]

    def on(self, dataset: Dataset) -> Model:
        return self.around(self.numeric.on(dataset))

    def refined(self, dag: np.ndarray) -> Model:
        if outgrown := {child for child in self.tabled if self._needs_regression(dag, child)}:
            return replace(
                self, tabled=self.tabled - outgrown if 2 * len(outgrown) < len(self.tabled) else frozenset()
            )
        numeric = self.numeric.refined(dag)
        return self if numeric is self.numeric else replace(self, numeric=numeric)

    def cues(self, dag: np.ndarray) -> Cues:
        cues = self.numeric.cues(dag)
        return Cues(self._completed(cues.likelihood), cues.shape, cues.score and self._completed(cues.score))

    def noise(self, child: int, parents: Parents) -> Noise | None:
        if self.dataset.discrete[child]:
            return discrete_noise(self.discrete.full, child, parents)
        return self.numeric.noise(child, parents)

    @property
    def driven(self) -> tuple[int, ...]:
        return self.numeric.driven

    def notes(self, dag: np.ndarray) -> list[str]:
        return self.numeric.notes(dag)

    def weak_parents(self, child: int, parents: Parents, candidates: np.ndarray) -> Parents:
        return self.numeric.weak_parents(child, parents, candidates)

    def separable_edges(self, dag: np.ndarray) -> np.ndarray:
        return self.numeric.separable_edges(dag) & ~self.dataset.discrete

    def trusted_edges(self, dag: np.ndarray) -> np.ndarray:
        return self.numeric.trusted_edges(dag & ~self.dataset.discrete) | dag & self.dataset.discrete

    def _completed(self, numeric: LocalScore) -> LocalScore:
        """`numeric`, with a discrete score for each discrete child."""
        scores = self.discrete
        full = scores.within if self.driven else scores.full
        discrete = [
            scores.tables if child in self.tabled and full is scores.full else full
            for child in range(numeric.size)
        ]
        return ByChild(
            [own if flag else numeric for own, flag in zip(discrete, self.dataset.discrete, strict=True)]
        )

    def _needs_regression(self, dag: np.ndarray, child: int) -> bool:
        """Whether one beats the table by an edge's price, on the child's parents or with a likely extra."""
        parents, full = parents_of(dag, child), self.discrete.full
        prospects = np.where(further_parents(dag, child), full.estimate_prospects([(child, parents)])[0], 0)
        rivals = [
            with_parent(parents, other)
            for other in np.argsort(-prospects)[:2].tolist()
            if prospects[other] > 0
        ]
        best = max(full.many([(child, some) for some in (parents, *rivals)]))
        return best > self.discrete.tables(child, parents) + full.edge_cost + weight_cost(self.dataset.rows)
