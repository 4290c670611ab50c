"""What a user is told about the hidden causes that were found."""

from ..errors import listed
from ..scores.mechanism import Change


def notes_on_factors(changes: dict[str, Change]) -> list[str]:
    if not changes:
        return []
    return [
        f"An unmeasured cause of several columns, called {listed(changes)}, differs between domains. A "
        "column that differs only through it is not listed as changing. The table `factors` names the "
        "columns that it acts on."
    ]
