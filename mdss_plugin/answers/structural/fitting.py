"""Fit one mechanism on the rows."""

from collections.abc import Sequence
from dataclasses import replace
from functools import cached_property

import numpy as np

from ...constants import CHANGE_COST, JITTER, LEAST_HIDDEN_ROWS, LONG_PANEL, NOISE_QUANTILES
from ...data.dataset import Dataset
from ...data.samples import imputations, sample_rows
from .bounds import Bounded, fit_bounded, range_means
from .departures import with_departures
from .families import Categorical, Counted, Gaussian
from .mechanism import FittedMechanism
from .nickell import without_nickell_bias
from .pooling import Coefficients, over_imputations
from .priors import Prior, prior_on
from .regression_data import RegressionData
from .specification import Specification
from .variable import Variable, features_of, owners_of

#: Fisher scoring starts from the fit on the transformed scale, which is near. It stops when a step moves the
#: predictor by less than `SCORING_TOLERANCE` sds on average.
MOST_SCORING_STEPS, SCORING_TOLERANCE = 10, 1e-3


class Fit:
    """A mechanism beside the rows on which it is fitted. `data` has each row once for every imputation."""

    def __init__(
        self, dataset: Dataset, variables: Sequence[Variable], spec: Specification, weak_sd: float
    ) -> None:
        """Lay out the regression. Regressors outside the graph get the prior sd `weak_sd` noise sds."""
        self.dataset = dataset
        self.variables = variables
        self.spec = spec
        self.variable = variables[spec.child]
        self.owners = owners_of(variables, spec.terms, spec.products)
        self._family = _family_of(self.variable, dataset)

        members = [*(term.variable for term in spec.terms), spec.child]
        values = np.stack(list(imputations(dataset, members)), axis=-1)
        self._imputations = values.shape[-1]
        values = values.reshape(len(members), -1)
        #: (terms, rows): their standardised values.
        self.parents = values[:-1]
        #: (rows,): the child in the data's units or as codes. Imputed counts and codes are rounded.
        self._observed = self.variable.own_units(values[-1])
        if self.variable.moves_in_steps:
            self._observed = np.rint(self._observed).clip(min=0).astype(int)
        rows = np.arange(dataset.rows).repeat(self._imputations)
        self.domain_of_row = dataset.domain_of_row[rows]
        outputs = 1 if self.variable.scores is None else self.variable.scores.shape[1]
        self.data = RegressionData(
            child=self._observed if self.variable.moves_in_steps else values[-1],
            features=features_of(variables, spec.terms, spec.products, self.parents),
            offset=np.zeros((outputs, len(rows))),
            counts=dataset.counts * self._imputations,
            sampling=dataset.sampling[rows],
            clock=None if spec.clock is None else dataset.values[spec.clock, rows],
        )
        sds = [weak_sd if term.weak else np.inf for term in spec.terms] + [np.inf for _ in spec.products]
        self._prior = prior_on(replace(self.data, child=values[-1]), self.owners, np.array(sds), dataset.rows)
        #: (domains,): where the child is cut off from its parents.
        self.cut, self._weights_vary = self._experiments()

    def _experiments(self) -> tuple[np.ndarray, bool]:
        """Mark the domains where the child ignores its parents, and say if weights differ elsewhere.

        Marked are those where the child is constant, and those in `spec.cut` unless they have a
        significant weight, in which case the weights differ. If the two kinds cover all domains,
        only the constant ones are marked.
        """
        knocked_out = self.dataset.knocked_out[self.spec.child]
        cut = knocked_out.copy()
        cut[self.spec.cut] = True
        if cut.all():
            return knocked_out, self.spec.weights_vary
        acting = [domain for domain in self.spec.cut if not knocked_out[domain] and self._has_weights(domain)]
        cut[acting] = False
        return cut, self.spec.weights_vary or bool(acting)

    def _has_weights(self, domain: int) -> bool:
        """Whether some weight, fitted in this domain alone, has ``t^2 > log(1 + rows) + 2 CHANGE_COST``."""
        own = self._estimate(self.data.in_domain(domain), self._prior)
        threshold = np.log1p(self.dataset.counts[domain]) + 2 * CHANGE_COST
        return bool((own.values**2 > threshold * own.covariance.diagonal()).any())

    def _estimate(self, data: RegressionData, prior: Prior) -> Coefficients:
        """The weights, fitted on each imputation of `data` and pooled by Rubin's rules."""
        return over_imputations(
            [prior.fit(self._family.fit, each) for each in data.imputations(self._imputations)]
        )

    def _pooled(self, data: RegressionData) -> Coefficients:
        """The weights common to all domains of `data`, corrected for Nickell's bias where it matters.

        That is for a continuous child with a straight term in its own past, and
        under `LONG_PANEL` rows per domain.
        """
        estimate = self._estimate(data, self._prior)
        own_lags = {}
        for feature, owner in enumerate(self.owners[self.owners < len(self.spec.terms)].tolist()):
            term = self.spec.terms[owner]
            parent = self.variables[term.variable]
            if parent.lag and parent.column.name == self.variable.column.name and not term.curved:
                own_lags[feature] = parent.lag, self.variable.scale / parent.scale
        lengths = data.counts // self._imputations
        if not own_lags or self.variable.moves_in_steps or lengths.mean() >= LONG_PANEL:
            return estimate
        features = data.within_features
        residuals = data.within(data.child) - estimate.values @ features
        variance = residuals @ residuals / self._imputations / max((lengths - 1).sum(), 1)
        gram = features @ features.T / self._imputations
        return without_nickell_bias(estimate, gram, variance, lengths, own_lags)

    @cached_property
    def independent_rows(self) -> np.ndarray:
        """(domains,): the rows with child and parents measured, divided by a slope's design effect."""
        dataset = self.dataset
        measured = dataset.weights if dataset.sampling.pseudo_data else np.ones(dataset.rows)
        if dataset.imputed is not None:
            family = [*(term.variable for term in self.spec.terms if not term.weak), self.spec.child]
            measured = measured * ~dataset.imputed[family].any(axis=0)
        return np.bincount(dataset.domain_of_row, measured) / dataset.dependence.covariance

    @cached_property
    def rows_for_means(self) -> np.ndarray:
        """(domains,): the measured rows divided by a mean's design effect, or NaN if there are none."""
        dependence = self.dataset.dependence
        rows = self.independent_rows
        return np.where(rows > 0, rows * dependence.covariance / dependence.mean, np.nan)

    @cached_property
    def mechanism(self) -> FittedMechanism:
        """The equation with its noise and bounds and, for a transformed child, the equation of its mean."""
        mechanism, signal = self._equation(self.data)
        if self.variable.column.is_discrete:
            return mechanism
        predictor = signal + self.data.by_row(mechanism.intercepts[1].T)
        if isinstance(self._family, Counted):
            return replace(mechanism, quantiles=self._family.frailties(self.data, predictor))
        mechanism = self._with_additive_noise(mechanism, signal[0])
        if not self.variable.in_context:
            mechanism = replace(mechanism, bounded=self._bounded(mechanism, predictor[0]))
        if self.variable.column.power == 1:
            return mechanism
        for_mean, _ = self._equation(self._working_response(predictor[0]), mechanism.absent)
        return replace(mechanism, for_mean=for_mean)

    def _equation(
        self, data: RegressionData, absent: np.ndarray | None = None
    ) -> tuple[FittedMechanism, np.ndarray]:
        """Fit the weights, and each domain's intercept with its standard error, but not the noise.

        Intercepts are fitted under the mean weights and under the domain's own. `absent` (domains,
        terms) marks terms known to have no effect. Also returns the predictor without intercepts
        (outputs, rows), under the own weights.
        """
        mechanism = self._with_weights(data)
        if absent is not None:
            mechanism = replace(mechanism, absent=absent)
        signal = mechanism.signal(data.features, mechanism.weights(None).values)
        overall = own = self._family.intercepts(data, signal)
        if mechanism.weights_differ:
            signal = self.own_signal(mechanism)
            own = self._family.intercepts(data, signal)
        variances = self._family.variances(data, mechanism.predictor(signal, data.by_row(own.T)))
        errors = np.sqrt(variances / np.maximum(mechanism.rows, 1)[:, None])
        return replace(mechanism, intercepts=np.array([overall, own]), errors=errors), signal

    def _with_weights(self, data: RegressionData) -> FittedMechanism:
        """A mechanism with only its weights fitted, on the domains where the child depends on its parents.

        If the weights vary, each such domain gets its own for the terms with a flat prior.
        """
        terms = self.spec.terms
        domains = len(self.cut)
        pooled = self._pooled(data.in_domains(~self.cut))
        mechanism = FittedMechanism(
            variables=self.variables,
            child=self.spec.child,
            terms=terms,
            products=self.spec.products,
            pooled=pooled,
            loadings=np.zeros((len(pooled.values), 0)),
            mean_departure=None,
            departures={},
            absent=np.repeat(self.cut[:, None], len(terms), axis=1),
            intercepts=np.zeros((2, domains, 1)),
            sds=np.zeros((2, domains)),
            quantiles=np.zeros(1),
            centres=self.data.feature_means.T,
            errors=np.zeros((domains, 1)),
            rows=np.nan_to_num(self.rows_for_means),
            observed=data.means(self._observed),
        )
        unshrunk = np.setdiff1d(np.arange(len(terms)), self.owners[np.isfinite(self._prior.sds)])
        if not (self._weights_vary and len(unshrunk)):
            return mechanism
        uncut = np.flatnonzero(~self.cut)
        return with_departures(mechanism, data, uncut, unshrunk, self._estimate, self._imputations)

    def own_signal(self, mechanism: FittedMechanism) -> np.ndarray:
        """(outputs, rows): the weighted sum of the features, under the weights of each row's domain."""
        features = self.data.features
        if not mechanism.weights_differ:
            return mechanism.signal(features, mechanism.pooled.values)
        blocks = enumerate(np.split(features, self.data.starts[1:], axis=1))
        return np.hstack(
            [mechanism.signal(block, mechanism.weights(domain).values) for domain, block in blocks]
        )

    def _working_response(self, predictor: np.ndarray) -> RegressionData:
        """The data with Fisher scoring's last working response, ``eta + (y - mean(eta)) / mean'(eta)``.

        Least squares on it solves Wedderburn's quasi-likelihood (Biometrika 61, 1974) for the mean of
        y in the data's units, with gamma's variance for a log and Poisson's for a root, so that no
        row is reweighted. eta starts at `predictor` (rows,), and moves by at most 1 a step. For a
        root, mean' is floored near 0.
        """
        data, variable = self.data, self.variable
        is_uncut = data.by_row(~self.cut)
        for _ in range(MOST_SCORING_STEPS):
            slopes = variable.inverse_derivative(predictor)
            slopes = np.maximum(slopes, variable.column.power * slopes.mean() / 5)  # a root's is 0 at 0
            residuals = (self._observed - variable.expected(predictor)) / slopes
            working = predictor + residuals
            step = self._prior.fit(self._family.fit, replace(data, child=residuals).in_domains(~self.cut))
            move = step.values @ data.within_features * is_uncut + data.by_row(data.means(residuals))
            if abs(move).mean() < SCORING_TOLERANCE:
                break
            predictor = predictor + move.clip(-1, 1)
        return replace(data, child=working)

    def _with_additive_noise(self, mechanism: FittedMechanism, signal: np.ndarray) -> FittedMechanism:
        """Add the sds and the standardised quantiles of the child less `signal` (rows,), within domains.

        A domain of `LEAST_HIDDEN_ROWS` rows or more has its own sd if the noise changes, or if
        the child ignores its parents there (`cut`). Others have the pooled sd. That and the
        quantiles leave out the `cut` domains.
        """
        data = self.data
        rows = self.dataset.counts
        residuals = data.within(data.child - signal)
        variances = data.means(residuals**2) * rows / np.maximum(rows - 1, 1)
        pooled = np.average(variances, weights=(rows - 1 + JITTER) * ~self.cut)
        has_own = (rows >= LEAST_HIDDEN_ROWS) & (self.cut | self.spec.changes("noise"))
        own = np.where(has_own, variances, pooled)
        overall = np.where(self.cut, pooled, own)
        mechanism = replace(mechanism, sds=np.sqrt([overall, own]))

        used = data.by_row(~self.cut & (rows > 1))
        if not used.any():
            return mechanism
        noise = (residuals / data.by_row(np.sqrt(own) + JITTER))[used]
        ranges = int(np.clip(len(noise) // LEAST_HIDDEN_ROWS, 1, NOISE_QUANTILES))
        means = range_means(noise, ranges, None if data.sampling.weights is None else data.weights[used])
        return replace(mechanism, quantiles=(means - means.mean()) / (means.std() + JITTER))

    def _bounded(self, mechanism: FittedMechanism, predictor: np.ndarray) -> Bounded | None:
        """`fit_bounded` on an unweighted sample of measured rows. None for pseudo-data or no rows."""
        if self.dataset.sampling.pseudo_data:
            return None
        rows = sample_rows(self.dataset)
        rows = rows[self.dataset.observed([self.spec.child])[rows]] * self._imputations
        if not len(rows):
            return None
        noise = mechanism.sds[1, self.domain_of_row[rows]] * np.resize(mechanism.quantiles, len(rows))
        drawn = self.variable.own_units(predictor[rows] + noise)
        return fit_bounded(predictor[rows], self._observed[rows], drawn)


def _family_of(child: Variable, dataset: Dataset) -> Gaussian | Counted | Categorical:
    inflation = dataset.dependence.covariance if dataset.time_order else 1.0
    if child.scores is not None:
        return Categorical(inflation, child.scores)
    return Counted(inflation) if child.is_count else Gaussian(inflation)
