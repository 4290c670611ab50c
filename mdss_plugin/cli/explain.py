"""``mdss explain``: questions to a saved result."""

from argparse import ArgumentParser, Namespace
from pathlib import Path

from ..answers.suspects import Suspects
from ..errors import InputError
from ..results.exports import as_csv
from ..results.reloading import KEYS, with_data
from ..results.result import Result, load
from ..results.wording import enumerated
from ..results.writing import write_whole
from . import effects
from .loading import load_source

PURPOSE = "ask a saved result what broke in a domain, why an outcome differs there, or for an effect"

ON_LOGS = "The values are logs in column"


def add_flags(command: ArgumentParser) -> None:
    command.add_argument("result", type=Path, metavar="FILE", help="a saved result")
    command.add_argument(
        "--data",
        nargs="+",
        type=Path,
        metavar="FILE",
        help="its rows, which effects and some other answers need",
    )
    command.add_argument("--outcome", metavar="COLUMN", help="the variable whose mean differs")
    command.add_argument("--domain", metavar="DOMAIN", help="a site, an experiment or a period")
    command.add_argument(
        "--reference",
        metavar="DOMAIN",
        help="with which it is compared (default: the search's, the period before, or the other of two)",
    )
    command.add_argument(
        "--out", type=Path, metavar="DIR", help="folder for the tables and the pictures (default: FILE's)"
    )
    effects.add_flags(command)


def run(args: Namespace, defaults: Namespace) -> str:
    """`defaults` are the flags of ``mdss discover``."""
    from ..plots.style import png

    if not args.domain and (args.outcome or not args.effect):
        raise InputError("explain needs --domain, or --effect. See 'mdss explain --help'.")
    try:
        result = load(args.result)
    except OSError as error:
        raise InputError(f"{args.result} cannot be read: {error.strerror}.") from error
    if not isinstance(result, Result):
        raise InputError(f"{args.result} is a summary, and no result. Run discover on it first.")
    if args.data:
        result = _with_rows(result, args.data, defaults)
    answers = effects.answers(result, args)
    printed, files = list(map(str, answers)), effects.files(answers)
    if args.domain:
        try:
            suspects = result.suspects(args.domain, args.reference)
        except InputError as error:
            if not args.outcome:
                raise
            printed.append(f"Note: {error}")
        else:
            printed.append(str(suspects))
            files |= suspects_files(suspects)
    if args.outcome:
        table = result.attribute(args.outcome, args.domain, args.reference)
        printed.append(str(table))
        files["attribution.csv"] = as_csv(table).encode()
        files["attribution.png"] = png(result.plot_attribution(table), dpi=150)
    printed += [f"Note: {note}" for note in result.notes if note.startswith(ON_LOGS)]
    folder = args.out or args.result.parent
    folder.mkdir(parents=True, exist_ok=True)
    for name, content in files.items():
        write_whole(folder / name, content)
    return "\n\n".join([*printed, f"Wrote {enumerated(list(files))} in {folder}"])


def suspects_files(table: Suspects) -> dict[str, bytes]:
    from ..plots.style import png
    from ..plots.suspects import draw_suspects

    return {"suspects.csv": as_csv(table).encode(), "suspects.png": png(draw_suspects(table), dpi=150)}


def _with_rows(result: Result, paths: list[Path], defaults: Namespace) -> Result:
    """The files are read as the command read them. For a result of Python's, a column has the domains."""
    flags = result.source.get("flags")
    keys = {key: result.options[key] for key in KEYS if result.options.get(key)}
    reading = {**vars(defaults), **(flags or {**keys, "keys": list(keys.values())}), "files": paths}
    data, labels, _, columns = load_source(Namespace(**reading))
    if columns:
        data = data.assign(**{keys[key]: cells for key, cells in columns.items()})
    return with_data(result, data, labels if flags or len(paths) > 1 else None)
