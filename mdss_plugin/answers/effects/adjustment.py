"""The causal order and the adjustment sets that follow from the graph and the user's prior knowledge."""

from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass
from functools import cached_property
from itertools import combinations, compress

import networkx as nx
import numpy as np

from ...data.copies import Copy
from ...data.knowledge import Knowledge, ruled_out
from ...errors import InputError
from ...graphs import reachable
from .sample import Question

#: Ways of directing a cause's open edges that are tried: all, for up to eight edges. Each costs a regression.
MOST_PARENT_SETS = 256


@dataclass(frozen=True)
class Adjustment:
    """The covariates of one question, by how sure it is that they belong."""

    fixed: tuple[str, ...]  # known or settled to come before the cause
    chosen: tuple[str, ...]  # its further parents in the best graph
    choices: tuple[tuple[str, ...], ...]  # what the open edges allow in place of `chosen`
    unjoined: tuple[str, ...]  # no parents, but not found to follow the cause: an edge may have been missed
    confounders: tuple[str, ...]  # may act on both a mediator and the outcome

    @property
    def best(self) -> tuple[str, ...]:
        return self.fixed + self.chosen

    @property
    def optional(self) -> list[str]:
        """The variables that are in `chosen` or in any of `choices`."""
        return list(dict.fromkeys(name for choice in (self.chosen, *self.choices) for name in choice))


