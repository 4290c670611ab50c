"""Tetrad's text forms of a graph and of background knowledge."""

import re
from fnmatch import fnmatchcase
from itertools import product
from os import PathLike
from pathlib import Path

import numpy as np

from ..errors import InputError, listed, warn

GRAPH_MARK = "graph nodes:"
EDGE = re.compile(r"(?:\d+\.\s+)?(\S+)\s+([-o<]-[-o>])\s+(\S+).*")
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
    """A name in these files cannot hold what separates names, so each such character becomes a point."""
    return re.sub(r"[\s;,]", ".", name) or "."


def graph_text(pdag: np.ndarray, names: list[str], two_headed: np.ndarray, latent: set[str]) -> str:
    spelt = [spelling(name) for name in names]
    if alike := [name for name, word in zip(names, spelt, strict=True) if spelt.count(word) > 1]:
        raise InputError(f"Tetrad would take {listed(alike)} for one name. Rename them.")
    marks = {(i, j): "---" if pdag[j, i] else "-->" for i, j in np.argwhere(pdag) if i < j or not pdag[j, i]}
    marks |= dict.fromkeys(zip(*np.triu(two_headed).nonzero(), strict=True), "<->")
    edges = [
        f"{number}. {spelt[i]} {mark} {spelt[j]}" for number, ((i, j), mark) in enumerate(marks.items(), 1)
    ]
    nodes = [f"({word})" if name in latent else word for name, word in zip(names, spelt, strict=True)]
    return "\n".join(["Graph Nodes:", ";".join(nodes), "", "Graph Edges:", *edges, ""])


def is_graph(path: Path) -> bool:
    return path.is_file() and GRAPH_MARK.encode() in path.read_bytes()[:200].lower()


def read_graph(path: str | PathLike[str], names: list[str]) -> np.ndarray:
    lines = _lines(path)
    headings = [text.lower() for _, text in lines]
    if "graph edges:" not in headings:
        raise InputError(f"{path} is not a graph in Tetrad's form: it has no line 'Graph Edges:'.")
    graph = np.zeros((len(names),) * 2, bool)
    nodes = ";".join(text for _, text in lines[: headings.index("graph edges:")])
    if latent := re.findall(r"(?<=[;,])\s*\((\S+?)\)(?=[;,]|$)", nodes):
        warn(f"{path} has the latent node {listed(latent)}. Its edges are left out.")
    for where, text in lines[headings.index("graph edges:") + 1 :]:
        if text.endswith(":"):  # attributes and triples follow the edges
            break
        if not (edge := EDGE.fullmatch(text)) or edge[2] not in ("-->", "<--"):
            raise InputError(f"{where}: {text!r} is not a directed edge such as '1. a --> b'.")
        if edge[1] in latent or edge[3] in latent:
            continue
        ends = [names.index(_matching(word, names, where)[0]) for word in (edge[1], edge[3])]
        graph[tuple(ends if edge[2] == "-->" else ends[::-1])] = True
    return graph


def read_knowledge(path: str | PathLike[str], names: list[str]) -> dict[str, Pairs]:
    """The required and the forbidden edges. Tiers become forbidden edges, and a requirement lifts a ban."""
    lines = iter(line for line in _lines(path) if line[1].lower() != "/knowledge")
    edges: dict[str, Pairs] = {"required": [], "forbidden": []}
    tiers, section = [], ""

    def columns(words: list[str], where: str) -> list[str]:
        return [name for word in words for name in _matching(word, names, where)]

    for where, text in lines:
        first, *rest = _words(text)
        if text.lower() in SECTIONS:
            section = text.lower()
        elif section == "addtemporal" and (tier := TIER.fullmatch(first)):
            tiers += [(int(tier[1]), tier[2], name) for name in columns(rest, where)]
        elif section.endswith("direct") and len(rest) == 1:
            edges[RULES[section]] += product(columns([first], where), columns(rest, where))
        elif section.endswith("group") and (below := next(lines, None)):  # causes, then their effects
            effects = columns(_words(below[1]), below[0])
            edges[RULES[section]] += product(columns([first, *rest], where), effects)
        else:
            raise InputError(
                f"{where}: {text!r} is not Tetrad's knowledge. That has tiers, pairs of names or "
                f"pairs of lines, under one of {listed(SECTIONS)}."
            )
    if not _lines(path):
        raise InputError(f"{path} is empty, so it is not knowledge in Tetrad's form.")
    for (rank, marks, cause), (other, _, effect) in product(tiers, repeat=2):
        if cause == effect and rank != other:
            raise InputError(f"{path}: {cause!r} is in more than one tier.")
        # "*" forbids edges within a tier, and "-" those that skip the next tier.
        barred = rank > other or ("*" in marks and rank == other) or ("-" in marks and other > rank + 1)
        edges["forbidden"] += [(cause, effect)] * barred
    lifted = {"required": set(), "forbidden": set(edges["required"])}
    return {
        kind: [pair for pair in pairs if pair[0] != pair[1] and pair not in lifted[kind]]
        for kind, pairs in edges.items()
    }


def _words(text: str) -> list[str]:
    return [quoted or bare for quoted, bare in WORD.findall(text)]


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
