"""Whether one level of a category carries a mechanism's change between two domains."""

from collections.abc import Iterator
from contextlib import suppress

import networkx as nx
import numpy as np

from ...data.rows import Rows
from ..effects.design import lines_of
from ..effects.inference import Estimate, UndeterminedError, two_stage_least_squares
from ..effects.sample import Sample
from ..structural.model import StructuralModel

#: How often a level is named for a change that all levels share.
FALSE_LEVEL_CHANCE = 0.001
#: Categories and levels that are tried, parents and the commonest first.
MOST_CATEGORIES, MOST_LEVELS = 10, 30


def notes_on_levels(rows: Rows, model: StructuralModel, names: list[str], pair: tuple[int, int]) -> list[str]:
    """One for each of these variables whose change lies mostly in one level."""
    places = np.flatnonzero(np.isin(rows.domains, pair))
    values = {name: rows.values(name, places) for name in model.places}
    clusters = None if rows.clusters is None else rows.clusters[places]
    sample = Sample(
        rows.columns, values, (rows.domains[places] == pair[1]) * 1, rows.weights[places], clusters
    )
    notes = []
    for name in names:
        if rows.columns[name].kind == "nominal":
            notes.append(_on_shares(sample, name))
            continue
        found = list(_changes_by_level(sample, model, name))
        if found:
            p_value, note = min(found)
            notes += [note] if p_value * len(found) < FALSE_LEVEL_CHANCE else []
    return notes


def _on_shares(sample: Sample, name: str) -> str:
    levels, measured = sample.columns[name].levels, sample.take(sample.complete([name]))
    totals = np.zeros((2, len(levels)))
    np.add.at(totals, (measured.groups, measured.values[name].astype(int)), measured.weights)
    before, after = totals / np.maximum(totals.sum(axis=1, keepdims=True), 1e-300)
    level = abs(after - before).argmax()
    return (
        f"In {name}, the share of {levels[level]} moved most: from {before[level]:.1%} to {after[level]:.1%}."
    )


def _changes_by_level(sample: Sample, model: StructuralModel, name: str) -> Iterator[tuple[float, str]]:
    """The p-value that a level changed as the others did, given the parents, with a note that says how."""
    child = model.places[name]
    later = {child, *nx.descendants(model.graph, child)}
    parents = [other for other, place in model.places.items() if place in model.graph.pred[child]]
    others = [other for other, place in model.places.items() if place not in later]
    categories = [other for other in dict.fromkeys(parents + others) if sample.columns[other].is_discrete]
    for category in categories[:MOST_CATEGORIES]:
        given = list(dict.fromkeys([*parents, category]))
        part = sample.take(sample.complete([name, *given]))
        counts = np.bincount(part.values[category].astype(int), minlength=1)
        for code in np.argsort(-counts, kind="stable")[: min(np.count_nonzero(counts), MOST_LEVELS)]:
            with suppress(UndeterminedError):
                own, rest, gap = _changes(part, name, given, part.values[category] == code)
                carries = abs(own.value * counts[code]) > abs(rest.value * (len(part) - counts[code]))
                yield (
                    gap.p_value if carries and abs(own.value) > 2 * abs(rest.value) else 1.0,
                    f"The change in {name} lies in {category} = "
                    f"{sample.columns[category].levels[code]}. At the "
                    f"same causes it is {own.value:+.3g} there ({own.bounds[0]:.3g} to "
                    f"{own.bounds[1]:.3g}), and "
                    f"{rest.value:+.3g} elsewhere ({rest.bounds[0]:.3g} to {rest.bounds[1]:.3g}).",
                )


def _changes(sample: Sample, name: str, given: list[str], marked: np.ndarray) -> list[Estimate]:
    """The change in the `marked` rows and in the others, and their difference."""
    later = sample.groups == 1
    if min((marked & later).sum(), (marked & ~later).sum()) < 5:
        raise UndeterminedError
    design = np.c_[marked & later, ~marked & later, marked, np.ones(len(sample)), lines_of(sample, given)]
    roots = np.sqrt(sample.weights)
    design = design * roots[:, None]
    own, rest = two_stage_least_squares(sample.values[name] * roots, design, design, wanted=2)
    return [each.estimate(sample.clusters) for each in (own, rest, own - rest)]
