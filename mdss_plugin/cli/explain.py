"""``mdss explain``: questions to a saved result."""

from argparse import Namespace
from pathlib import Path

from ..errors import InputError
from ..plots.style import png
from ..results.exports import as_csv
from ..results.reloading import KEYS, with_data
from ..results.result import Result
from ..results.wording import enumerated
from ..results.writing import write_whole
from . import questions
from .arguments import parse
from .files import refuse_overwriting
from .loading import load_saved, load_source


def run(args: Namespace) -> str:
    """Write the answers' tables and pictures. Returns the text to print."""
    result = load_saved(args.result)
    if not isinstance(result, Result):
        raise InputError(f"{args.result} is a summary of data, not a result. Run mdss discover on it first.")
    if args.data:
        result = _with_rows(result, args.data)
    effects = questions.effects_asked(result, args)
    printed = [str(effect) for effect in effects]
    files = questions.effect_files(effects)
    if args.domain:
        try:
            suspects = result.suspects(args.domain, args.reference)
        except InputError as error:
            if not args.outcome:
                raise
            printed.append(f"Note: {error}")
        else:
            printed.append(str(suspects))
            files |= questions.suspects_files(suspects)
    if args.outcome:
        table = result.attribute(args.outcome, args.domain, args.reference)
        printed.append(str(table))
        files["attribution.csv"] = as_csv(table).encode()
        files["attribution.png"] = png(result.plot_attribution(table), dpi=questions.DPI)
    printed += [f"Note: {note}" for note in result.notes if note.startswith(questions.ON_LOGS)]
    folder = args.out or args.result.parent
    refuse_overwriting(args.data or [], [folder / name for name in files])
    folder.mkdir(parents=True, exist_ok=True)
    for name, content in files.items():
        write_whole(folder / name, content)
    return "\n\n".join([*printed, f"Wrote {enumerated(list(files))} in {folder}"])


def _with_rows(result: Result, paths: list[Path]) -> Result:
    """`result` with the rows of these files, read with the flags that it saved.

    A result that was made in Python has no flags. Its domains are then a column, or else the files.
    """
    flags = result.source.get("flags")
    key_names = {option: result.options[option] for option in KEYS if result.options.get(option)}
    args = parse(["discover", ".", "--out", "."])  # for the defaults
    for name, value in (flags or {**key_names, "keys": list(key_names.values())}).items():
        setattr(args, name, value)
    args.files = paths
    source = load_source(args)
    data = source.data
    for option, cells in source.row_options.items():
        data = data.assign(**{key_names[option]: cells})
    return with_data(result, data, source.labels if flags or len(paths) > 1 else None)
