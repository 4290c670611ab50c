"""Which terms each equation gets: the graph's edges, and the weaker parents that the picture hides."""

from dataclasses import replace
from functools import cached_property
from itertools import combinations
from math import comb

import numpy as np
from scipy.linalg import eigh
from scipy.special import xlogy

from ...constants import CURVE_COST, JITTER, ROWS_PER_SPLINE
from ...data.columns import HIDDEN_ROLES, Column, Context
from ...data.context import time_trends
from ...data.counts import has_point_mass
from ...data.dataset import Dataset
from ...data.samples import sample_of, stacked
from ...graphs import ancestors_in, causal_order, is_acyclic, parents_of
from ...groups import centred
from ...hidden.model import HiddenModel
from ...method.pipeline import Finding
from ...method.registry import MODELS
from ...scores.costs import multiplicity_cost, weight_cost
from ...scores.fits import fit_graph
from ...scores.gaussian.splines import Basis, fit_basis
from ...scores.mechanism import STRAIGHT_FORMS, Change, Mechanism
from ...time.stepwise import forward_selection
from ..effects.regression import FREE, Regression
from ..effects.sample import Sample, codes_of
from .priors import residual_squares
from .specification import Specification
from .variable import SPAN_TAIL, Term, Variable, coarsened, features_of, owners_of

#: An equation takes all variables that are known to come first if they need at most so many weights.
MOST_EARLIER_PARENTS = 12
#: With more parents, their products are not tried: the pairs grow with the square.
MOST_INTERACTING = 6
#: Spline functions of a fitted curve. Effects need its slopes, which the search's last functions only blur.
FITTED_SPLINES = 6
#: They are the smoothest of so many more, so that a step across each of two gaps in the data can be left out.
SPARE_SPLINES = 2
#: BIC is not trusted with fewer rows than this for each feature, beyond the first `ROWS_PER_SPLINE`.
ROWS_PER_FEATURE = 5


def variables_of(dataset: Dataset) -> list[Variable]:
    """Describe each variable of `dataset` by its column, centre, scale, central range, lag and role.

    The range is the 1% and 99% quantiles of the standardised values in a sample of rows, rounded. The role is
    "" for a user's column, and otherwise says what an added column stands for. A lagged copy (role "past")
    gets its lag in time steps, and the description of the column that it copies. A hidden cause that is some
    column's noise (role "noise") gets a plain numeric description under that column's name. All but the
    lagged copies have lag 0.
    """
    # The values are (variables, rows), so this is (variables, 2): the low and the high quantile.
    spans = coarsened(np.quantile(sample_of(dataset).values, [SPAN_TAIL, 1 - SPAN_TAIL], axis=1)).T.tolist()
    variables = []
    for index, (low, high) in enumerate(spans):
        column = dataset.column(index)
        role = column.role
        lag = 0
        # An added column is a `Context`. One with the role "past" always has a lag of 1 or more.
        if isinstance(column, Context) and role == "past" and column.lag:
            lag = int(column.lag)
            # `source` is the position of the original among all the user's columns.
            column = dataset.described[column.source]
        elif isinstance(column, Context) and role == "noise":
            column = Column(dataset.names[column.source])
        centre, scale = float(dataset.centres[index]), float(dataset.scales[index])
        variables.append(Variable(column, centre, scale, (low, high), lag, role))
    return variables


