"""A table with categories or counts: each child gets the likelihood of its kind."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from typing import cast

import numpy as np

from ..data.dataset import Dataset
from ..graphs import Family, Parents, further_parents, parents_of, with_parent
from .costs import weight_cost
from .discrete.fitting import discrete_change, fit_discrete
from .discrete.noise import discrete_noise
from .discrete.score import DiscreteScore
from .fits import fit_families
from .gaussian.scores import RegressionScore
from .local import LocalScore
from .mechanism import Change, Mechanism, Noise
from .model import Model
from .wrapper import Wrapper

#: With more discrete variables, the first search uses tables alone, which are ten times as quick.
FEW_DISCRETE = 10
#: The further parents, likeliest first, with which a regression is tried against the table after that search.
FURTHER_PARENTS_TRIED = 2


class ByChild(LocalScore):
    """Scores each child by its own entry of `scores`. `numeric` is the entry of the continuous children."""

    def __init__(self, scores: Sequence[LocalScore], numeric: LocalScore) -> None:
        super().__init__(len(scores))
        self._scores, self._numeric = scores, numeric
        self.batches_well = numeric.batches_well

    @property
    def sketch(self) -> LocalScore:
        """The continuous children's rougher score, used for all children; this score if they have none."""
        return self if self._numeric.sketch is self._numeric else self._numeric.sketch

    def batches_for(self, child: int) -> bool:
        return self._scores[child].batches_well

    def evaluate(self, families: list[Family]) -> np.ndarray:
        return self._ask_by_child(families, np.empty(len(families)), LocalScore.many)

    def work(self, families: list[Family]) -> np.ndarray:
        return self._ask_by_child(families, np.empty(len(families)), lambda score, some: score.work(some))

    def expected_gains(self, families: list[Family]) -> np.ndarray | None:
        """Estimate the rise in score, in nats, from each variable as a further parent: (families, variables).

        Each (child, parents) pair is estimated by the score that handles its child. Returns None unless
        the continuous children's score is quicker in batches (`batches_well`), which is taken to mean that
        it has such estimates.
        """
        if not self.batches_well:
            return None
        gains = np.empty((len(families), self.size))
        return self._ask_by_child(families, gains, lambda score, some: score.expected_gains(some))

    def _ask_by_child(
        self, families: list[Family], answers: np.ndarray, ask: Callable[..., object]
    ) -> np.ndarray:
        """Fill `answers` (families, ...) by one call ``ask(score, pairs)`` for each distinct score."""
        owners = [self._scores[child] for child, _ in families]
        for score in dict.fromkeys(owners):
            rows = [row for row, owner in enumerate(owners) if owner is score]
            answers[rows] = ask(score, [families[row] for row in rows])
        return answers


class DiscreteScores:
    """The variants of the discrete score. They outlast a refinement, and so do their caches."""

    def __init__(self, regressions: RegressionScore) -> None:
        self._regressions = regressions

    @cached_property
    def full(self) -> DiscreteScore:
        return DiscreteScore(self._regressions)

    @cached_property
    def tables(self) -> DiscreteScore:
        return DiscreteScore(self._regressions, tables_only=True)

    @cached_property
    def within(self) -> DiscreteScore:
        """The variant with an intercept for every domain, so that only variation within domains counts."""
        return DiscreteScore(self._regressions, shifts_everywhere=True)


