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
        """Lay out the regression of variable `spec.child` on its parents, with its priors.

        `spec.terms` has one term for each parent, and `spec.products` the pairs of terms that interact. The
        prior sd passed to `prior_on` is `weak_sd` noise sds for a `weak` term, one that is not an edge of the
        graph, and otherwise inf (flat). Each row of `dataset` is repeated in a run, once for each imputation.
        A discrete or count child (`moves_in_steps`) is fitted as codes or counts, and others standardised.
        """
        self.dataset = dataset
        self.variables = variables
        self.spec = spec
        self.variable = variables[spec.child]
        # (regressors,): the index of each regressor's term or product.
        self.owners = owners_of(variables, spec.terms, spec.products)
        self._family = _family_of(self.variable, dataset)

        members = [*(term.variable for term in spec.terms), spec.child]
        # (members, dataset's rows, imputations), and then (members, rows). The child is the last member.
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
        self.data = RegressionData(
            child=self._observed if self.variable.moves_in_steps else values[-1],
            features=features_of(variables, spec.terms, spec.products, self.parents),
            offset=np.zeros((self.variable.outputs, len(rows))),
            counts=dataset.counts * self._imputations,
            sampling=dataset.sampling[rows],
            # The time, if each domain has a linear trend of its own. `dataset.values` is (variables, rows).
            clock=None if spec.clock is None else dataset.values[spec.clock, rows],
        )
        sds = [weak_sd if term.weak else np.inf for term in spec.terms] + [np.inf for _ in spec.products]
        self._prior = prior_on(replace(self.data, child=values[-1]), self.owners, np.array(sds), dataset.rows)
        #: (domains,): where the child ignores its parents; and whether its slopes differ between the others.
        self.cut, self._weights_vary = self._cut_domains_and_whether_slopes_vary()

    def _cut_domains_and_whether_slopes_vary(self) -> tuple[np.ndarray, bool]:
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
        """Whether the child depends significantly on some regressor, when fitted in this `domain` alone.

        The test is ``t^2 > log(1 + rows) + 2 CHANGE_COST`` for any one coefficient, with the domain's rows:
        about BIC's threshold, plus twice the penalty in log likelihood for a change between domains.
        """
        # `values` is (coefficients,), and `covariance` (coefficients, coefficients).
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
        """(domains,): the effective number of rows for a slope: the measured ones over its design effect.

        A row is measured if neither the child nor a parent in the graph (a term that is not `weak`) is
        imputed, and all are if `imputed` is None. A row of pseudo-data counts as the real rows that it stands
        for: its `dataset.weights` is their number times the design effect, which the division takes out.
        """
        dataset = self.dataset
        measured = dataset.weights if dataset.sampling.pseudo_data else np.ones(dataset.rows)
        if dataset.imputed is not None:
            family = [*(term.variable for term in self.spec.terms if not term.weak), self.spec.child]
            # `imputed` is a mask (variables, rows).
            measured = measured * ~dataset.imputed[family].any(axis=0)
        # `dependence.covariance` is the factor by which dependence between rows inflates a slope's variance.
        return np.bincount(dataset.domain_of_row, measured) / dataset.dependence.covariance

    @cached_property
    def rows_for_means(self) -> np.ndarray:
        """(domains,): the effective number of rows for a mean, or NaN in a domain with no measured row.

        That is the measured rows over a mean's design effect, `dependence.mean`.
        `independent_rows` (domains,) is the same rows over a slope's design effect,
        `dependence.covariance`, which is undone here.
        """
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
        """Fit the coefficients ("weights") on `data`, and each domain's intercept, but not the noise.

        `absent` (domains, terms), if given, marks the parents known to have no effect in a domain, which
        counts as `weights_differ`. `data` must have the rows and regressors of `self.data`, which
        `own_signal` reads.

        The returned equation has intercepts (2, domains, 1 or levels): index 0 under the coefficients
        averaged over domains, and index 1 under each domain's own. `errors` (domains, 1 or levels) are the
        latter's standard errors, with the coefficients taken as known. Also returned is the predictor without
        intercepts ("signal") under each domain's own coefficients, as (outputs, rows). Only a nominal child
        has several outputs.
        """
        mechanism = self._with_weights(data)
        if absent is not None:
            mechanism = replace(mechanism, absent=absent)
        # None asks for the averaged coefficients. `_family` is the Gaussian, count or logit model.
        signal = mechanism.signal(data.features, mechanism.weights(None).values)
        overall = own = self._family.intercepts(data, signal)
        if mechanism.weights_differ:
            signal = self.own_signal(mechanism)
            own = self._family.intercepts(data, signal)
        # (domains, 1 or levels), for a single row. `mechanism.rows` (domains,) are the effective rows.
        variances = self._family.variances(data, mechanism.predictor(signal, data.by_row(own.T)))
        errors = np.sqrt(variances / np.maximum(mechanism.rows, 1)[:, None])
        return replace(mechanism, intercepts=np.array([overall, own]), errors=errors), signal

    def _with_weights(self, data: RegressionData) -> FittedMechanism:
        """The child's equation with only its coefficients ("weights") fitted on `data`.

        `self.cut` (domains,) marks where the child ignores its parents, as under an intervention. There
        all terms are marked `absent`, and the pooled coefficients are fitted on the other domains. If the
        coefficients vary, each of those also gets a deviation ("departure") for the terms with a flat
        prior. The intercepts, their errors and the noise's sds and quantiles are placeholders of 0, for
        the caller to fill in.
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
            # No deviations yet: (coefficients, 0).
            loadings=np.zeros((len(pooled.values), 0)),
            mean_departure=None,
            departures={},
            absent=np.repeat(self.cut[:, None], len(terms), axis=1),
            # The axis of length 2 is for the fits under the mean coefficients and under each domain's own.
            intercepts=np.zeros((2, domains, 1)),
            sds=np.zeros((2, domains)),
            quantiles=np.zeros(1),
            # The regressors' means (domains, regressors). `rows` and `observed` are (domains,): the effective
            # number of rows, and the child's mean in the data's units.
            centres=self.data.feature_means.T,
            errors=np.zeros((domains, 1)),
            rows=np.nan_to_num(self.rows_for_means),
            observed=data.means(self._observed),
        )
        # `owners` and `_prior.sds` are (regressors,): each one's term, and its prior sd (inf if flat).
        unshrunk = np.setdiff1d(np.arange(len(terms)), self.owners[np.isfinite(self._prior.sds)])
        if not (self._weights_vary and len(unshrunk)):
            return mechanism
        uncut = np.flatnonzero(~self.cut)
        return with_departures(mechanism, data, uncut, unshrunk, self._estimate, self._imputations)

    def own_signal(self, mechanism: FittedMechanism) -> np.ndarray:
        """(outputs, rows): the linear predictor without intercepts, under each domain's coefficients.

        Only a nominal child has several outputs. If all domains agree, the pooled coefficients are used.
        """
        # The regressors (regressors, rows), with the rows grouped by domain in order.
        features = self.data.features
        if not mechanism.weights_differ:
            return mechanism.signal(features, mechanism.pooled.values)
        # `starts` (domains,) has each domain's first row, so [1:] are the boundaries between the domains.
        blocks = enumerate(np.split(features, self.data.starts[1:], axis=1))
        return np.hstack(
            [mechanism.signal(block, mechanism.weights(domain).values) for domain, block in blocks]
        )

    def _working_response(self, predictor: np.ndarray) -> RegressionData:
        """The data with y replaced by Fisher scoring's last ``eta + (y - mean(eta)) / mean'(eta)``.

        The child y, `self._observed` (rows,), is modelled as a log (`power` 0) or a root. Least
        squares on the working response solves Wedderburn's quasi-likelihood (Biometrika 61, 1974) for
        the mean of y in the data's units, with gamma's variance for a log and Poisson's for a root, so
        that no row is reweighted.

        eta starts at `predictor` (rows,), and moves by at most 1 a step, for up to `MOST_SCORING_STEPS` steps
        or until the mean move is under `SCORING_TOLERANCE`. mean' is floored at ``power / 5`` of its average.
        In the domains marked `self.cut` (domains,), where y ignores its parents, only the intercept moves.
        """
        data, variable = self.data, self.variable
        is_uncut = data.by_row(~self.cut)
        for _ in range(MOST_SCORING_STEPS):
            slopes = variable.inverse_derivative(predictor)
            slopes = np.maximum(slopes, variable.column.power * slopes.mean() / 5)  # a root's is 0 at 0
            residuals = (self._observed - variable.expected(predictor)) / slopes
            working = predictor + residuals
            step = self._prior.fit(self._family.fit, replace(data, child=residuals).in_domains(~self.cut))
            # (rows,): the slopes' step on the centred regressors (regressors, rows), plus
            # the intercepts' step.
            move = step.values @ data.within_features * is_uncut + data.by_row(data.means(residuals))
            if abs(move).mean() < SCORING_TOLERANCE:
                break
            predictor = predictor + move.clip(-1, 1)
        return replace(data, child=working)

    def _with_additive_noise(self, mechanism: FittedMechanism, signal: np.ndarray) -> FittedMechanism:
        """Add the noise's sds and quantiles, from the child less `signal` (rows,) within domains.

        `signal` is the linear predictor without intercepts. `self.cut` (domains,) marks where the child
        ignores its parents. A domain of `LEAST_HIDDEN_ROWS` rows or more has its own sd if it is so marked,
        or if the noise was found to change. Others have the sd pooled over the unmarked domains. Variances
        have the divisor ``rows - 1``, uncorrected for the slopes. The sds are (2, domains): row 1 as
        described, and row 0 with the pooled sd in the marked domains.

        The quantiles are the means of up to `NOISE_QUANTILES` equally likely ranges of the residuals over
        their sds, rescaled to a mean of 0 and an sd of 1. Each range has about `LEAST_HIDDEN_ROWS` rows or
        more, from the unmarked domains of several rows. With no such domain the quantiles stay as they are.
        """
        data = self.data
        # (domains,): the rows of each.
        rows = self.dataset.counts
        residuals = data.within(data.child - signal)
        variances = data.means(residuals**2) * rows / np.maximum(rows - 1, 1)
        # Some domain is always unmarked, so the weights have a positive sum.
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
        """The child's quantiles given its linear `predictor` (rows,) if it has a bound, or else None.

        `fit_bounded`, which decides that, gets a sample of the rows where the child is measured: their
        predictor, their values, and values simulated with the additive noise of `mechanism`. The result is
        also None with no such row, or for pseudo-data, of which only the moments are real.
        """
        if self.dataset.sampling.pseudo_data:
            return None
        rows = sample_rows(self.dataset)  # indices
        is_measured = self.dataset.observed([self.spec.child])
        # `predictor` and `_observed` repeat each row once for every imputation. Take the first of each run.
        rows = rows[is_measured[rows]] * self._imputations
        if not len(rows):
            return None
        # `sds` is (2, domains), with each domain's own fit in row 1. The standardised `quantiles` of the
        # noise are dealt out to the rows in turn, in place of random draws.
        noise = mechanism.sds[1, self.domain_of_row[rows]] * np.resize(mechanism.quantiles, len(rows))
        drawn = self.variable.own_units(predictor[rows] + noise)
        all_values = self._observed[:: self._imputations][is_measured]
        return fit_bounded(predictor[rows], self._observed[rows], drawn, all_values)


def _family_of(child: Variable, dataset: Dataset) -> Gaussian | Counted | Categorical:
    inflation = dataset.dependence.covariance if dataset.time_order else 1.0
    if child.scores is not None:
        return Categorical(inflation, child.scores)
    return Counted(inflation) if child.is_count else Gaussian(inflation)
