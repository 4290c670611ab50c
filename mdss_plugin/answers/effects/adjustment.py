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

#: Ways of turning a cause's open edges that are tried for the range of an effect.
MOST_PARENT_SETS = 256


@dataclass(frozen=True)
class Adjustment:
    fixed: tuple[str, ...]  # known or settled to come before the cause
    chosen: tuple[str, ...]  # its further parents in the best graph
    choices: tuple[tuple[str, ...], ...]  # what the open edges allow in place of `chosen`
    unjoined: tuple[str, ...]  # no parents, but not found to follow the cause: an edge may have been missed
    confounders: tuple[str, ...]  # of the mediators and the outcome

    @property
    def best(self) -> tuple[str, ...]:
        return self.fixed + self.chosen

    @property
    def optional(self) -> list[str]:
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

    def chance_before(self, first: str, second: str) -> float:
        """1 by knowledge; the product of their probabilities where settled arrows lead there; else 0."""
        if first in self.known_before(second):
            return 1.0
        try:
            length = nx.dijkstra_path_length(
                self.settled, first, second, lambda *edge: -np.log(edge[2]["probability"])
            )
        except nx.NetworkXNoPath:
            return 0.0
        return float(np.exp(-length))

    def known_before(self, name: str) -> set[str]:
        """The variables that it cannot cause: roots, earlier tiers, and what no allowed path reaches."""
        reached = frontier = np.array([other == name for other in self.names])
        while frontier.any():
            frontier = self._allowed[frontier].any(axis=0) & ~reached
            reached = reached | frontier
        tiers = self.knowledge.tiers
        place = next((place for place, tier in enumerate(tiers) if name in tier), 0)
        return set(compress(self.names, ~reached)).union(*tiers[:place])

    def adjustment(self, question: Question) -> Adjustment:
        """Adjusting for the cause's parents gives its effect, so only they matter among the open edges.

        That is IDA (Maathuis, Kalisch and Buehlmann, Annals of Statistics 37, 2009). The question itself
        puts the cause before the outcome and the mediators.
        """
        cause, dag, mediators = question.cause, self.dag, {*question.through, *question.holding}
        later = mediators if question.lag else {question.outcome, *mediators}
        if question.instruments:
            return self._of_instruments(question)
        following = nx.descendants(dag, cause)
        after_later = later.union(*(nx.descendants(dag, name) for name in later))
        fixed = self.known_before(cause) | set(self.settled.pred[cause])
        on_paths = (following & nx.ancestors(dag, question.outcome)) | {question.outcome}
        if self.given:  # the causes of what lies on the way make the estimate more precise
            fixed |= {parent for name in on_paths for parent in dag.pred[name]} - following
        elif question.log_odds:  # log odds are given the outcome's other parents
            fixed |= set(self.settled.pred[question.outcome]) - following
        fixed -= {cause, *later}
        neighbours = set(nx.all_neighbors(dag, cause)) - nx.descendants(self.settled, cause) - fixed - later
        neighbours -= {name for name in neighbours if cause in self.known_before(name)}
        chosen = neighbours.intersection(dag.pred[cause]) - after_later
        unjoined = (
            set() if self.given else set(self.names) - following - after_later - fixed - chosen - {cause}
        )
        confounders = {other for name in mediators for other in (*self.known_before(name), *dag.pred[name])}
        return Adjustment(
            self._ordered(fixed),
            self._ordered(chosen),
            tuple(self._parent_sets(cause, self._ordered(neighbours))),
            self._ordered(name for name in unjoined if name in self.varying and not self._after(name, cause)),
            self._ordered(confounders - fixed - later - {cause} - nx.descendants(dag, question.outcome)),
        )

    def excluded(self, question: Question, adjusted: Sequence[str]) -> list[str]:
        """The cause's parents of which the user says that they reach the outcome only through the cause."""
        blocked = nx.restricted_view(self.dag, [], self.dag.in_edges([question.cause, *adjusted]))
        return [
            name
            for name in adjusted
            if self.dag.has_edge(name, question.cause)
            and (self.given or (name, question.outcome) in self.knowledge.forbidden)
            and not nx.has_path(blocked, name, question.outcome)
        ]

    def _of_instruments(self, question: Question) -> Adjustment:
        """What comes before the instruments. The cause's other parents would open paths."""
        before = set.intersection(*(self.known_before(name) for name in question.instruments))
        before |= {parent for name in question.instruments for parent in self.settled.pred[name]}
        ends = {question.cause, question.outcome}
        before -= ends.union(question.instruments, *(nx.descendants(self.settled, end) for end in ends))
        return Adjustment(self._ordered(before), (), (), (), ())

    def _after(self, name: str, cause: str) -> bool:
        tiers = self.knowledge.tiers
        place = next((place for place, tier in enumerate(tiers) if cause in tier), len(tiers))
        return cause in self.knowledge.roots or any(name in tier for tier in tiers[place + 1 :])

    def _parent_sets(self, cause: str, neighbours: tuple[str, ...]) -> Iterator[tuple[str, ...]]:
        joined, own = self.dag.to_undirected(as_view=True), set(self.dag.pred[cause])
        above = {name: nx.ancestors(self.settled, name).intersection(neighbours) for name in neighbours}
        for parents in _subsets(neighbours):
            cyclic = any(above[name].difference(parents) for name in parents)
            collides = not own.issuperset(parents) and not all(
                joined.has_edge(*p) for p in combinations(parents, 2)
            )
            if not cyclic and not (self.firm and collides):
                yield parents

    def _ordered(self, names: Iterable[str]) -> tuple[str, ...]:
        chosen = self.varying.intersection(names)
        return tuple(name for name in self.names if name in chosen)

    @cached_property
    def settled(self) -> nx.DiGraph:
        settled = nx.create_empty_copy(self.dag)
        settled.add_edges_from(edge for edge in self.dag.edges(data=True) if edge[2]["settled"])
        return settled

    @cached_property
    def _allowed(self) -> np.ndarray:
        return ~ruled_out(self.knowledge, list(self.names))


