"""A result's graph in other programs' formats. Names stay plain text in each."""

import csv
import re
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from .result import Result

FORMULA_STARTS = ("=", "+", "-", "@", "\t", "\r")
NOT_IN_XML = re.compile("[\x00-\x08\x0b\x0c\x0e-\x1f]")


def edge_records(result: "Result") -> list[dict[str, Any]]:
    """The rows of `edges`, each with a flag that says whether its direction is settled."""
    position = {name: index for index, name in enumerate(result.names)}
    return [
        {**edge, "settled": not result.pdag[position[edge["effect"]], position[edge["cause"]]]}
        for edge in result.edges.to_dict("records")
    ]


def digraph(result: "Result") -> Any:
    import networkx

    graph = networkx.DiGraph()
    graph.add_nodes_from((name, {"changing": name in result.changing}) for name in result.names)
    graph.add_edges_from((edge.pop("cause"), edge.pop("effect"), edge) for edge in edge_records(result))
    return graph


def graphml(result: "Result") -> str:
    import networkx

    text = "\n".join(networkx.generate_graphml(digraph(result)))
    return NOT_IN_XML.sub(lambda match: f"\\x{ord(match[0]):02x}", text) + "\n"


def dot(result: "Result") -> str:
    lines = ["digraph mdss {", "  rankdir=LR;", "  node [shape=box];"]
    for name in result.names:
        style = ', style="filled,bold", fillcolor="#fdd9a8"' if name in result.changing else ""
        # Graphviz expands HTML entities even in quoted labels.
        lines.append(f"  {_quoted(name)} [label={_quoted(name.replace('&', '&amp;'))}{style}];")
    for edge in edge_records(result):
        style = "" if edge["settled"] else ", dir=none, style=dashed"
        width = f"penwidth={0.5 + 3 * edge['strength']:.2f}"
        lines.append(f"  {_quoted(edge['cause'])} -> {_quoted(edge['effect'])} [{width}{style}];")
    return "\n".join([*lines, "}\n"])


def edges_csv(result: "Result") -> str:
    """A name that a spreadsheet would run as a formula gets a leading apostrophe."""
    edges = result.edges.copy()
    for column in ("cause", "effect"):
        edges[column] = [
            f"'{name}" if name.lstrip(" ").startswith(FORMULA_STARTS) else name for name in edges[column]
        ]
    return edges.to_csv(index=False, quoting=csv.QUOTE_NONNUMERIC, lineterminator="\n")


def _quoted(text: str) -> str:
    return '"' + text.replace("\\", "\\\\").replace('"', '\\"').replace("\n", "\\n") + '"'
