"""Knowledge of lagged causes, which names them as in "mood:1"."""

from typing import Any, NamedTuple

Rule = tuple[int, int, int]  # the user's position of the cause, its lag, and the position of the effect


class LaggedRules(NamedTuple):
    required: set[Rule]
    forbidden: set[Rule]


def lag_of(name: str, names: list[str]) -> tuple[int, int] | None:
    """The position and the lag that a name such as "mood:1" stands for. None if a column has that name."""
    source, _, lag = name.rpartition(":")
    if not lag.isdecimal() or not int(lag) or name in names or source not in names:
        return None
    return names.index(source), int(lag)


def lagged_rules(knowledge: Any, names: list[str]) -> LaggedRules:
    """The rules on lagged causes. Only `Knowledge` has any; a host's kind of knowledge has none."""

    def rules(kind: str) -> set[Rule]:
        found = set()
        for cause, effect in getattr(knowledge, kind, ()):
            lagged = lag_of(cause, names)
            if lagged and effect in names:
                found.add((*lagged, names.index(effect)))
        return found

    return LaggedRules(rules("required"), rules("forbidden"))
