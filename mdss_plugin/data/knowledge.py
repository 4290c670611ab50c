"""Background knowledge, by name, and the constraints that it puts on a search."""

from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, field, replace
from itertools import permutations
from os import PathLike
from typing import Any

import networkx as nx
import numpy as np
import pandas as pd

from ..errors import InputError, UnknownNameError, listed, refuse_unknown
from ..graphs import Parents, on_or_below_cycles
from ..options import Options
from ..plugins import host_knowledge
from ..time.rules import lag_of, lagged_rules
from .dataset import Dataset
from .gaps import never_together
from .tetrad import read_knowledge


@dataclass(frozen=True, kw_only=True)
class Knowledge:
    """What is known before the search.

    Parameters
    ----------
    required, forbidden : sequences of (cause, effect) pairs of column names
        Forbidding an edge leaves its reverse allowed. For rows in time, a cause may be an earlier value, as
        in "mood:1" for one step back.
    tiers : sequence of sequences of column names
        Earliest first: no edge points from a later tier into an earlier one. Other columns are free.
    roots : sequence of column names
        Variables that no other variable causes, such as age and sex. They may still differ between domains.
    targets : mapping from a domain's label to column names
        What each experiment acted on. How it changed those mechanisms is still learnt from the data.

    Examples
    --------
    >>> mdss.Knowledge(required=[("dose", "response")]).required
    (('dose', 'response'),)
    """

    required: Sequence[tuple[str, str]] = ()
    forbidden: Sequence[tuple[str, str]] = ()
    tiers: Sequence[Sequence[str]] = ()
    roots: Sequence[str] = ()
    targets: Mapping[Any, Sequence[str]] = field(default_factory=dict, hash=False)

    def __post_init__(self) -> None:
        for name in ("required", "forbidden", "tiers"):
            shape = "lists of names" if name == "tiers" else "(cause, effect) pairs"
            given = getattr(self, name)
            if not isinstance(given, Iterable):
                raise InputError(f"{name} must be a list of {shape}, not {given!r}.")
            groups = list(given)
            for group in groups:
                sized = hasattr(group, "__len__") and not isinstance(group, str)
                if not sized or (name != "tiers" and len(group) != 2):
                    raise InputError(f"{name} must be a list of {shape}, but it holds {group!r}.")
            object.__setattr__(self, name, tuple(tuple(map(str, group)) for group in groups))
        if not isinstance(self.targets, Mapping):
            raise InputError(
                f"targets must map each domain's label to column names, not be {self.targets!r}."
            )
        object.__setattr__(self, "roots", _names(self.roots))
        object.__setattr__(
            self, "targets", {str(label): _names(names) for label, names in self.targets.items()}
        )


def _names(given: Any) -> tuple[str, ...]:
    """One name stands for a list of it."""
    several = isinstance(given, Iterable) and not isinstance(given, str)
    return tuple(map(str, given)) if several else () if given is None else (str(given),)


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


def by_name(knowledge: Any, names: list[str], keys: Sequence[str] = ()) -> Knowledge:
    """Accept our own knowledge, a host's, or the path of a file in Tetrad's form.

    The last two list every column of a table, so their rules on `keys`, such as the domain, are passed over.
    """
    if knowledge is None or isinstance(knowledge, Knowledge):
        return knowledge or Knowledge()
    if isinstance(knowledge, str | PathLike):
        edges = read_knowledge(knowledge, [*names, *keys])
        known = Knowledge(required=edges["required"], forbidden=edges["forbidden"])
    else:
        try:  # without the keys first, since a host's knowledge may go by position
            known = host_knowledge(knowledge, names)
        except UnknownNameError:
            known = host_knowledge(knowledge, [*names, *keys])
    return replace(
        known,
        required=[pair for pair in known.required if set(keys).isdisjoint(pair)],
        forbidden=[pair for pair in known.forbidden if set(keys).isdisjoint(pair)],
        tiers=[[name for name in tier if name not in keys] for tier in known.tiers],
    )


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
            f"The edge {cause!r} -> {effect!r} is required, but also forbidden, against the tiers or into "
            "a root."
        )
    if (cyclic := on_or_below_cycles(required) & on_or_below_cycles(required.T)).any():
        raise InputError(f"The required edges form a cycle through {listed(names[cyclic])}.")
    if max_parents is not None and (crowded := required.sum(axis=0) > max_parents).any():
        raise InputError(f"{listed(names[crowded])} has more required parents than max_parents allows.")
    if idle := np.setdiff1d(np.flatnonzero((required | required.T).any(axis=0)), dataset.columns).tolist():
        raise InputError(f"A required edge involves {listed(names[idle])}, which is constant within domains.")


