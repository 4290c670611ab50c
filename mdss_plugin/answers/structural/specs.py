"""Which terms each equation gets: the graph's edges, and the weaker parents that the picture hides."""

from collections.abc import Sequence
from dataclasses import replace
from functools import cached_property
from itertools import combinations

import numpy as np
from scipy.linalg import eigh
from scipy.special import xlogy

from ...constants import CURVE_COST, JITTER, ROWS_PER_SPLINE
from ...data.columns import HIDDEN_ROLES, Column, Context
from ...data.context import time_trends
from ...data.counts import piles_up
from ...data.dataset import Dataset
from ...data.samples import sample_of, stacked
from ...graphs import ancestors_in, causal_order, is_acyclic, parents_of
from ...groups import centred
from ...method.pipeline import Finding
from ...scores import MODELS
from ...scores.gaussian.splines import Basis, fit_basis
from ...scores.mechanism import STRAIGHT_FORMS
from ...time.stepwise import forward_selection, past_term_cost
from ..effects.regression import Regression
from ..effects.sample import Sample, codes_of
from .fitting import Specification
from .priors import squares
from .variable import Term, Variable, coarsened, features_of

#: An equation takes all variables that are known to come first if they need at most so many weights.
MOST_EARLIER_PARENTS = 12
#: With more parents, their products are not tried: the pairs grow with the square.
MOST_INTERACTING = 6
#: Spline functions of a fitted curve. Effects need its slopes, which the search's last functions only blur.
FITTED_SPLINES = 6
#: They are the smoothest of so many more, so that a step across each of two gaps in the data can be left out.
SPARE_SPLINES = 2


def variable_of(dataset: Dataset, index: int) -> Variable:
    column, lag, role = dataset.column(index), 0, ""
    if isinstance(column, Context):
        lag, role = int(column.lag) if column.role == "past" else 0, column.role
        column = dataset.described[column.source] if lag else column
        column = (
            Column(dataset.names[column.source])
            if isinstance(column, Context) and role == "noise"
            else column
        )
    low, high = coarsened(np.quantile(sample_of(dataset).values[index], [0.01, 0.99])).tolist()
    return Variable(
        column, float(dataset.centres[index]), float(dataset.scales[index]), (low, high), lag, role
    )


