"""A total effect in the user's terms: its interval, what it rests on, or why it cannot be had."""

import math
from dataclasses import dataclass
from typing import TYPE_CHECKING

from ..data.columns import DISCRETE_KINDS
from ..effects.admissible import Admissible
from ..effects.total import Traced, trace
from ..errors import InputError, listed, refuse_unknown
from .integrity import require_fits
from .wording import interval, printable

if TYPE_CHECKING:
    from .result import Result


@dataclass(frozen=True)
class Effect:
    """How far `outcome` moves when `cause` is raised by one unit, or by one level.

    Attributes
    ----------
    cause, outcome : str
    domain : str or None
    estimate : float
        Under `Result.dag`, in the data's units, or in log odds for a discrete outcome.
    lower, upper : float
        A 95% interval. Where open edges matter, it spans the intervals of all admissible graphs.
    range : (float, float)
        The least and the greatest estimate over those graphs.
    notes : tuple of str
    """

    cause: str
    outcome: str
    domain: str | None
    estimate: float
    lower: float
    upper: float
    range: tuple[float, float]
    notes: tuple[str, ...]

    def __repr__(self) -> str:
        where = "" if self.domain is None else f" in {self.domain}"
        title = printable(f"Total effect of {self.cause} on {self.outcome}{where}")
        figures = f"{title}: {interval(self.estimate, self.lower, self.upper)}"
        return "\n".join([figures, *(f"Note: {note}" for note in self.notes)])


def total_effect(result: "Result", cause: str, outcome: str, domain: str | None) -> Effect:
    refuse_unknown([cause, outcome], result.names, "effect")
    refuse_unknown([] if domain is None else [domain], list(result.domains), "effect", "domains")
    require_fits(result, "effect")
    _refuse_ends(result, cause, outcome)
    admissible = Admissible(result.names, result.pdag, result.equations)
    best = trace(admissible.best, cause, outcome, domain)
    rivals = [best, *(trace(graph, cause, outcome, domain) for graph in admissible.graphs(cause, outcome))]
    for rival in rivals:
        if math.isnan(rival.estimate):
            children = [e.child for e in rival.passed if math.isnan(e.slopes(domain).values.sum())]
            raise InputError(
                f"The rows{'' if domain is None else f' of domain {domain!r}'} do not determine the weights "
                f"into {listed(children)}: they are too few, a cause is constant, or levels are too many."
            )
    least, greatest = min(r.estimate for r in rivals), max(r.estimate for r in rivals)
    lower, upper = min(r.lower for r in rivals), max(r.upper for r in rivals)
    notes = _notes(result, best, outcome)
    if not math.isclose(least, greatest, rel_tol=1e-6):
        notes.insert(
            0,
            f"It depends on open edges. Over the admissible graphs it runs from {least:.3g} to "
            f"{greatest:.3g}, and the interval spans them all.",
        )
    return Effect(cause, outcome, domain, best.estimate, lower, upper, (least, greatest), tuple(notes))


def _refuse_ends(result: "Result", cause: str, outcome: str) -> None:
    if cause == outcome:
        raise InputError(f"effect needs two variables, but got {cause!r} twice.")
    kinds, fitted = _kinds(result), {equation.child for equation in result.equations}
    for name in cause, outcome:
        if name not in fitted:
            raise InputError(
                f"Column {name!r} does not vary within any domain, so its effects cannot be told from the "
                "domain's."
            )
        if kinds[name] == "nominal":
            raise InputError(
                f"Column {name!r} has levels without an order, so no one number is the effect. "
                "result.weights has its direct contrasts. For a total effect, merge its levels into two."
            )


def _notes(result: "Result", best: Traced, outcome: str) -> list[str]:
    kinds, notes = _kinds(result), []
    if not best.passed:
        notes.append("No directed path joins them in the best graph.")
    elif kinds[outcome] in DISCRETE_KINDS:
        levels = result.columns.set_index("variable").loc[outcome, "levels"]
        notes.append(f"It is in log odds of the next level of {outcome!r} ({printable(levels)}).")
    stepped = any(kinds[equation.child] in DISCRETE_KINDS for equation in best.passed[:-1])
    if stepped or sum(equation.bends for equation in best.passed) > 1:
        notes.append("It multiplies average slopes through curves or levels, so it is an approximation.")
    if any(each.lag for equation in result.equations for each in equation.inputs):
        notes.append("It is the effect within one time step, with the past held fixed.")
    return notes


def _kinds(result: "Result") -> dict[str, str]:
    return dict(zip(result.columns["variable"], result.columns["kind"], strict=True))
