"""A result's graph in other programs' formats. Names stay plain text in each."""

import csv
import math
import re
from dataclasses import replace
from typing import Any

import pandas as pd

from ..data.tetrad import graph_text
from .record import Record
from .view import two_headed, view_of

FORMULA_STARTS = ("=", "+", "-", "@", "\t", "\r")
NOT_IN_XML = re.compile("[\x00-\x08\x0b\x0c\x0e-\x1f]")


def digraph(result: Record, domain: str | None) -> Any:
    import networkx

    view = view_of(result, domain=domain)
    graph = networkx.DiGraph()
    graph.add_nodes_from(view.nodes.items())
    for edge in view.edges:
        # networkx would put an attribute called "weight" into adjacency matrices and lengths of paths.
        attributes = {"signed_weight" if name == "weight" else name: value for name, value in edge.items()}
        graph.add_edge(attributes.pop("cause"), attributes.pop("effect"), **attributes)
    return graph


def tetrad(result: Record) -> str:
    # Tetrad draws a confounded pair as an edge with two heads, so the pair needs no latent node.
    view = view_of(replace(result, confounded=result.confounded[:0]))
    latent = {name for name, node in view.nodes.items() if "observed" in node}
    confounded = two_headed(result, len(view.nodes))
    return graph_text(view.matrix(open_both_ways=True), list(view.nodes), confounded, latent)


def graphml(result: Record, domain: str | None) -> str:
    import networkx

    text = "\n".join(networkx.generate_graphml(digraph(result, domain)))
    return NOT_IN_XML.sub(lambda match: f"\\x{ord(match[0]):02x}", text) + "\n"


def dot(result: Record, domain: str | None) -> str:
    view = view_of(result, domain=domain)
    lines = ["digraph mdss {", "  rankdir=LR;", "  node [shape=box];"]
    lines += [_dot_node(name, node) for name, node in view.nodes.items()]
    lines += [_dot_edge(edge) for edge in view.edges]
    return "\n".join([*lines, "}\n"])


def _dot_node(name: str, node: dict[str, Any]) -> str:
    label = name.replace("&", "&amp;")  # Graphviz expands HTML entities even in quoted labels
    attributes = [f"label={_quoted(label)}"]
    if node["changing"]:
        attributes += ['style="filled,bold"', 'fillcolor="#fdd9a8"']
    if "lag" in node:
        attributes.append("style=dotted")
    if "is_domain" in node:
        attributes.append("shape=ellipse")
    if "observed" in node:
        attributes += ["shape=ellipse", "peripheries=2", 'observed="no"']
    return f"  {_quoted(name)} [{', '.join(attributes)}];"


def _dot_edge(edge: dict[str, Any]) -> str:
    attributes = [f"penwidth={0.5 + 3 * edge['strength']:.2f}" if "strength" in edge else "color=gray"]
    if not edge["settled"]:
        attributes += ["dir=none", "style=dashed"]
    if math.isfinite(edge.get("weight", math.nan)):
        attributes.append(f'label="{edge["weight"]:+.3g}"')
    return f"  {_quoted(edge['cause'])} -> {_quoted(edge['effect'])} [{', '.join(attributes)}];"


def as_csv(table: pd.DataFrame) -> str:
    """The table as CSV. Text that a spreadsheet would run gets an apostrophe first."""
    table = table.copy()
    for column in table.select_dtypes(exclude=["number", "bool", "datetime", "datetimetz"]):
        table[column] = [_not_a_formula(name) for name in table[column]]
    return table.to_csv(index=False, quoting=csv.QUOTE_NONNUMERIC, lineterminator="\n")


def _not_a_formula(cell: Any) -> Any:
    return f"'{cell}" if isinstance(cell, str) and cell.lstrip(" ").startswith(FORMULA_STARTS) else cell


def _quoted(text: str) -> str:
    return '"' + text.replace("\\", "\\\\").replace('"', '\\"').replace("\n", "\\n") + '"'
