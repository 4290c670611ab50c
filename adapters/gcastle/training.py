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

    module, size = rl_module(), len(reward.active)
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
        vars(learner).update(lambda_flag_default=False, score_bd_tight=False, dag=None, max_length=size)
        reward.begin()
        with _own_torch_state(seed, learner.device):
            private_copy(HOST, attribute(HOST, host, "_rl"), **names)(learner, None)


class _PairGains:
    """The encoder's input: what each variable adds to the score of each other, and gets from it."""

    inputdata = None

    def __init__(self, score: LocalScore, seed: int) -> None:
        self._score, self._seed = score, seed
        self._batch: np.ndarray = np.empty(0)

    def train_batch(self, batch_size: int, variables: int, dimension: int) -> np.ndarray:
        if not self._batch.size:
            pairs = [
                (child, (cause,) * (cause != child))
                for cause in range(variables)
                for child in range(variables)
            ]
            scores = np.reshape(self._score.many(pairs), (variables, variables))
            gains = np.arcsinh(scores - scores.diagonal())
            projection = np.random.default_rng(self._seed).normal(size=(2 * variables, dimension))
            features = np.hstack([gains, gains.T]) @ projection
            features -= features.mean(axis=0)
            self._batch = np.tile(features / (features.std() + 1e-9), (batch_size, 1, 1))
        return self._batch


@contextmanager
def _own_torch_state(seed: int, device: Any) -> Iterator[None]:
    dtype, threads = torch.get_default_dtype(), torch.get_num_threads()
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
