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
    """The rows of two domains, with the fitted model's columns and their weights and clusters.

    `pair` has the codes of the two domains, as in `rows.domains` (all rows,). The rows of ``pair[0]`` become
    group 0, and those of ``pair[1]`` group 1. The keys of `model.places` are the names of the model's
    columns. Each array of the result is (selected rows,).
    """
    places = np.flatnonzero(np.isin(rows.domains, pair))
    values = {name: rows.values(name, places) for name in model.places}
    groups = (rows.domains[places] == pair[1]).astype(int)
    clusters = None if rows.clusters is None else rows.clusters[places]
    return Sample(rows.columns, values, groups, rows.weights[places], clusters)


def most_moved_share(sample: Sample, name: str) -> tuple[str, float, float]:
    """The level of a column whose weighted share differs most between the two groups, and those shares.

    Returns the level's label, its share in group 0 and its share in group 1. Column `name` must be discrete:
    its values (rows,) are positions in its `levels`. `sample.groups` (rows,) is 0 or 1. Rows where the column
    is missing are left out, and a group without rows has shares of 0.
    """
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
    """Yield, level by level of other columns, how `name` changes between two domains in and outside it.

    The domains are the groups 0 and 1 of `sample`. The columns tried are the discrete ones that are neither
    `name` nor its descendants in `model.graph`, whose nodes are the positions that `model.places` gives by
    name. It takes up to `MOST_CATEGORIES` of them, parents first, and the `MOST_LEVELS` commonest levels of
    each. The change is adjusted for the parents and that column, on the complete rows. A level whose rows do
    not determine it is skipped.
    """
    child = model.places[name]
    later = {child, *nx.descendants(model.graph, child)}
    parents = [other for other, place in model.places.items() if place in model.graph.pred[child]]
    others = [other for other, place in model.places.items() if place not in later]
    categories = [other for other in dict.fromkeys(parents + others) if sample.columns[other].is_discrete]
    for category in categories[:MOST_CATEGORIES]:
        given = list(dict.fromkeys([*parents, category]))
        complete = sample.take(sample.complete([name, *given]))
        # The rows (levels,) at each level's code.
        counts = np.bincount(complete.values[category].astype(int), minlength=1)
        for code in np.argsort(-counts, kind="stable")[: min(np.count_nonzero(counts), MOST_LEVELS)]:
            with suppress(UndeterminedError):
                yield _change_in_level(complete, name, given, category, code)


def _change_in_level(sample: Sample, name: str, given: list[str], category: str, code: int) -> LevelChange:
    """The change in the mean of `name` from group 0 to 1, inside one level of `category` and outside it.

    `code` is that level's code, and `sample.groups` (rows,) is 0 or 1. No cell of `name`, `category` or
    `given` may be missing. Both changes come from one weighted linear regression, adjusted for the columns
    `given`, with robust errors. The p-value is that of their difference if the change inside is over twice
    that outside in size, and is also the larger when each is multiplied by its number of rows. Otherwise it
    is 1. It raises if either group has under `LEAST_LEVEL_ROWS` rows in the level.
    """
    marked = sample.values[category] == code
    later = sample.groups == 1
    if min((marked & later).sum(), (marked & ~later).sum()) < LEAST_LEVEL_ROWS:
        raise UndeterminedError
    roots = np.sqrt(sample.weights)
    # The first two coefficients are the changes inside and outside. Then come the level,
    # an intercept and `given`.
    columns = [marked & later, ~marked & later, marked, np.ones(len(sample)), lines_of(sample, given)]
    design = np.column_stack(columns) * roots[:, None]
    # With the design as its own instruments, this is least squares with robust errors.
    own, rest = two_stage_least_squares(sample.values[name] * roots, design, design, wanted=2)
    inside, outside, gap = (each.estimate(sample.clusters) for each in (own, rest, own - rest))
    is_larger_in_total = abs(inside.value) * marked.sum() > abs(outside.value) * (~marked).sum()
    carries = is_larger_in_total and abs(inside.value) > 2 * abs(outside.value)
    level = sample.columns[category].levels[code]
    return LevelChange(category, level, inside, outside, gap.p_value if carries else 1.0)
