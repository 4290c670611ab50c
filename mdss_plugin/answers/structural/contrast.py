"""The fitted model's own effect: the difference between two arms of one simulation."""

from dataclasses import dataclass, replace

import numpy as np

from ...constants import LEVEL_NUDGE, NUDGE, ROWS_PER_DRAW, SIMULATED_ROWS
from .equation import Equation, Values, orthogonal_normals
from .mechanism import FittedMechanism
from .model import StructuralModel
from .simulation import Sampler


@dataclass(frozen=True)
class Intervention:
    cause: int
    outcome: int
    values: tuple[float, float] | None  # standardised. None asks for the slope, in log odds for levels
    domain: int | None = None
    lag: int = 0

    @property
    def arms(self) -> int:
        """The number of simulated scenarios: the cause low, the cause high and, with a lag, left alone."""
        return 3 if self.lag else 2

    def path(self, model: StructuralModel) -> list[FittedMechanism]:
        """The equations on the directed paths from the cause to the outcome, the outcome's included."""
        return model.between(self.cause, self.outcome, self.lag > 0)

    def observational_sampler(self, model: StructuralModel, *others: int) -> Sampler:
        """A sampler of the cause, the outcome and these `others`, with no intervention."""
        needed = model.behind([self.cause, self.outcome, *others], self.lag > 0)
        return Sampler.of(model, needed, self.domain, SIMULATED_ROWS, own=self.domain is not None)

    def step(self, model: StructuralModel, natural: np.ndarray) -> tuple[np.ndarray, np.ndarray, float]:
        """The cause's low and high standardised settings, shaped like its `natural` values, and a divisor.

        If `self.values` gives the two settings, the divisor of the effect is 1. If it is None, all three are
        those of the cause's finite difference for a slope, `one_step`. That is asked for a half-width of
        `LEVEL_NUDGE` sds if a discrete or count variable mediates the effect, and otherwise of `NUDGE`.
        """
        if self.values:
            return np.full_like(natural, self.values[0]), np.full_like(natural, self.values[1]), 1.0
        # With a lag, the outcome's earlier values mediate too.
        mediators = [each for each in self.path(model) if each.child != self.outcome or self.lag]
        is_stepped = any(each.variable.moves_in_steps for each in mediators)
        return model.variables[self.cause].one_step(natural, LEVEL_NUDGE if is_stepped else NUDGE)

    def reading(self, outcome: Equation, values: Values) -> np.ndarray:
        """(draws, arms, rows): the outcome's mean or, if discrete and no values are set, log(p_1 / p_0)."""
        if self.values or not outcome.mechanism.variable.column.is_discrete:
            return outcome.mean(values)
        logits = outcome.predictor(values)
        return logits[1] - logits[0]


def undetermined(path: list[FittedMechanism], moved: set[str], domain: int | None) -> list[FittedMechanism]:
    """The equations in `path` where the data of `domain` do not identify a coefficient of a `moved` column.

    `moved` has the names of the columns that an intervention changes. Their lags and the products that
    involve them count too. `domain` None stands for the coefficients averaged over the domains.
    """
    found = []
    for mechanism in path:
        # A lagged copy has the `column` of the variable whose past it is.
        names = [mechanism.variables[term.variable].column.name for term in mechanism.terms]
        # (regressors,): whether each belongs to a moved parent.
        used = mechanism.involving(np.array([name in moved for name in names], bool))
        # `determined` is flattened from (regressors, outputs). Only a nominal child has several outputs.
        if not mechanism.weights(domain).determined[used.repeat(mechanism.variable.outputs)].all():
            found.append(mechanism)
    return found


def difference(model: StructuralModel, question: Intervention) -> tuple[float, float]:
    """The mean effect of `question.cause` on its outcome in simulated rows, and its variance.

    The variance has two parts. One is the mean squared change of the mean effect, when the coefficients on
    the paths from cause to outcome are drawn from their sampling distribution. The other is the variance of
    the effect between units, over the effective number of real rows. With no path both results are 0.
    """
    path = frozenset(mechanism.child for mechanism in question.path(model))
    if not path:
        return 0.0, 0.0
    simulation = replace(question.observational_sampler(model), steps=question.lag)
    # `affordable` limits the simulated rows, given the number of scenarios (`arms`).
    large = simulation.affordable(SIMULATED_ROWS, question.arms)
    # Effects are (coefficient draws, rows). With none `drawn`, the only draw is the estimates.
    once = _unit_effects(large, question)[0]
    # The `redrawn` variables get fresh noise, so the two runs share only how the effect varies between units.
    again = _unit_effects(replace(large, redrawn=path), question)[0]
    between_units = max(np.cov(once, again)[0, 1], 0)

    small = simulation.affordable(ROWS_PER_DRAW, question.arms, drawn=True)
    # (draws,): on the same rows, the mean effect under each draw less that at the estimates.
    errors = _unit_effects(small, question, drawn=path).mean(axis=1) - _unit_effects(small, question).mean()
    variance = (errors**2).mean() + between_units / model.rows_in(question.domain)
    return float((once + again).mean() / 2), float(variance)


def _unit_effects(
    simulation: Sampler, question: Intervention, drawn: frozenset[int] = frozenset()
) -> np.ndarray:
    """(draws, rows): each simulated row's outcome with the cause high less that with it low, per unit step.

    `question.step` gives the cause's two settings and the step's length. The cause is set at the first time
    step only, and then follows the untouched series. The outcome is measured by `question.reading`. The
    coefficients of the variables `drawn` come from their sampling distribution. With none, there is one draw:
    the estimates.
    """
    distance = 1.0

    def setting(natural: np.ndarray, step: int) -> np.ndarray:
        # `natural` is the cause without intervention: (draws, scenarios, rows). The `question.arms` scenarios
        # are 0: cause low, 1: cause high and, only with a lag, 2: untouched, which is the last.
        nonlocal distance
        if step:
            return natural[:, -1:]
        before, after, distance = question.step(simulation.model, natural)
        return np.hstack([before, after, natural][: question.arms])

    by_child, outcome = _with_drawn_coefficients(simulation, question.outcome, drawn)
    intervened = replace(simulation, equations=by_child, do={question.cause: setting})
    # (draws, scenarios, rows)
    readings = intervened.read(question.reading, outcome, question.arms)
    return (readings[:, 1] - readings[:, 0]) / distance


def _with_drawn_coefficients(
    simulation: Sampler, outcome: int, drawn: frozenset[int]
) -> tuple[dict[int, Equation], Equation]:
    """The equations by child, with sampled coefficients for those `drawn`, and that of the `outcome`'s mean.

    The last has sampled coefficients too, unless `drawn` is empty.
    """
    by_child = dict(simulation.equations)
    for_mean = by_child[outcome].for_mean()
    if not drawn:
        return by_child, for_mean
    # Reversed so that the outcome, if last, has its two equations start on the same normals and err together.
    normals = orthogonal_normals()
    for child in reversed(by_child):
        if child in drawn:
            by_child[child] = by_child[child].with_drawn_weights(normals)
    return by_child, for_mean.with_drawn_weights(orthogonal_normals())