class Specifications:
    """`specs` has the context first, and then the variables in causal order."""

    def __init__(self, finding: Finding, dataset: Dataset) -> None:
        study, graph = finding.study, finding.graph
        self.dataset = dataset
        self.variables = [variable_of(dataset, index) for index in range(dataset.size)]
        self._penalty = study.options.penalty
        self._may_curve = MODELS[study.options.model].may_curve

        allowed, dag = study.constraints.allowed, graph.dag
        known = allowed & ~allowed.T & is_acyclic(dag | allowed & ~allowed.T)
        order, settled = causal_order(dag | known), ancestors_in(dag & ~graph.open | known)
        mechanisms, present, earlier = study.model.mechanisms(dag), [], np.zeros(dataset.size, bool)
        for child in order:
            mechanism = mechanisms[child]
            forms = dict(zip(parents_of(dag, child), mechanism.forms, strict=True)) | dict(mechanism.context)
            clocks = [clock for clock in time_trends(dataset) if forms.pop(clock, None)]
            first = np.pad(settled[:, child], (0, dataset.size - len(dag)), constant_values=True)
            terms = self._forms(child, {v: form not in STRAIGHT_FORMS for v, form in forms.items()})
            candidates = earlier & np.pad(allowed[:, child], (0, dataset.size - len(dag)))
            terms += self._weak_parents(child, [*forms, *clocks], candidates, first)
            terms = [term._replace(settled=bool(first[term.variable])) for term in terms]
            terms = self._with_logs(child, terms)
            found = [(each.cause, each.by) for each in finding.modifiers if each.child == child]
            products = self._products(child, terms, found)
            present.append(
                Specification(child, tuple(terms), mechanism.change, next(iter(clocks), None), products)
            )
            earlier[child] = True

        self.specs, earlier[:] = [], False
        for child in sorted({t.variable for spec in present for t in spec.terms if t.variable >= len(dag)}):
            terms = self._weak_parents(child, [], earlier, np.zeros_like(earlier))
            self.specs.append(
                Specification(
                    child, tuple(t._replace(weak=False) for t in terms), study.model.change_in_context(child)
                )
            )
            earlier[child] = dataset.column(child).role not in HIDDEN_ROLES  # those are independent
        self.specs += present

    def _weak_parents(
        self, child: int, parents: list[int], candidates: np.ndarray, first: np.ndarray
    ) -> list[Term]:
        """All that are known to come `first`, if they are few, and of the others those that pay BIC's price.

        A test alone would leave out effects of a standard error or two, and the intervals would not hold.
        """
        candidates = candidates.copy()
        candidates[parents] = False
        sure = np.flatnonzero(candidates & first).tolist()
        scores = self.variables[child].scores
        room = MOST_EARLIER_PARENTS // (1 if scores is None else scores.shape[1])
        sure *= sum(self.variables[v].width(False) for v in sure) <= room
        if candidates.sum() > len(sure):
            rows = self.dataset.rows / self.dataset.inflation.covariance
            price = past_term_cost(rows, 0, self.dataset.size)
            sure += forward_selection(self._gram * rows, child, candidates, rows, price, [*parents, *sure])
        return [Term(variable, weak=True) for variable in sure]

    def _forms(self, child: int, curved: dict[int, bool]) -> list[Term]:
        """A curve too slight for the graph still bends an effect, so it need pay only for its functions."""
        sample = sample_of(self.dataset)
        if self._may_curve and curved and not self.variables[child].moves_in_steps:
            straight = [v for v, bends in curved.items() if not bends and self._bends(v)]
            rows = np.flatnonzero(sample.observed([*curved, child]))

            def columns(variable: int, bends: bool) -> np.ndarray:
                features = self.variables[variable].features(sample.values[variable, rows], bends)
                return centred(features, sample.domain_of_row[rows])

            given, outcome = (
                np.vstack([columns(v, bends and self._bends(v)) for v, bends in curved.items()]),
                columns(child, False)[0],
            )
            for variable in straight if len(rows) > ROWS_PER_SPLINE * len(given) else ():
                splines = columns(variable, True)[1:]
                without, with_curve = (
                    squares(each, outcome) for each in (given, np.vstack([given, splines]))
                )
                gain = len(rows) / sample.dependence.covariance / 2 * np.log(without / with_curve)
                curved[variable] = gain > self._penalty * (CURVE_COST + len(splines))
        terms = [Term(variable, bool(bends and self._bends(variable))) for variable, bends in curved.items()]
        for index, bends, *_ in terms:
            parent = self.variables[index]
            if bends or (parent.column.power != 1 and not parent.is_count):
                piled = piles_up(sample.values[index, sample.observed([index])])
                self.variables[index] = replace(parent, piled=piled)
        return terms

    def _with_logs(self, child: int, terms: list[Term]) -> list[Term]:
        """A positive cause of a count acts through its log where that fits as well, for the functions used.

        So an exposure gets a weight of 1, and a price its elasticity.
        """
        sample = sample_of(self.dataset)
        if not (self._may_curve and self.variables[child].is_count):
            return terms
        for place, term in enumerate(terms):
            parent = self.variables[term.variable]
            positive = parent.own_units(sample.values[term.variable]).min() > 1e-9 * abs(parent.centre)
            if term.weak or parent.column.is_discrete or parent.column.power == 0 or not positive:
                continue
            logged = [*terms[:place], term._replace(curved=False, logged=True), *terms[place + 1 :]]
            terms = min(terms, logged, key=lambda some: self._bic(child, some, ()))
        return terms

    def _products(
        self, child: int, terms: list[Term], found: list[tuple[int, int]]
    ) -> tuple[tuple[int, int], ...]:
        """The pairs that the search `found`, and those of the other edges that pay BIC's price."""
        variables, places = self.variables, {term.variable: place for place, term in enumerate(terms)}
        products = [(places[first], places[second]) for first, second in found]
        edges = [p for p, term in enumerate(terms) if not (term.weak or variables[term.variable].in_context)]
        if self._may_curve and 1 < len(edges) <= MOST_INTERACTING and not variables[child].moves_in_steps:
            tries = self._penalty * 2 * (CURVE_COST + np.log(len(edges) * (len(edges) - 1) / 2))
            best = self._bic(child, terms, products)
            for pair in (pair for pair in combinations(edges, 2) if not {pair, pair[::-1]} & set(products)):
                bic = self._bic(child, terms, [*products, pair])
                if bic + tries < best:
                    best, products = bic, [*products, pair]
        return tuple(products)

    def _bic(self, child: int, terms: list[Term], products: Sequence[tuple[int, int]]) -> float:
        """BIC, of a regression within domains: by least squares or, for a count, by quasi-likelihood."""
        sample = sample_of(self.dataset)
        rows = np.flatnonzero(sample.observed([*(term.variable for term in terms if not term.weak), child]))
        parents = [sample.values[term.variable, rows] for term in terms]
        features = features_of(self.variables, terms, products, parents, len(rows))
        if len(rows) < ROWS_PER_SPLINE + 5 * len(features):
            return np.inf
        worth, groups = len(rows) / sample.dependence.covariance, codes_of(sample.domain_of_row[rows])
        if self.variables[child].is_count:
            counts, given = sample.counts_of(child)[rows], Sample({}, {}, groups, np.ones(len(rows)))
            means = Regression(features.T, np.zeros(len(features), int), counts, given, "log").fitted
            left = (xlogy(counts, counts / means) - counts + means).sum()
        else:
            left = squares(centred(features, groups), centred(sample.values[None, child, rows], groups)[0])
        return float(worth * np.log(left + JITTER) + len(features) * np.log(worth))

    def _bends(self, index: int) -> bool:
        """Give a variable its splines, if it can have any."""
        variable, sample = self.variables[index], sample_of(self.dataset)
        if variable.knots is None and variable.column.kind not in ("binary", "nominal"):
            most = int(np.clip(sample.rows // ROWS_PER_SPLINE // 4, 1, FITTED_SPLINES))
            if basis := fit_basis(sample.values[index], most + SPARE_SPLINES):
                knots = np.unique(coarsened(basis.spline.x))
                if len(knots) < len(basis.spline.x):  # they crowd, as in a very skewed column
                    knots = np.unique(coarsened(basis.spline.x, np.diff(basis.spline.x).min()))
                kept = _smoothest_within(basis, sample, index)[:, :most]
                self.variables[index] = replace(variable, knots=knots, heights=basis(knots).T @ kept)
        return self.variables[index].knots is not None

    @cached_property
    def _gram(self) -> np.ndarray:
        """The covariance within domains."""
        repeated = stacked(sample_of(self.dataset))
        within = repeated.within(repeated.values)
        return within @ within.T / repeated.rows


def _smoothest_within(basis: Basis, dataset: Dataset, variable: int) -> np.ndarray:
    """Combinations of the functions, by their roughness over their variance within domains.

    A step between two domains that do not overlap comes last. No row would say how high it is.
    """
    column = dataset.values[variable]
    line, functions = dataset.within(column), dataset.within(basis(column))
    functions -= np.outer(functions @ line / (line @ line), line)
    curvature = basis.spline(np.linspace(basis.spline.x[0], basis.spline.x[-1], 200), 2)
    weights = eigh(functions @ functions.T, curvature.T @ curvature + JITTER * np.eye(basis.size))[1][:, ::-1]
    return weights / np.linalg.norm(weights, axis=0)
