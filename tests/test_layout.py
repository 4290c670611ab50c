"""The rules of docs/architecture.md."""

import ast
import subprocess
import sys
from collections import Counter
from functools import cache

import networkx as nx
import pytest
from support import ROOT

import mdss_plugin as mdss
from mdss_plugin.caching import Cache

EXTENSIONS = ("time", "hidden", "summaries")


@cache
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


def test_the_core_imports_no_adapter_and_no_host():
    imported = set()
    for _, node in nodes("mdss_plugin"):
        if isinstance(node, ast.Import):
            imported |= {alias.name.partition(".")[0] for alias in node.names}
        elif isinstance(node, ast.ImportFrom) and not node.level:
            imported.add(node.module.partition(".")[0])
    assert "numpy" in imported
    assert not imported & {"mdss_adapters", "adapters", "causallearn", "castle", "torch"}


def test_nothing_compares_the_name_of_a_model_or_direction():
    for path, node in nodes("mdss_plugin") + nodes("adapters"):
        if isinstance(node, ast.Compare):
            assert getattr(node.left, "attr", None) not in ("model", "direction"), path


def test_a_full_cache_starts_afresh():
    small = Cache(capacity=3)
    assert [small.fetch(key, lambda key=key: -key) for key in (1, 2, 3, 1, 4)] == [-1, -2, -3, -1, -4]
    assert small == {4: -4}


def imports_in(folder):
    """File to file, wherever the statement stands: in a function too, or under TYPE_CHECKING."""
    imports = nx.DiGraph()
    for path, node in nodes(folder):
        if isinstance(node, ast.ImportFrom) and node.level:
            base = path.parents[node.level - 1].joinpath(*(node.module or "").split("."))
            for alias in node.names:
                files = (base / f"{alias.name}.py", base.with_suffix(".py"), base / "__init__.py")
                imports.add_edge(path, next(file for file in files if file.is_file()))
    return imports


@pytest.mark.parametrize("folder", ["mdss_plugin", "adapters"])
def test_no_files_import_each_other_in_a_circle(folder):
    imports = imports_in(folder)
    assert len(imports) > 20
    # The package's own file names its public modules for type checkers, and loads none of them.
    imports.remove_nodes_from([ROOT / "mdss_plugin" / "__init__.py"])
    assert next(nx.simple_cycles(imports), None) is None


def test_the_papers_algorithms_and_the_scores_import_no_extension():
    package = ROOT / "mdss_plugin"
    core = [
        package / "method" / "algorithm.py",
        *(package / "scores").rglob("*.py"),
        *(package / "search").rglob("*.py"),
    ]
    imported = {target for _, target in imports_in("mdss_plugin").out_edges(core)}
    assert len(imported) > 30
    assert not [path for path in imported if path.relative_to(package).parts[0] in EXTENSIONS]


def test_no_two_classes_share_a_name():
    names = Counter(node.name for _, node in nodes("mdss_plugin") if isinstance(node, ast.ClassDef))
    assert [name for name, count in names.items() if count > 1 and not name.startswith("_")] == []


def test_importing_the_package_loads_no_numerical_library():
    code = "import sys, mdss_plugin; sys.exit(bool({'numpy', 'pandas', 'scipy'} & set(sys.modules)))"
    assert subprocess.run([sys.executable, "-c", code]).returncode == 0
