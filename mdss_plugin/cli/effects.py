"""The flags that ask for effects, and the files that answer them."""

from argparse import ArgumentParser, Namespace

import pandas as pd

from ..answers.effect import Effect
from ..answers.subgroups import Subgroups
from ..errors import InputError
from ..results.exports import as_csv
from ..results.result import Result

FILES = ("effects.csv", "subgroups.csv", "subgroups.png")
COLUMNS = ["cause", "outcome", "contrast", "unit", "estimate", "lower", "upper", "p_value"]
DOMAINS = ""  # what --by without a column stands for


def add_flags(command: ArgumentParser) -> None:
    group = command.add_argument_group("effects (the other flags apply to every --effect)")
    group.add_argument(
        "--effect",
        nargs="+",
        action="append",
        default=[],
        metavar="WORD",
        help="CAUSE OUTCOME [FROM TO]: an effect to list. Repeat the flag for more",
    )
    for flag, text in {
        "--through": "only the part that passes through these",
        "--holding": "the direct effect, with these kept as they are",
        "--instrument": "what moves the cause, and reaches the outcome only through it",
    }.items():
        group.add_argument(flag, nargs="+", action="extend", default=[], metavar="COLUMN", help=text)
    group.add_argument(
        "--by", nargs="?", const=DOMAINS, metavar="COLUMN", help="also in each subgroup, or in each domain"
    )
    group.add_argument("--lag", type=int, default=0, metavar="N", help="the effect so many steps later")
    group.add_argument("--level", help="of the outcome, on whose probability the effect is")


def check_flags(args: Namespace) -> None:
    if odd := [words for words in args.effect if len(words) not in (2, 4)]:
        raise InputError(f"--effect takes CAUSE OUTCOME, or those and two values, not {' '.join(odd[0])!r}.")
    for flag in "through", "holding", "instrument", "by", "lag", "level":
        if getattr(args, flag) not in (None, [], 0) and not args.effect:
            raise InputError(f"--{flag} needs --effect CAUSE OUTCOME.")


def columns_named(args: Namespace) -> list[str]:
    ends = [name for words in args.effect for name in words[:2]]
    subgroups = [args.by] if args.by and [args.by] != args.domain else []
    return [*ends, *args.through, *args.holding, *args.instrument, *subgroups]


def answers(result: Result, args: Namespace) -> list[Effect | Subgroups]:
    asked = {flag: getattr(args, flag) for flag in ("through", "holding", "instrument", "lag", "level")}
    found: list[Effect | Subgroups] = []
    for cause, outcome, *values in args.effect:
        effect = result.effect(cause, outcome, values=values or None, **asked)
        found += [effect] if args.by is None else [effect, effect.by(args.by or None)]
    return found


def files(found: list[Effect | Subgroups]) -> dict[str, bytes]:
    """By name. The picture is of the first effect; the report has the others."""
    from ..plots.style import png

    contents = {}
    effects = [each for each in found if isinstance(each, Effect)]
    if effects:
        table = pd.DataFrame(effects)[COLUMNS]
        table[["ratio", "ratio_lower", "ratio_upper"]] = [
            each.ratio or [float("nan")] * 3 for each in effects
        ]
        table["question"] = [each.title for each in effects]
        table["rows"] = [each.population or "all" for each in effects]
        contents["effects.csv"] = as_csv(table).encode()
    splits = [each for each in found if isinstance(each, Subgroups)]
    if splits:
        parts = [each.assign(question=each.attrs["title"], p_value=each.attrs["p_value"]) for each in splits]
        contents["subgroups.csv"] = as_csv(pd.concat(parts)).encode()
        contents["subgroups.png"] = png(splits[0].plot(), dpi=150)
    return contents
