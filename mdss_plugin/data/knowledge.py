"""Background knowledge, by name, and the constraints that it puts on a search."""

from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, field, replace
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
from .notes import ONE_TIER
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
        if not isinstance(self.targets, Mapping):
            raise InputError(
                f"targets must map each domain's label to column names, not be {self.targets!r}."
            )
        as_text = {
            "required": _name_groups(self.required, "required", are_pairs=True),
            "forbidden": _name_groups(self.forbidden, "forbidden", are_pairs=True),
            "tiers": _name_groups(self.tiers, "tiers", are_pairs=False),
            "roots": _names(self.roots),
            "targets": {str(label): _names(names) for label, names in self.targets.items()},
        }
        for name, value in as_text.items():
            object.__setattr__(self, name, value)


def _name_groups(given: Any, what: str, are_pairs: bool) -> tuple[tuple[str, ...], ...]:
    """Check that the field `what` is a list of pairs, or of lists, and make their names text."""
    shape = "(cause, effect) pairs" if are_pairs else "lists of names"
    if not isinstance(given, Iterable):
        raise InputError(f"{what} must be a list of {shape}, not {given!r}.")
    groups = list(given)
    for group in groups:
        is_list = hasattr(group, "__len__") and not isinstance(group, str)
        if not is_list or (are_pairs and len(group) != 2):
            raise InputError(f"{what} must be a list of {shape}, but it holds {group!r}.")
    return tuple(tuple(map(str, group)) for group in groups)


def _names(given: Any) -> tuple[str, ...]:
    """Names as text. One name stands for a list of it."""
    if isinstance(given, Iterable) and not isinstance(given, str):
        return tuple(map(str, given))
    return () if given is None else (str(given),)


@dataclass(frozen=True)
class Constraints:
    """Knowledge over the searched variables, as boolean matrices with ``[i, j]`` for ``i -> j``."""

    allowed: np.ndarray
    required: np.ndarray
    max_parents: int

    def admits(self, child: int, parents: Parents) -> bool:
        """Whether the parents are few enough, all allowed, and include the required ones."""
        chosen = list(parents)
        return (
            len(parents) <= self.max_parents
            and bool(self.allowed[chosen, child].all())
            and self.required[chosen, child].sum() == self.required[:, child].sum()
        )


