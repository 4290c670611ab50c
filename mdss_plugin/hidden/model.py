"""Any model, with further parents: the factors, and the noise of the variables that a child leans on."""

from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np

from ..constants import JITTER, MOST_SPLINES, ROWS_PER_SPLINE
from ..data.columns import Context
from ..data.context import add_context
from ..data.dataset import Dataset
from ..data.samples import imputations
from ..graphs import Family, Parents, causal_order, families_of, graph_of, parents_of
from ..scores.gaussian.splines import fit_basis, fit_contrasts
from ..scores.local import LocalScore
from ..scores.mechanism import Change, Mechanism
from ..scores.model import Model
from ..scores.wrapper import Wrapper


@dataclass(frozen=True, eq=False)
class HiddenModel(Wrapper):
    """`inner` is over the variables, then the factors, and then each variable's noise, once that is known."""

    loadings: np.ndarray  # (variables, factors)
    sketch: LocalScore  # given the factors
    confounding: np.ndarray  # [x, y]: the probability that y leans on x's noise. Above a half, it does
    defining: np.ndarray  # the graph under which each noise was taken
    intervened: np.ndarray  # (variables, domains): an experiment took the place of the noise

    @classmethod
    def around(
        cls, model: Model, factors: np.ndarray, loadings: np.ndarray, sketch: LocalScore
    ) -> "HiddenModel":
        """`factors` (factors, rows) are their values."""
        dataset, names = model.dataset, factor_names(model.dataset, len(factors))
        wide = add_context(dataset, [Context(name, role="factor") for name in names], factors)
        none, inner = np.zeros((dataset.size,) * 2, bool), model.on(wide) if names else model
        return cls(dataset, model.options, inner, loadings, sketch, none, none, dataset.knocked_out)

    @property
    def with_context(self) -> Dataset:
        return self.inner.dataset

    @cached_property
    def leans(self) -> np.ndarray:
        return self.confounding > 0.5

    @property
    def precedes(self) -> np.ndarray:
        """A noise is made of its variable and that one's parents, so they come before what leans on it."""
        return self.leans | (self.defining.astype(np.float32) @ self.leans > 0)

    def given(self, child: int) -> Parents:
        return self._context[child]

    @cached_property
    def factors(self) -> Parents:
        return tuple(range(self.dataset.size, self.dataset.size + self.loadings.shape[1]))

    def noise_of(self, variable: int) -> int:
        return self.dataset.size + len(self.factors) + variable

    def with_noise(
        self, dag: np.ndarray, curved: np.ndarray, leans: np.ndarray, intervened: np.ndarray
    ) -> "HiddenModel":
        """With each variable's residual as a column, given its parents and the noises that it `leans` on."""
        wide, model = (
            self.with_context,
            replace(self, confounding=leans * 1.0, defining=dag, intervened=intervened),
        )
        values = np.vstack([np.mean(list(imputations(wide)), axis=0), 0 * self.dataset.values])
        for child in causal_order(dag | leans):
            terms = [
                _features(wide, values, term, term < len(dag) and curved[term, child])
                for term in model.inner_parents(child, parents_of(dag, child))
            ]
            values[self.noise_of(child)] = _residual(wide, values[child], terms, intervened[child])
        columns = [
            Context(f"the noise of {wide.column(v).name}", role="noise", source=int(wide.columns[v]))
            for v in range(len(dag))
        ]
        inner = self.inner.on(add_context(wide, columns, values[wide.size :]))
        return replace(
            model,
            inner=inner.refined(np.pad(self.inner_graph(dag), (0, len(dag))))
            if self.jointly_shifted
            else inner,
        )

    def widened(self, families: list[Family]) -> list[Family]:
        return [(child, parents + self._context[child]) for child, parents in families]

    @cached_property
    def _context(self) -> list[Parents]:
        return [(*self.factors, *map(self.noise_of, leant_on)) for _, leant_on in families_of(self.leans)]

    def outer_score(self, score: LocalScore, priced: bool = True) -> LocalScore:
        return _BesideHidden(score, self)

    def inner_graph(self, dag: np.ndarray) -> np.ndarray:
        return graph_of(
            [*self.widened(families_of(dag)), *((v, ()) for v in range(len(dag), self.with_context.size))]
        )

    def inner_parents(self, child: int, parents: Parents) -> Parents:
        return self.widened([(child, parents)])[0][1]

    def fit(self, child: int, parents: Parents) -> Mechanism:
        whole, count = self.inner.mechanism(child, self.inner_parents(child, parents)), len(parents)
        change = _apart_from(whole.change, self.intervened[self.leans[:, child]].sum(axis=0))
        context = dict.fromkeys(self._context[child], "linear")
        return Mechanism(
            whole.forms[:count], whole.strengths[:count], whole.gains[:count], change, context=context
        )

    def fit_many(self, families: list[Family]) -> list[Mechanism]:
        self.inner.fitted(self.widened(families))
        return super().fit_many(families)

    def change_in_context(self, variable: int) -> Change:
        return self.inner.mechanism(variable, ()).change if variable in self.factors else Change()

    def _complete_rows(self, child: int, parents: Parents) -> None:
        return None  # `inner` sees to it