@dataclass(frozen=True)
class CausalOrder:
    """A result's graph and knowledge, by name."""

    names: Sequence[str]
    dag: nx.DiGraph  # each edge has `settled` and `probability`
    knowledge: Knowledge
    given: bool  # the graph is the user's
    firm: bool  # its missing edges rule out colliders, and so some directions of the open ones
    varying: frozenset[str]  # within domains. The others need no adjustment beside the domain

    @cached_property
    def settled(self) -> nx.DiGraph:
        """The graph of the settled arrows alone."""
        settled = nx.create_empty_copy(self.dag)
        settled.add_edges_from(edge for edge in self.dag.edges(data=True) if edge[2]["settled"])
        return settled

    def chance_before(self, first: str, second: str) -> float:
        """The probability that `first` is causally prior to `second`, approximated by the likeliest path.

        It is 1 where the user's prior knowledge says so. Otherwise it is the largest product of the arrows'
        probabilities along a directed path of arrows whose direction is settled, or 0 without one.

        `self.settled` is the graph of the arrows whose direction is taken as established. Each has the
        probability of that direction. The shortest path in -log(probability) has the largest product.
        """
        if first in self.known_before(second):
            return 1.0
        try:
            length = nx.dijkstra_path_length(
                self.settled, first, second, lambda tail, head, edge: -np.log(edge["probability"])
            )
        except nx.NetworkXNoPath:
            return 0.0
        return float(np.exp(-length))

    def known_before(self, name: str) -> set[str]:
        """The variables that, by the user's prior knowledge, `name` cannot cause even indirectly.

        They are those that no directed path of allowed edges reaches from `name`, and those in earlier tiers.
        `self._allowed` (names, names) marks at [i, j] that the edge i -> j is allowed. The tiers are groups
        of names, earliest first. A name in no tier has no earlier ones.
        """
        reached = reachable(self._allowed, list(self.names).index(name))
        tiers = self.knowledge.tiers
        own_tier = next((place for place, tier in enumerate(tiers) if name in tier), 0)
        return set(compress(self.names, ~reached)).union(*tiers[:own_tier])

    def adjustment(self, question: Question) -> Adjustment:
        """The covariates for the effect: the cause's parents, and the variables known to be prior to it.

        Always adjusted for (`fixed`) are the known ones, the parents by settled arrows and
        `_outcome_predictors`. Each way of directing the cause's unsettled edges is one of `choices`,
        as in IDA (Maathuis, Kalisch and Buehlmann, Annals of Statistics 37, 2009), and `chosen` is the
        best graph's. `unjoined` could be parents by a missed edge. `confounders` may act on a
        mediator. The mediators and, without a lag, the outcome are taken to follow the cause.
        Instruments have their own set.
        """
        if question.instruments:
            return Adjustment(self._before_instruments(question), (), (), (), ())
        cause, dag = question.cause, self.dag
        mediators = {*question.through, *question.holding}
        later = mediators if question.lag else {question.outcome, *mediators}
        after_later = later.union(*(nx.descendants(dag, name) for name in later))

        fixed = self.known_before(cause) | set(self.settled.pred[cause]) | self._outcome_predictors(question)
        fixed -= {cause, *later}
        neighbours = set(nx.all_neighbors(dag, cause)) - nx.descendants(self.settled, cause) - fixed - later
        possible_parents = {name for name in neighbours if cause not in self.known_before(name)}
        chosen = possible_parents.intersection(dag.pred[cause]) - after_later
        confounders = {other for name in mediators for other in (*self.known_before(name), *dag.pred[name])}
        confounders -= {cause, *fixed, *later, *nx.descendants(dag, question.outcome)}
        return Adjustment(
            fixed=self._ordered(fixed),
            chosen=self._ordered(chosen),
            choices=tuple(self._parent_sets(cause, self._ordered(possible_parents))),
            unjoined=self._ordered(self._possibly_before(cause) - after_later - fixed - chosen),
            confounders=self._ordered(confounders),
        )

    def excluded(self, question: Question, adjusted: Sequence[str]) -> list[str]:
        """The cause's parents among `adjusted` for which the user has stated an exclusion restriction.

        The user gave the graph, or forbade the edge from that parent to the outcome. Every directed path
        between the two must also pass through the cause or another of `adjusted`.
        """
        blocked = nx.restricted_view(self.dag, [], self.dag.in_edges([question.cause, *adjusted]))
        return [
            name
            for name in adjusted
            if self.dag.has_edge(name, question.cause)
            and (self.given or (name, question.outcome) in self.knowledge.forbidden)
            and not nx.has_path(blocked, name, question.outcome)
        ]

    def _outcome_predictors(self, question: Question) -> set[str]:
        """Predictors of the outcome to adjust for, confounders or not. None is a descendant of the cause.

        In the user's own graph they are the parents of the outcome and of all mediators, which add precision.
        Otherwise they are the outcome's parents by settled arrows, and only for log odds, which are
        conditional on the covariates.
        """
        following = nx.descendants(self.dag, question.cause)
        if self.given:
            on_paths = (following & nx.ancestors(self.dag, question.outcome)) | {question.outcome}
            return {parent for name in on_paths for parent in self.dag.pred[name]} - following
        if question.log_odds:
            return set(self.settled.pred[question.outcome]) - following
        return set()

    def _possibly_before(self, cause: str) -> set[str]:
        """The variables that could be parents of the cause if the search had missed an edge.

        They are not its descendants, nor in later tiers. None if the user gave the graph or made it a root.
        """
        if self.given or cause in self.knowledge.roots:
            return set()
        tiers = self.knowledge.tiers
        own_tier = next((place for place, tier in enumerate(tiers) if cause in tier), len(tiers))
        return set(self.names).difference([cause], nx.descendants(self.dag, cause), *tiers[own_tier + 1 :])

    def _before_instruments(self, question: Question) -> tuple[str, ...]:
        """The covariates for instruments: what is known to be prior to them all, and their settled parents.

        The instruments, the cause, the outcome and the settled descendants of those two are left out. The
        cause's other parents are not added, since conditioning on them could open paths.
        """
        before = set.intersection(*(self.known_before(name) for name in question.instruments))
        before |= {parent for name in question.instruments for parent in self.settled.pred[name]}
        before -= set(question.instruments)
        for end in question.cause, question.outcome:
            before -= {end, *nx.descendants(self.settled, end)}
        return self._ordered(before)

    def _parent_sets(self, cause: str, neighbours: tuple[str, ...]) -> Iterator[tuple[str, ...]]:
        """The subsets of `neighbours` that can be the cause's parents, while the rest are its children.

        A subset is ruled out if a child would be an ancestor of a parent by settled arrows, which makes a
        cycle. If the missing edges are trusted (`firm`), it is also ruled out if it has a parent that `dag`
        lacks and two members that are not adjacent, which is taken as a new collider.
        """
        skeleton = self.dag.to_undirected(as_view=True)
        present = set(self.dag.pred[cause])
        ancestors = {name: nx.ancestors(self.settled, name).intersection(neighbours) for name in neighbours}
        for parents in _subsets(neighbours):
            makes_cycle = any(ancestors[name].difference(parents) for name in parents)
            all_adjacent = all(skeleton.has_edge(*pair) for pair in combinations(parents, 2))
            makes_collider = not present.issuperset(parents) and not all_adjacent
            if not makes_cycle and not (self.firm and makes_collider):
                yield parents

    def _ordered(self, names: Iterable[str]) -> tuple[str, ...]:
        """Those of `names` that vary within domains, in the table's order."""
        chosen = self.varying.intersection(names)
        return tuple(name for name in self.names if name in chosen)

    @cached_property
    def _allowed(self) -> np.ndarray:
        """(names, names): whether the knowledge allows an edge from the row to the column."""
        return ~ruled_out(self.knowledge, list(self.names))


