"""Run gCastle's own training loop on our reward."""

from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from types import SimpleNamespace
from typing import Any

import numpy as np
import torch

from mdss_plugin.hosting import LocalScore

from ..rebinding import attribute, private_copy
from .actor import mended_actor
from .host import HOST, LOCK, rl_module, root_logger_kept
from .rewards import Reward


def train(
    reward: Reward, settings: dict[str, Any], with_network: bool, seed: int, patience: int | None, bar: Any
) -> None:
    """One run with a fresh actor. It ends early once `patience` epochs bring no better DAG."""

    def epochs(planned: Iterable[int]) -> Iterator[int]:
        for epoch in planned:
            if patience is not None and reward.stalled_epochs >= patience:
                return
            yield epoch
            bar.update()

    module = rl_module()
    host = attribute(HOST, module, "RL")
    names: dict[str, Any] = {
        "Actor": mended_actor(attribute(HOST, module, "Actor"), reward, with_network),
        "DataGenerator_read_data": lambda *_: _PairGains(reward.score, seed),
        "get_Reward": lambda *_: reward,
        "graph_prunned_by_coef": lambda graph, _: graph,
        "graph_prunned_by_coef_2nd": lambda graph, _: graph,
        "set_seed": lambda _: None,
        "tqdm": epochs,
    }
    if not settings.get("verbose"):
        names["logging"] = SimpleNamespace(info=lambda *_: None)
    with LOCK, root_logger_kept():
        learner = host(**settings)
        # The host's `learn` would set these, and take the bounds of the score from its own BIC.
        learner.lambda_flag_default = False
        learner.score_bd_tight = False
        learner.dag = None
        learner.max_length = len(reward.active)
        reward.begin()
        with _own_torch_state(seed, learner.device):
            private_copy(HOST, attribute(HOST, host, "_rl"), **names)(learner, None)


class _PairGains:
    """The encoder's input: what each variable adds to the score of each other, and gets from it."""

    inputdata = None

    def __init__(self, score: LocalScore, seed: int) -> None:
        self._score = score
        self._seed = seed
        self._batch: np.ndarray = np.empty(0)

    def train_batch(self, batch_size: int, variables: int, dimension: int) -> np.ndarray:
        """`batch_size` copies of the features: (batch_size, variables, dimension)."""
        if not self._batch.size:
            self._batch = np.tile(self._features(variables, dimension), (batch_size, 1, 1))
        return self._batch

    def _features(self, variables: int, dimension: int) -> np.ndarray:
        """A standardised random projection (variables, dimension) of each variable's row and column of G.

        ``G[i, j]`` is the arcsinh of what i, as its only parent, adds to the score of j.
        """
        families = [
            (child, () if cause == child else (cause,))
            for cause in range(variables)
            for child in range(variables)
        ]
        scores = np.reshape(self._score.many(families), (variables, variables))
        gains = np.arcsinh(scores - scores.diagonal())
        projection = np.random.default_rng(self._seed).normal(size=(2 * variables, dimension))
        features = np.hstack([gains, gains.T]) @ projection
        features -= features.mean(axis=0)
        return features / (features.std() + 1e-9)


@contextmanager
def _own_torch_state(seed: int, device: Any) -> Iterator[None]:
    """Seed torch, and use float64 on one thread. All three settings are restored afterwards."""
    dtype = torch.get_default_dtype()
    threads = torch.get_num_threads()
    gpus = [torch.cuda.current_device()] if device.type == "cuda" else []
    with torch.random.fork_rng(gpus), torch.enable_grad():
        torch.default_generator.manual_seed(seed)
        if gpus:
            torch.cuda.manual_seed(seed)
        torch.set_default_dtype(torch.float64)
        torch.set_num_threads(1)  # quicker on a small network, and the same sums on every machine
        try:
            yield
        finally:
            torch.set_default_dtype(dtype)
            torch.set_num_threads(threads)
