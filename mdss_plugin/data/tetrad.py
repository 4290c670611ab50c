"""Tetrad's text forms of a graph and of background knowledge."""

import re
from collections import deque
from fnmatch import fnmatchcase
from itertools import product
from os import PathLike
from pathlib import Path

import numpy as np

from ..errors import InputError, listed, warn

GRAPH_MARK = "graph nodes:"
EDGE = re.compile(r"(?:\d+\.\s+)?(\S+)\s+([-o<]-[-o>])\s+(\S+).*")
LATENT_NODE = re.compile(r"(?<=[;,])\s*\((\S+?)\)(?=[;,]|$)")
TIER = re.compile(r"(\d+)([*-]{0,2})")
WORD = re.compile(r'"([^"]+)"|(\S+)')
RULES = {
    "forbiddirect": "forbidden",
    "requiredirect": "required",
    "forbiddengroup": "forbidden",
    "requiredgroup": "required",
}
SECTIONS = ("addtemporal", *RULES)

Pairs = list[tuple[str, str]]


def spelling(name: str) -> str:
    """`name` as Tetrad's files can hold it: each space, comma or semicolon becomes a full stop."""
    return re.sub(r"[\s;,]", ".", name) or "."


def graph_text(pdag: np.ndarray, names: list[str], two_headed: np.ndarray, latent: set[str]) -> str:
    """A graph in the text format of the program Tetrad: a line of nodes, and then numbered edges.

    `pdag` and `two_headed` are boolean (nodes, nodes), in the order of `names`. `pdag` has ``[i, j]`` for
    ``i --> j``, and both entries for ``i --- j``. The symmetric `two_headed` marks ``i <-> j``, for pairs
    that have no edge in `pdag`. The nodes named in `latent` are put in brackets. Raises `InputError` if two
    names become one in Tetrad's spelling.
    """
    spelt = [spelling(name) for name in names]
    alike = [name for name, word in zip(names, spelt, strict=True) if spelt.count(word) > 1]
    if alike:
        raise InputError(
            f"The graph cannot be written in Tetrad's format: the columns {listed(alike)} would get the same "
            "name, because spaces, commas and semicolons become full stops there. Rename those columns so "
            "that they differ in other characters."
        )
    marks = {}
    for i, j in np.argwhere(pdag):
        if not pdag[j, i]:
            marks[i, j] = "-->"
        elif i < j:
            marks[i, j] = "---"
    for i, j in np.argwhere(np.triu(two_headed)):
        marks[i, j] = "<->"
    edges = [f"{spelt[i]} {mark} {spelt[j]}" for (i, j), mark in marks.items()]
    numbered = [f"{number}. {edge}" for number, edge in enumerate(edges, 1)]
    nodes = [f"({word})" if name in latent else word for name, word in zip(names, spelt, strict=True)]
    return "\n".join(["Graph Nodes:", ";".join(nodes), "", "Graph Edges:", *numbered, ""])


def is_graph(path: Path) -> bool:
    return path.is_file() and GRAPH_MARK.encode() in path.read_bytes()[:200].lower()


def read_graph(path: str | PathLike[str], names: list[str]) -> np.ndarray:
    """Read a directed graph in Tetrad's text format as a boolean (names, names), ``[i, j]`` for ``i -> j``.

    Edges that touch a latent node are left out, with a warning. Raises `InputError` if there is no section of
    edges, if an edge is not directed, or if an end does not match exactly one of `names`.
    """
    lines = _lines(path)  # pairs (file and line number, text)
    headings = [text.lower() for _, text in lines]
    if "graph edges:" not in headings:
        raise InputError(f"{path} is not a graph in Tetrad's form: it has no line 'Graph Edges:'.")
    start = headings.index("graph edges:")
    latent = LATENT_NODE.findall(";".join(text for _, text in lines[:start]))
    if latent:
        warn(f"{path} has the latent node {listed(latent)}, which is no column, so its edges are left out.")
    graph = np.zeros((len(names), len(names)), bool)
    for where, text in lines[start + 1 :]:
        if text.endswith(":"):  # attributes and triples follow the edges
            break
        edge = EDGE.fullmatch(text)  # groups: 1 the left node, 2 the arrow, 3 the right node
        if not edge or edge[2] not in ("-->", "<--"):
            raise InputError(f"{where}: {text!r} is not a directed edge such as '1. a --> b'.")
        ends = (edge[1], edge[3]) if edge[2] == "-->" else (edge[3], edge[1])  # (cause, effect)
        if set(ends).isdisjoint(latent):
            matches = [_matching(word, names, where) for word in ends]  # raises if a word matches no name
            if max(map(len, matches)) > 1:
                raise InputError(f"{where}: {text!r} matches several columns. Name one at each end.")
            cause, effect = (names.index(match[0]) for match in matches)  # each has exactly one match
            graph[cause, effect] = True
    return graph


