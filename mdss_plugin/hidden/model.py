"""Any model, with further parents: the factors, and the residuals of variables that share a confounder."""

from dataclasses import dataclass, replace
from functools import cached_property
from typing import NamedTuple

import numpy as np

from ..constants import JITTER, MOST_SPLINES, ROWS_PER_SPLINE
from ..data.columns import Context
from ..data.context import add_context
from ..data.dataset import Dataset
from ..data.samples import imputations
from ..graphs import Family, Parents, causal_order, families_of, graph_of, parents_of
from ..regression import solve_normal_equations
from ..scores.fits import fit_families, fit_family
from ..scores.gaussian.splines import fit_basis, fit_contrasts
from ..scores.local import LocalScore
from ..scores.mechanism import Change, Mechanism
from ..scores.model import Model
from ..scores.wrapper import Wrapper


@dataclass(frozen=True, eq=False)
class HiddenModel(Wrapper):
    """`inner` is over the variables, then the factors, and then, after `with_residuals`, their residuals."""

    handles_gaps = True  # as `inner` does

    loadings: np.ndarray  # (variables, factors)
    sketch: LocalScore  # given the factors
    confounding_probability: np.ndarray  # [x, y]: that y depends on x's residual, and not on x
    residual_graph: np.ndarray  # the parents on which each variable was regressed for its residual
    intervened: np.ndarray  # (variables, domains): an experiment set the variable, so it has no residual

    @classmethod
    def around(
        cls, model: Model, factors: np.ndarray, loadings: np.ndarray, sketch: LocalScore
    ) -> "HiddenModel":
        """Wrap `model`, with the values `factors` (factors, rows) of latent factors as further columns.

        There may be no factors. `loadings` is (variables, factors), and `sketch` is a quick approximate score
        of graphs given the factors. No pair of variables is confounded yet.
        """
        dataset = model.dataset
        inner = model
        if len(factors):
            columns = [Context(name, role="factor") for name in _factor_names(dataset, len(factors))]
            inner = model.on(add_context(dataset, columns, factors))
        empty = np.zeros((dataset.size,) * 2, bool)
        # The two empty matrices are the confounded pairs and the graph that defines the residuals. The mask
        # `knocked_out` (variables, domains) has where an experiment held a variable constant.
        return cls(dataset, model.options, inner, loadings, sketch, empty, empty, dataset.knocked_out)

    @property
    def with_context(self) -> Dataset:
        return self.inner.dataset

    @cached_property
    def confounded(self) -> np.ndarray:
        """[x, y]: x's residual is a further parent of y."""
        return self.confounding_probability > 0.5

    @property
    def precedes(self) -> np.ndarray:
        """[i, j]: i must precede j, since j is regressed on the residual of i or of a child of i."""
        return self.confounded | (self.residual_graph.astype(np.float32) @ self.confounded > 0)

    def hidden_cause_columns(self, child: int) -> Parents:
        """The columns of `with_context` that stand for a variable's hidden causes."""
        return self._context[child]

    @cached_property
    def _context(self) -> list[Parents]:
        return [(*self.factors, *map(self.residual_of, others)) for _, others in families_of(self.confounded)]

    @cached_property
    def factors(self) -> Parents:
        """The factors' column numbers in the extended data, `with_context`."""
        return tuple(range(self.dataset.size, self.dataset.size + self.loadings.shape[1]))

    def residual_of(self, variable: int) -> int:
        """The column number of a variable's residual in the extended data, `with_context`."""
        return self.dataset.size + len(self.factors) + variable

    def with_residuals(
        self, dag: np.ndarray, nonlinear: np.ndarray, confounded: np.ndarray, intervened: np.ndarray
    ) -> "HiddenModel":
        """This model with a column for each variable's residual, and with these `confounded` pairs.

        `dag`, `nonlinear` and `confounded` are masks (variables, variables) at [x, y], whose union is
        acyclic. In causal order, each y is regressed on its parents x in `dag`, with splines where
        `nonlinear`, on the latent factors, and on the residual of each x marked `confounded`. Its regression
        leaves out the domains where an experiment set it, which `intervened` (variables, domains) marks. This
        model must have no residuals yet.
        """
        size = len(dag)
        dataset = self.with_context  # the variables, then the factors
        model = replace(
            self, confounding_probability=confounded.astype(float), residual_graph=dag, intervened=intervened
        )
        imputed = np.mean(list(imputations(dataset)), axis=0)
        # (variables + factors + variables, rows): the residuals come last, and are filled in below.
        values = np.vstack([imputed, np.zeros((size, dataset.rows))])
        for child in causal_order(dag | confounded):
            parents = parents_of(dag, child)
            regressors = [_basis_expansion(dataset, values, v, nonlinear[v, child]) for v in parents]
            regressors.append(values[list(model.hidden_cause_columns(child))])  # factors and residuals
            left_out = intervened[child]  # (domains,)
            residual = _standardised_residual(dataset, values[child], np.vstack(regressors), left_out)
            values[self.residual_of(child)] = residual
        columns = [
            Context(f"the noise of {dataset.column(v).name}", role="noise", source=int(dataset.columns[v]))
            for v in range(size)
        ]
        inner = self.inner.on(add_context(dataset, columns, values[dataset.size :]))
        # Intercepts that are correlated across domains must be found again on the new data, from the graph
        # padded with the residual columns, which have no edges.
        if self.jointly_shifted:
            inner = inner.refined(np.pad(self.inner_graph(dag), (0, size)))
        return replace(model, inner=inner)

    def extended(self, families: list[Family]) -> list[Family]:
        """Each (child, parents), with the columns for its hidden causes appended to the parents."""
        return [(child, self.inner_parents(child, parents)) for child, parents in families]

    def outer_score(self, score: LocalScore, with_costs: bool = True) -> LocalScore:
        return _ScoreGivenHidden(score, self)

    def inner_graph(self, dag: np.ndarray) -> np.ndarray:
        roots = [(v, ()) for v in range(len(dag), self.with_context.size)]
        return graph_of([*self.extended(families_of(dag)), *roots])

    def inner_parents(self, child: int, parents: Parents) -> Parents:
        return parents + self._context[child]

    def _fit_one(self, child: int, parents: Parents) -> Mechanism:
        """Fit `child` on its `parents` and its hidden causes, and report the hidden causes apart.

        A change of noise alone is ignored where an experiment set a variable that is confounded with `child`.
        """
        fitted = fit_family(self.inner, child, self.inner_parents(child, parents))
        count = len(parents)
        lacks_a_residual = self.intervened[self.confounded[:, child]].any(axis=0)
        return Mechanism(
            fitted.forms[:count],
            fitted.strengths[:count],
            fitted.gains[:count],
            _without_noise_shifts(fitted.change, lacks_a_residual),
            context=dict.fromkeys(self._context[child], "linear"),
        )

    def fit(self, families: list[Family]) -> list[Mechanism]:
        fit_families(self.inner, self.extended(families))  # one batch fills the cache for `_fit_one`
        return [self._fit_one(*family) for family in families]

    def change_in_context(self, variable: int) -> Change:
        """How the added column `variable` differs between domains if it is a factor, or else no change."""
        return fit_family(self.inner, variable, ()).change if variable in self.factors else Change()