def by_name(knowledge: Any, names: list[str], keys: Sequence[str] = ()) -> Knowledge:
    """A `Knowledge` from one, from another library's knowledge object, or from a Tetrad file's path.

    The last two may mention the `keys`, columns such as the domain that are no variables. Those rules go.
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
    """The user's constraints as lists of (cause, effect) names, from masks of required and forbidden edges.

    Both masks are (names, names), with ``[i, j]`` for ``i -> j``. Their diagonals are ignored.
    """

    def pairs(matrix: np.ndarray) -> list[tuple[str, str]]:
        return [(names[i], names[j]) for i, j in np.argwhere(matrix) if i != j]

    return Knowledge(required=pairs(required), forbidden=pairs(forbidden))


def check_knowledge(knowledge: Knowledge, dataset: Dataset, max_parents: int | None) -> None:
    """Raise `InputError` if no DAG over the searched columns can obey the user's constraints `knowledge`.

    That is so if a required edge is also forbidden, if required edges form a cycle, if a variable has over
    `max_parents` required parents (None is no limit), or if a required edge touches a column that is not
    searched. The error calls that column constant within domains, so `on_searched_columns` must already have
    moved the edges off the other unsearched ones, which are exact linear functions of others.
    """
    names = np.array(dataset.names, dtype=object)
    # Both are boolean (names, names), with [i, j] for i -> j.
    required, forbidden = _required_and_forbidden(knowledge, dataset.names)
    for cause, effect in names[np.argwhere(required & forbidden)]:
        raise InputError(
            f"The edge {cause!r} -> {effect!r} is required, but also forbidden by your other constraints. "
            "Either it is listed as forbidden, or it points into an earlier tier (tiers are your groups of "
            "variables in causal order), or into a root (a variable that you declared to have no causes). "
            "Remove the required edge, or the constraint that forbids it."
        )
    # The nodes that both descend from a cycle and lead to one: those on cycles, or between two.
    cyclic = on_or_below_cycles(required) & on_or_below_cycles(required.T)
    if cyclic.any():
        raise InputError(
            f"The required edges form a cycle through {listed(names[cyclic])}, but the causal graph cannot "
            "have cycles. Remove one of the required edges between those variables."
        )
    if max_parents is not None:
        crowded = required.sum(axis=0) > max_parents
        if crowded.any():
            raise InputError(
                f"{listed(names[crowded])} has more required parents than max_parents allows. Raise "
                "max_parents, or require fewer edges into that variable."
            )
    ends = np.flatnonzero((required | required.T).any(axis=0))
    # `dataset.columns` holds the positions in `names` of the searched columns.
    constant = np.setdiff1d(ends, dataset.columns)
    if len(constant):
        raise InputError(
            f"A required edge involves {listed(names[constant])}, which is constant within domains (it has "
            "one value in each). Edges are learnt from variation within domains, so such a column can have "
            "none. Remove that edge from the required edges."
        )


def on_searched_columns(knowledge: Knowledge, dataset: Dataset, given: bool) -> Knowledge:
    """Restate the user's constraints for the searched columns, which exclude the derived ones.

    A derived column is an exact linear function of others, its sources, which `dataset.copies` lists by name.
    A sole source takes its place in the tiers, roots and targets, and as the effect of a required edge. A
    required edge out of it moves to each source. Moved edges are kept if admissible; forbidden ones stay put.

    If the user has `given` the whole graph, the required edges at all other unsearched columns are dropped.
    """
    if not dataset.copies and not given:
        return knowledge
    left_out = set(dataset.copies)
    if given:
        left_out = set(dataset.names).difference(dataset.names_of(np.arange(dataset.size)))
    source_of = {name: copy.sources[0] for name, copy in dataset.copies.items() if len(copy.sources) == 1}
    kept = replace(knowledge, required=[pair for pair in knowledge.required if left_out.isdisjoint(pair)])
    if dataset.copies:
        kept = _renamed_in_tiers_roots_and_targets(kept, source_of)
    moved = [
        (source, source_of.get(effect, effect))
        for cause, effect in knowledge.required
        if cause in dataset.copies or effect in dataset.copies
        for source in (dataset.copies[cause].sources if cause in dataset.copies else [cause])
    ]
    return replace(kept, required=[*kept.required, *_admissible_edges(moved, kept, dataset)])


def _renamed_in_tiers_roots_and_targets(knowledge: Knowledge, new_names: dict[str, str]) -> Knowledge:
    """`knowledge` with `new_names` for its variables, except in edges. A name keeps only its first tier."""

    def renamed(names: Sequence[str]) -> list[str]:
        return [new_names.get(name, name) for name in names]

    tiers: list[list[str]] = []
    for tier in map(renamed, knowledge.tiers):
        tiers.append([name for name in dict.fromkeys(tier) if not any(name in each for each in tiers)])
    targets = {label: renamed(names) for label, names in knowledge.targets.items()}
    return replace(knowledge, tiers=tiers, roots=renamed(knowledge.roots), targets=targets)


def _admissible_edges(
    edges: list[tuple[str, str]], knowledge: Knowledge, dataset: Dataset
) -> list[tuple[str, str]]:
    """Those `edges` (cause, effect) that can be added to the required edges of `knowledge`, sorted by name.

    They are tried in the order given. One is skipped if an end is not a searched variable, if `knowledge`
    rules it out, or if it would close a cycle with the required edges and those accepted so far. Edges that
    are required already are not returned.
    """
    searched = dataset.names_of(np.arange(dataset.size))
    # Boolean (names, names), with [i, j] for i -> j.
    forbidden = ruled_out(knowledge, dataset.names)
    graph = nx.DiGraph(knowledge.required)
    graph.add_nodes_from(searched)
    for cause, effect in edges:
        if cause not in searched or effect not in searched:
            continue
        is_forbidden = forbidden[dataset.names.index(cause), dataset.names.index(effect)]
        if not is_forbidden and not nx.has_path(graph, effect, cause):
            graph.add_edge(cause, effect)
    return sorted(set(graph.edges).difference(knowledge.required))


def in_periods(
    knowledge: Knowledge, reference: str | None, domains: pd.DataFrame, names: list[str]
) -> tuple[Knowledge, str | None]:
    """The knowledge and the `reference` domain, with the user's domain labels turned into those of periods.

    Where change points split a domain into periods, its experimental targets hold in all of them, and as the
    reference it means the first. `domains` has each period's label, "domain", and the user's, "unit".
    """
    periods = {label: [label] for label in domains["domain"]}
    cut = domains[domains["unit"] != domains["domain"]]
    periods |= cut.groupby("unit")["domain"].agg(list).to_dict()
    refuse_unknown(knowledge.targets, list(periods), "targets", "domains")
    refuse_unknown((name for some in knowledge.targets.values() for name in some), names, "targets")
    if reference is not None:
        refuse_unknown([reference], list(periods), "reference", "domains")
        reference = periods[reference][0]
    targets = {period: some for label, some in knowledge.targets.items() for period in periods[label]}
    return replace(knowledge, targets=targets), reference


def idle_tier(knowledge: Knowledge) -> list[str]:
    """A note, if there is only one tier."""
    return [ONE_TIER] if sum(map(bool, knowledge.tiers)) == 1 else []


def targets_in(dataset: Dataset, knowledge: Knowledge | None) -> np.ndarray:
    """A mask (variables, domains) of the variables on which each domain's experiment is known to act.

    `knowledge.targets` maps a domain's label to the names of those variables. Without `knowledge`, nothing is
    marked.
    """
    targeted = np.zeros((len(dataset.names), len(dataset.labels)), bool)
    targets = knowledge.targets if knowledge else {}
    for domain, label in enumerate(dataset.labels):
        if label in targets:
            targeted[:, domain] = [name in targets[label] for name in dataset.names]
    # From all the user's columns to the searched variables, whose positions `columns` holds.
    return targeted[dataset.columns]


def constraints_on(dataset: Dataset, knowledge: Knowledge, max_parents: int | None) -> Constraints:
    """The allowed and the required edges among the searched variables, and the most parents of one.

    Both masks are (variables, variables), with ``[i, j]`` for ``i -> j``. An edge is not allowed if the
    user's `knowledge` rules it out, if it reverses a required edge, if it is a loop or, unless it is
    required, if its ends were hardly ever measured together. A `max_parents` of None sets no limit.
    """
    # `searched` restricts a matrix over all the user's columns to the searched variables.
    required, forbidden = map(dataset.searched, _required_and_forbidden(knowledge, dataset.names))
    allowed = ~(forbidden | required.T | np.eye(dataset.size, dtype=bool))
    allowed &= ~never_together(dataset) | required
    return Constraints(allowed, required, dataset.size if max_parents is None else max_parents)


def check_lagged(knowledge: Knowledge, names: list[str], options: Options) -> None:
    """Refuse rules on earlier values, such as "mood:1", that conflict or that the options cannot serve."""
    required, forbidden = lagged_rules(knowledge, names)
    for rule in sorted(required | forbidden):
        cause, lag, effect = rule
        edge = f"The edge '{names[cause]}:{lag}' -> {names[effect]!r}"
        if rule in required & forbidden:
            raise InputError(f"{edge} is both required and forbidden. Remove one of the two rules.")
        if not options.in_time or (rule in required and lag > options.lags):
            raise InputError(
                f"{edge} has an earlier value as its cause, so it needs rows in time order, and lags={lag} "
                f"(--lags {lag}) or more."
            )


def ruled_out(knowledge: Knowledge, names: list[str]) -> np.ndarray:
    """A mask over `names`, with ``[i, j]`` for ``i -> j``, of the edges that bans, tiers or roots exclude."""
    return _required_and_forbidden(knowledge, names)[1]


def _required_and_forbidden(knowledge: Knowledge, names: list[str]) -> tuple[np.ndarray, np.ndarray]:
    """The required and the forbidden edges, as boolean matrices (names, names) with [i, j] for i -> j.

    Forbidden are the edges listed as such, all edges into a root (a variable without causes), and all from a
    later tier into an earlier one (the tiers are groups of variables in causal order). An edge from a lagged
    value, such as "mood:1", to a known column is skipped. Any other unknown name, or a name in two tiers,
    raises `InputError`.
    """
    position = {name: index for index, name in enumerate(names)}

    def positions(group: Sequence[str]) -> list[int]:
        refuse_unknown([name for name in group if name not in position], names, "The knowledge")
        return [position[name] for name in group]

    required, forbidden = np.zeros((2, len(names), len(names)), bool)
    for matrix, edges in (required, knowledge.required), (forbidden, knowledge.forbidden):
        unlagged = [(a, b) for a, b in edges if a in position or b not in position or not lag_of(a, names)]
        ends = positions([name for pair in unlagged for name in pair])
        # `ends` alternates between a cause and its effect.
        matrix[ends[::2], ends[1::2]] = True
    forbidden[:, positions(knowledge.roots)] = True
    earlier: list[str] = []
    for tier in knowledge.tiers:
        forbidden[np.ix_(positions(tier), positions(earlier))] = True
        twice = sorted(set(tier).intersection(earlier))
        if twice:
            raise InputError(f"{listed(twice)} is in more than one tier. Keep it in one.")
        earlier += tier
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
