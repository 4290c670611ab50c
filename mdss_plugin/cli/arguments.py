"""The flags of the ``mdss`` command.

This module imports no numerical library, so that ``--help`` and a usage error are quick.
"""

from argparse import SUPPRESS, ArgumentParser, BooleanOptionalAction, Namespace
from collections.abc import Sequence
from pathlib import Path
from typing import Any, NoReturn

from .. import __version__, plugins
from ..errors import InputError
from ..options import COLUMN_KINDS, MISSING_RULES, Options

#: The keys of `method.registry.MODELS` and `scores.criteria.CRITERIA`, which would load numpy.
MODELS = ("auto", "linear", "additive", "kernel")
DIRECTIONS = ("likelihood", "covariance", "hsic", "none")
FLAGGED_KINDS = tuple(kind for kind in COLUMN_KINDS if kind != "log")  # --log changes the values instead
#: The options that name a column which is no variable.
ROW_OPTIONS = {
    "time": "numbers or dates that order the rows; changes over time are then sought",
    "sample_weight": "the inverse of each row's chance of being sampled",
    "clusters": "labels of rows that are not independent",
}
#: The flags that are passed on to `Result.effect`.
EFFECT_OPTIONS = ("through", "holding", "instrument", "lag", "level")
FORMATS = "text, Parquet, Excel, Stata, SPSS, SAS"

# Settings that several flags share.
COLUMNS: dict[str, Any] = {"nargs": "+", "action": "extend", "default": [], "metavar": "COLUMN"}
LISTS: dict[str, Any] = {"nargs": "+", "action": "append", "default": []}
PAIRS: dict[str, Any] = {"nargs": 2, "action": "append", "default": []}
FILE: dict[str, Any] = {"type": Path, "metavar": "FILE"}
FOLDER: dict[str, Any] = {"type": Path, "metavar": "DIR"}
GRAPH: dict[str, Any] = {**FILE, "required": True, "help": "columns cause and effect, or Tetrad's form"}


class _Parser(ArgumentParser):
    def error(self, message: str) -> NoReturn:
        raise InputError(f"{message}. See '{self.prog} --help'.")


def parse(argv: Sequence[str] | None) -> Namespace:
    """The flags by name. For a command that reads tables, `keys` lists the columns that are no variables."""
    args = _parser().parse_args(argv)
    if "effect" in args:
        _check_effect_flags(args)
    if args.command == "explain":
        if not args.domain and (args.outcome or not args.effect):
            raise InputError(
                "explain needs --domain, to say what differs in that domain (--outcome needs it too), or "
                "--effect, to estimate an effect. See 'mdss explain --help'."
            )
        return args
    if not args.files:  # they may follow --domain and its one column
        args.files = [Path(word) for words in args.domain for word in words[1:]]
        args.domain = [words[:1] for words in args.domain]
    if not args.files:
        raise InputError(f"the following arguments are required: FILE. See 'mdss {args.command} --help'.")
    if args.date_format and not args.time:
        raise InputError("--date-format needs --time, which names the column of dates.")
    args.domain = list(dict.fromkeys(word for words in args.domain for word in words))
    args.keys = args.domain + [getattr(args, option) for option in ROW_OPTIONS if getattr(args, option)]
    return args


def flag_of(option: str) -> str:
    return "--" + option.replace("_", "-")


def _check_effect_flags(args: Namespace) -> None:
    for words in args.effect:
        if len(words) not in (2, 4):
            given = " ".join(words)
            raise InputError(f"--effect takes CAUSE OUTCOME, or CAUSE OUTCOME FROM TO, not {given!r}.")
    for option in (*EFFECT_OPTIONS, "by"):
        if getattr(args, option) not in (None, [], 0) and not args.effect:
            raise InputError(f"--{option} needs --effect CAUSE OUTCOME.")


