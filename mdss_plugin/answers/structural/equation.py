"""A mechanism with values for its parameters: as estimated, or drawn from their sampling distribution."""

from collections.abc import Iterator, Mapping
from itertools import islice, product
from typing import NamedTuple

import numpy as np
from scipy.stats import ortho_group

from ...constants import COEFFICIENT_DRAWS, INTERVAL_Z
from .mechanism import FittedMechanism
from .pooling import Coefficients, margin
from .variable import Variable

#: Standardised values by variable, each (draws, arms, rows). An axis along which they are equal has length 1.
Values = Mapping[int, np.ndarray]


class Equation(NamedTuple):
    """A structural equation, in the domains of one simulation."""

    mechanism: FittedMechanism
    domains: np.ndarray
    own: bool  # each domain has its own weights, and not the overall ones
    places: np.ndarray  # (arms, rows): which of `domains` acts there
    weights: np.ndarray  # (features, outputs, draws, domains or 1)
    intercepts: np.ndarray  # (1 or levels, draws, domains)
    sds: np.ndarray  # (draws, domains)

    @classmethod
    def of(
        cls, mechanism: FittedMechanism, domains: np.ndarray, places: np.ndarray, own: bool = True
    ) -> "Equation":
        """The estimates as a single draw, for `domains` with their `own` weights or else the mean ones."""
        chosen = domains.tolist() if own and mechanism.weights_differ else [None]
        weights = np.stack([mechanism.weights(domain).values for domain in chosen], axis=-1)
        return cls(
            mechanism,
            domains,
            own,
            places,
            weights.reshape(-1, mechanism.outputs, 1, len(chosen)),
            mechanism.intercepts[int(own), domains].T[:, None],
            mechanism.sds[int(own), domains][None],
        )

    @property
    def varies(self) -> bool:
        """Whether any parameter differs between its domains."""
        return any((each != each[..., :1]).any() for each in (self.weights, self.intercepts, self.sds))

    def for_mean(self) -> "Equation":
        """The equation of the child's mean in the data's units: a separate fit for a log or a root."""
        return Equation.of(self.mechanism.for_mean or self.mechanism, self.domains, self.places, self.own)

    def predictor(self, values: Values) -> np.ndarray:
        """The linear predictor (1 or levels, draws, arms, rows), at the parents' standardised `values`.

        `values` are (draws, arms, rows): draws of the parameters, compared scenarios, and simulated units.
        """
        mechanism, variables = self.mechanism, self.mechanism.variables
        places = self.places if self.weights.shape[-1] > 1 else np.zeros((1, 1), int)
        signal = np.zeros((mechanism.outputs, 1, 1, 1))
        for place, term in enumerate(mechanism.terms):
            parent, column = variables[term.variable], values[term.variable]
            weights = self.weights[mechanism.owners == place]
            if parent.column.kind == "nominal":
                signal = signal + _effects_of_levels(weights, parent.codes(column), places)
                continue
            for weight, feature in zip(weights, term.features(variables, column.ravel()), strict=True):
                signal = signal + weight[..., places] * feature.reshape(column.shape)
        for owner, pair in enumerate(mechanism.products, len(mechanism.terms)):
            factors = [mechanism.terms[place].variable for place in pair]
            lines = product(*(_lines(variables[factor], values[factor]) for factor in factors))
            for weight, (first, second) in zip(self.weights[mechanism.owners == owner], lines, strict=True):
                signal = signal + weight[..., places] * first * second
        return mechanism.predictor(signal, self.intercepts[..., self.places])

    def sample(self, values: Values, chances: np.ndarray) -> np.ndarray:
        """(parameter draws, scenarios, rows): the standardised child, at noise quantiles `chances`."""
        return self.mechanism.sample(self.predictor(values), self.sds[..., self.places], chances)

    def mean(self, values: Values) -> np.ndarray:
        """(parameter draws, scenarios, rows): the inverse link of the predictor at the parents' `values`."""
        return self.mechanism.mean(self.predictor(values))

    def some_draws(self, draws: slice) -> "Equation":
        """Keep only these draws, of the parameters that have several."""
        weights, intercepts, sds = (
            each[..., draws, :] if each.shape[-2] > 1 else each
            for each in (self.weights, self.intercepts, self.sds)
        )
        return self._replace(weights=weights, intercepts=intercepts, sds=sds)

    def with_drawn_weights(self, normals: Iterator[np.ndarray]) -> "Equation":
        """Replace the weights by `COEFFICIENT_DRAWS` draws from their sampling distribution, using `normals`.

        All domains share the pooled weights' error, and add that of their own deviation from those.
        Terms absent in a domain get none. The intercepts move so as to keep the predictor at each
        domain's mean of the features.
        """
        mechanism = self.mechanism
        shared = _errors(mechanism.pooled, normals)
        by_domain = []
        for domain in self.domains[: self.weights.shape[-1]].tolist():
            departure = mechanism.departures.get(domain) if self.own else mechanism.mean_departure
            errors = (
                shared if departure is None else shared + mechanism.loadings @ _errors(departure, normals)
            )
            errors = errors.reshape(-1, mechanism.outputs, COEFFICIENT_DRAWS)
            absent = mechanism.involving(mechanism.absent[domain]) & self.own
            by_domain.append(np.where(absent[:, None, None], 0, errors))
        errors = np.stack(by_domain, axis=-1)
        at_means = np.einsum("fo...d,df->o...d", errors, mechanism.centres[self.domains])
        intercepts = mechanism.predictor(-at_means, self.intercepts)
        return self._replace(weights=self.weights + errors, intercepts=intercepts)

    def with_drawn_intercepts_and_sds(self, normals: Iterator[np.ndarray]) -> "Equation":
        """Add draws of the errors of the intercepts, widened to Student's interval, and of the noise's sds.

        The log of an sd has the variance ``1 / (2 rows)``, with all domains' rows if they share the sd.
        """
        mechanism = self.mechanism
        rows = np.maximum(mechanism.rows[self.domains], 2)
        errors = mechanism.errors[self.domains].T * margin(1.0, rows - 1) / INTERVAL_Z
        intercepts = self.intercepts + errors[:, None] * self._normals_for(mechanism.intercepts[1].T, normals)
        rows_for_sds = rows if np.ptp(mechanism.sds[1]) else mechanism.rows.sum() + 1
        log_errors = self._normals_for(mechanism.sds[1:], normals)[0] / np.sqrt(2 * rows_for_sds)
        return self._replace(intercepts=intercepts, sds=self.sds * np.exp(log_errors))

    def _normals_for(self, estimates: np.ndarray, normals: Iterator[np.ndarray]) -> np.ndarray:
        """Normals (k, draws, domains) for `estimates` (k, all domains); (k, draws, 1) if domains agree."""
        count = len(self.domains) if (estimates != estimates[:, :1]).any() else 1
        return _taken(normals, len(estimates) * count).reshape(len(estimates), count, -1).swapaxes(1, 2)


