"""Names and numbers as they are printed."""

import math
from collections.abc import Sequence

MOST_NAMES = 8


def printable(name: str) -> str:
    """Spell out line breaks and other control characters."""
    return "".join(char if char.isprintable() else repr(char)[1:-1] for char in name)


def counted(number: int, noun: str) -> str:
    return f"{number:,} {noun}{'' if number == 1 else 's'}"


def enumerated(names: Sequence[str]) -> str:
    """Such as "a, b and c", cutting a long list short."""
    if len(names) > MOST_NAMES:
        names = [*names[: MOST_NAMES - 1], f"{len(names) - MOST_NAMES + 1} more"]
    return " and ".join(filter(None, [", ".join(names[:-1]), *names[-1:]]))


def figures(estimate: float, lower: float, upper: float) -> tuple[str, str, str]:
    """With the digits that the interval's width supports, and a sign on the estimate."""
    if upper == lower:
        return (f"{estimate:.3g}",) * 3
    style = ".3g"
    if math.isfinite(upper - lower):
        decimals = 1 - math.floor(math.log10((upper - lower) / 3))
        style = f",.{max(decimals, 0)}f" if -6 < decimals < 7 else style
    texts = f"{estimate:+{style}}", f"{lower:{style}}", f"{upper:{style}}"
    first, second, third = (text if text.strip("+-0.") else text.lstrip("+-") for text in texts)  # no -0
    return first, second, third


def interval(estimate: float, lower: float, upper: float) -> str:
    """Such as "+0.52 (0.41 to 0.63)"."""
    if math.isnan(upper - lower + estimate):
        return "unknown"
    texts = figures(estimate, lower, upper)
    return texts[0] if upper == lower else "{} ({} to {})".format(*texts)


def p_value_in_words(p_value: float) -> str:
    return "p < 0.001" if p_value < 0.001 else f"p = {p_value:.2g}"


def aligned(rows: list[list[str]]) -> list[str]:
    widths = [max(map(len, column)) for column in zip(*rows, strict=True)]
    return ["  " + "  ".join(map(str.ljust, row, widths)).rstrip() for row in rows]
