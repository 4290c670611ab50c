"""The fitted model's own effect: the difference between two arms of one simulation."""

from dataclasses import dataclass, replace
from typing import NamedTuple

import numpy as np

from ...constants import INTERVAL_Z, LEVEL_NUDGE, NUDGE, ROWS_PER_DRAW, SIMULATED_ROWS
from .families import UNDETERMINED
from .mechanism import FittedMechanism
from .model import StructuralModel
from .parameters import Law, Values, orthogonal_normals
from .simulation import Sampler


class Interval(NamedTuple):
    estimate: float
    margin: float


@dataclass(frozen=True)
class Intervention:
    cause: int
    outcome: int
    values: tuple[float, float] | None  # standardised. None asks for the slope, in log odds for levels
    domain: int | None = None
    lag: int = 0

    def path(self, model: StructuralModel) -> list[FittedMechanism]:
        return model.between(self.cause, self.outcome, self.lag > 0)

    def simulation(self, model: StructuralModel, *others: int) -> Sampler:
        """Of the two ends and these `others`, as they are."""
        needed = model.behind([self.cause, self.outcome, *others], self.lag > 0)
        return Sampler.of(model, needed, self.domain, SIMULATED_ROWS, own=self.domain is not None)

    def step(self, model: StructuralModel, natural: np.ndarray) -> tuple[np.ndarray, np.ndarray, float]:
        """The cause in each row before and after, and what to divide the difference by."""
        if self.values:
            return np.full_like(natural, self.values[0]), np.full_like(natural, self.values[1]), 1.0
        mediators = [m for m in self.path(model) if m.child != self.outcome or self.lag]
        stepped = any(each.variable.moves_in_steps for each in mediators)
        return model.variables[self.cause].one_step(natural, LEVEL_NUDGE if stepped else NUDGE)

    def reading(self, law: Law, values: Values) -> np.ndarray:
        if self.values or not law.mechanism.variable.column.is_discrete:
            return law.mean(values)
        return np.diff(law.predictor(values)[:2], axis=0)[0]


def undetermined(path: list[FittedMechanism], moved: set[str], domain: int | None) -> list[FittedMechanism]:
    """The mechanisms that have a weight, of a `moved` variable or of its past, that no rows fix."""
    found = []
    for mechanism in path:
        used = np.array([mechanism.variables[t.variable].column.name in moved for t in mechanism.terms], bool)
        variances = mechanism.weights(domain).covariance.diagonal()
        if (variances[mechanism.involving(used).repeat(mechanism.outputs)] > UNDETERMINED**0.5).any():
            found.append(mechanism)
    return found


def difference(model: StructuralModel, question: Intervention) -> Interval:
    """The cause is set for one step, and then has the values that it would have had.

    The interval comes from draws of the weights, and from the rows' being a sample.
    """
    if not (path := {mechanism.child for mechanism in question.path(model)}):
        return Interval(0.0, 0.0)
    arms, distances = 3 if question.lag else 2, []

    def setting(natural: np.ndarray, step: int) -> np.ndarray:
        """The arms are before, after and, where there are later steps, the untouched series."""
        if step:
            return natural[:, -1:]
        before, after, distance = question.step(model, natural)
        distances.append(distance)
        return np.hstack([before, after, natural][:arms])

    def differences(simulation: Sampler, drawn: bool = False) -> np.ndarray:
        """(draws, rows)."""
        laws, outcome = dict(simulation.laws), simulation.laws[question.outcome].for_mean()
        if drawn:
            outcome, normals = outcome.with_drawn_weights(orthogonal_normals()), orthogonal_normals()
            laws |= {c: laws[c].with_drawn_weights(normals) for c in reversed(laws) if c in path}
        found = replace(simulation, laws=laws).read(question.reading, outcome, arms)
        return (found[:, 1] - found[:, 0]) / distances[-1]

    whole = replace(question.simulation(model), do={question.cause: setting}, steps=question.lag)
    whole, part = whole.affordable(SIMULATED_ROWS, arms), whole.affordable(ROWS_PER_DRAW, arms, drawn=True)
    # What two runs with other noise in the mediators share is how the effect varies with the rows' traits.
    once, again = differences(whole)[0], differences(replace(whole, rerolled=frozenset(path)))[0]
    rows = model.rows.sum() if question.domain is None else model.rows[question.domain]
    sampling = max(np.cov(once, again)[0, 1], 0) / rows
    errors = differences(part, drawn=True).mean(axis=1) - differences(part).mean()
    return Interval(
        float((once + again).mean() / 2), float(INTERVAL_Z * np.sqrt((errors**2).mean() + sampling))
    )
