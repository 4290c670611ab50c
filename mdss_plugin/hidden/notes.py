"""What a user is told about the hidden causes that were found."""

from ..errors import listed
from ..scores.mechanism import Change


def notes_on_factors(changes: dict[str, Change]) -> list[str]:
    if not changes:
        return []
    return [
        f"An unmeasured common cause of several columns, called {listed(changes)}, differs between domains. "
        "A column that differs between domains only because of this cause is not listed as changing. The "
        "result's table `factors` names the columns that the cause acts on."
    ]
