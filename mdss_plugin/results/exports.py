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

    graph, view = networkx.DiGraph(), view_of(result, domain=domain)
    graph.add_nodes_from(view.nodes.items())
    for edge in view.edges:
        # networkx would put an attribute called "weight" into adjacency matrices and lengths of paths.
        attributes = {"signed_weight" if name == "weight" else name: value for name, value in edge.items()}
        graph.add_edge(attributes.pop("cause"), attributes.pop("effect"), **attributes)
    return graph


def tetrad(result: Record) -> str:
    view = view_of(replace(result, confounded=result.confounded[:0]))
    latent = {name for name, node in view.nodes.items() if "observed" in node}
    return graph_text(
        view.matrix(open_both_ways=True), list(view.nodes), two_headed(result, len(view.nodes)), latent
    )


def graphml(result: Record, domain: str | None) -> str:
    import networkx

    text = "\n".join(networkx.generate_graphml(digraph(result, domain)))
    return NOT_IN_XML.sub(lambda match: f"\\x{ord(match[0]):02x}", text) + "\n"


def dot(result: Record, domain: str | None) -> str:
    lines = ["digraph mdss {", "  rankdir=LR;", "  node [shape=box];"]
    view = view_of(result, domain=domain)
    for name, node in view.nodes.items():
        style = ', style="filled,bold", fillcolor="#fdd9a8"' * node["changing"]
        style += ", style=dotted" * ("lag" in node) + ", shape=ellipse" * ("is_domain" in node)
        style += ', shape=ellipse, peripheries=2, observed="no"' * ("observed" in node)
        # Graphviz expands HTML entities even in quoted labels.
        lines.append(f"  {_quoted(name)} [label={_quoted(name.replace('&', '&amp;'))}{style}];")
    for edge in view.edges:
        style = f"penwidth={0.5 + 3 * edge['strength']:.2f}" if "strength" in edge else "color=gray"
        style += "" if edge["settled"] else ", dir=none, style=dashed"
        style += f', label="{edge["weight"]:+.3g}"' if math.isfinite(edge.get("weight", math.nan)) else ""
        lines.append(f"  {_quoted(edge['cause'])} -> {_quoted(edge['effect'])} [{style}];")
    return "\n".join([*lines, "}\n"])


def as_csv(table: pd.DataFrame) -> str:
    """A name that a spreadsheet would run as a formula gets a leading apostrophe."""
    table = table.copy()
    for column in {
        "cause",
        "effect",
        "outcome",
        "variable",
        "domain",
        "factor",
        "first",
        "second",
        "contrast",
    }.intersection(table):
        table[column] = [
            f"'{name}" if name.lstrip(" ").startswith(FORMULA_STARTS) else name for name in table[column]
        ]
    return table.to_csv(index=False, quoting=csv.QUOTE_NONNUMERIC, lineterminator="\n")


def _quoted(text: str) -> str:
    return '"' + text.replace("\\", "\\\\").replace('"', '\\"').replace("\n", "\\n") + '"'
