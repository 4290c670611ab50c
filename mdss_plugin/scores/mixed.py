"""A table with categories or counts: each child gets the likelihood of its kind."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from typing import cast

import numpy as np

from ..data.dataset import Dataset
from ..graphs import Family, Parents, further_parents, parents_of, with_parent
from .costs import weight_cost
from .discrete.fitting import fit_discrete
from .discrete.noise import discrete_noise
from .discrete.score import DiscreteScore
from .gaussian.scores import RegressionScore
from .local import LocalScore
from .mechanism import Mechanism, Noise
from .model import Model
from .wrapper import Wrapper

#: With more discrete variables, the first search uses tables alone, which are ten times as quick.
FEW_DISCRETE = 10


class ByChild(LocalScore):
    """Each child's families go to the score at its place in `scores`."""

    def __init__(self, scores: Sequence[LocalScore], numeric: LocalScore) -> None:
        super().__init__(len(scores))
        self._scores, self._numeric, self.batches_well = scores, numeric, numeric.batches_well

    @property
    def sketch(self) -> LocalScore:
        return self if self._numeric.sketch is self._numeric else self._numeric.sketch

    def batches_for(self, child: int) -> bool:
        return self._scores[child].batches_well

    def evaluate(self, families: list[Family]) -> np.ndarray:
        return self._each(families, np.empty(len(families)), LocalScore.many)

    def work(self, families: list[Family]) -> np.ndarray:
        return self._each(families, np.empty(len(families)), lambda score, some: score.work(some))

    def expected_gains(self, families: list[Family]) -> np.ndarray | None:
        if not self.batches_well:
            return None
        return self._each(families, np.empty((len(families), self.size)), lambda s, f: s.expected_gains(f))

    def _each(self, families: list[Family], answers: np.ndarray, ask: Callable[..., object]) -> np.ndarray:
        owners = [self._scores[child] for child, _ in families]
        for score in dict.fromkeys(owners):
            rows = [row for row, owner in enumerate(owners) if owner is score]
            answers[rows] = ask(score, [families[row] for row in rows])
        return answers


class DiscreteScores:
    """The variants of the discrete score. They outlast a refinement, and so do their caches."""

    def __init__(self, regressions: RegressionScore) -> None:
        self.full = DiscreteScore(regressions)
        self.tables = DiscreteScore(regressions, tables_only=True)
        self.within = DiscreteScore(regressions, shifts_everywhere=True)


@dataclass(frozen=True, eq=False)
class MixedModel(Wrapper):
    """`inner` describes the numeric children, of parents of any kind."""

    discrete: DiscreteScores
    tabled: frozenset[int]  # the children for which tables have been enough so far

    @classmethod
    def around(cls, numeric: Model) -> "MixedModel":
        dataset, options = numeric.dataset, numeric.options
        children = np.flatnonzero(dataset.discrete).tolist()
        return cls(
            dataset,
            options,
            numeric,
            DiscreteScores(cast(RegressionScore, numeric.likelihood)),
            frozenset(children * (len(children) > FEW_DISCRETE)),
        )

    def fit(self, child: int, parents: Parents) -> Mechanism:
        if self.dataset.continuous[child]:
            return self.inner.fit(child, parents)
        return fit_discrete(self.discrete.full, child, parents, self.reference)

    def fit_many(self, families: list[Family]) -> list[Mechanism]:
        numeric = [family for family in families if self.dataset.continuous[family[0]]]
        fits = dict(zip(numeric, self.inner.fit_many(numeric), strict=True))
        return [fits.get(family) or self.fit(*family) for family in families]

    def on(self, dataset: Dataset) -> Model:
        return self.around(self.inner.on(dataset))

    def refined(self, dag: np.ndarray) -> Model:
        if outgrown := {child for child in self.tabled if self._needs_regression(dag, child)}:
            return replace(
                self, tabled=self.tabled - outgrown if 2 * len(outgrown) < len(self.tabled) else frozenset()
            )
        return super().refined(dag)

    def noise(self, child: int, parents: Parents) -> Noise | None:
        if not self.dataset.continuous[child]:
            return discrete_noise(self.discrete.full, child, parents)
        return super().noise(child, parents)

    def outer_score(self, score: LocalScore, priced: bool = True) -> LocalScore:
        """`score`, with a discrete score for each discrete child."""
        if not priced:
            return score
        scores = self.discrete
        full = scores.within if self.jointly_shifted else scores.full
        discrete = [
            scores.tables if child in self.tabled and full is scores.full else full
            for child in range(score.size)
        ]
        return ByChild(
            [score if flag else own for own, flag in zip(discrete, self.dataset.continuous, strict=True)],
            score,
        )

    def _needs_regression(self, dag: np.ndarray, child: int) -> bool:
        """Whether one beats the table by an edge's price, on the child's parents or with a likely extra."""
        parents, full = parents_of(dag, child), self.discrete.full
        expected = np.where(further_parents(dag, child), full.estimate_gains([(child, parents)])[0], 0)
        rivals = [
            with_parent(parents, other) for other in np.argsort(-expected)[:2].tolist() if expected[other] > 0
        ]
        best = max(full.many([(child, some) for some in (parents, *rivals)]))
        return best > self.discrete.tables(child, parents) + full.edge_cost + weight_cost(self.dataset.rows)
