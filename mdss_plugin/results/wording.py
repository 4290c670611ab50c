"""Names and numbers as they are printed."""

import math


def printable(name: str) -> str:
    """Spell out line breaks and other control characters."""
    return "".join(char if char.isprintable() else repr(char)[1:-1] for char in name)


def counted(number: int, noun: str) -> str:
    return f"{number:,} {noun}{'' if number == 1 else 's'}"


def interval(estimate: float, lower: float, upper: float) -> str:
    """Such as "+0.52 (0.41 to 0.63)", with the digits that the interval's width supports."""
    if not math.isfinite(estimate + lower + upper):
        return "unknown"
    if upper == lower:
        return f"{estimate:.3g}"
    decimals = 1 - math.floor(math.log10((upper - lower) / 3))
    style = f",.{max(decimals, 0)}f" if -6 < decimals < 7 else ".3g"
    return f"{estimate:+{style}} ({lower:{style}} to {upper:{style}})"


def aligned(rows: list[list[str]]) -> list[str]:
    widths = [max(map(len, column)) for column in zip(*rows, strict=True)]
    return ["  " + "  ".join(map(str.ljust, row, widths)).rstrip() for row in rows]