def _parser() -> ArgumentParser:
    main = _Parser(prog="mdss", description="Causal discovery from several domains.")
    main.add_argument("--version", action="version", version=f"mdss-plugin {__version__}")
    commands = main.add_subparsers(dest="command", required=True)

    def command(name: str, purpose: str) -> ArgumentParser:
        # Abbreviations would stop working as flags are added.
        return commands.add_parser(name, help=purpose, description=purpose, allow_abbrev=False)

    discover = command("discover", "find the causal graph, and what changes between domains")
    _add_discover_flags(discover, searches=True)
    fit = command("fit", "fit a graph that you have, and say where the data disagree")
    _add_discover_flags(fit, searches=False)
    fit.add_argument("--graph", **GRAPH)
    _add_compare_flags(command("compare", "measure MDSS and other algorithms against a true graph"))
    _add_summarise_flags(command("summarise", "turn rows into counts and moments that can be shared"))
    purpose = "ask a saved result what broke in a domain, why an outcome differs there, or for an effect"
    _add_explain_flags(command("explain", purpose))
    return main


def _add_discover_flags(command: ArgumentParser, searches: bool) -> None:
    _add_data_flags(command, f"{FORMATS}; or summaries")
    _add_knowledge_flags(command)
    _add_search_flags(command, searches)
    _add_effect_flags(command)
    add = command.add_argument
    add("--out", **FOLDER, required=True, help="folder for the result, its tables and its picture")
    add("--tetrad", **FILE, help="also write the graph in Tetrad's form")


def _add_compare_flags(command: ArgumentParser) -> None:
    _add_data_flags(command, FORMATS)
    _add_knowledge_flags(command)
    _add_search_flags(command, searches=True)
    methods = ", ".join(["mdss", *sorted(plugins.installed("baselines"))])
    add = command.add_argument
    add("--truth", **GRAPH)
    add("--methods", nargs="+", metavar="NAME", help=f"of {methods} (default: all)")
    add("--timeout", type=float, default=60.0, help="seconds per baseline (default: 60)")
    add("--out", **FOLDER, help="folder for comparison.csv")


def _add_summarise_flags(command: ArgumentParser) -> None:
    _add_data_flags(command, FORMATS, keeps_rows=False)
    command.add_argument("--out", **FILE, required=True, help="for the summary, as JSON")
    command.set_defaults(missing="raise")  # a file that lacks a column is an error


def _add_explain_flags(command: ArgumentParser) -> None:
    add = command.add_argument
    add("result", **FILE, help="a saved result")
    add("--data", nargs="+", **FILE, help="the files from which the result was made; effects need them")
    add("--outcome", metavar="COLUMN", help="the variable whose mean differs")
    add("--domain", metavar="DOMAIN", help="a site, an experiment or a period")
    add(
        "--reference",
        metavar="DOMAIN",
        help="the baseline for --domain (default: discover's, the period before, or the other of two)",
    )
    add("--out", **FOLDER, help="folder for the tables and the pictures (default: FILE's)")
    _add_effect_flags(command)


def _add_data_flags(command: ArgumentParser, formats: str, keeps_rows: bool = True) -> None:
    """Without `keeps_rows`, the flags that need rows are hidden. They are parsed, so as to be refused."""
    command.add_argument("files", nargs="*", **FILE, help=formats)
    data = command.add_argument_group("data")
    add = data.add_mutually_exclusive_group().add_argument
    add(
        "--domain",
        **LISTS,
        metavar="COLUMN",
        help="the domain labels, or several columns to combine; without it each file is a domain",
    )
    add("--window", type=int, metavar="ROWS", help="cut each file into domains of this length")

    add = data.add_argument
    for option, text in ROW_OPTIONS.items():
        add(flag_of(option), metavar="COLUMN", help=text if keeps_rows else SUPPRESS)
    add("--columns", nargs="+", action="extend", metavar="COLUMN", help="use only these")
    add("--exclude", **COLUMNS, help="leave these out")
    add("--log", nargs="*", action="extend", metavar="COLUMN", help="take logs of these columns, or of all")
    for kind in FLAGGED_KINDS:
        add(f"--{kind}", **COLUMNS, help=f"take these columns as {kind}")
    add(
        "--order",
        **LISTS,
        metavar=("COLUMN", "LEVEL"),
        help="an ordinal column, then its levels from the lowest",
    )

    add = command.add_argument_group("how the files were saved").add_argument
    add("--na-values", nargs="+", action="extend", default=[], metavar="MARK", help="marks of a missing cell")
    add("--sep", metavar="MARK", help="between columns: a character, 'tab' or 'space'")
    add("--header", action=BooleanOptionalAction, help="whether there are column names")
    add("--encoding", default="utf-8", help="of text files (default: utf-8)")
    add("--decimal", choices=(".", ","), metavar="MARK", help="'.' or ',', where the file leaves it open")
    dates = "of the --time column, such as %%d/%%m/%%Y"
    add("--date-format", metavar="FORMAT", help=dates if keeps_rows else SUPPRESS)
    add("--skip-rows", type=int, default=0, metavar="N", help="lines above the header")