class Latents(NamedTuple):
    """The hidden causes of any model's variables."""

    dataset: Dataset  # with their columns
    parents: list[Parents]  # for each variable, those columns that act on it
    precedes: np.ndarray  # [i, j]: one that acts on j is made of i


def latents_of(model: Model) -> Latents:
    """The hidden causes in `model`, or none if it is not a `HiddenModel`.

    Returns the data with a column for each hidden cause; for each variable, the numbers of those columns that
    act on it; and a mask (variables, variables) with ``[i, j]`` where i must precede j in causal order,
    because a hidden cause of j is computed from i.
    """
    size = model.dataset.size
    if isinstance(model, HiddenModel):
        return Latents(model.with_context, list(map(model.hidden_cause_columns, range(size))), model.precedes)
    return Latents(model.dataset, [()] * size, np.zeros((size, size), bool))


class _ScoreGivenHidden(LocalScore):
    """`inner`'s score of each family with its hidden causes."""

    def __init__(self, inner: LocalScore, model: HiddenModel) -> None:
        super().__init__(model.dataset.size)
        self._inner = inner
        self._model = model

    @property
    def sketch(self) -> LocalScore:
        return self._model.sketch

    def batches_for(self, child: int) -> bool:
        return self._inner.batches_for(child)

    def evaluate(self, families: list[Family]) -> list[float]:
        return self._inner.many(self._model.extended(families))

    def work(self, families: list[Family]) -> np.ndarray:
        return self._inner.work(self._model.extended(families))

    def estimate_gains(self, families: list[Family]) -> np.ndarray | None:
        gains = self._inner.expected_gains(self._model.extended(families))
        return None if gains is None else gains[:, : self.size]


