"""The questions that ``discover``, ``fit`` and ``explain`` put to a result, and their answers as files."""

from argparse import Namespace

import pandas as pd

from ..answers.effect import Effect
from ..answers.subgroups import Subgroups
from ..answers.suspects import Suspects
from ..plots.style import png
from ..plots.suspects import draw_suspects
from ..results.exports import as_csv
from ..results.result import Result
from .arguments import EFFECT_OPTIONS

FILES = ("effects.csv", "subgroups.csv", "subgroups.png", "suspects.csv", "suspects.png")
EFFECT_COLUMNS = ["cause", "outcome", "contrast", "unit", "estimate", "lower", "upper", "p_value"]
NO_RATIO = (float("nan"),) * 3
DPI = 150
ON_LOGS = "The values are logs in column"  # how the note on --log starts, in saved results too


def columns_named(args: Namespace) -> list[str]:
    """The columns that ``--effect`` and its flags name."""
    names = [name for words in args.effect for name in words[:2]]
    names += args.through + args.holding + args.instrument
    if args.by and [args.by] != args.domain:
        names.append(args.by)
    return names


def effects_asked(result: Result, args: Namespace) -> list[Effect | Subgroups]:
    """Each ``--effect``, followed by its subgroups with ``--by``. A bare ``--by`` means by domain."""
    options = {name: getattr(args, name) for name in EFFECT_OPTIONS}
    answers: list[Effect | Subgroups] = []
    for cause, outcome, *values in args.effect:
        effect = result.effect(cause, outcome, values=values or None, **options)
        answers.append(effect)
        if args.by is not None:
            answers.append(effect.by(args.by or None))
    return answers


def effect_files(answers: list[Effect | Subgroups]) -> dict[str, bytes]:
    """The CSV tables of effects and of subgroups, and a picture of the first subgroups, by file name."""
    files = {}
    effects = [each for each in answers if isinstance(each, Effect)]
    if effects:
        table = pd.DataFrame(effects)[EFFECT_COLUMNS]
        table[["ratio", "ratio_lower", "ratio_upper"]] = [each.ratio or NO_RATIO for each in effects]
        table["question"] = [each.title for each in effects]
        table["rows"] = [each.population or "all" for each in effects]
        files["effects.csv"] = as_csv(table).encode()
    splits = [each for each in answers if isinstance(each, Subgroups)]
    if splits:
        parts = [each.assign(question=each.attrs["title"], p_value=each.attrs["p_value"]) for each in splits]
        files["subgroups.csv"] = as_csv(pd.concat(parts)).encode()
        files["subgroups.png"] = png(splits[0].plot(), dpi=DPI)
    return files


def suspects_files(table: Suspects) -> dict[str, bytes]:
    return {"suspects.csv": as_csv(table).encode(), "suspects.png": png(draw_suspects(table), dpi=DPI)}
