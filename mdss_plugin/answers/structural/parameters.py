"""A mechanism's parameters in the domains of a simulation: as estimated, or drawn from their uncertainty."""

from collections.abc import Iterator, Mapping
from itertools import islice, product
from typing import NamedTuple

import numpy as np
from scipy.stats import ortho_group

from ...constants import COEFFICIENT_DRAWS, INTERVAL_Z
from .families import UNDETERMINED
from .mechanism import FittedMechanism
from .pooling import Coefficients, margin

#: Standardised values by variable, each (draws, arms, rows). An axis along which they are equal has length 1.
Values = Mapping[int, np.ndarray]


class Law(NamedTuple):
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
    ) -> "Law":
        varies = own and (mechanism.departures or mechanism.absent.any())
        weights = np.stack(
            [mechanism.weights(d).values for d in (domains.tolist() if varies else [None])], axis=-1
        )
        return cls(
            mechanism,
            domains,
            own,
            places,
            weights.reshape(-1, mechanism.outputs, 1, weights.shape[-1]),
            mechanism.intercepts[int(own), domains].T[:, None],
            mechanism.sds[int(own), domains][None],
        )

    @property
    def varies(self) -> bool:
        """Between its domains."""
        return any((each != each[..., :1]).any() for each in (self.weights, self.intercepts, self.sds))

    def for_mean(self) -> "Law":
        return Law.of(self.mechanism.for_mean or self.mechanism, self.domains, self.places, self.own)

    def predictor(self, values: Values) -> np.ndarray:
        """(1 or levels, draws, arms, rows)."""
        mechanism, signal = self.mechanism, np.zeros((self.mechanism.outputs, 1, 1, 1))
        places = self.places if self.weights.shape[-1] > 1 else np.zeros((1, 1), int)
        start = 0
        for term in mechanism.terms:
            parent, column = mechanism.variables[term.variable], values[term.variable]
            weights = self.weights[start : (start := start + parent.width(term.curved))]
            if parent.column.kind == "nominal":  # looked up, since the levels may be many
                table = np.concatenate([np.zeros_like(weights[:1]), weights]).swapaxes(0, 1)
                signal = (
                    signal + table[:, parent.codes(column), np.arange(table.shape[2])[:, None, None], places]
                )
                continue
            for weight, feature in zip(
                weights, term.features(mechanism.variables, column.ravel()), strict=True
            ):
                signal = signal + weight[..., places] * feature.reshape(column.shape)
        weights_left = iter(self.weights[start:])
        for pair in mechanism.products:
            first, second = (
                mechanism.variables[v].features(values[v].ravel(), False).reshape(-1, *values[v].shape)
                for v in (mechanism.terms[place].variable for place in pair)
            )
            for one, other in product(first, second):
                signal = signal + next(weights_left)[..., places] * one * other
        return mechanism.predictor(signal, self.intercepts[..., self.places])

    def sample(self, values: Values, chances: np.ndarray) -> np.ndarray:
        return self.mechanism.sample(self.predictor(values), self.sds[..., self.places], chances)

    def mean(self, values: Values) -> np.ndarray:
        return self.mechanism.mean(self.predictor(values))

    def some_draws(self, draws: slice) -> "Law":
        weights, intercepts, sds = (
            each[..., draws, :] if each.shape[-2] > 1 else each
            for each in (self.weights, self.intercepts, self.sds)
        )
        return self._replace(weights=weights, intercepts=intercepts, sds=sds)

    def with_drawn_weights(self, normals: Iterator[np.ndarray]) -> "Law":
        """The domains share the error of the pooled weights, and each has that of its own departure."""
        mechanism, shared = self.mechanism, _errors(self.mechanism.pooled, normals)
        each_domain = []
        for domain in self.domains[: self.weights.shape[-1]].tolist():
            departure = mechanism.departures.get(domain) if self.own else mechanism.mean_departure
            errors = shared + mechanism.loadings @ _errors(departure, normals) if departure else shared
            absent = mechanism.involving(mechanism.absent[domain]) & self.own
            each_domain.append(
                errors.reshape(-1, mechanism.outputs, COEFFICIENT_DRAWS) * ~absent[:, None, None]
            )
        errors = np.stack(each_domain, axis=-1)
        # An error in a weight turns the line about the features' means, where the rows fix it.
        turned = np.einsum("fo...d,df->o...d", errors, mechanism.centres[self.domains])
        return self._replace(
            weights=self.weights + errors, intercepts=mechanism.predictor(-turned, self.intercepts)
        )

    def with_drawn_levels(self, normals: Iterator[np.ndarray]) -> "Law":
        """Errors in the intercepts and the noise's sds. What the domains share has one error in all."""

        def drawn(estimates: np.ndarray) -> np.ndarray:
            shape = len(estimates), len(self.domains) if (estimates != estimates[:, :1]).any() else 1
            return _taken(normals, shape[0] * shape[1]).reshape(*shape, -1).swapaxes(1, 2)

        mechanism, domains = self.mechanism, self.domains
        rows = np.maximum(mechanism.rows[domains], 2)
        errors = mechanism.errors[domains].T * margin(1.0, rows - 1) / INTERVAL_Z
        intercepts = self.intercepts + errors[:, None] * drawn(mechanism.intercepts[1].T)
        factors = np.exp(
            drawn(mechanism.sds[1:])[0]
            / np.sqrt(2 * (rows if np.ptp(mechanism.sds[1]) else mechanism.rows.sum() + 1))
        )
        return self._replace(intercepts=intercepts, sds=self.sds * factors)


def orthogonal_normals() -> Iterator[np.ndarray]:
    """Endless vectors (draws,) of mean square 1. Neighbours are orthogonal, which makes variances exact."""
    rng = np.random.default_rng(0)
    while True:
        yield from ortho_group.rvs(COEFFICIENT_DRAWS, random_state=rng) * COEFFICIENT_DRAWS**0.5


def _taken(normals: Iterator[np.ndarray], count: int) -> np.ndarray:
    return np.reshape(list(islice(normals, count)), (count, COEFFICIENT_DRAWS))


def _errors(estimate: Coefficients, normals: Iterator[np.ndarray]) -> np.ndarray:
    """(parameters, draws), widened to Student's interval. What the rows do not determine is left as it is."""
    known = estimate.covariance.diagonal() < UNDETERMINED**0.5
    variances, axes = np.linalg.eigh(estimate.covariance * np.outer(known, known))
    errors = axes * np.sqrt(np.maximum(variances, 0)) @ _taken(normals, len(axes))
    return errors * (margin(1.0, estimate.df) / INTERVAL_Z)[:, None]
