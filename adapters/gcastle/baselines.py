"""gCastle's own algorithms, for `mdss_plugin.compare`, which runs them in a process of their own."""

from collections.abc import Callable
from typing import Any

import numpy as np

from mdss_plugin.hosting import Baseline

from .host import public_module

# The default network and 20,000 epochs take about an hour and tens of GB at six variables.
SHORT_RL = {
    "nb_epoch": 500,
    "lambda_iter_num": 50,
    "num_stacks": 1,
    "num_heads": 2,
    "hidden_dim": 16,
    "input_dimension": 16,
    "lr1_start": 0.01,
}
_algorithms = public_module("castle.algorithms")


def _baseline(build: Callable[[], Any]) -> Baseline:
    def run(data: np.ndarray, _domains: np.ndarray) -> np.ndarray:
        learner = build()
        learner.learn(data)
        return np.asarray(learner.causal_matrix) != 0

    return Baseline(run)


NOTEARS = _baseline(_algorithms.Notears)
RL = _baseline(lambda: _algorithms.RL(score_type="BIC_different_var", **SHORT_RL))