@dataclass(frozen=True, eq=False)
class MixedModel(Wrapper):
    """`inner` describes the continuous children, and `discrete` the others. Parents may be of any kind."""

    discrete: DiscreteScores
    tables_only: frozenset[int]  # the children for which tables have been enough so far

    @classmethod
    def around(cls, numeric: Model) -> "MixedModel":
        """Extend `numeric`, a model of the continuous variables, with scores for the discrete ones.

        A discrete variable given its parents is scored by a conditional probability table or by a regression.
        If there are over `FEW_DISCRETE` discrete variables, all start with tables only, which are quicker.
        `dataset.discrete` (variables,) marks the categorical ones; counts always get a regression.
        `numeric.likelihood` must be a `RegressionScore`, whose moments and costs the new scores use.
        """
        scores = DiscreteScores(cast(RegressionScore, numeric.likelihood))
        children = np.flatnonzero(numeric.dataset.discrete).tolist()
        tables_only = frozenset(children if len(children) > FEW_DISCRETE else ())
        return cls(numeric.dataset, numeric.options, numeric, scores, tables_only)

    def fit(self, families: list[Family]) -> list[Mechanism]:
        """Fit each (child, parents) pair: by `inner` if the child is continuous, else by table or GLM."""
        numeric = [family for family in families if self.dataset.continuous[family[0]]]
        fits = dict(zip(numeric, self.inner.fit(numeric), strict=True))
        score = self.discrete.full
        return [fits.get(family) or fit_discrete(score, *family, self.reference) for family in families]

    def changes(self, families: list[Family]) -> list[Change]:
        """Whether and how each (child, parents) fit differs between domains, by the model of its child."""
        numeric = [family for family in families if self.dataset.continuous[family[0]]]
        # `inner.changes` is None if only a full fit can tell.
        changes = self.inner.changes(numeric) or [fit.change for fit in fit_families(self.inner, numeric)]
        found = dict(zip(numeric, changes, strict=True))
        score = self.discrete.full
        return [found.get(family) or discrete_change(score, *family, self.reference) for family in families]

    def on(self, dataset: Dataset) -> Model:
        return self.around(self.inner.on(dataset))

    def refined(self, dag: np.ndarray) -> Model:
        """The model for the next search: children that had probability tables only may get regressions.

        Those that need one in `dag` do, or all if at least half need one. If none does, `inner` is refined.
        """
        needy = {child for child in self.tables_only if self._needs_regression(dag, child)}
        if not needy:
            return super().refined(dag)
        if 2 * len(needy) >= len(self.tables_only):
            return replace(self, tables_only=frozenset())
        return replace(self, tables_only=self.tables_only - needy)

    def noise(self, child: int, parents: Parents) -> Noise | None:
        if not self.dataset.continuous[child]:
            return discrete_noise(self.discrete.full, child, parents)
        return super().noise(child, parents)

    def outer_score(self, score: LocalScore, with_costs: bool = True) -> LocalScore:
        """`score` for continuous children and discrete scores for the rest; without costs, just `score`."""
        if not with_costs:
            return score
        continuous = self.dataset.continuous
        scores = [score if continuous[child] else self._discrete_score(child) for child in range(score.size)]
        return ByChild(scores, score)

    def _discrete_score(self, child: int) -> DiscreteScore:
        """The child's score: within domains if any intercepts are correlated, else by `tables_only`."""
        if self.jointly_shifted:
            return self.discrete.within
        return self.discrete.tables if child in self.tables_only else self.discrete.full

    def _needs_regression(self, dag: np.ndarray, child: int) -> bool:
        """Whether a discrete `child` scores clearly higher if it may have a regression, and not only a table.

        `discrete.tables` scores a conditional probability table on its parents in `dag`, and `discrete.full`
        allows a regression too. The latter may add one parent that closes no cycle, from the
        `FURTHER_PARENTS_TRIED` of highest positive estimated gain. It must win by more than `edge_cost` plus
        BIC's ``log(rows) / 2``, in nats.
        """
        full = self.discrete.full
        parents = parents_of(dag, child)
        # The estimates are (pairs, variables), and [0] is the one pair asked for.
        expected = np.where(further_parents(dag, child), full.estimate_gains([(child, parents)])[0], 0)
        promising = np.argsort(-expected, kind="stable")[:FURTHER_PARENTS_TRIED].tolist()
        alternatives = [with_parent(parents, other) for other in promising if expected[other] > 0]
        best = max(full.many([(child, some) for some in (parents, *alternatives)]))
        whole_cost = full.edge_cost + weight_cost(full.moments.rows)
        return best > self.discrete.tables(child, parents) + whole_cost