class _BesideHidden(LocalScore):
    def __init__(self, wide: LocalScore, model: HiddenModel) -> None:
        super().__init__(model.dataset.size)
        self._wide, self._model = wide, model

    @property
    def sketch(self) -> LocalScore:
        return self._model.sketch

    def batches_for(self, child: int) -> bool:
        return self._wide.batches_for(child)

    def evaluate(self, families: list[Family]) -> list[float]:
        return self._wide.many(self._model.widened(families))

    def work(self, families: list[Family]) -> np.ndarray:
        return self._wide.work(self._model.widened(families))

    def estimate_gains(self, families: list[Family]) -> np.ndarray | None:
        gains = self._wide.expected_gains(self._model.widened(families))
        return None if gains is None else gains[:, : self.size]


def factor_names(dataset: Dataset, count: int) -> list[str]:
    stem = "factor"
    while any(name.startswith(f"{stem} ") for name in dataset.names):
        stem += "_"
    return [f"{stem} {number + 1}" for number in range(count)]


def _features(dataset: Dataset, values: np.ndarray, term: int, curved: bool) -> np.ndarray:
    if term < dataset.size and dataset.column(term).kind == "nominal":
        basis = fit_contrasts(dataset.values[term])
        return np.vstack([dataset.values[term], *([basis(dataset.values[term])] if basis else [])])
    splines = curved and fit_basis(values[term], max(min(MOST_SPLINES, dataset.rows // ROWS_PER_SPLINE), 1))
    return np.vstack([values[term], *([splines(values[term])] if splines else [])])


def _residual(
    dataset: Dataset, child: np.ndarray, terms: list[np.ndarray], intervened: np.ndarray
) -> np.ndarray:
    """Within domains, with a variance of 1. It is 0 in the `intervened` ones."""
    columns = dataset.within(np.vstack([*terms, child])) * ~intervened[dataset.domain_of_row]
    gram = columns * dataset.weights @ columns.T + JITTER * dataset.rows * np.eye(len(columns))
    residual = columns[-1] - np.linalg.solve(gram[:-1, :-1], gram[:-1, -1]) @ columns[:-1]
    return residual / (residual.std() + JITTER)


def _apart_from(change: Change, intervened: np.ndarray) -> Change:
    """Where an experiment hides the noise that a variable leans on, its own grows. That is no change."""
    shifts = tuple(
        shift for shift in change.shifts if not (intervened[shift.domain] and shift.kind == "noise")
    )
    if len(shifts) == len(change.shifts):
        return change
    return replace(change, shifts=shifts) if shifts or change.kinds != ("noise",) else Change(0.0)
