"""A mechanism with values for its parameters: as estimated, or drawn from their sampling distribution."""

from collections.abc import Iterator, Mapping
from itertools import islice, product
from typing import NamedTuple

import numpy as np
from scipy.stats import ortho_group

from ...constants import COEFFICIENT_DRAWS, INTERVAL_Z
from ..student import margin
from .mechanism import FittedMechanism
from .pooling import Coefficients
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
        """Lay out a fitted equation's estimates for simulation in `domains`, as a single parameter draw.

        `domains` are indices, and `places` (scenarios, rows) says which entry of `domains` each simulated row
        has. If `own`, each domain has its own coefficients, and otherwise their mean over domains. The
        equation gets coefficients (regressors, outputs, 1 draw, domains or 1), intercepts (1 or levels, 1
        draw, domains) and noise sds (1 draw, domains). Only a nominal child has several outputs.
        """
        # None asks for the mean coefficients, which then serve all domains.
        chosen = domains.tolist() if own and mechanism.weights_differ else [None]
        weights = np.stack([mechanism.weights(domain).values for domain in chosen], axis=-1)
        return cls(
            mechanism,
            domains,
            own,
            places,
            weights.reshape(-1, mechanism.variable.outputs, 1, len(chosen)),
            # The intercepts are (2, all domains, 1 or levels), and the sds (2, all domains). Index 0 goes
            # with the mean coefficients, and index 1 with each domain's own.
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
        """The linear predictor (1 or levels, draws, scenarios, rows), at the parents' standardised `values`.

        `values` has, by variable, (draws, scenarios, rows): draws of the parameters, compared
        interventions, and simulated units. The predictor sums the intercept, one term for each parent, and
        products of two parents.

        `self.weights` (regressors, outputs, draws, domains or 1) are the coefficients, with several outputs
        only for a nominal child. `self.intercepts` is (1 or levels, draws, domains). `self.places`
        (scenarios, rows) indexes their last axis by each row's domain.
        """
        mechanism, variables = self.mechanism, self.mechanism.variables
        places = self.places if self.weights.shape[-1] > 1 else np.zeros((1, 1), int)
        signal = np.zeros((mechanism.variable.outputs, 1, 1, 1))
        for place, term in enumerate(mechanism.terms):
            parent, column = variables[term.variable], values[term.variable]
            # `owners` (regressors,) is each regressor's term, with the products numbered on after the terms.
            weights = self.weights[mechanism.owners == place]
            if parent.column.kind == "nominal":
                signal = signal + _effects_of_levels(weights, parent.codes(column), places)
                continue
            for weight, feature in zip(weights, term.features(variables, column.ravel()), strict=True):
                signal = signal + weight[..., places] * feature.reshape(column.shape)
        for owner, pair in enumerate(mechanism.products, len(mechanism.terms)):
            factors = [mechanism.terms[place].variable for place in pair]
            pairs = product(*(_value_or_dummies(variables[factor], values[factor]) for factor in factors))
            for weight, (first, second) in zip(self.weights[mechanism.owners == owner], pairs, strict=True):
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
        """Replace the coefficients by `COEFFICIENT_DRAWS` draws from their sampling distribution.

        `normals` yields standard normal vectors (draws,). All domains share the pooled coefficients' error.
        Each adds the error of its own deviation ("departure") from those or, unless `self.own`, of the mean
        deviation. With `self.own`, terms without effect in a domain (`absent`) get no error. The intercepts
        move so as to keep the predictor unchanged at each domain's mean regressors.

        `self.weights` is (regressors, outputs, draws, domains), with several outputs only for a
        nominal child. Its last axis has length 1 if all domains share it. `self.intercepts` is (1 or
        levels, draws, domains).
        """
        mechanism = self.mechanism
        # (regressors * outputs, draws). `loadings` maps a deviation's parameters to those rows.
        shared = _draw_errors(mechanism.pooled, normals)
        by_domain = []
        for domain in self.domains[: self.weights.shape[-1]].tolist():
            departure = mechanism.departures.get(domain) if self.own else mechanism.mean_departure
            errors = shared
            if departure is not None:  # None: the pooled coefficients hold there
                errors = shared + mechanism.loadings @ _draw_errors(departure, normals)
            errors = errors.reshape(-1, mechanism.variable.outputs, COEFFICIENT_DRAWS)
            # (regressors,), from `absent` (all domains, terms).
            absent = mechanism.involving(mechanism.absent[domain]) & self.own
            by_domain.append(np.where(absent[:, None, None], 0, errors))
        errors = np.stack(by_domain, axis=-1)
        # (outputs, draws, domains). `centres` (all domains, regressors) has the regressors' means.
        at_means = np.einsum("fo...d,df->o...d", errors, mechanism.centres[self.domains])
        intercepts = mechanism.predictor(-at_means, self.intercepts)
        return self._replace(weights=self.weights + errors, intercepts=intercepts)

    def with_drawn_intercepts_and_sds(self, normals: Iterator[np.ndarray]) -> "Equation":
        """Add draws of the errors of the intercepts, widened to Student's interval, and of the noise's sds.

        `normals` yields standard normal vectors (draws,). The new intercepts are (1 or levels, draws,
        domains), and the sds (draws, domains). The log of an sd has the variance ``1 / (2 rows)``, with the
        domain's effective rows (at least 2) or, if all domains share the sd, 1 plus all their rows.
        """
        mechanism = self.mechanism
        rows = np.maximum(mechanism.rows[self.domains], 2)
        # (1 or levels, domains): the standard errors, times the ratio of Student's quantile to the normal.
        errors = mechanism.errors[self.domains].T * margin(1.0, rows - 1) / INTERVAL_Z
        # `mechanism.intercepts` is (2, all domains, 1 or levels), and `mechanism.sds` (2, all domains). Index
        # 1 is the fit under each domain's own coefficients. `_normals_for` takes (k, all domains) and gives
        # (k, draws, domains), with the same normals for all domains if their estimates are equal.
        intercepts = self.intercepts + errors[:, None] * self._normals_for(mechanism.intercepts[1].T, normals)
        rows_for_sds = rows if np.ptp(mechanism.sds[1]) else mechanism.rows.sum() + 1
        log_errors = self._normals_for(mechanism.sds[1:], normals)[0] / np.sqrt(2 * rows_for_sds)
        return self._replace(intercepts=intercepts, sds=self.sds * np.exp(log_errors))

    def _normals_for(self, estimates: np.ndarray, normals: Iterator[np.ndarray]) -> np.ndarray:
        """Normals (k, draws, domains) for `estimates` (k, all domains); (k, draws, 1) if domains agree."""
        count = len(self.domains) if (estimates != estimates[:, :1]).any() else 1
        return _taken(normals, len(estimates) * count).reshape(len(estimates), count, -1).swapaxes(1, 2)


def _effects_of_levels(weights: np.ndarray, codes: np.ndarray, places: np.ndarray) -> np.ndarray:
    """(outputs, draws, scenarios, rows): the coefficient of each row's level of a nominal parent.

    `weights` (levels - 1, outputs, draws, domains) has those of the dummies, and level 0 gets 0. Outputs are
    the child's linear predictors, and draws are draws of the coefficients. The levels' `codes`, and `places`,
    which index the domains' axis, broadcast to (draws, scenarios, rows).
    """
    # (outputs, levels, draws, domains)
    table = np.concatenate([np.zeros_like(weights[:1]), weights]).swapaxes(0, 1)
    draws = np.arange(table.shape[2])[:, None, None]
    return table[:, codes, draws, places]


def _value_or_dummies(variable: Variable, values: np.ndarray) -> np.ndarray:
    """(features, ...): `values` (...) as one regressor or, if nominal, as dummies of later levels."""
    return variable.features(values.ravel(), False).reshape(-1, *values.shape)


def orthogonal_normals() -> Iterator[np.ndarray]:
    """Endless vectors (`COEFFICIENT_DRAWS`,) to use as standard normal draws: rows of random rotations.

    Each is scaled to a mean square of 1, and the seed is fixed. The vectors z_i of one rotation are
    orthogonal, so the mean square of ``sum a_i z_i`` over the draws is exactly ``sum a_i^2``, with
    no Monte Carlo error.
    """
    rng = np.random.default_rng(0)
    while True:
        yield from ortho_group.rvs(COEFFICIENT_DRAWS, random_state=rng) * COEFFICIENT_DRAWS**0.5


def _taken(normals: Iterator[np.ndarray], count: int) -> np.ndarray:
    """The next `count` vectors, as (count, draws)."""
    return np.reshape(list(islice(normals, count)), (count, COEFFICIENT_DRAWS))


def _draw_errors(estimate: Coefficients, normals: Iterator[np.ndarray]) -> np.ndarray:
    """Draw errors (parameters, draws) with the `estimate`'s covariance, each widened by the ratio t / z.

    t is Student's 97.5% quantile at the parameter's `estimate.df`, and z the normal one, so a normal 95%
    interval of the draws is Student's. Parameters that the data do not identify get no error. `normals`
    yields standard normal vectors (draws,), of which one is taken for each parameter.
    """
    determined = estimate.determined
    variances, axes = np.linalg.eigh(estimate.covariance * np.outer(determined, determined))
    # The symmetric root is unique, while the signs of eigenvectors differ between processors.
    root = (axes * np.sqrt(np.maximum(variances, 0))) @ axes.T
    # (parameters,): the 95% half-width at a variance of 1 is t.
    widening = margin(1.0, estimate.df) / INTERVAL_Z
    return root @ _taken(normals, len(root)) * widening[:, None]
