"""From the command's flags to the arguments of `discover`, `fit` and `compare`."""

from argparse import Namespace
from dataclasses import fields
from pathlib import Path
from typing import Any

from ..data import tetrad
from ..data.columns import as_numbers
from ..data.knowledge import Knowledge, by_name
from ..errors import InputError
from ..options import Options
from .arguments import FLAGGED_KINDS
from .cells import standard_spelling
from .delimited import Dialect
from .files import read_table
from .loading import Source


def options_of(args: Namespace, source: Source) -> dict[str, Any]:
    on_file = by_name(args.knowledge, source.names, args.keys)
    targets: dict[str, list[str]] = {}
    for domain, name in args.target:
        targets.setdefault(domain, []).append(name)
    knowledge = Knowledge(
        required=[*on_file.required, *args.require],
        forbidden=[*on_file.forbidden, *args.forbid],
        tiers=args.tier,
        roots=args.root,
        targets=targets,
    )
    given = {**vars(args), "knowledge": knowledge, "kinds": kinds_of(args), **source.row_options}
    return {field.name: given[field.name] for field in fields(Options) if field.name in given}


def kinds_of(args: Namespace) -> dict[str, str] | None:
    kinds: dict[str, str] = {}
    for kind in FLAGGED_KINDS:
        for name in getattr(args, kind):
            if kinds.setdefault(name, kind) != kind:
                raise InputError(
                    f"Column {name!r} is given to both --{kinds[name]} and --{kind}, but a column can have "
                    "only one type. Remove it from one of the two options."
                )
    return kinds or None


def graph_in(path: Path, args: Namespace) -> Any:
    """The graph of ``--graph`` or ``--truth``: a Tetrad file's path, a table of edges, or a matrix."""
    if tetrad.is_graph(path):
        return path
    try:
        table = read_table(path, Dialect(args.encoding, row_labels=True), ["cause", "effect"])
    except InputError as error:
        raise InputError(
            f"{error} Note that the graph's file must start with its header: --skip-rows and --sep apply "
            "only to the data."
        ) from error
    if {"cause", "effect"} <= set(table.columns.str.lower()):
        return table
    text = table.astype("string").apply(standard_spelling)
    return text.replace({"True": "1", "False": "0"}).apply(as_numbers)
