"""What the learner is paid for a sampled graph, in each stage."""

from abc import ABC, abstractmethod

import numpy as np

from mdss_plugin.hosting import LocalScore, OrientationProblem, Problem, cyclicity, is_acyclic

LOSS_RANGE = 5.0  # the learner's schedule for lambda_1 assumes losses from 0 to 5
CYCLICITY_UNIT = 100.0  # the schedule caps lambda_2 at 0.01; this lets a cycle cost more than it gains


class Reward(ABC):
    """Stands in for the host's reward class, and keeps the best DAG that the actor has sampled.

    The actor draws one bit per ordered pair. `active` marks the bits that matter.
    """

    first_share = 0.5  # of the active bits that an untrained actor sets
    bits_are_edges = False

    def __init__(self, score: LocalScore, active: np.ndarray, fallback: np.ndarray, max_parents: int) -> None:
        self.score, self.active, self.max_parents = score, active, max_parents
        self.best, self.best_total = fallback, -np.inf
        self.begin()

    def begin(self) -> None:
        """Start the books of a new training run."""
        self.run_best, self.stalled_epochs = -np.inf, 0
        self._bounds: tuple[float, float] | None = None

    @abstractmethod
    def graphs(self, bits: np.ndarray) -> np.ndarray:
        """The graphs that a batch of the actor's draws stands for."""

    @abstractmethod
    def bounds(self) -> tuple[float, float]:
        """A total that is hard to beat, and one that is easy."""

    def totals(self, graphs: np.ndarray) -> np.ndarray:
        """Score a batch at once, asking for each distinct family only once."""
        size = graphs.shape[-1]
        codes = (1 << np.arange(size)) @ graphs + (np.arange(size) << size)
        distinct, lookup = np.unique(codes, return_inverse=True)
        families = [
            (code >> size, tuple(p for p in range(size) if code >> p & 1)) for code in distinct.tolist()
        ]
        return np.array(self.score.many(families))[lookup.reshape(codes.shape)].sum(axis=1)

    def cal_rewards(self, samples: np.ndarray, lambda1: float, lambda2: float) -> np.ndarray:
        """One row per sample: the penalised loss, the loss, and h(A). The host has rows as children."""
        graphs = self.graphs(samples.swapaxes(1, 2) > 0.5)
        totals = self.totals(graphs)
        cyclic = ~is_acyclic(graphs)
        # A parent beyond max_parents is charged like a cycle.
        faults = np.maximum(graphs.sum(axis=1) - self.max_parents, 0).sum(axis=1).astype(float)
        if cyclic.any():
            faults[cyclic] += cyclicity(graphs[cyclic])
        self._keep_best(graphs, np.where(faults > 0, -np.inf, totals))
        losses = np.column_stack([self._loss(totals), CYCLICITY_UNIT * faults])
        return np.column_stack([self.update_scores(losses, lambda1, lambda2), losses])

    def update_scores(self, losses: np.ndarray, lambda1: float, lambda2: float) -> np.ndarray:
        loss, faults = np.transpose(losses)
        return loss + lambda1 * (faults > 0) + lambda2 * faults

    def update_all_scores(self, _lambda1: float, _lambda2: float) -> list:
        """The host reads the best loss from here, as the ceiling of lambda_1."""
        loss = float(np.clip(self._loss(self.run_best), 0, LOSS_RANGE))
        return [((0,), (loss, loss, 0.0))]

    def _loss(self, totals: np.ndarray | float) -> np.ndarray | float:
        self._bounds = high, low = self._bounds or self.bounds()
        return LOSS_RANGE * (high - totals) / max(high - low, 1.0)

    def _keep_best(self, graphs: np.ndarray, totals: np.ndarray) -> None:
        winner = int(totals.argmax())
        self.stalled_epochs += bool(np.isfinite(self.run_best))
        if totals[winner] > self.run_best + 1e-6:
            self.run_best, self.stalled_epochs = totals[winner], 0
        if totals[winner] > self.best_total + 1e-6:
            self.best, self.best_total = graphs[winner], totals[winner]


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
        everything, nothing = self.totals(np.array([self.active | self._required, self._required]))
        return max(everything, nothing) + self.active.sum(), nothing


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
        return super().totals(graphs) - ([coupling(graph) for graph in graphs] if coupling else 0)

    def bounds(self) -> tuple[float, float]:
        ends = self.totals(self.graphs(np.array([self.active, ~self.active])))
        return ends.max() + self.active.sum(), ends.min()