def _effects_of_levels(weights: np.ndarray, codes: np.ndarray, places: np.ndarray) -> np.ndarray:
    """(outputs, draws, scenarios, rows): the weight of each row's level, and 0 for the first level.

    `weights` is (levels - 1, outputs, draws, domains). The levels' `codes` and the domains' `places`
    broadcast to (draws, scenarios, rows).
    """
    table = np.concatenate([np.zeros_like(weights[:1]), weights]).swapaxes(0, 1)
    draws = np.arange(table.shape[2])[:, None, None]
    return table[:, codes, draws, places]


def _lines(variable: Variable, values: np.ndarray) -> np.ndarray:
    """(features, ...): `values` (...) as one regressor or, if nominal, as dummies of later levels."""
    return variable.features(values.ravel(), False).reshape(-1, *values.shape)


def orthogonal_normals() -> Iterator[np.ndarray]:
    """Endless vectors (draws,) of mean square 1, to use as standard normals: rows of random rotations.

    Those of one rotation are orthogonal, so a linear function of them has exactly its mean square.
    """
    rng = np.random.default_rng(0)
    while True:
        yield from ortho_group.rvs(COEFFICIENT_DRAWS, random_state=rng) * COEFFICIENT_DRAWS**0.5


def _taken(normals: Iterator[np.ndarray], count: int) -> np.ndarray:
    """The next `count` vectors, as (count, draws)."""
    return np.reshape(list(islice(normals, count)), (count, COEFFICIENT_DRAWS))


def _errors(estimate: Coefficients, normals: Iterator[np.ndarray]) -> np.ndarray:
    """Errors (parameters, draws) with the `estimate`'s covariance, each scaled by its quantile ratio t / z.

    A normal 95% interval of the draws is then Student's. Unidentified parameters get no error.
    """
    determined = estimate.determined
    variances, axes = np.linalg.eigh(estimate.covariance * np.outer(determined, determined))
    root = axes * np.sqrt(np.maximum(variances, 0))
    widening = margin(1.0, estimate.df) / INTERVAL_Z
    return root @ _taken(normals, len(root)) * widening[:, None]
