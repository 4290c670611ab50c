"""Whether one level of a category carries a mechanism's change between two domains."""

from collections.abc import Iterator
from contextlib import suppress
from typing import NamedTuple

import networkx as nx
import numpy as np

from ...constants import TINY
from ...data.rows import Rows
from ..effects.design import lines_of
from ..effects.inference import Estimate, UndeterminedError, two_stage_least_squares
from ..effects.sample import Sample
from ..structural.model import StructuralModel

#: How often a level is named for a change that all levels share.
FALSE_LEVEL_CHANCE = 0.001
#: Categories and levels that are tried, parents and the commonest first. Each costs a regression.
MOST_CATEGORIES, MOST_LEVELS = 10, 30
#: Rows that a level needs in each domain. With fewer, a robust standard error is far too small.
LEAST_LEVEL_ROWS = 5


class LevelChange(NamedTuple):
    """A variable's change at the same causes, inside one level of a category and outside it."""

    category: str
    level: str
    inside: Estimate
    outside: Estimate
    p_value: float  # that the two are equal; 1 if the level does not carry most of the change


def sample_of_pair(rows: Rows, model: StructuralModel, pair: tuple[int, int]) -> Sample:
    """The model's variables in two domains, which become the groups 0 and 1."""
    places = np.flatnonzero(np.isin(rows.domains, pair))
    values = {name: rows.values(name, places) for name in model.places}
    groups = (rows.domains[places] == pair[1]).astype(int)
    clusters = None if rows.clusters is None else rows.clusters[places]
    return Sample(rows.columns, values, groups, rows.weights[places], clusters)


def most_moved_share(sample: Sample, name: str) -> tuple[str, float, float]:
    """The level of a column whose weighted share differs most between the two groups, and those shares."""
    levels = sample.columns[name].levels
    measured = sample.take(sample.complete([name]))
    totals = np.zeros((2, len(levels)))
    np.add.at(totals, (measured.groups, measured.values[name].astype(int)), measured.weights)
    before, after = totals / np.maximum(totals.sum(axis=1, keepdims=True), TINY)
    code = abs(after - before).argmax()
    return levels[code], before[code], after[code]


def carrying_level(sample: Sample, model: StructuralModel, name: str) -> LevelChange | None:
    """The clearest level in which `name` changed, if its Bonferroni p-value < `FALSE_LEVEL_CHANCE`."""
    tried = list(_changes_by_level(sample, model, name))
    clearest = min(tried, key=lambda each: (each.p_value, each.category, each.level), default=None)
    return clearest if clearest and clearest.p_value * len(tried) < FALSE_LEVEL_CHANCE else None


def _changes_by_level(sample: Sample, model: StructuralModel, name: str) -> Iterator[LevelChange]:
    """Yield the change of `name` in and outside each common level of its discrete non-descendants.

    It is adjusted for the parents. Up to `MOST_CATEGORIES` variables are tried, parents
    first, and `MOST_LEVELS` each.
    """
    child = model.places[name]
    later = {child, *nx.descendants(model.graph, child)}
    parents = [other for other, place in model.places.items() if place in model.graph.pred[child]]
    others = [other for other, place in model.places.items() if place not in later]
    categories = [other for other in dict.fromkeys(parents + others) if sample.columns[other].is_discrete]
    for category in categories[:MOST_CATEGORIES]:
        given = list(dict.fromkeys([*parents, category]))
        complete = sample.take(sample.complete([name, *given]))
        counts = np.bincount(complete.values[category].astype(int), minlength=1)
        for code in np.argsort(-counts, kind="stable")[: min(np.count_nonzero(counts), MOST_LEVELS)]:
            with suppress(UndeterminedError):
                yield _change_in_level(complete, name, given, category, code)


def _change_in_level(sample: Sample, name: str, given: list[str], category: str, code: int) -> LevelChange:
    """The change of `name` from group 0 to 1, inside level `code` and outside it, adjusted for `given`.

    The p-value is that of their difference if the change inside is over twice that outside, and
    larger when each is multiplied by its rows. Otherwise it is 1. A group with under
    `LEAST_LEVEL_ROWS` in the level raises.
    """
    marked = sample.values[category] == code
    later = sample.groups == 1
    if min((marked & later).sum(), (marked & ~later).sum()) < LEAST_LEVEL_ROWS:
        raise UndeterminedError
    roots = np.sqrt(sample.weights)
    columns = [marked & later, ~marked & later, marked, np.ones(len(sample)), lines_of(sample, given)]
    design = np.column_stack(columns) * roots[:, None]
    # With the design as its own instruments, this is least squares with robust errors.
    own, rest = two_stage_least_squares(sample.values[name] * roots, design, design, wanted=2)
    inside, outside, gap = (each.estimate(sample.clusters) for each in (own, rest, own - rest))
    is_larger_in_total = abs(inside.value) * marked.sum() > abs(outside.value) * (~marked).sum()
    carries = is_larger_in_total and abs(inside.value) > 2 * abs(outside.value)
    level = sample.columns[category].levels[code]
    return LevelChange(category, level, inside, outside, gap.p_value if carries else 1.0)
