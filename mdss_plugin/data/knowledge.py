"""Background knowledge, by name, and the constraints that it puts on a search."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from itertools import permutations
from typing import Any

import numpy as np

from ..errors import InputError, listed, refuse_unknown
from ..graphs import Parents, on_or_below_cycles
from ..plugins import host_knowledge
from .dataset import Dataset


@dataclass(frozen=True, kw_only=True)
class Knowledge:
    """What is known before the search.

    Parameters
    ----------
    required, forbidden : sequences of (cause, effect) pairs of column names
        Forbidding an edge leaves its reverse allowed.
    tiers : sequence of sequences of column names
        Earliest first: no edge points from a later tier into an earlier one. Other columns are free.

    Examples
    --------
    >>> mdss.Knowledge(required=[("dose", "response")]).required
    (('dose', 'response'),)
    """

    required: Sequence[tuple[str, str]] = ()
    forbidden: Sequence[tuple[str, str]] = ()
    tiers: Sequence[Sequence[str]] = ()

    def __post_init__(self) -> None:
        for field in ("required", "forbidden", "tiers"):
            shape = "lists of names" if field == "tiers" else "(cause, effect) pairs"
            given = getattr(self, field)
            if not isinstance(given, Iterable):
                raise InputError(f"{field} must be a list of {shape}, not {given!r}.")
            groups = list(given)
            for group in groups:
                sized = hasattr(group, "__len__") and not isinstance(group, str)
                if not sized or (field != "tiers" and len(group) != 2):
                    raise InputError(f"{field} must be a list of {shape}, but it holds {group!r}.")
            object.__setattr__(self, field, tuple(tuple(map(str, group)) for group in groups))


@dataclass(frozen=True)
class Constraints:
    """Knowledge over the searched variables, as boolean matrices with ``[i, j]`` for ``i -> j``."""

    allowed: np.ndarray
    required: np.ndarray
    max_parents: int

    def admits(self, child: int, parents: Parents) -> bool:
        chosen = list(parents)
        return (
            len(parents) <= self.max_parents
            and bool(self.allowed[chosen, child].all())
            and self.required[chosen, child].sum() == self.required[:, child].sum()
        )


def by_name(knowledge: Any, names: list[str]) -> Knowledge:
    """Accept our own knowledge or a host's."""
    if knowledge is None or isinstance(knowledge, Knowledge):
        return knowledge or Knowledge()
    return host_knowledge(knowledge, names)


def from_matrices(required: np.ndarray, forbidden: np.ndarray, names: list[str]) -> Knowledge:
    def pairs(matrix: np.ndarray) -> list[tuple[str, str]]:
        return [(names[i], names[j]) for i, j in np.argwhere(matrix) if i != j]

    return Knowledge(required=pairs(required), forbidden=pairs(forbidden))


def check_knowledge(knowledge: Knowledge, dataset: Dataset, max_parents: int | None) -> None:
    """Refuse knowledge that no DAG can obey."""
    names = np.array(dataset.names, dtype=object)
    required, forbidden = _matrices(knowledge, dataset.names)
    for cause, effect in names[np.argwhere(required & forbidden)]:
        raise InputError(
            f"The edge {cause!r} -> {effect!r} is required, but also forbidden or against the tiers."
        )
    if (cyclic := on_or_below_cycles(required) & on_or_below_cycles(required.T)).any():
        raise InputError(f"The required edges form a cycle through {listed(names[cyclic])}.")
    if max_parents is not None and (crowded := required.sum(axis=0) > max_parents).any():
        raise InputError(f"{listed(names[crowded])} has more required parents than max_parents allows.")
    if idle := np.setdiff1d(np.flatnonzero((required | required.T).any(axis=0)), dataset.columns).tolist():
        raise InputError(f"A required edge involves {listed(names[idle])}, which is constant within domains.")


def constraints_on(dataset: Dataset, knowledge: Knowledge, max_parents: int | None) -> Constraints:
    required, forbidden = map(dataset.searched, _matrices(knowledge, dataset.names))
    allowed = ~(forbidden | required.T | np.eye(dataset.size, dtype=bool))
    return Constraints(allowed, required, dataset.size if max_parents is None else max_parents)


def _matrices(knowledge: Knowledge, names: list[str]) -> tuple[np.ndarray, np.ndarray]:
    position = {name: index for index, name in enumerate(names)}
    groups = [*knowledge.required, *knowledge.forbidden, *knowledge.tiers]
    refuse_unknown((name for group in groups for name in group), names, "The knowledge")
    required, forbidden = np.zeros((2, len(names), len(names)), bool)
    for matrix, edges in ((required, knowledge.required), (forbidden, knowledge.forbidden)):
        for cause, effect in edges:
            matrix[position[cause], position[effect]] = True
    for (rank, tier), (other_rank, other) in permutations(enumerate(knowledge.tiers), 2):
        if twice := sorted(set(tier) & set(other)):
            raise InputError(f"{listed(twice)} is in more than one tier.")
        if rank > other_rank:
            forbidden[np.ix_([position[name] for name in tier], [position[name] for name in other])] = True
    return required, forbidden
