"""The flags of the ``mdss`` command."""

import argparse
from collections.abc import Sequence
from pathlib import Path
from typing import Any, NoReturn

from .. import __version__, plugins
from ..data.columns import COLUMN_KINDS
from ..errors import InputError
from ..options import MISSING_RULES, Options
from ..scores import MODELS
from ..scores.criteria import CRITERIA
from . import effects, explain

FLAGGED_KINDS = tuple(kind for kind in COLUMN_KINDS if kind != "log")
ROW_FLAGS = {
    "--time": "numbers or dates, along which mechanisms may move",
    "--sample-weight": "the inverse of each row's chance of being sampled",
    "--clusters": "labels of rows that are not independent",
}


class _Parser(argparse.ArgumentParser):
    def error(self, message: str) -> NoReturn:
        raise InputError(f"{message}. See '{self.prog} --help'.")


def parse(argv: Sequence[str] | None) -> argparse.Namespace:
    args = _parser().parse_args(argv)
    if args.command in ("discover", "fit", "explain"):
        effects.check_flags(args)
    if args.command == "explain":
        return args
    if not args.files:  # they may follow --domain and its one column
        args.files = [Path(word) for words in args.domain for word in words[1:]]
        args.domain = [words[:1] for words in args.domain]
    if not args.files:
        raise InputError(f"the following arguments are required: FILE. See 'mdss {args.command} --help'.")
    args.domain = list(dict.fromkeys(word for words in args.domain for word in words))
    if args.date_format and not args.time:
        raise InputError("--date-format needs --time, which names the column of dates.")
    # The columns that are not variables.
    args.keys = args.domain + [name for name in (args.time, args.sample_weight, args.clusters) if name]
    return args


def _parser() -> argparse.ArgumentParser:
    main = _Parser(prog="mdss", description="Causal discovery from several domains.")
    main.add_argument("--version", action="version", version=f"mdss-plugin {__version__}")
    commands = main.add_subparsers(dest="command", required=True)

    discover = _command(commands, "discover", "find the causal graph and the mechanisms that change")
    fit = _command(commands, "fit", "fit a graph that you have, and say where the data disagree")
    graph: dict[str, Any] = {
        "type": Path,
        "required": True,
        "metavar": "FILE",
        "help": "columns cause and effect, or Tetrad's form",
    }
    fit.add_argument("--graph", **graph)
    for command in discover, fit:
        command.add_argument(
            "--out",
            type=Path,
            required=True,
            metavar="DIR",
            help="folder for the result, its tables and its picture",
        )
        command.add_argument(
            "--tetrad", type=Path, metavar="FILE", help="also write the graph in Tetrad's form"
        )
        effects.add_flags(command)
    compare = _command(commands, "compare", "measure MDSS and the hosts' algorithms against a true graph")
    compare.add_argument("--truth", **graph)
    methods = ", ".join(["mdss", *sorted(plugins.installed("baselines"))])
    compare.add_argument("--methods", nargs="+", metavar="NAME", help=f"of {methods} (default: all)")
    compare.add_argument("--timeout", type=float, default=60.0, help="seconds per baseline (default: 60)")
    compare.add_argument("--out", type=Path, metavar="DIR", help="folder for comparison.csv")
    summarise = _command(commands, "summarise", "turn rows into counts and moments that can be shared")
    summarise.add_argument("--out", type=Path, required=True, metavar="FILE", help="for the summary, as JSON")
    explain.add_flags(commands.add_parser("explain", help=explain.PURPOSE, allow_abbrev=False))
    return main


