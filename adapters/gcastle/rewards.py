"""The learner's reward for a sampled graph, in each stage."""

from abc import ABC, abstractmethod

import numpy as np

from mdss_plugin.hosting import LocalScore, OrientationProblem, Problem, cyclicity, is_acyclic

LOSS_RANGE = 5.0  # the learner's schedule for lambda_1 assumes losses from 0 to 5
CYCLICITY_UNIT = 100.0  # the schedule caps lambda_2 at 0.01; this lets a cycle cost more than it gains
LEAST_GAIN = 1e-6  # a smaller gain in score is rounding noise


class Reward(ABC):
    """Replaces the host's reward class, and keeps the best DAG that the actor has sampled.

    The actor draws one bit per ordered pair. `active` marks the bits that matter.
    """

    first_share = 0.5  # of the active bits that an untrained actor sets
    bits_are_edges = False

    def __init__(self, score: LocalScore, active: np.ndarray, fallback: np.ndarray, max_parents: int) -> None:
        self.score = score
        self.active = active
        self.max_parents = max_parents
        self.best = fallback
        self.best_total = -np.inf
        self.begin()

    def begin(self) -> None:
        """Start a new training run."""
        self.run_best = -np.inf
        self.stalled_epochs = 0
        self._bounds: tuple[float, float] | None = None

    @abstractmethod
    def graphs(self, bits: np.ndarray) -> np.ndarray:
        """The graphs that the actor's `bits` encode. Both have the shape (batch, causes, effects)."""

    @abstractmethod
    def bounds(self) -> tuple[float, float]:
        """A high and a low total score, which get the losses 0 and `LOSS_RANGE`."""

    def totals(self, graphs: np.ndarray) -> np.ndarray:
        """The total score (batch,) of `graphs` (batch, causes, effects). Each family is scored only once."""
        size = graphs.shape[-1]
        # A family's code has one bit for each parent, and the child's number above those.
        codes = (1 << np.arange(size)) @ graphs + (np.arange(size) << size)
        distinct, lookup = np.unique(codes, return_inverse=True)
        families = [
            (code >> size, tuple(p for p in range(size) if code >> p & 1)) for code in distinct.tolist()
        ]
        scores = np.array(self.score.many(families))
        return scores[lookup.reshape(codes.shape)].sum(axis=1)

    def cal_rewards(self, samples: np.ndarray, lambda1: float, lambda2: float) -> np.ndarray:
        """Rate the host's `samples` (batch, effects, causes). Returns (batch, 3).

        The columns are the penalised loss, the loss, and the violation: `CYCLICITY_UNIT` times the sum of
        h(A) and the number of parents beyond `max_parents`.
        """
        graphs = self.graphs(samples.swapaxes(1, 2) > 0.5)
        totals = self.totals(graphs)
        cyclic = ~is_acyclic(graphs)
        violations = np.maximum(graphs.sum(axis=1) - self.max_parents, 0).sum(axis=1).astype(float)
        if cyclic.any():
            violations[cyclic] += cyclicity(graphs[cyclic])
        self._keep_best(graphs, np.where(violations > 0, -np.inf, totals))
        losses = np.column_stack([self._loss(totals), CYCLICITY_UNIT * violations])
        return np.column_stack([self.update_scores(losses, lambda1, lambda2), losses])

    def update_scores(self, losses: np.ndarray, lambda1: float, lambda2: float) -> np.ndarray:
        """``loss + lambda1 I(violation > 0) + lambda2 violation``, from (batch, 2): loss and violation."""
        loss, violations = np.transpose(losses)
        return loss + lambda1 * (violations > 0) + lambda2 * violations

    def update_all_scores(self, _lambda1: float, _lambda2: float) -> list:
        """The host reads the best loss from here, as the ceiling of lambda_1."""
        loss = float(np.clip(self._loss(self.run_best), 0, LOSS_RANGE))
        return [((0,), (loss, loss, 0.0))]

    def _loss(self, totals: np.ndarray | float) -> np.ndarray | float:
        """Map total scores linearly to losses, by `bounds`."""
        if self._bounds is None:
            self._bounds = self.bounds()
        high, low = self._bounds
        return LOSS_RANGE * (high - totals) / max(high - low, 1.0)

    def _keep_best(self, graphs: np.ndarray, totals: np.ndarray) -> None:
        """Record an epoch's best graph, and count the epochs since this run last found a better DAG."""
        winner = int(totals.argmax())
        if totals[winner] > self.run_best + LEAST_GAIN:
            self.run_best = totals[winner]
            self.stalled_epochs = 0
        elif np.isfinite(self.run_best):
            self.stalled_epochs += 1
        if totals[winner] > self.best_total + LEAST_GAIN:
            self.best = graphs[winner]
            self.best_total = totals[winner]


class SkeletonReward(Reward):
    """Stage 1: each bit is an edge, and the loss is the augmented score."""

    bits_are_edges = True

    def __init__(self, problem: Problem) -> None:
        self._required = problem.constraints.required
        active = problem.constraints.allowed & ~self._required
        super().__init__(problem.score, active, self._required, problem.constraints.max_parents)
        self.first_share = min(4 / len(active), 0.5)  # about two parents each, since large families are slow

    def graphs(self, bits: np.ndarray) -> np.ndarray:
        return bits & self.active | self._required

    def bounds(self) -> tuple[float, float]:
        """The better of the full and the empty graph, plus 1 for each possible edge; and the empty graph."""
        full, empty = self.totals(np.array([self.active | self._required, self._required]))
        return max(full, empty) + self.active.sum(), empty


class DirectionReward(Reward):
    """Stage 2: each bit turns one edge of the skeleton round, so no edge can vanish."""

    def __init__(self, problem: OrientationProblem) -> None:
        self._problem = problem
        super().__init__(problem.score, problem.free, problem.start, problem.max_parents)
        # Stage 1's graph was the learner's own find, so it counts as seen.
        self.best_total = problem.total(problem.start)

    def graphs(self, bits: np.ndarray) -> np.ndarray:
        turned = bits & self.active
        return self._problem.start & ~turned | turned.swapaxes(1, 2)

    def totals(self, graphs: np.ndarray) -> np.ndarray:
        coupling = self._problem.coupling
        totals = super().totals(graphs)
        return totals - [coupling(graph) for graph in graphs] if coupling else totals

    def bounds(self) -> tuple[float, float]:
        """Of turning all free edges and turning none: the better plus 1 for each edge, and the worse."""
        ends = self.totals(self.graphs(np.array([self.active, ~self.active])))
        return ends.max() + self.active.sum(), ends.min()
