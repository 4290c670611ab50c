"""What a user is told about the hidden causes that were found."""

from ..errors import listed
from ..scores.mechanism import Change


def notes_on_factors(changes: dict[str, Change]) -> list[str]:
    if not changes:
        return []
    return [
        f"An unmeasured cause of several columns, here named {listed(changes)}, seems to differ between "
        "domains. It is only inferred from the columns' correlations. Columns that differ only through this "
        "cause are not reported as changing. The result's table `factors` lists the columns that it acts on."
    ]