def _command(commands: Any, name: str, purpose: str) -> argparse.ArgumentParser:
    # Abbreviations would stop working as flags are added.
    command = commands.add_parser(name, help=purpose, description=purpose, allow_abbrev=False)
    # summarise still parses the flags that need rows, so as to say why it refuses them.
    rowless = name == "summarise"
    formats = "text, Parquet, Excel, Stata, SPSS, SAS" + "; or summaries" * (name in ("discover", "fit"))
    command.add_argument("files", nargs="*", type=Path, metavar="FILE", help=formats)
    names = {"nargs": "+", "action": "extend", "metavar": "COLUMN"}

    data = command.add_argument_group("data")
    domains = data.add_mutually_exclusive_group()
    domains.add_argument(
        "--domain",
        **{**names, "action": "append"},
        default=[],
        help="the domain labels, or several columns to combine; without it each file is a domain",
    )
    domains.add_argument(
        "--window", type=int, metavar="ROWS", help="cut each file into domains of this length"
    )
    for flag, text in ROW_FLAGS.items():
        data.add_argument(flag, metavar="COLUMN", help=argparse.SUPPRESS if rowless else text)
    data.add_argument("--columns", **names, help="use only these")
    data.add_argument("--exclude", **names, default=[], help="leave these out")
    data.add_argument("--log", **{**names, "nargs": "*"}, help="take logs of these columns, or of all")
    for kind in FLAGGED_KINDS:
        data.add_argument(f"--{kind}", **names, default=[], help=f"take these columns as {kind}")
    data.add_argument(
        "--order",
        nargs="+",
        action="append",
        default=[],
        metavar=("COLUMN", "LEVEL"),
        help="an ordinal column, then its levels from the lowest",
    )

    data = command.add_argument_group("how the files were saved")
    data.add_argument(
        "--na-values", **{**names, "metavar": "MARK"}, default=[], help="marks of a missing cell"
    )
    data.add_argument("--sep", metavar="MARK", help="between columns: a character, 'tab' or 'space'")
    data.add_argument(
        "--header", action=argparse.BooleanOptionalAction, help="whether there are column names"
    )
    data.add_argument("--encoding", default="utf-8", help="of text files (default: utf-8)")
    data.add_argument(
        "--decimal", choices=".,", metavar="MARK", help="'.' or ',', where the file leaves it open"
    )
    dates = argparse.SUPPRESS if rowless else "of the --time column, such as %%d/%%m/%%Y"
    data.add_argument("--date-format", metavar="FORMAT", help=dates)
    data.add_argument("--skip-rows", type=int, default=0, metavar="N", help="lines above the header")

    if rowless:
        command.set_defaults(missing="raise")  # a file that lacks a column is an error
        return command
    known = command.add_argument_group("knowledge (repeat a flag for more)")
    edge = {"nargs": 2, "action": "append", "default": [], "metavar": ("CAUSE", "EFFECT")}
    known.add_argument("--knowledge", type=Path, metavar="FILE", help="tiers and edges in Tetrad's form")
    known.add_argument("--require", **edge, help="an edge that must be there")
    known.add_argument("--forbid", **edge, help="an edge that must not")
    known.add_argument("--tier", **{**names, "action": "append"}, default=[], help="one tier; earliest first")
    known.add_argument("--root", **names, default=[], help="variables that no other variable causes")
    known.add_argument(
        "--target", **{**edge, "metavar": ("DOMAIN", "COLUMN")}, help="what an experiment acted on"
    )

    search = command.add_argument_group("search")
    choices = {
        "model": list(MODELS),
        "direction": list(CRITERIA),
        "missing": MISSING_RULES,
        "search": sorted(plugins.installed("searchers")),
    }
    switch = {"action": argparse.BooleanOptionalAction}
    flags: dict[str, tuple[dict[str, Any], str]] = {
        "model": ({}, "how a parent acts"),
        "search": ({}, "the searcher"),
        "direction": ({}, "what orients the skeleton"),
        "missing": ({}, "what to do with incomplete rows"),
        "penalty": ({"type": float}, "higher gives a sparser graph"),
        "min_strength": ({"type": float}, "drop edges with a lower partial correlation"),
        "max_parents": ({"type": int}, "the most parents of one variable"),
        "lambda3": ({"type": float}, "the weight of the dependence term in covariance and hsic"),
        "time_order": (switch, "whether each domain's rows are a time series"),
        "hidden": (switch, "also look for causes that were not measured"),
        "lags": ({"type": int, "metavar": "N"}, "list the causes up to this many steps back"),
        "bootstrap": ({"type": int, "metavar": "N"}, "resamples, to count how often each finding returns"),
        "reference": ({"metavar": "DOMAIN"}, "the domain with which the others are compared"),
        "n_jobs": ({"type": int}, "parallel workers; -1 for all cores"),
        "seed": ({"type": int}, "for restarts, folds and resamples"),
        "progress": (switch, "show a progress bar"),
    }
    if name == "fit":
        del flags["search"]
    for option, (settings, text) in flags.items():
        default = getattr(Options, option)
        if option in choices:
            settings = {"choices": choices[option], "type": str.lower}
        shown = "" if default is None else f" (default: {default})"
        search.add_argument(f"--{option.replace('_', '-')}", default=default, help=text + shown, **settings)
    return command
