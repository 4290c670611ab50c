"""Names and numbers as they are printed."""

import math
from collections.abc import Sequence

from ..errors import MOST_NAMES_LISTED


def printable(name: str) -> str:
    """Spell out line breaks and other control characters."""
    return "".join(char if char.isprintable() else repr(char)[1:-1] for char in name)


def counted(number: int, noun: str) -> str:
    return f"{number:,} {noun}{'' if number == 1 else 's'}"


def enumerated(names: Sequence[str]) -> str:
    """Such as "a, b and c", cutting a long list short."""
    if len(names) > MOST_NAMES_LISTED:
        kept = names[: MOST_NAMES_LISTED - 1]
        names = [*kept, f"{len(names) - len(kept)} more"]
    if len(names) < 2:
        return "".join(names)
    return f"{', '.join(names[:-1])} and {names[-1]}"


def figures(estimate: float, lower: float, upper: float) -> tuple[str, str, str]:
    """The three numbers as text, with a sign on the estimate.

    They are rounded at the second significant digit of a third of the interval's width, which is near the
    standard error. Where that is not finite, or needs many zeros, they get three significant digits.
    """
    if upper == lower:
        text = f"{estimate:.3g}"
        return text, text, text
    style = ".3g"
    if math.isfinite(upper - lower):
        decimals = 1 - math.floor(math.log10((upper - lower) / 3))
        if -6 < decimals < 7:
            style = f",.{max(decimals, 0)}f"
    return _formatted(estimate, f"+{style}"), _formatted(lower, style), _formatted(upper, style)


def _formatted(number: float, style: str) -> str:
    """A number that rounds to zero gets no sign."""
    text = format(number, style)
    is_zero = not text.strip("+-0.")
    return text.lstrip("+-") if is_zero else text


def interval(estimate: float, lower: float, upper: float) -> str:
    """An estimate and its interval as text, such as "+0.52 (0.41 to 0.63)", or "unknown" for NaN."""
    if math.isnan(upper - lower + estimate):
        return "unknown"
    texts = figures(estimate, lower, upper)
    return texts[0] if upper == lower else "{} ({} to {})".format(*texts)


def p_value_in_words(p_value: float) -> str:
    return "p < 0.001" if p_value < 0.001 else f"p = {p_value:.2g}"


def aligned(rows: list[list[str]]) -> list[str]:
    """Rows of cells as indented lines, with each column padded to one width."""
    widths = [max(map(len, column)) for column in zip(*rows, strict=True)]
    return ["  " + "  ".join(map(str.ljust, row, widths)).rstrip() for row in rows]
