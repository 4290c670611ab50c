"""gCastle's policy-gradient learner behind the searcher protocol, for both stages."""

import math
from typing import Any

import numpy as np

from mdss_plugin import InputError
from mdss_plugin.hosting import Options, OrientationProblem, Problem, limits, progress_bar

from .host import rl_module
from .rewards import DirectionReward, Reward, SkeletonReward

# A small network and a high learning rate: under the host's defaults six variables take about an hour.
WIDTH, HEADS = 16, 2
DEFAULTS = {
    "num_stacks": 1,
    "batch_size": 128,
    "lr1_start": 0.01,
    "lambda_iter_num": 5,
    "nb_epoch": 5000,
}
#: The host's network does not improve the search, so it runs only for a user who sets one of these.
NETWORK_SETTINGS = {
    *("encoder_type", "hidden_dim", "input_dimension", "num_heads", "num_stacks", "residual"),
    *("decoder_type", "decoder_activation", "decoder_hidden_dim"),
    *("use_bias", "use_bias_constant", "bias_initial_value"),
}
# A run can settle in a local optimum, so the best of several fresh runs is kept.
SKELETON_RUNS = 4
DIRECTION_RUNS = 2
PATIENCE_PER_VARIABLE = 8  # epochs without a better DAG


def with_defaults(settings: dict[str, Any]) -> dict[str, Any]:
    """The user's `settings`, with our defaults for the rest, chosen so that the network's sizes agree."""
    heads = settings.get("num_heads", 1)
    width = settings.get("hidden_dim", settings.get("input_dimension", math.lcm(WIDTH, heads)))
    sizes = {"hidden_dim": width, "input_dimension": width, "num_heads": math.gcd(width, HEADS)}
    complete = {**DEFAULTS, **sizes, **settings}
    if (
        complete["hidden_dim"] != complete["input_dimension"]
        or complete["hidden_dim"] % complete["num_heads"]
    ):
        raise InputError("gCastle needs hidden_dim equal to input_dimension, and a multiple of num_heads.")
    for name, least in (("nb_epoch", 1), ("lambda_iter_num", 1), ("batch_size", 2)):
        if complete[name] < least:
            raise InputError(f"{name} must be at least {least}, not {complete[name]!r}.")
    return complete


class PolicyGradient:
    """`settings` are arguments of the host's learner. With `nb_epoch` a stage is one run of that length."""

    def __init__(self, **settings: Any) -> None:
        rl_module()  # so that a missing extra is reported before any work
        self._settings = settings

    @staticmethod
    def check_size(variables: int, batches_well: bool) -> None:
        limits.refuse_above(
            limits.RL_VARIABLES, variables, "variables for the RL search", "Use search 'boss'."
        )

    def search(self, problem: Problem) -> np.ndarray:
        return self._learn(SkeletonReward(problem), problem.options, "RL, skeleton", SKELETON_RUNS)

    def orient(self, problem: OrientationProblem, options: Options) -> np.ndarray:
        return self._learn(DirectionReward(problem), options, "RL, directions", DIRECTION_RUNS)

    def _learn(self, reward: Reward, options: Options, stage: str, runs: int) -> np.ndarray:
        """The best DAG that any of the training `runs` samples."""
        from .training import train

        if not reward.active.any():
            return reward.best
        epochs = self._settings.get("nb_epoch")
        with_network = not NETWORK_SETTINGS.isdisjoint(self._settings)
        patience = None if epochs else PATIENCE_PER_VARIABLE * len(reward.active)
        seeds = np.random.SeedSequence(options.seed).generate_state(1 if epochs else runs).tolist()
        with progress_bar(options.progress, stage, "epochs", total=epochs) as bar:
            for seed in seeds:
                train(reward, with_defaults(self._settings), with_network, seed, patience, bar)
        return reward.best