def with_copies(
    dag: nx.DiGraph, varying: frozenset[str], copies: Mapping[str, Copy], question: Question
) -> tuple[nx.DiGraph, frozenset[str]]:
    """Put into the graph each column of the question that is an exact copy or sum of other columns.

    Returns the new graph and the new set of `varying` columns, the only ones that may be adjusted for. A sum
    that is the outcome becomes a child of its parts. Any other column swaps places with its last source,
    preferably one that the question does not name. That source and all unnamed ones leave `varying`.
    """
    asked = question.variables
    dag = dag.copy()
    for name in asked:
        if name not in copies:
            continue
        sources = copies[name].sources
        if len(sources) == 1 and (sources[0] in asked or sources[0] not in varying):
            raise InputError(
                f"Column {name!r} is a copy of column {sources[0]!r}, and the effect that you asked for "
                "names that same variable twice, directly or through another copy. Name the variable only "
                "once among the cause, the outcome, through=, holding= and instrument=."
            )
        if len(sources) > 1 and name == question.outcome:
            dag.add_edges_from(((source, name) for source in sources), settled=True, probability=1.0)
        else:
            not_asked = [source for source in sources if source not in asked]
            replaced = (not_asked or sources)[-1]
            dag = nx.relabel_nodes(dag, {replaced: name, name: replaced})
            varying -= {replaced, *not_asked}
        varying |= {name}
    return dag, varying


def _subsets(items: tuple[str, ...]) -> Iterator[tuple[str, ...]]:
    """All subsets of `items`, if there are at most `MOST_PARENT_SETS`.

    Otherwise those of size 0 or 1, their complements, and `MOST_PARENT_SETS` random ones, which may repeat.
    Each random one includes the items independently, with a probability drawn uniformly for that subset. The
    seed is fixed. `masks` is (subsets, items).
    """
    count = len(items)
    if 2**count <= MOST_PARENT_SETS:
        masks = (np.arange(2**count)[:, None] >> np.arange(count)) & 1
    else:
        rng = np.random.default_rng(0)
        at_most_one = np.eye(count + 1, count, dtype=bool)  # its last row is the empty set
        densities = rng.random((MOST_PARENT_SETS, 1))
        masks = np.vstack([at_most_one, ~at_most_one, rng.random((MOST_PARENT_SETS, count)) < densities])
    return (tuple(compress(items, mask)) for mask in masks)