def _factor_names(dataset: Dataset, count: int) -> list[str]:
    """The names "factor 1", "factor 2" and so on, with underscores if the user has such names."""
    stem = "factor"
    while any(name.startswith(f"{stem} ") for name in dataset.names):
        stem += "_"
    return [f"{stem} {number + 1}" for number in range(count)]


def _basis_expansion(dataset: Dataset, values: np.ndarray, parent: int, nonlinear: bool) -> np.ndarray:
    """The regressors (regressors, rows) for the variable `parent`: its column, and then any further terms.

    A nominal parent adds its levels' contrasts, if it has any. It is read from `dataset.values` (variables,
    rows), the first imputation, since a mean of levels is no level. Any other is read from `values`
    (variables, rows), the mean of the imputations. If `nonlinear`, it adds the splines that can be fitted: up
    to `MOST_SPLINES`, and one for every `ROWS_PER_SPLINE` rows, though one is always allowed.
    """
    if dataset.column(parent).kind == "nominal":
        column = dataset.values[parent]
        contrasts = fit_contrasts(column)
        return np.vstack([column, contrasts(column)]) if contrasts else column[None]
    column = values[parent]
    most = max(min(MOST_SPLINES, dataset.rows // ROWS_PER_SPLINE), 1)
    splines = fit_basis(column, most) if nonlinear else None
    return np.vstack([column, splines(column)]) if splines else column[None]


def _standardised_residual(
    dataset: Dataset, child: np.ndarray, regressors: np.ndarray, intervened: np.ndarray
) -> np.ndarray:
    """The residual of `child` (rows,) on `regressors` (features, rows), by least squares within domains.

    Rows have their sampling weights. The domains marked in `intervened` (domains,) are left out of the fit,
    and get 0. The result is scaled to variance 1 over all rows.
    """
    usual = ~intervened[dataset.domain_of_row]
    design = dataset.within(regressors) * usual
    response = dataset.within(child) * usual
    weighted = design * dataset.weights
    residual = response - solve_normal_equations(weighted @ design.T, weighted @ response) @ design
    return residual / (residual.std() + JITTER)


def _without_noise_shifts(change: Change, domains: np.ndarray) -> Change:
    """`change` without the shifts of the noise alone in the marked `domains`.

    Where an experiment hides the residual that stands for a confounder, the confounder's part joins the
    child's own noise. That is no change in the child.
    """
    shifts = tuple(shift for shift in change.shifts if not (domains[shift.domain] and shift.kind == "noise"))
    if len(shifts) == len(change.shifts):
        return change
    if not shifts and change.kinds == ("noise",):
        return Change(0.0)
    return replace(change, shifts=shifts)
