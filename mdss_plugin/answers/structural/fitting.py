"""Fit one mechanism on the rows."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np

from ...constants import CHANGE_COST, JITTER, LEAST_HIDDEN_ROWS, NOISE_QUANTILES
from ...data.dataset import Dataset
from ...data.samples import imputations, sample_rows
from ...scores.mechanism import Change
from .bounds import Bounded, bounded_law
from .design import Design
from .families import UNDETERMINED, Categorical, Counted, Gaussian
from .mechanism import FittedMechanism
from .pooling import Coefficients, over_domains, over_imputations
from .priors import Prior, prior_on
from .variable import Term, Variable, features_of, owners_of

MOST_SCORING_STEPS = 10


@dataclass(frozen=True)
class Specification:
    """What the search says about a mechanism."""

    child: int
    terms: tuple[Term, ...]
    change: Change
    clock: int | None = None  # the variable in which each domain has a slope of its own
    products: tuple[tuple[int, int], ...] = ()  # the places of terms that interact

    def changes(self, kind: str) -> bool:
        return self.change.evidence > 0 and kind in self.change.kinds

    @property
    def cut(self) -> list[int]:
        """The experiments. Among weights that differ everywhere, one near 0 is none, and still counts."""
        shifts = self.change.shifts if self.changes("weights") else ()
        is_experiment = self.change.sparse or all(shift.kind != "replaced" for shift in shifts)
        return [shift.domain for shift in shifts if shift.kind == "cut" and is_experiment]

    @property
    def weights_vary(self) -> bool:
        """Apart from the experiments."""
        kinds = {shift.kind for shift in self.change.shifts} & {"cut", "replaced"}
        return self.changes("weights") and not (self.change.sparse and kinds == {"cut"})


class Fit:
    """A mechanism beside the rows on which it is fitted. `design` has each row once for every imputation."""

    def __init__(
        self, dataset: Dataset, variables: Sequence[Variable], spec: Specification, weak_sd: float
    ) -> None:
        self.dataset, self.spec, self.variable = dataset, spec, variables[spec.child]
        self.variables, self._weak_sd = variables, weak_sd
        scores, inflation = self.variable.scores, dataset.dependence.covariance if dataset.time_order else 1.0
        numeric = Counted(inflation) if self.variable.is_count else Gaussian(inflation)
        self._family: Gaussian | Counted | Categorical = (
            numeric if scores is None else Categorical(inflation, scores)
        )
        self._outputs = 1 if scores is None else scores.shape[1]

        members = [*(term.variable for term in spec.terms), spec.child]
        *self.parents, child = np.stack(list(imputations(dataset, members)), axis=-1).reshape(
            len(members), -1
        )
        self.copies = len(child) // dataset.rows
        rows = np.repeat(np.arange(dataset.rows), self.copies)
        self.owners = owners_of(variables, spec.terms, spec.products)
        features = features_of(variables, spec.terms, spec.products, self.parents, len(rows))
        self._standardised, own = child, self.variable.own_units(child)
        #: The child in the data's units or as codes. Filled cells are rounded, where that is its kind.
        self._observed = np.rint(own).clip(min=0).astype(int) if self.variable.moves_in_steps else own
        self.design = Design(
            self._observed if self.variable.moves_in_steps else child,
            features,
            dataset.domain_of_row[rows],
            dataset.sampling[rows],
            None if spec.clock is None else dataset.values[spec.clock, rows],
            np.zeros((self._outputs, len(rows))),
        )
        cut = dataset.knocked_out[spec.child] | np.isin(np.arange(len(dataset.counts)), spec.cut)
        self.cut = dataset.knocked_out[spec.child] if cut.all() else cut
        self._weights_vary = spec.weights_vary
        for domain in np.flatnonzero(self.cut & ~dataset.knocked_out[spec.child]):
            if self._has_weights(domain):  # the search knows no third state beside kept and cut
                self.cut[domain], self._weights_vary = False, True

    def _has_weights(self, domain: np.intp) -> bool:
        """Whether some weight in this domain is far from 0: by BIC, and beyond what a cut passes for."""
        if not len(self.owners):
            return False
        own = self._fitted(self.design.take(self.design.domain_of_row == domain), self._prior)
        rows = self.dataset.counts[domain]
        return bool((own.values**2 > (np.log1p(rows) + 2 * CHANGE_COST) * own.covariance.diagonal()).any())

    @cached_property
    def independent_rows(self) -> np.ndarray:
        """(domains,): what the rows are worth in which the child and its edges were measured."""
        dataset, family = (
            self.dataset,
            [*(t.variable for t in self.spec.terms if not t.weak), self.spec.child],
        )
        seen = np.ones(dataset.rows) if dataset.imputed is None else ~dataset.imputed[family].any(axis=0)
        seen = seen * dataset.weights if dataset.sampling.pseudo_data else seen
        return np.bincount(dataset.domain_of_row, seen) / dataset.dependence.covariance

    @cached_property
    def rows_for_means(self) -> np.ndarray:
        """The same for a mean, and NaN where there are none."""
        dependence, rows = self.dataset.dependence, self.independent_rows
        return np.where(rows > 0, rows * dependence.covariance / dependence.mean, np.nan)

    @cached_property
    def mechanism(self) -> FittedMechanism:
        law = self._with_noise(self._equation(self.design))
        if not (self.variable.moves_in_steps or self.variable.in_context):
            signal = self.design.by_row(law.intercepts[1, :, 0]) + self.signals(law)[1, 0]
            law = replace(law, bounded=self._bounded(law, signal))
        if self.variable.column.power == 1 or self.variable.is_count:
            return law
        return replace(law, for_mean=self._equation(self._working_response(law), law.absent))

    def _bounded(self, law: FittedMechanism, signal: np.ndarray) -> Bounded | None:
        """From the rows that need no weights. Stand-ins show no bound."""
        rows = sample_rows(self.dataset)
        rows = rows[self.dataset.observed([self.spec.child])[rows]] * self.copies
        if self.dataset.sampling.pseudo_data or not len(rows):
            return None
        sds = law.sds[1, self.design.domain_of_row[rows]]
        drawn = self.variable.own_units(signal[rows] + sds * np.resize(law.quantiles, len(rows)))
        return bounded_law(signal[rows], self._observed[rows], drawn)

    @cached_property
    def _prior(self) -> Prior:
        weak = [term.weak for term in self.spec.terms] + [False] * len(self.spec.products)
        return prior_on(
            replace(self.design, child=self._standardised), self.owners, weak, self._weak_sd, self.copies
        )

    def _equation(self, design: Design, absent: np.ndarray | None = None) -> FittedMechanism:
        """The weights, and an intercept for each domain: a change that was not found need not be 0.

        With `absent` it is the equation `for_mean`.
        """
        terms, domains = self.spec.terms, len(self.cut)
        centres, rows = design.means(design.features).T, np.nan_to_num(self.rows_for_means)
        uncut = design.take(~self.cut[design.domain_of_row]) if self.cut.any() else design
        pooled = self._fitted(uncut, self._prior)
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
            centres=centres,
            errors=np.zeros((domains, 1)),
            rows=rows,
            observed=design.means(self._observed),
        )
        if self._weights_vary and np.isinf(self._prior.sds).any():
            mechanism = self._with_departures(mechanism, uncut)
        mechanism = mechanism if absent is None else replace(mechanism, absent=absent)
        signals = self.signals(mechanism)
        intercepts = [self._family.intercepts(design, signals[0])] * 2
        if mechanism.absent.any() or mechanism.departures:
            intercepts[1] = self._family.intercepts(design, signals[1])
        variances = self._family.variances(
            design, mechanism.predictor(signals[1], design.by_row(intercepts[1].T))
        )
        return replace(
            mechanism,
            intercepts=np.array(intercepts),
            errors=np.sqrt(variances / np.maximum(rows, 1)[:, None]),
        )

    def _working_response(self, law: FittedMechanism) -> Design:
        """``z = eta + (y - mean(eta)) / mean'(eta)``, on which least squares solves the quasi-likelihood.

        That is Wedderburn's (Biometrika 61, 1974). With gamma's variance for a log and Poisson's for a root,
        the rows keep their weights.
        """
        design, variable, uncut = self.design, self.variable, ~self.cut[self.design.domain_of_row]
        linear = design.by_row(law.intercepts[1, :, 0]) + self.signals(law)[1, 0]
        for _ in range(MOST_SCORING_STEPS):
            slopes = variable.stretch(linear)
            slopes = np.maximum(slopes, variable.column.power * slopes.mean() / 5)  # a root's is 0 at 0
            steps = (self._observed - variable.expected(linear)) / slopes
            working = replace(design, child=linear + steps)
            errors = replace(design, child=steps).take(uncut)
            move = self._prior.fit(self._family.fit, errors).values @ design.within(design.features) * uncut
            move += design.by_row(design.means(steps))
            if abs(move).mean() < 1e-3:
                break
            linear = linear + move.clip(-1, 1)
        return working

    def shape(self, place: int, weights: np.ndarray) -> np.ndarray:
        """(features,): one term's curve or contrast under `weights`, with a variance of 1 within domains."""
        shape, own = np.zeros(len(self.owners)), self.owners == place
        shape[own] = np.linalg.svd(weights.reshape(len(own), -1)[own])[0][:, 0]
        shape *= np.sign(shape @ weights.reshape(len(own), -1)[:, 0]) or 1
        return shape / (self.design.within(shape @ self.design.features).std() + JITTER)

    def _fitted(self, design: Design, prior: Prior) -> Coefficients:
        imputations = [design.take(slice(copy, None, self.copies)) for copy in range(self.copies)]
        return over_imputations(
            [prior.fit(self._family.fit, each) for each in (imputations if self.copies > 1 else [design])]
        )

    def _with_departures(self, mechanism: FittedMechanism, design: Design) -> FittedMechanism:
        """Each domain gets its own weight for each edge. A curve keeps the shape that all domains gave it."""
        pooled, identity = mechanism.pooled, np.eye(len(self.owners))
        varying = [
            (place, direction)
            for place, term in enumerate(mechanism.terms)
            if np.isinf(self._prior.sds[self.owners == place]).all()
            for direction in (
                [self.shape(place, pooled.values)] if term.curved else identity[self.owners == place]
            )
        ]
        places, directions = map(np.array, zip(*varying, strict=True))
        design = design.departing_from(pooled.values.reshape(-1, self._outputs), directions.T)
        own = [
            self._fitted(design.take(slice(start, start + count)), Prior(np.full(len(places), np.inf)))
            for start, count in zip(design.starts, design.counts, strict=True)
        ]
        variances = np.array([each.covariance.diagonal() for each in own])  # (domains, departures)
        known = variances < UNDETERMINED**0.5
        # The pooled variance along these directions, given the other weights, gives way to the domains'.
        loadings = np.kron(directions.T, np.eye(self._outputs))
        precision = np.linalg.pinv(pooled.covariance, hermitian=True)
        taken = np.linalg.pinv(loadings.T @ precision @ loadings, hermitian=True)
        mean = over_domains(
            own,
            known,
            design.sums(1.0),
            Coefficients(np.zeros(len(taken)), taken, np.full(len(taken), pooled.df.min())),
        )

        sizes = abs(np.linalg.pinv(loadings) @ pooled.values + [each.values for each in own])
        lacking = _without_effect(sizes, np.sqrt(variances), design.counts[:, None] / self.copies, known)
        absent = mechanism.absent.copy()
        for place in np.unique(places):
            absent[design.domains, place] = lacking[:, places.repeat(self._outputs) == place].all(axis=1)
        return replace(
            mechanism,
            pooled=pooled._replace(covariance=pooled.covariance - loadings @ taken @ loadings.T),
            loadings=loadings,
            mean_departure=mean,
            departures=dict(zip(design.domains.tolist(), own, strict=True)),
            absent=absent,
        )

    def signals(self, mechanism: FittedMechanism) -> np.ndarray:
        """(2, outputs, rows): under the overall weights, and under each domain's own."""
        design = self.design
        signals = np.array([mechanism.signal(design.features, mechanism.weights(None).values)] * 2)
        for domain in {*mechanism.departures, *np.flatnonzero(self.cut).tolist()}:
            rows = slice(design.starts[domain], design.starts[domain] + design.counts[domain])
            signals[1, :, rows] = mechanism.signal(design.features[:, rows], mechanism.weights(domain).values)
        return signals

    def _with_noise(self, mechanism: FittedMechanism) -> FittedMechanism:
        """One sd for all domains, unless the noise changes."""
        design, signals = self.design, self.signals(mechanism)
        if self.variable.column.is_discrete:
            return mechanism
        if isinstance(self._family, Counted):
            predictor = signals[1] + design.by_row(mechanism.intercepts[1].T)
            return replace(mechanism, quantiles=self._family.frailties(design, predictor))
        residuals = design.within(design.child - signals[1, 0])
        rows = design.counts / self.copies
        variances = design.means(residuals**2) * rows / np.maximum(rows - 1, 1)
        usual = np.average(variances, weights=(rows - 1 + JITTER) * ~self.cut)
        own = np.where(
            (rows >= LEAST_HIDDEN_ROWS) & (self.cut | self.spec.changes("noise")), variances, usual
        )
        # Where the level is not found to change, the intercepts' own errors supply the rest of the variance.
        rest = 1.0 if self.spec.change.evidence > 0 else 1 - 1 / np.maximum(rows, 2)
        mechanism = replace(mechanism, sds=np.sqrt([rest * np.where(self.cut, usual, own), rest * own]))

        used = design.by_row(~self.cut & (rows > 1))
        noise = (residuals / design.by_row(np.sqrt(own) + JITTER))[used]
        return (
            replace(mechanism, quantiles=_quantiles(noise, design.weights[used])) if used.any() else mechanism
        )


def _without_effect(sizes: np.ndarray, errors: np.ndarray, rows: np.ndarray, known: np.ndarray) -> np.ndarray:
    """Mark the weights (domains, k) that fail BIC, and lie two standard errors below half the usual."""
    present = known & (sizes**2 > np.log1p(rows) * errors**2)
    usual = (sizes * present).sum(axis=0) / np.maximum(present.sum(axis=0), 1)
    return known & ~present & (sizes + 2 * errors < usual / 2)


def _quantiles(noise: np.ndarray, weights: np.ndarray) -> np.ndarray:
    """The means of equally likely ranges, with a variance of 1. Each range has three rows or more."""
    order, count = np.argsort(noise), int(np.clip(len(noise) // LEAST_HIDDEN_ROWS, 1, NOISE_QUANTILES))
    mass, moment = (np.append(0, np.cumsum(each[order])) for each in (weights, weights * noise))
    means = np.diff(np.interp(np.linspace(0, mass[-1], count + 1), mass, moment))
    return (means - means.mean()) / (means.std() + JITTER)