class TermSelection:
    """Chooses the terms of every equation. `specs` has the context first, and then the causal order.

    A variable in `variables` gets its splines when some equation first tries them.
    """

    def __init__(self, finding: Finding, dataset: Dataset) -> None:
        self.dataset = dataset
        self.variables = variables_of(dataset)
        self._finding = finding
        self._sample = sample_of(dataset)
        self._effective_rows = dataset.rows / dataset.inflation.covariance
        self._penalty = finding.study.options.penalty
        self._may_curve = MODELS[finding.study.options.model].may_curve
        present = self._of_variables()
        self.specs = self._of_context(present) + present
        self._mark_point_masses(present)

    def _of_variables(self) -> list[Specification]:
        """Specify the regression of each of the graph's n variables, in a causal order.

        The order obeys the graph's edges, and also the pairs that the user's constraints allow in one
        direction only, unless those would make a cycle. Beside its parents, a variable may be regressed on
        any earlier graph variable from which an edge is allowed. `comes_first` marks those that are known to
        precede it: its ancestors through these one-way pairs and through edges whose direction the data
        settle.

        The data set's variables are the graph's n, followed by added columns (lags, cycles, hidden factors).
        Those count as preceding every variable, but are never offered as further regressors here.
        """
        study, graph = self._finding.study, self._finding.graph
        # Both are boolean (n, n), with [i, j] for i -> j. So is `graph.open`: the edges of unsettled
        # direction.
        allowed, dag = study.constraints.allowed, graph.dag
        one_way = allowed & ~allowed.T
        known = one_way if is_acyclic(dag | one_way) else np.zeros_like(one_way)
        # One more row for each added column makes `comes_first` and `allowed` (all variables, n).
        context_rows = ((0, self.dataset.size - len(dag)), (0, 0))
        comes_first = np.pad(ancestors_in((dag & ~graph.open) | known), context_rows, constant_values=True)
        allowed = np.pad(allowed, context_rows)
        mechanisms = fit_graph(study.model, dag)
        earlier = np.zeros(self.dataset.size, bool)
        specs = []
        for child in causal_order(dag | known):
            candidates = earlier & allowed[:, child]
            specs.append(self._specification(child, mechanisms[child], candidates, comes_first[:, child]))
            earlier[child] = True
        return specs

    def _specification(
        self, child: int, mechanism: Mechanism, candidates: np.ndarray, comes_first: np.ndarray
    ) -> Specification:
        """One child's equation: its parents, plus further regressors, curves, logs and products.

        `candidates` (variables,) marks the possible further regressors, and `comes_first` those known to
        precede the child. A time trend is not a term, but the `clock` in which each domain has its own slope.
        """
        forms = dict(zip(parents_of(self._finding.graph.dag, child), mechanism.forms, strict=True))
        forms |= mechanism.context
        clocks = [clock for clock in time_trends(self.dataset) if forms.pop(clock, None)]
        terms = [
            Term(parent, form not in STRAIGHT_FORMS and self._ensure_spline_basis(parent))
            for parent, form in forms.items()
        ]
        if self._may_curve and terms and not self.variables[child].moves_in_steps:
            terms = self._with_slight_curves(child, terms)
        weak = self._weak_parents(child, [*forms, *clocks], candidates, comes_first)
        terms += [Term(parent, weak=True) for parent in weak]
        terms = [term._replace(settled=bool(comes_first[term.variable])) for term in terms]
        if self._may_curve and self.variables[child].is_count:
            terms = self._with_logs(child, terms)

        places = {term.variable: place for place, term in enumerate(terms)}
        modifiers = [each for each in self._finding.modifiers if each.child == child]
        products = [(places[each.cause], places[each.by]) for each in modifiers]
        if self._may_curve and not self.variables[child].moves_in_steps:
            products += self._further_products(child, terms, products)
        clock = clocks[0] if clocks else None
        return Specification(child, tuple(terms), mechanism.change, clock, tuple(products))

    def _of_context(self, present: list[Specification]) -> list[Specification]:
        """Specify a regression for each added column (a lag, cycle or hidden factor) that `present` uses.

        `present` holds the regressions of the graph's own variables. Those have the lowest indices, so every
        higher index is an added column. The used ones are taken by rising index, and `_weak_parents` selects
        each one's regressors among those before it. A hidden cause (`HIDDEN_ROLES`) gets regressors like any
        other, but is never offered as one.
        """
        used = {term.variable for spec in present for term in spec.terms}
        earlier = np.zeros(self.dataset.size, bool)
        specs = []
        for child in sorted(used.difference(range(len(self._finding.graph.dag)))):
            # It has no parents in the graph (the empty list), and nothing is known to precede it (the zeros).
            terms = tuple(map(Term, self._weak_parents(child, [], earlier, np.zeros_like(earlier))))
            specs.append(Specification(child, terms, self._change_in_context(child)))
            earlier[child] = self.dataset.column(child).role not in HIDDEN_ROLES
        return specs

    def _change_in_context(self, variable: int) -> Change:
        """How the distribution of an added column (a lag, cycle or hidden factor) differs between domains.

        A model with hidden causes supplies the answer. Otherwise its mean is taken to differ, and nothing
        else: the first argument of `Change` is the log odds of a difference, so infinity means certainty.
        """
        model = self._finding.study.model
        return (
            model.change_in_context(variable) if isinstance(model, HiddenModel) else Change(np.inf, ("mean",))
        )

    def _mark_point_masses(self, specs: list[Specification]) -> None:
        """Flag graph parents that have a point mass and act by a curve or, unless counts, a transform."""
        terms = [term for spec in specs for term in spec.terms if not term.weak]
        nonlinear = {term.variable for term in terms if term.curved}
        for term in terms:
            parent = self.variables[term.variable]
            if parent.column.power != 1 and not parent.is_count:
                nonlinear.add(term.variable)
        for index in nonlinear:
            if has_point_mass(self._sample.values[index, self._sample.observed([index])]):
                self.variables[index] = replace(self.variables[index], has_point_mass=True)

    def _weak_parents(
        self, child: int, parents: list[int], candidates: np.ndarray, comes_first: np.ndarray
    ) -> list[int]:
        """The indices of further regressors for `child`, beside its `parents` in the graph.

        `candidates` and `comes_first` are masks (variables,), of the eligible variables and of those known to
        precede the child. The candidates that precede it are all taken, since omitting small effects would
        spoil intervals, unless together they need over `MOST_EARLIER_PARENTS` coefficients. Any candidate not
        so taken may enter by forward selection, if its gain in log likelihood exceeds BIC's cost plus a cost
        for choosing among all the variables. Both use the effective number of rows: the rows over their
        variance inflation.
        """
        candidates = candidates.copy()
        candidates[parents] = False
        chosen = np.flatnonzero(candidates & comes_first).tolist()
        outputs = self.variables[child].outputs
        # `width(False)` counts a variable's regressors without splines: 1, or its dummies if it is nominal.
        if sum(self.variables[parent].width(False) for parent in chosen) > MOST_EARLIER_PARENTS // outputs:
            chosen = []
        if candidates.sum() == len(chosen):
            return chosen
        rows = self._effective_rows
        cost = weight_cost(rows) + multiplicity_cost(self.dataset.size)
        return chosen + forward_selection(self._scatter, child, candidates, rows, cost, [*parents, *chosen])

    def _with_slight_curves(self, child: int, terms: list[Term]) -> list[Term]:
        """Return `terms` (the regressors of `child`), with splines added to the linear ones that need them.

        A linear term gets its k splines if ``n / 2 log(RSS without / RSS with)`` exceeds ``CURVE_COST + k``
        times the user's `penalty`. Each is tested alone, with the other terms as they were given. n is the
        number of rows that measured the child and its parents, over their variance inflation. No term changes
        if those rows number at most `ROWS_PER_SPLINE` times the columns of the given design matrix. In any
        case, each term's variable is first given a spline basis, if it can have one.
        """
        # `widest` has splines wherever there is a basis. `tried` lists the terms that this changes.
        widest = [term._replace(curved=self._ensure_spline_basis(term.variable)) for term in terms]
        tried = [place for place, term in enumerate(terms) if term != widest[place]]
        rows = self._measured_rows(child, terms)
        # (design columns,): the position in `widest` of each column's term. The empty list is for no
        # interactions.
        owners = owners_of(self.variables, widest, [])
        # A term's columns are adjacent. In a tried term the first is linear, and the rest are its splines.
        is_spline = np.diff(owners, prepend=-1) == 0
        given = ~(is_spline & np.isin(owners, tried))
        if not tried or len(rows) <= ROWS_PER_SPLINE * given.sum():
            return terms
        # The sums of products of the design columns and, last, the child, centred within domains.
        gram = self._gram(child, widest, [], rows)
        effective_rows = len(rows) / self._sample.dependence.covariance
        straight = residual_squares(gram, np.flatnonzero(given))
        chosen = list(terms)
        for place in tried:
            splines = is_spline & (owners == place)
            curved = residual_squares(gram, np.flatnonzero(given | splines))
            if effective_rows / 2 * np.log(straight / curved) > self._penalty * (CURVE_COST + splines.sum()):
                chosen[place] = widest[place]
        return chosen

    def _with_logs(self, child: int, terms: list[Term]) -> list[Term]:
        """Replace each positive graph parent of a count by its log, in turn, if that lowers the BIC."""
        best = None
        for place, term in enumerate(terms):
            parent = self.variables[term.variable]
            if term.weak or parent.column.is_discrete or parent.column.power == 0:
                continue
            least = self.dataset.values[term.variable].min()  # of all rows, since the fit takes all
            if parent.own_units(least) <= 1e-9 * abs(parent.centre):
                continue
            if best is None:
                best = self._count_bic(child, terms)
            logged = [*terms[:place], term._replace(curved=False, logged=True), *terms[place + 1 :]]
            bic = self._count_bic(child, logged)
            if bic < best:
                terms, best = logged, bic
        return terms

    def _count_bic(self, child: int, terms: list[Term]) -> float:
        """The BIC of a Poisson regression of the count `child` on `terms`, or infinity with too few rows.

        It uses the rows that measured the child and its parents. As for an unknown dispersion, half the
        deviance, ``sum(y log(y / mu) - y + mu)``, takes the place of a residual sum of squares.
        """
        rows = self._measured_rows(child, terms)
        # (regressors, rows). The empty list is for no interactions.
        features = self._features(terms, [], rows)
        if _too_few(len(rows), len(features)):
            return np.inf
        counts = self._sample.counts_of(child)[rows]
        # `Regression` takes each row's group, which has its own intercept, and weight from a `Sample`.
        domains = codes_of(self._sample.domain_of_row[rows])
        layout = Sample(columns={}, values={}, groups=domains, weights=np.ones(len(rows)))
        unpenalised = np.full(len(features), FREE)
        means = Regression(features.T, unpenalised, counts, layout, link="log").fitted
        half_deviance = (xlogy(counts, counts / means) - counts + means).sum()
        return self._bic(half_deviance, len(rows), len(features))

    def _further_products(
        self, child: int, terms: list[Term], found: list[tuple[int, int]]
    ) -> list[tuple[int, int]]:
        """Select interactions for `child` beyond those already `found`, as pairs of positions in `terms`.

        Only parents in the graph may interact: not further (`weak`) regressors, nor lags, cycles or hidden
        factors. Nothing is tried unless there are from 2 to `MOST_INTERACTING` such parents. Each pair is
        tried once, in turn, in a least squares fit with the products accepted so far. It is accepted if it
        lowers BIC by over ``2 penalty (CURVE_COST + log(number of pairs of such parents))``, and the rows are
        not `_too_few` for the wider design.
        """
        edges = [p for p, t in enumerate(terms) if not (t.weak or self.variables[t.variable].in_context)]
        if not 1 < len(edges) <= MOST_INTERACTING:
            return []
        rows = self._measured_rows(child, terms)
        # `owners_of` has an entry for each design column, so this counts the columns before any new product.
        width = len(owners_of(self.variables, terms, found))
        pairs = [
            pair
            for pair in combinations(edges, 2)
            if pair not in found
            and pair[::-1] not in found
            and not _too_few(len(rows), len(owners_of(self.variables, terms, [*found, pair])))
        ]
        if not pairs:
            return []
        # (design columns,): each column's term or product, numbered through `terms`, `found` and then
        # `pairs`.
        owners = owners_of(self.variables, terms, found + pairs)
        # The sums of products of those columns and, last, the child, centred within domains.
        gram = self._gram(child, terms, found + pairs, rows)
        cost = self._penalty * 2 * (CURVE_COST + np.log(comb(len(edges), 2)))
        used = np.arange(width)
        best = self._bic(residual_squares(gram, used), len(rows), len(used))
        chosen = []
        for owner, pair in enumerate(pairs, len(terms) + len(found)):
            wider = np.append(used, np.flatnonzero(owners == owner))
            bic = self._bic(residual_squares(gram, wider), len(rows), len(wider))
            if bic + cost < best and not _too_few(len(rows), len(wider)):
                used, best = wider, bic
                chosen.append(pair)
        return chosen

    def _bic(self, deviance: float, rows: int, features: int) -> float:
        """BIC up to a constant: ``n log(deviance) + features log(n)``, with n = `rows` / design effect."""
        effective_rows = rows / self._sample.dependence.covariance
        return float(effective_rows * np.log(deviance + JITTER) + features * np.log(effective_rows))

    def _measured_rows(self, child: int, terms: list[Term]) -> np.ndarray:
        """The sample's rows with the child and its graph parents measured, in domains where it varies."""
        parents = [term.variable for term in terms if not term.weak]
        return np.flatnonzero(self._sample.observed([*parents, child]))

    def _features(self, terms: list[Term], products: list[tuple[int, int]], rows: np.ndarray) -> np.ndarray:
        """(features, rows): the regressors of `terms` and `products`, at these `rows` of the sample."""
        parents = self._sample.values[[term.variable for term in terms]].take(rows, axis=1)
        return features_of(self.variables, terms, products, parents)

    def _gram(
        self, child: int, terms: list[Term], products: list[tuple[int, int]], rows: np.ndarray
    ) -> np.ndarray:
        """``[X y]'[X y]`` at these `rows` of the sample, with each column centred within domains.

        X is the design matrix of `terms` and of their interactions `products` (pairs of positions in
        `terms`), and y is the standardised `child`. The result is (regressors + 1, regressors + 1), with y
        last.
        """
        # (regressors + 1, rows). The sample's `values` are (variables, rows).
        columns = np.vstack([self._features(terms, products, rows), self._sample.values[child, rows]])
        within = centred(columns, codes_of(self._sample.domain_of_row[rows]))
        return within @ within.T

    def _ensure_spline_basis(self, index: int) -> bool:
        """Give ``self.variables[index]`` a spline basis if it lacks one, and return whether it has one.

        Binary and nominal variables get none, nor do those with too few distinct values for `fit_basis`. The
        basis has at most one function for every ``4 ROWS_PER_SPLINE`` rows, a cap that is clipped to [1,
        `FITTED_SPLINES`]. They are the smoothest combinations of a basis with `SPARE_SPLINES` more, and are
        stored as their values `heights` (knots, functions) at rounded knots. If rounding would merge knots,
        it is redone in steps no larger than the least gap between them.
        """
        variable = self.variables[index]
        if variable.knots is not None or variable.column.kind in ("binary", "nominal"):
            return variable.knots is not None
        most = int(np.clip(self._sample.rows // ROWS_PER_SPLINE // 4, 1, FITTED_SPLINES))
        # The sample's `values` are (variables, rows), standardised.
        basis = fit_basis(self._sample.values[index], most + SPARE_SPLINES)
        if basis is None:
            return False
        # (knots,), sorted.
        exact = basis.spline.x
        knots = np.unique(coarsened(exact))  # rounded, since a saved quantile would reveal a row's value
        if len(knots) < len(exact):  # they crowd, as in a very skewed column
            knots = np.unique(coarsened(exact, np.diff(exact).min()))
        # (splines of `basis`, functions kept), and `basis(knots)` is (splines of `basis`, knots).
        kept = _smoothest_within(basis, self._sample, index)[:, :most]
        self.variables[index] = replace(variable, knots=knots, heights=basis(knots).T @ kept)
        return True

    @cached_property
    def _scatter(self) -> np.ndarray:
        """(variables, variables): effective rows times covariance within domains, over all imputations."""
        repeated = stacked(self._sample)
        within = repeated.within(repeated.values)
        return within @ within.T / repeated.rows * self._effective_rows


def _too_few(rows: int, features: int) -> bool:
    return rows < ROWS_PER_SPLINE + ROWS_PER_FEATURE * features


def _smoothest_within(basis: Basis, dataset: Dataset, variable: int) -> np.ndarray:
    """(splines, splines): coefficients that combine the splines of `basis`, the smoothest combination first.

    Each column has unit length. The columns solve ``C v = lambda R v``, by falling lambda. C holds the sums
    of products of the splines of `variable`, centred within domains and with the variable itself regressed
    out. R holds the sums of products of their second derivatives at 200 even points between the outer knots,
    plus a ridge of `JITTER`.
    """
    # `column` and its centred form `line` are (rows,), and `functions` is (splines, rows).
    column = dataset.values[variable]
    line = dataset.within(column)
    functions = dataset.within(basis(column))
    functions -= np.outer(functions @ line / (line @ line), line)
    # (200, splines). `spline.x` holds the sorted knots, and the 2 asks for the second derivative.
    curvature = basis.spline(np.linspace(basis.spline.x[0], basis.spline.x[-1], 200), 2)
    roughness = curvature.T @ curvature + JITTER * np.eye(basis.size)
    # `eigh` returns (eigenvalues, eigenvectors as columns), by rising eigenvalue.
    vectors = eigh(functions @ functions.T, roughness)[1][:, ::-1]
    # An eigenvector's sign differs between processors, so each curve is made positive at the last knot.
    vectors *= np.copysign(1, basis.spline(basis.spline.x[-1]) @ vectors)
    return vectors / np.linalg.norm(vectors, axis=0)