def read_knowledge(path: str | PathLike[str], names: list[str]) -> dict[str, Pairs]:
    """The required and the forbidden edges. Tiers become forbidden edges, and a requirement lifts a ban."""
    all_lines = _lines(path)
    if not all_lines:
        raise InputError(f"{path} is empty, so it is not knowledge in Tetrad's form.")
    lines = deque(line for line in all_lines if line[1].lower() != "/knowledge")
    edges: dict[str, Pairs] = {"required": [], "forbidden": []}
    tiers = []
    section = ""

    def columns(words: list[str], where: str) -> list[str]:
        return [name for word in words for name in _matching(word, names, where)]

    while lines:
        where, text = lines.popleft()
        first, *rest = _words(text)
        tier = TIER.fullmatch(first)
        if text.lower() in SECTIONS:
            section = text.lower()
        elif section == "addtemporal" and tier:
            tiers += [(int(tier[1]), tier[2], name) for name in columns(rest, where)]
        elif section.endswith("direct") and len(rest) == 1:
            edges[RULES[section]] += product(columns([first], where), columns(rest, where))
        elif section.endswith("group") and lines:  # a line of causes, then one of their effects
            where_below, below = lines.popleft()
            effects = columns(_words(below), where_below)
            edges[RULES[section]] += product(columns([first, *rest], where), effects)
        else:
            raise InputError(
                f"{where}: {text!r} is not Tetrad's knowledge format. Each line must be a numbered tier, a "
                f"cause and its effect, or a group of names, under one of the headings {listed(SECTIONS)}."
            )
    required = [(cause, effect) for cause, effect in edges["required"] if cause != effect]
    lifted = set(required)
    banned = edges["forbidden"] + _against_tiers(tiers, path)
    return {"required": required, "forbidden": [p for p in banned if p[0] != p[1] and p not in lifted]}


def _against_tiers(tiers: list[tuple[int, str, str]], path: str | PathLike[str]) -> Pairs:
    """The edges that tiers forbid. Each entry is a tier's number, its marks, and one of its columns.

    No edge points to an earlier tier. The mark "*" also forbids those within the tier, and "-" those that
    skip the next one.
    """
    forbidden = []
    for (rank, marks, cause), (other, _, effect) in product(tiers, repeat=2):
        if cause == effect and rank != other:
            raise InputError(f"{path}: {cause!r} is in more than one tier. Keep it in one.")
        if rank > other or ("*" in marks and rank == other) or ("-" in marks and other > rank + 1):
            forbidden.append((cause, effect))
    return forbidden


def _words(text: str) -> list[str]:
    return [quoted or bare for quoted, bare in WORD.findall(text)]


def _lines(path: str | PathLike[str]) -> list[tuple[str, str]]:
    """The lines that are neither empty nor comments, as pairs of a place for messages and the text."""
    try:
        lines = Path(path).read_text("utf-8-sig").splitlines()
    except OSError as error:
        raise InputError(f"{path} cannot be read: {error.strerror or error}. Check the path.") from error
    except UnicodeError as error:
        raise InputError(f"{path} is not UTF-8 text. Save it with the encoding UTF-8.") from error
    numbered = ((f"{path}, line {number}", line.strip()) for number, line in enumerate(lines, 1))
    return [(where, text) for where, text in numbered if text and not text.startswith("//")]


def _matching(word: str, names: list[str], where: str) -> list[str]:
    """The columns that a word names. A star in it stands for any text."""
    found = [name for name in names if name == word] or [name for name in names if spelling(name) == word]
    if not found and "*" in word:
        found = [name for name in names if fnmatchcase(spelling(name), word)]
    if not found:
        raise InputError(f"{where} names {word!r}, but the columns are {listed(names)}.")
    return found