def _add_knowledge_flags(command: ArgumentParser) -> None:
    add = command.add_argument_group("knowledge (repeat a flag for more)").add_argument
    add("--knowledge", **FILE, help="tiers and edges in Tetrad's form")
    add("--require", **PAIRS, metavar=("CAUSE", "EFFECT"), help="an edge that must be there")
    add("--forbid", **PAIRS, metavar=("CAUSE", "EFFECT"), help="an edge that must not")
    add("--tier", **LISTS, metavar="COLUMN", help="one tier; earliest first")
    add("--root", **COLUMNS, help="variables that no other variable causes")
    add("--target", **PAIRS, metavar=("DOMAIN", "COLUMN"), help="what an experiment acted on")


def _add_search_flags(command: ArgumentParser, searches: bool) -> None:
    group = command.add_argument_group("search")

    def add(option: str, text: str, **settings: Any) -> None:
        default = getattr(Options, option)
        if default is not None:
            text += f" (default: {default})"
        group.add_argument(flag_of(option), default=default, help=text, **settings)

    add("model", "the form in which a cause acts on its effect", type=str.lower, choices=MODELS)
    if searches:
        add(
            "search",
            "the algorithm that looks for the graph",
            type=str.lower,
            choices=sorted(plugins.installed("searchers")),
        )
    add("direction", "the score that directs the edges", type=str.lower, choices=DIRECTIONS)
    add("missing", "what to do with incomplete rows", type=str.lower, choices=MISSING_RULES)
    add("penalty", "higher gives a sparser graph", type=float)
    add("min_strength", "drop edges with a lower partial correlation", type=float)
    add("max_parents", "the most direct causes of one variable", type=int)
    add("lambda3", "the penalty on dependent changes, for --direction covariance or hsic", type=float)
    add("time_order", "whether each domain's rows are a time series", action=BooleanOptionalAction)
    add("hidden", "also look for causes that were not measured", action=BooleanOptionalAction)
    add("lags", "list the causes up to this many steps back", type=int, metavar="N")
    add("bootstrap", "resamples, to count how often each finding returns", type=int, metavar="N")
    add("reference", "the domain with which the others are compared", metavar="DOMAIN")
    add("n_jobs", "parallel workers; -1 for all cores", type=int)
    add("seed", "for restarts, folds and resamples", type=int)
    add("progress", "show a progress bar", action=BooleanOptionalAction)


def _add_effect_flags(command: ArgumentParser) -> None:
    add = command.add_argument_group("effects (the other flags apply to every --effect)").add_argument
    add(
        "--effect",
        **LISTS,
        metavar="WORD",
        help="CAUSE OUTCOME [FROM TO]: an effect to list. Repeat the flag for more",
    )
    add("--through", **COLUMNS, help="only the part that passes through these")
    add("--holding", **COLUMNS, help="the direct effect, with these kept as they are")
    add("--instrument", **COLUMNS, help="what moves the cause, and reaches the outcome only through it")
    add("--by", nargs="?", const="", metavar="COLUMN", help="also in each subgroup, or in each domain")
    add("--lag", type=int, default=0, metavar="N", help="the effect so many steps later")
    add("--level", help="give the effect on the probability of this level of the outcome")
