"""Tetrad's text forms of a graph and of background knowledge."""

import re
from fnmatch import fnmatchcase
from itertools import product
from os import PathLike
from pathlib import Path

import numpy as np

from ..errors import InputError, listed

GRAPH_MARK = "graph nodes:"
EDGE = re.compile(r"(?:\d+\.\s+)?(\S+)\s+([-o<]-[-o>])\s+(\S+).*")
TIER = re.compile(r"(\d+)([*-]{0,2})")
SECTIONS = ("addtemporal", "forbiddirect", "requiredirect")

Pairs = list[tuple[str, str]]


def spelling(name: str) -> str:
    """A name in these files cannot hold what separates names, so each such character becomes a point."""
    return re.sub(r"[\s;,]", ".", name) or "."


def graph_text(pdag: np.ndarray, names: list[str]) -> str:
    spelt = [spelling(name) for name in names]
    if alike := [name for name, word in zip(names, spelt, strict=True) if spelt.count(word) > 1]:
        raise InputError(f"Tetrad would take {listed(alike)} for one name. Rename them.")
    pairs = [(i, j) for i, j in np.argwhere(pdag) if i < j or not pdag[j, i]]
    edges = [
        f"{number}. {spelt[i]} {'---' if pdag[j, i] else '-->'} {spelt[j]}"
        for number, (i, j) in enumerate(pairs, 1)
    ]
    return "\n".join(["Graph Nodes:", ";".join(spelt), "", "Graph Edges:", *edges, ""])


def is_graph(path: Path) -> bool:
    return path.is_file() and GRAPH_MARK.encode() in path.read_bytes()[:200].lower()


def read_graph(path: str | PathLike[str], names: list[str]) -> np.ndarray:
    lines = _lines(path)
    headings = [text.lower() for _, text in lines]
    if "graph edges:" not in headings:
        raise InputError(f"{path} is not a graph in Tetrad's form: it has no line 'Graph Edges:'.")
    graph = np.zeros((len(names),) * 2, bool)
    for where, text in lines[headings.index("graph edges:") + 1 :]:
        if text.endswith(":"):  # attributes and triples follow the edges
            break
        if not (edge := EDGE.fullmatch(text)) or edge[2] not in ("-->", "<--"):
            raise InputError(f"{where}: {text!r} is not a directed edge such as '1. a --> b'.")
        ends = [names.index(_matching(word, names, where)[0]) for word in (edge[1], edge[3])]
        graph[tuple(ends if edge[2] == "-->" else ends[::-1])] = True
    return graph


def read_knowledge(path: str | PathLike[str], names: list[str]) -> dict[str, Pairs]:
    """The required and the forbidden edges. The file's tiers become forbidden edges."""
    lines = _lines(path)
    if not lines or lines[0][1].lower() != "/knowledge":
        raise InputError(f"{path} is not knowledge in Tetrad's form: it does not start with '/knowledge'.")
    edges: dict[str, Pairs] = {"required": [], "forbidden": []}
    tiers, section = [], ""
    for where, text in lines[1:]:
        first, *rest = text.split()
        if text.lower() in SECTIONS:
            section = text.lower()
        elif section == "addtemporal" and (tier := TIER.fullmatch(first)):
            tiers += [
                (int(tier[1]), tier[2], name) for word in rest for name in _matching(word, names, where)
            ]
        elif section in SECTIONS[1:] and len(rest) == 1:
            pairs = product(_matching(first, names, where), _matching(rest[0], names, where))
            edges["required" if section == "requiredirect" else "forbidden"] += [
                p for p in pairs if p[0] != p[1]
            ]
        else:
            raise InputError(
                f"{where}: {text!r} is not a numbered tier, a pair of names or one of {listed(SECTIONS)}."
            )
    for (rank, marks, cause), (other, _, effect) in product(tiers, repeat=2):
        if cause == effect and rank != other:
            raise InputError(f"{path}: {cause!r} is in more than one tier.")
        # "*" forbids edges within a tier, and "-" those that skip the next tier.
        barred = rank > other or ("*" in marks and rank == other) or ("-" in marks and other > rank + 1)
        if barred and cause != effect:
            edges["forbidden"].append((cause, effect))
    return edges


def _lines(path: str | PathLike[str]) -> list[tuple[str, str]]:
    """Those that are neither empty nor comments, each after its place in the file."""
    try:
        lines = Path(path).read_text("utf-8-sig").splitlines()
    except OSError as error:
        raise InputError(f"{path} cannot be read: {error.strerror or error}. Check the path.") from error
    except UnicodeError as error:
        raise InputError(f"{path} is not UTF-8 text. Save it as that.") from error
    numbered = ((f"{path}, line {number}", line.strip()) for number, line in enumerate(lines, 1))
    return [(where, text) for where, text in numbered if text and not text.startswith("//")]


def _matching(word: str, names: list[str], where: str) -> list[str]:
    """The columns that a word names. A star in it stands for any text."""
    found = [name for name in names if name == word] or [name for name in names if spelling(name) == word]
    if not (found := found or [name for name in names if "*" in word and fnmatchcase(spelling(name), word)]):
        raise InputError(f"{where} names {word!r}, but the columns are {listed(names)}.")
    return found
