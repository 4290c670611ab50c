"""causal-learn's own search functions, and private copies of them that run our score."""

import threading
from collections.abc import Callable, Iterable
from importlib import import_module
from types import FunctionType, SimpleNamespace
from typing import Any

import numpy as np

from ..rebinding import attribute, copy_of, missing_hook, private_copy

HOST = "causal-learn"
MODULES = {
    "ges": "causallearn.search.ScoreBased.GES",
    "boss": "causallearn.search.PermutationBased.BOSS",
    "grasp": "causallearn.search.PermutationBased.GRaSP",
    "bic_exact_search": "causallearn.search.ScoreBased.ExactSearch",
}
# While we are registered: a copy of each of the host's functions from before.
REPLACED: dict[FunctionType, FunctionType] = {}
LOCK = threading.RLock()


def host_function(name: str) -> Any:
    """The function object that the host's users hold, registered or not."""
    return attribute(HOST, import_module(MODULES[name]), name)


def stock(name: str) -> Any:
    """The host's function as it shipped."""
    function = host_function(name)
    if not isinstance(function, FunctionType):
        raise missing_hook(HOST, f"{name} is no longer a plain function")
    with LOCK:
        return copy_of(REPLACED.get(function, function), function.__globals__)


def with_score(name: str, score: Any, helpers: Iterable[str] = (), **names: Any) -> Callable[..., Any]:
    """The host's search `name`, set to run `score`. It takes the host's other keyword arguments."""

    def factory(*_args: Any, **_kwargs: Any) -> Any:
        return SimpleNamespace(data=score.data, score=score.score, score_nocache=score.score)

    function = stock(name)
    if "resolve_score" in function.__code__.co_names:  # a host with the registry patch in docs/upstream
        choice: Any = factory
    else:
        choice = "local_score_BIC_from_cov"
        names["LocalScoreClass"] = factory
    search = private_copy(HOST, function, helpers, **names)
    return lambda **arguments: search(score.data, score_func=choice, **arguments)


def placeholder_data(variables: int) -> np.ndarray:
    """The searchers read only the shape of the data, and warn where it is wider than long."""
    return np.zeros((variables, variables))
