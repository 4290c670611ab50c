"""The notes on what broke, and on where in a category it did."""

from ...data.rows import Rows
from ...errors import listed
from ..effects.inference import Estimate
from ..structural.model import StructuralModel
from .levels import carrying_level, most_moved_share, sample_of_pair


def note_on_unmeasured(names: list[str]) -> str:
    return (
        f"Column {listed(names)} was not measured in both domains, so it cannot be ranked as a suspect. If "
        "the fault lies in such a column, the columns that it affects will be blamed instead."
    )


def notes_on_levels(rows: Rows, model: StructuralModel, names: list[str], pair: tuple[int, int]) -> list[str]:
    """Notes on each nominal variable's most changed share, and on other changes that lie in one level."""
    sample = sample_of_pair(rows, model, pair)
    notes = []
    for name in names:
        if rows.columns[name].kind == "nominal":
            level, before, after = most_moved_share(sample, name)
            notes.append(f"In {name}, the share of {level} moved most: from {before:.1%} to {after:.1%}.")
            continue
        found = carrying_level(sample, model, name)
        if found is not None:
            notes.append(
                f"The change in {name} lies in {found.category} = {found.level}. Adjusted for its causes, "
                f"{name} changed by {_with_interval(found.inside)} in that category, and by "
                f"{_with_interval(found.outside)} in all other rows (95% intervals)."
            )
    return notes


def _with_interval(estimate: Estimate) -> str:
    lower, upper = estimate.bounds
    return f"{estimate.value:+.3g} ({lower:.3g} to {upper:.3g})"
