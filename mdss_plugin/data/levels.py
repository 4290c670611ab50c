"""How levels and labels are spelt, and in which order levels come."""

import re
from collections.abc import Iterable, Sequence
from itertools import pairwise
from unicodedata import normalize

import networkx as nx
import numpy as np
import pandas as pd

NUMBER = r"[-+]?\d+(?:\.\d+)?(?:e[-+]?\d+)?"
UNIT = r"(?:\s*[^\d\s]\D*)?"
BANDS = (
    rf"(?P<low>{NUMBER})(?:\s*(?:-|\u2013|to)\s*(?P<high>{NUMBER})){UNIT}",
    rf"(?:<=?|\u2264|under|below|less than|fewer than|up to)\s*(?P<high>{NUMBER}){UNIT}",
    rf"(?P<high>{NUMBER})\D*(?:or|and) (?:less|fewer|under|below|younger)\D*",
    rf"(?:>=?|\u2265|over|above|more than|at least)\s*(?P<low>{NUMBER}){UNIT}",
    rf"(?P<low>{NUMBER})(?:\s*\+|\D*(?:plus|(?:or|and) (?:more|over|above|older)))\D*",
)


def as_text(cells: pd.Series, whole: bool = True) -> pd.Series:
    """`cells` as a Categorical of text, trimmed and Unicode-normalised, in which a blank is missing.

    Values with the same text become one level. A Categorical keeps the order of its levels, and whether it is
    ordered. A whole number such as "1.0" is spelt "1" if `whole` is set, or if some number occurs in both
    spellings.
    """
    is_category = cells.dtype == "category"
    # `codes` (rows,) holds each cell's position among the distinct values `found`, or -1 if it is missing.
    codes, found = (cells.array.codes, cells.array.categories) if is_category else pd.factorize(cells)
    # numpy prints a float32 with its own digits, and not with those of a float64.
    texts = [str(value) for value in (found.to_numpy() if found.dtype.kind == "f" else found.tolist())]
    texts = [normalize("NFC", text).replace("\N{NO-BREAK SPACE}", " ").strip() for text in texts]
    short = [re.sub(r"^(-?\d+)\.0$", r"\1", text) for text in texts]
    if whole or len(set(short)) < len(set(texts)):
        texts = short
    # `new_codes` gives each of `found` its level, or -1 if it is blank.
    new_codes, levels = pd.factorize(np.array([text or None for text in texts], object))
    codes = np.append(new_codes, -1)[codes]  # -1, for a missing cell, stays so
    ordered = is_category and cells.array.ordered
    return pd.Series(pd.Categorical.from_codes(codes, levels, ordered), cells.index)


def bounds_of(level: str) -> tuple[float, float] | None:
    """The lower and upper ends of a number, or of a range such as "2-10", "<1" or "3+". Otherwise None."""
    if re.fullmatch(NUMBER, level):
        return float(level), float(level)
    for band in BANDS:
        match = re.fullmatch(band, level, re.IGNORECASE)
        if match:
            low = float(match.groupdict().get("low", "-inf"))
            high = float(match.groupdict().get("high", "inf"))
            return (low, high) if low < high else None
    return None


def _unit_of(level: str) -> str:
    """The word after a band's last number, as a singular: "hour" for "1-2 Hours". "" if it has no unit."""
    match = re.search(r"\d[\s+]*(?:(?:or|and) \w+|plus)?\s*([^\W\d]*)\D*$", level.lower())
    return match[1].removesuffix("s") if match else ""


def by_size(levels: Iterable[str]) -> list[str] | None:
    """The levels in rising order, or None unless all are numbers or bands, in one unit, and none overlap."""
    bounds = {level: bounds_of(level) for level in levels}
    if len({_unit_of(level) for level in bounds} - {""}) > 1:
        return None
    rising = sorted((ends, level) for level, ends in bounds.items() if ends)
    overlap = any(high > next_low for ((_, high), _), ((next_low, _), _) in pairwise(rising))
    return None if overlap or len(rising) < len(bounds) else [level for _, level in rising]


def joint_order(orders: Iterable[Sequence[str]]) -> list[str] | None:
    """The one order of all levels that agrees with these partial lists, or None if none or several do."""
    graph = nx.DiGraph()
    for order in orders:
        nx.add_path(graph, order)
    if not nx.is_directed_acyclic_graph(graph):
        return None
    levels = list(nx.topological_sort(graph))
    return levels if nx.is_path(graph, levels) else None
