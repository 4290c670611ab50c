"""``mdss explain``: why an outcome differs between two domains of a saved result."""

from argparse import ArgumentParser, Namespace
from pathlib import Path

from ..errors import InputError
from ..results.exports import as_csv
from ..results.result import Result, load
from ..results.writing import write_whole

PURPOSE = "split the difference in an outcome between two domains among the mechanisms"


def add_flags(command: ArgumentParser) -> None:
    command.add_argument("result", type=Path, metavar="FILE", help="a saved result")
    command.add_argument("--outcome", required=True, metavar="COLUMN", help="the variable whose mean differs")
    command.add_argument(
        "--domain", required=True, metavar="DOMAIN", help="a site, an experiment or a period"
    )
    command.add_argument(
        "--reference",
        metavar="DOMAIN",
        help="with which it is compared (default: the search's, the period before, or the other of two)",
    )
    command.add_argument(
        "--out", type=Path, metavar="DIR", help="folder for the table and the picture (default: FILE's)"
    )


def run(args: Namespace) -> str:
    from ..results.plots.style import png

    try:
        result = load(args.result)
    except OSError as error:
        raise InputError(f"{args.result} cannot be read: {error.strerror}.") from error
    if not isinstance(result, Result):
        raise InputError(f"{args.result} is a summary, and no result. Run discover on it first.")
    table, folder = (
        result.attribute(args.outcome, args.domain, args.reference),
        args.out or args.result.parent,
    )
    folder.mkdir(parents=True, exist_ok=True)
    write_whole(folder / "attribution.csv", as_csv(table).encode())
    write_whole(folder / "attribution.png", png(result.plot_attribution(table), dpi=150))
    return f"{table}\n\nWrote attribution.csv and attribution.png in {folder}"
