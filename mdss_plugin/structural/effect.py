"""The total effect of one variable on another, by simulating the model twice with the same random numbers."""

from dataclasses import dataclass, replace
from typing import NamedTuple

import numpy as np
from scipy.stats import ortho_group

from ..constants import COEFFICIENT_DRAWS, INTERVAL_Z, LEVEL_NUDGE, NUDGE, ROWS_PER_DRAW
from .families import UNDETERMINED
from .mechanism import FittedMechanism
from .model import Population, StructuralModel
from .pooling import margin


class Interval(NamedTuple):
    estimate: float
    margin: float


@dataclass(frozen=True)
class Question:
    cause: int
    outcome: int
    values: tuple[float, float] | None  # standardised. None asks for the slope, in log odds for levels

    def step(self, model: StructuralModel, population: Population) -> tuple[np.ndarray, np.ndarray, float]:
        """The cause in each row before and after, and what to divide the difference by."""
        natural = population.values[self.cause]
        if self.values:
            return np.full_like(natural, self.values[0]), np.full_like(natural, self.values[1]), 1.0
        stepped = any(
            each.variable.column.is_discrete for each in model.between(self.cause, self.outcome)[:-1]
        )
        return model.variables[self.cause].one_step(natural, LEVEL_NUDGE if stepped else NUDGE)


def undetermined(model: StructuralModel, question: Question, domain: int | None) -> list[FittedMechanism]:
    """The mechanisms on the paths that have a weight, of the cause or its effects, that no rows fix."""
    path = model.between(question.cause, question.outcome)
    moved = {question.cause, *(mechanism.child for mechanism in path)}
    found = []
    for mechanism in path:
        used = np.array([term.variable in moved for term in mechanism.terms])[mechanism.owners]
        if (
            mechanism.weights(domain).covariance.diagonal()[used.repeat(mechanism.outputs)]
            > UNDETERMINED**0.5
        ).any():
            found.append(mechanism)
    return found


def total_effect(model: StructuralModel, question: Question, population: Population) -> Interval:
    """The interval comes from draws of the weights, and from the rows' being a sample."""
    if not (path := model.between(question.cause, question.outcome)):
        return Interval(0.0, 0.0)
    path[-1] = path[-1].for_mean or path[-1]
    estimates = [mechanism.weights(population.domain) for mechanism in path]
    exact = [np.zeros_like(each.values) for each in estimates]
    # What two runs with other noise in the mediators share is how the effect varies with the rows' traits.
    rolled = {each.child: np.roll(population.chances[each.child], 1) for each in path}
    differences, again = (
        _Contrast(model, question, each, path)(exact)
        for each in (population, replace(population, chances=rolled))
    )
    rows = model.rows.sum() if population.domain is None else model.rows[population.domain]
    sampling = max(np.cov(differences, again)[0, 1], 0) / rows

    # Each mechanism's draws have exactly its covariance, so one weight gets exactly its own interval.
    rng, errors = np.random.default_rng(0), []
    count = max(COEFFICIENT_DRAWS, *(len(each.values) for each in estimates))
    for _, covariance, freedom in estimates:
        known = covariance.diagonal() < UNDETERMINED**0.5
        variances, axes = np.linalg.eigh(covariance * np.outer(known, known))
        normal = ortho_group.rvs(count, random_state=rng)[:, : len(axes)] * count**0.5
        errors.append(normal * np.sqrt(np.maximum(variances, 0)) @ axes.T * margin(1.0, freedom) / INTERVAL_Z)
    contrast = _Contrast(model, question, population.head(ROWS_PER_DRAW), path)
    middle = contrast(exact).mean()
    drawn = np.array([contrast(list(some)).mean() for some in zip(*errors, strict=True)])
    return Interval(
        float((differences + again).mean() / 2),
        float(INTERVAL_Z * np.sqrt(((drawn - middle) ** 2).mean() + sampling)),
    )


class _Contrast:
    """Called with an error in each mechanism's weights, it gives the effect in each row."""

    def __init__(
        self, model: StructuralModel, question: Question, population: Population, path: list[FittedMechanism]
    ) -> None:
        self._question, self._population, self._path = question, population, path
        *self._arms, self._distance = question.step(model, population)
        self._weights = [mechanism.weights(population.domain).values for mechanism in path]
        self._features = [
            mechanism.features(population.values, len(population.domains)) for mechanism in path
        ]

    def __call__(self, errors: list[np.ndarray]) -> np.ndarray:
        before, after = (self._outcome(arm, errors) for arm in self._arms)
        return (after - before) / self._distance

    def _outcome(self, arm: np.ndarray, errors: list[np.ndarray]) -> np.ndarray:
        population, moved = self._population, {self._question.cause: arm}
        for mechanism, weights, natural, error in zip(
            self._path, self._weights, self._features, errors, strict=True
        ):
            features = natural.copy()
            for place, term in enumerate(mechanism.terms):
                if term.variable in moved:
                    variable = mechanism.variables[term.variable]
                    features[mechanism.owners == place] = variable.features(moved[term.variable], term.curved)
            # An error in a weight turns the line about the mean, which the rows fix.
            signal = mechanism.signal(features, weights + error) - mechanism.signal(
                natural.mean(axis=1)[:, None], error
            )
            if mechanism.child != self._question.outcome:
                moved[mechanism.child] = population.drawn(mechanism, signal)
        return mechanism.predict(
            signal, population.domains, population.domain is not None, not self._question.values
        )[0]
