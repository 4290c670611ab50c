"""The notes on what broke, and on where in a category it did."""

from ...data.rows import Rows
from ...errors import listed
from ..effects.inference import Estimate
from ..structural.model import StructuralModel
from .levels import carrying_level, most_moved_share, sample_of_pair


def note_on_unmeasured(names: list[str]) -> str:
    return (
        f"Column {listed(names)} was not measured in both of the domains being compared, so it is left out "
        "of the ranking of columns that may have caused the difference between them. If the difference began "
        "in that column, the ranking will wrongly point to the columns that it affects. To check, measure it "
        "in both domains."
    )


def notes_on_levels(rows: Rows, model: StructuralModel, names: list[str], pair: tuple[int, int]) -> list[str]:
    """Notes on each nominal variable's most changed share, and on other changes that lie in one level."""
    sample = sample_of_pair(rows, model, pair)
    notes = []
    for name in names:
        if rows.columns[name].kind == "nominal":
            level, before, after = most_moved_share(sample, name)
            notes.append(
                f"Of the categories of column {name}, {level} changed most in frequency: from {before:.1%} "
                f"of rows in the reference domain to {after:.1%} in the domain compared with it. These are "
                "observed percentages, not adjusted for other columns or tested for significance."
            )
            continue
        found = carrying_level(sample, model, name)
        if found is not None:
            notes.append(
                f"Most of the change in column {name} between the two domains lies in {found.category} = "
                f"{found.level}, so look at those rows first. With its direct causes in the graph held "
                f"fixed, the mean of {name} changed by {_with_interval(found.inside)} in those rows, and by "
                f"{_with_interval(found.outside)} in all other rows. The brackets are 95% confidence "
                "intervals, which do not allow for this category having been picked as the clearest."
            )
    return notes


def _with_interval(estimate: Estimate) -> str:
    lower, upper = estimate.bounds
    return f"{estimate.value:+.3g} ({lower:.3g} to {upper:.3g})"
