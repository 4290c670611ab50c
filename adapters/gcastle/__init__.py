"""gCastle's RL learner with the score types "MDS" and "augmented"."""

from typing import Any

__all__ = ["RL"]


def __getattr__(name: str) -> Any:
    # Lazy, so that the rest of this package loads without gCastle and torch.
    if name == "RL":
        from .learner import RL

        return RL
    raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
