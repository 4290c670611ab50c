"""Knowledge of lagged causes, which names them as in "mood:1"."""

from typing import Any

Rule = tuple[int, int, int]  # the user's position of the cause, its lag, and that of the effect


def lag_of(name: str, names: list[str]) -> tuple[int, int] | None:
    """The position and the lag that a name stands for. A column of that very name comes first."""
    source, _, lag = name.rpartition(":")
    if not lag.isdecimal() or not int(lag) or name in names or source not in names:
        return None
    return names.index(source), int(lag)


def lagged_rules(knowledge: Any, names: list[str]) -> list[set[Rule]]:
    """The required ones, and the forbidden ones. Only our own kind of knowledge has any."""
    return [
        {
            (*found, names.index(effect))
            for cause, effect in getattr(knowledge, kind, ())
            if (found := lag_of(cause, names)) and effect in names
        }
        for kind in ("required", "forbidden")
    ]
