"""What comes first, and what to adjust for: all that the graph and the knowledge decide."""

from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass
from functools import cached_property
from itertools import combinations, compress

import networkx as nx
import numpy as np

from ...data.copies import Copy
from ...data.knowledge import Knowledge, ruled_out
from ...errors import InputError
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
        """The probability that `first` comes before `second`, as far as that is settled.

        It is 1 where the knowledge says so. Otherwise it is the largest product of the arrows' probabilities
        along a settled path, or 0 without one.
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
        """What the knowledge keeps `name` from causing: earlier tiers, and all on no allowed path."""
        reached = np.array([other == name for other in self.names])
        frontier = reached
        while frontier.any():
            frontier = self._allowed[frontier].any(axis=0) & ~reached
            reached = reached | frontier
        tiers = self.knowledge.tiers
        own_tier = next((place for place, tier in enumerate(tiers) if name in tier), 0)
        return set(compress(self.names, ~reached)).union(*tiers[:own_tier])

    def adjustment(self, question: Question) -> Adjustment:
        """What to adjust for: all that is known to come before the cause, and the cause's parents.

        Since the parents suffice, only the cause's own open edges matter, and each way of directing them is
        one choice. That is IDA (Maathuis, Kalisch and Buehlmann, Annals of Statistics 37, 2009). The question
        itself puts the cause before the mediators and, without a lag, before the outcome.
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
        """The cause's parents that, by the user's word, reach the outcome only through it or `adjusted`.

        The user's word is a given graph, or a forbidden edge from that parent to the outcome.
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
        """Covariates that do not follow the cause, and are adjusted for though they are no confounders.

        In a given graph they are the parents of all variables on a path to the outcome, which add precision.
        Otherwise they are the outcome's settled parents, and only for log odds, which are conditional on
        them.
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

        They neither follow it in the graph nor lie in a later tier. A root and a given graph have none.
        """
        if self.given or cause in self.knowledge.roots:
            return set()
        tiers = self.knowledge.tiers
        own_tier = next((place for place, tier in enumerate(tiers) if cause in tier), len(tiers))
        return set(self.names).difference([cause], nx.descendants(self.dag, cause), *tiers[own_tier + 1 :])

    def _before_instruments(self, question: Question) -> tuple[str, ...]:
        """What is known to precede all instruments, and their settled parents, unless it follows either end.

        The cause's other parents are not adjusted for, since that could open paths.
        """
        before = set.intersection(*(self.known_before(name) for name in question.instruments))
        before |= {parent for name in question.instruments for parent in self.settled.pred[name]}
        before -= set(question.instruments)
        for end in question.cause, question.outcome:
            before -= {end, *nx.descendants(self.settled, end)}
        return self._ordered(before)

    def _parent_sets(self, cause: str, neighbours: tuple[str, ...]) -> Iterator[tuple[str, ...]]:
        """The subsets of `neighbours` that can be the cause's parents, while the rest are its children.

        A subset is ruled out if a child would be a settled ancestor of a parent, which makes a cycle. In a
        firm graph it is also ruled out if it brings in a new parent and two of its members are not adjacent.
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
    """The graph and its varying columns, with a place for each copy or sum that the question names.

    The search left those out. A sum that is the outcome becomes a child of its parts. Any other takes the
    place of one of its sources, and its sources are then not adjusted for.
    """
    asked = question.variables
    dag = dag.copy()
    for name in asked:
        if name not in copies:
            continue
        sources = copies[name].sources
        if len(sources) == 1 and (sources[0] in asked or sources[0] not in varying):
            raise InputError(
                f"Column {name!r} is a copy of another column in this question, so the two are one variable. "
                "Name only one of them."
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
    """All subsets of `items`, if they are at most `MOST_PARENT_SETS`.

    Otherwise those with at most one item, those that lack at most one, and so many random ones of every size.
    """
    count = len(items)
    if 2**count <= MOST_PARENT_SETS:
        masks = (np.arange(2**count)[:, None] >> np.arange(count)) & 1
    else:
        rng = np.random.default_rng(0)
        at_most_one = np.eye(count + 1, count, dtype=bool)
        densities = rng.random((MOST_PARENT_SETS, 1))
        masks = np.vstack([at_most_one, ~at_most_one, rng.random((MOST_PARENT_SETS, count)) < densities])
    return (tuple(compress(items, mask)) for mask in masks)