def on_searched_columns(knowledge: Knowledge, dataset: Dataset, given: bool) -> Knowledge:
    """What is known of a copy holds for its source. A `given` graph loses its edges at constant columns."""
    copies, searched = dataset.copies, set(dataset.names_of(np.arange(dataset.size)))
    twins = {name: copy.sources[0] for name, copy in copies.items() if len(copy.sources) == 1}
    if not copies and not given:
        return knowledge
    idle = set(dataset.names) - searched
    tiers = [[twins.get(name, name) for name in tier] for tier in knowledge.tiers]
    for place, tier in enumerate(tiers):  # a set of copies comes where its first member does
        tier[:] = [name for name in dict.fromkeys(tier) if not any(name in other for other in tiers[:place])]
    moved = replace(
        knowledge,
        required=[pair for pair in knowledge.required if (idle if given else set(copies)).isdisjoint(pair)],
        tiers=tiers if copies else knowledge.tiers,
        roots=[twins.get(name, name) for name in knowledge.roots],
        targets={
            label: [twins.get(name, name) for name in names] for label, names in knowledge.targets.items()
        },
    )
    graph, forbidden = nx.DiGraph(moved.required), ruled_out(moved, dataset.names)
    graph.add_nodes_from(searched)
    for cause, effect in (pair for pair in knowledge.required if not set(copies).isdisjoint(pair)):
        head = twins.get(effect, effect)
        for tail in searched.intersection(copies[cause].sources if cause in copies else [cause]):
            allowed = head in searched and not forbidden[dataset.names.index(tail), dataset.names.index(head)]
            if allowed and not nx.has_path(graph, head, tail):
                graph.add_edge(tail, head)
    kept = {*moved.required}
    return replace(
        moved, required=[*moved.required, *sorted(edge for edge in graph.edges if edge not in kept)]
    )


def in_periods(
    knowledge: Knowledge, reference: str | None, domains: pd.DataFrame, names: list[str]
) -> tuple[Knowledge, str | None]:
    """Check the labels. A domain that time has cut stands for all its periods or, as reference, its first."""
    periods = {label: [label] for label in domains["domain"]}
    periods |= domains[domains["unit"] != domains["domain"]].groupby("unit")["domain"].agg(list).to_dict()
    refuse_unknown(knowledge.targets, list(periods), "targets", "domains")
    refuse_unknown((name for some in knowledge.targets.values() for name in some), names, "targets")
    refuse_unknown([] if reference is None else [reference], list(periods), "reference", "domains")
    targets = {period: some for label, some in knowledge.targets.items() for period in periods[label]}
    return replace(knowledge, targets=targets), None if reference is None else periods[reference][0]


def idle_tier(knowledge: Knowledge) -> list[str]:
    """A note, if there is only one tier."""
    if len([tier for tier in knowledge.tiers if tier]) != 1:
        return []
    return [
        "One tier alone restricts nothing, since columns in no tier are free. If nothing causes these "
        "variables, name them as roots (--root)."
    ]


def targets_in(dataset: Dataset, knowledge: Knowledge | None) -> np.ndarray:
    """Mark the known targets, in an array (variables, domains)."""
    targeted = np.zeros((len(dataset.names), len(dataset.labels)), bool)
    targets = knowledge.targets if knowledge else {}
    for domain, label in enumerate(dataset.labels):
        if label in targets:
            targeted[:, domain] = [name in targets[label] for name in dataset.names]
    return targeted[dataset.columns]


def constraints_on(dataset: Dataset, knowledge: Knowledge, max_parents: int | None) -> Constraints:
    required, forbidden = map(dataset.searched, _matrices(knowledge, dataset.names))
    allowed = ~(forbidden | required.T | np.eye(dataset.size, dtype=bool))
    allowed &= ~never_together(dataset) | required
    return Constraints(allowed, required, dataset.size if max_parents is None else max_parents)


def check_lagged(knowledge: Knowledge, names: list[str], options: Options) -> None:
    required, forbidden = lagged_rules(knowledge, names)
    for rule in sorted(required | forbidden):
        edge = f"The edge '{names[rule[0]]}:{rule[1]}' -> {names[rule[2]]!r}"
        if rule in required & forbidden:
            raise InputError(f"{edge} is both required and forbidden.")
        if not options.in_time or (rule in required and rule[1] > options.lags):
            raise InputError(f"{edge} needs rows in time, and lags={rule[1]} (--lags {rule[1]}) or more.")


def ruled_out(knowledge: Knowledge, names: list[str]) -> np.ndarray:
    """The edges within one step that bans, tiers and roots exclude."""
    return _matrices(knowledge, names)[1]


def _matrices(knowledge: Knowledge, names: list[str]) -> tuple[np.ndarray, np.ndarray]:
    position = {name: index for index, name in enumerate(names)}
    present = [
        [
            (cause, effect)
            for cause, effect in edges
            if not (effect in position and cause not in position and lag_of(cause, names))
        ]
        for edges in (knowledge.required, knowledge.forbidden)
    ]
    groups = [*present[0], *present[1], *knowledge.tiers, knowledge.roots]
    refuse_unknown((name for group in groups for name in group), names, "The knowledge")
    required, forbidden = np.zeros((2, len(names), len(names)), bool)
    for matrix, edges in zip((required, forbidden), present, strict=True):
        for cause, effect in edges:
            matrix[position[cause], position[effect]] = True
    forbidden[:, [position[name] for name in knowledge.roots]] = True
    for (rank, tier), (other_rank, other) in permutations(enumerate(knowledge.tiers), 2):
        if twice := sorted(set(tier) & set(other)):
            raise InputError(f"{listed(twice)} is in more than one tier.")
        if rank > other_rank:
            forbidden[np.ix_([position[name] for name in tier], [position[name] for name in other])] = True
    return required, forbidden


def known_depths(knowledge: Knowledge, names: list[str]) -> dict[str, int]:
    """For each name, how many others are known to come first: roots, earlier tiers and required ancestors."""
    required = nx.DiGraph(knowledge.required)
    tiers = {name: place for place, tier in enumerate(knowledge.tiers) for name in tier}
    depths = {}
    for name in names:
        earlier = nx.ancestors(required, name) if name in required else set()
        earlier = earlier.union(knowledge.roots, *knowledge.tiers[: tiers.get(name, 0)])
        depths[name] = 0 if name in knowledge.roots else len(earlier)
    return depths