def with_copies(
    dag: nx.DiGraph, varying: frozenset[str], copies: Mapping[str, Copy], question: Question
) -> tuple[nx.DiGraph, frozenset[str]]:
    """A copy that is asked about takes its source's place in the graph. A sum follows its parts."""
    asked = [question.cause, question.outcome, *question.through, *question.holding, *question.instruments]
    for name in (name for name in asked if name in copies):
        sources = copies[name].sources
        if len(sources) == 1 and (sources[0] in asked or sources[0] not in varying):
            raise InputError(
                f"Column {name!r} is a copy of another that is asked about, so the two are one variable."
            )
        if len(sources) == 1 or name != question.outcome:
            # It replaces a source that is not asked about. The other parts are not adjusted for.
            source = next((each for each in sources[::-1] if each not in asked), sources[-1])
            dag = nx.relabel_nodes(dag, {source: name, name: source})
            varying = varying - {source} | {name}
            if len(sources) > 1:
                varying -= set(sources).difference(asked)
        else:
            dag.add_edges_from(((source, name) for source in sources), settled=True, probability=1.0)
            varying |= {name}
    return dag, varying


def _subsets(items: tuple[str, ...]) -> Iterator[tuple[str, ...]]:
    """All of them or, where they are too many, the extreme ones and a random choice."""
    if 2 ** len(items) <= MOST_PARENT_SETS:
        marks = np.arange(2 ** len(items))[:, None] >> np.arange(len(items)) & 1
    else:
        rng, few = np.random.default_rng(0), np.eye(len(items) + 1, len(items), dtype=bool)
        chances = rng.random((MOST_PARENT_SETS, 1))
        marks = np.vstack([few, ~few, rng.random((MOST_PARENT_SETS, len(items))) < chances])
    return (tuple(compress(items, row)) for row in marks)
