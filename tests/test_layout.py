"""The rules of docs/architecture.md."""

import ast

import networkx as nx
from support import ROOT

import mdss_plugin as mdss
from mdss_plugin.caching import Cache

LAYERS = ("cli", "data", "effects", "incidents", "method", "results", "structural", "summaries")


def nodes(folder):
    return [
        (path, node)
        for path in (ROOT / folder).rglob("*.py")
        for node in ast.walk(ast.parse(path.read_text("utf-8")))
    ]


def test_adapters_import_one_module_of_ours_beside_the_public_names():
    for path, node in nodes("adapters"):
        if isinstance(node, ast.ImportFrom) and (node.module or "").startswith("mdss_plugin"):
            public = node.module == "mdss_plugin" and {alias.name for alias in node.names} <= set(
                mdss.__all__
            )
            assert public or node.module == "mdss_plugin.hosting", path


def test_nothing_compares_the_name_of_a_model_or_direction():
    for path, node in nodes("mdss_plugin") + nodes("adapters"):
        if isinstance(node, ast.Compare):
            assert getattr(node.left, "attr", None) not in ("model", "direction"), path


def test_a_full_cache_starts_afresh():
    cache = Cache(capacity=3)
    assert [cache.fetch(key, lambda key=key: -key) for key in (1, 2, 3, 1, 4)] == [-1, -2, -3, -1, -4]
    assert cache == {4: -4}


def test_no_modules_import_each_other_in_a_circle():
    imports = nx.DiGraph()
    for path, node in [node for layer in LAYERS for node in nodes(f"mdss_plugin/{layer}")]:
        if isinstance(node, ast.ImportFrom) and node.level:
            base = path.parents[node.level - 1].joinpath(*(node.module or "").split("."))
            targets = [base] if node.module else [base / alias.name for alias in node.names]
            imports.add_edges_from((path.with_suffix(""), target) for target in targets)
    assert len(imports) > 30
    assert list(nx.simple_cycles(imports)) == []
