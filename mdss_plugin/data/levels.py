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
    """A Categorical of trimmed text, in which a blank is missing. A Categorical keeps its order.

    With `whole`, or where both spellings occur, 1.0 is spelt 1.
    """
    given = pd.Categorical(cells) if cells.dtype == "category" else None
    codes, found = pd.factorize(cells) if given is None else (given.codes, given.categories)
    texts = [str(value) for value in (found.to_numpy() if found.dtype.kind == "f" else found)]
    texts = [normalize("NFC", text).replace("\N{NO-BREAK SPACE}", " ").strip() for text in texts]
    short = [re.sub(r"^(-?\d+)\.0$", r"\1", text) for text in texts]
    if whole or len(set(short)) < len(set(texts)):
        texts = short
    merged, levels = pd.factorize(np.array([text or None for text in texts], object))
    ordered = given is not None and given.ordered
    return pd.Series(pd.Categorical.from_codes(np.append(merged, -1)[codes], levels, ordered), cells.index)


def bounds_of(level: str) -> tuple[float, float] | None:
    """The ends of a number, or of a band such as "2-10", "<1" or "3+". None for any other text."""
    if re.fullmatch(NUMBER, level):
        return float(level), float(level)
    for band in BANDS:
        if match := re.fullmatch(band, level, re.IGNORECASE):
            ends = {"low": "-inf", "high": "inf", **match.groupdict()}
            return (
                (float(ends["low"]), float(ends["high"]))
                if float(ends["low"]) < float(ends["high"])
                else None
            )
    return None


def by_size(levels: Iterable[str]) -> list[str] | None:
    """Sorted, if all are numbers or bands and none overlap."""
    bounds = [(bounds_of(level), level) for level in levels]
    known = sorted((ends, level) for ends, level in bounds if ends)
    if len(known) < len(bounds) or any(first[0][1] > second[0][0] for first, second in pairwise(known)):
        return None
    return [level for _, level in known]


def joint_order(orders: Iterable[Sequence[str]]) -> list[str] | None:
    """The order of all levels, where the orders of some of them leave only one."""
    graph = nx.DiGraph()
    for order in orders:
        nx.add_path(graph, order)
    if not nx.is_directed_acyclic_graph(graph):
        return None
    levels = list(nx.topological_sort(graph))
    return levels if nx.is_path(graph, levels) else None
