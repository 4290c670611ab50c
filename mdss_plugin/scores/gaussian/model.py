"""The linear, additive and auto models."""

from dataclasses import dataclass, field, replace
from functools import cached_property
from typing import ClassVar

import numpy as np

from ... import limits
from ...caching import Cache
from ...constants import RESIDUAL_ROWS
from ...data.knowledge import targets_in
from ...data.samples import sample_of
from ...graphs import Family, Parents, parents_of
from ..costs import edge_cost, multiplicity_cost
from ..fits import fit_family
from ..local import Sum
from ..mechanism import STRAIGHT_FORMS, Change, Mechanism, Noise
from ..model import Cues, Model
from . import notes
from .curves import Curves
from .fitting import fit_changes, fit_mechanisms, judge_by_residuals
from .hidden_causes import Suspicion, explained_by_one_factor, paths_cancel
from .joint_shifts import shifting_together
from .moments import Moments
from .noise_shape import NoiseShape
from .residuals import Residuals
from .scores import AugmentedScore, IndependentChangeScore, RegressionScore, WithinScore
from .screening import addition_gains

#: Parents under `min_strength` that are allowed for when a change is judged. Each costs a further fit.
MOST_WEAK_PARENTS = 5
MOST_CACHED_RESIDUALS = 2_500_000  # which take 100 MB


@dataclass(frozen=True, eq=False)
class RegressionModel(Model):
    """Regressions with Gaussian noise. The subclasses differ in `curves` alone."""

    curves: ClassVar[Curves | None]
    judge = staticmethod(judge_by_residuals)
    jointly_shifted: tuple[int, ...] = ()
    _known_moments: Moments | None = field(default=None, repr=False)  # from the model that this one refines
    _changes: Cache[Family, Change] = field(default_factory=Cache, init=False, repr=False)
    _suspicions: Cache[bytes, Suspicion] = field(default_factory=Cache, init=False, repr=False)

    @classmethod
    def check_size(cls, variables: int, domains: int) -> None:
        """With curves, refuse data whose scatter matrices would have over `limits.STATISTICS` entries.

        Each variable then has at least one spline function beside it: ``domains (2 variables)^2`` entries.
        """
        if cls.curves:
            what = "(domains times columns squared) is too large to fit with curves"
            advice = "Merge domains, choose fewer columns, or fit straight lines only with model='linear'."
            limits.refuse_above(limits.STATISTICS // 4, domains * variables**2, what, advice)

    @cached_property
    def moments(self) -> Moments:
        """Each domain's means and scatter of the variables, with spline functions if this model fits curves.

        `_known_moments` come from an earlier model of this class, so they have the same splines. They are
        reused if the dataset object and the known interventions, `targeted` (variables, domains), match too.
        """
        targeted = targets_in(self.dataset, self.options.knowledge)
        known = self._known_moments
        if known and known.dataset is self.dataset and np.array_equal(known.targeted, targeted):
            return known
        return Moments(self.dataset, self.curves is not None, targeted)

    @cached_property
    def score(self) -> RegressionScore:
        """The score that finds edges: `AugmentedScore`, or `likelihood` if means are unusable.

        They are if intercepts shift jointly, or if some domain never measured some variable.
        """
        # With unknown means, one cost for all intercepts would let the few known ones pay for an edge.
        if self.jointly_shifted or self.dataset.unmeasured.any():
            return self.likelihood
        return AugmentedScore(self.moments, self.options, self.curves)

    @cached_property
    def likelihood(self) -> RegressionScore:
        """The score that directs edges. It ignores the domains' means if intercepts shift jointly."""
        if self.jointly_shifted:
            return WithinScore(self.moments, self.options, self.curves)
        return IndependentChangeScore(self.moments, self.options, self.curves)

    @cached_property
    def shape(self) -> NoiseShape:
        return NoiseShape(self.likelihood)

    @cached_property
    def _noises(self) -> Cache[Family, Noise | None]:
        """Room for about `MOST_CACHED_RESIDUALS` residuals. A family has up to one for each sampled row."""
        sampled_rows = len(self.moments.sample.domains)
        return Cache(MOST_CACHED_RESIDUALS // sampled_rows + 1)

    def fit(self, families: list[Family]) -> list[Mechanism]:
        return fit_mechanisms(self.score, self.judge, families, self.reference)

    def changes(self, families: list[Family]) -> list[Change]:
        """How each (child, parents) regression differs between domains. Only uncached ones are fitted."""
        return self._changes.fetch_many(
            families, lambda new: fit_changes(self.score, self.judge, new, self.reference)
        )

    def refined(self, dag: np.ndarray) -> Model:
        """If intercepts in `dag` correlate across domains, the model that ignores the domains' means."""
        if self.jointly_shifted:  # this is that model already
            return self
        together = shifting_together(self.score, dag)  # the variables, or ()
        return replace(self, jointly_shifted=together, _known_moments=self.moments) if together else self

    def cues(self, dag: np.ndarray) -> Cues:
        """The scores that direct edges, with a term for non-Gaussian noise if that gains enough in `dag`.

        Its gain on the sampled rows must exceed `multiplicity_cost`, and no cell may have been imputed.
        Returns `likelihood` alone, or else `likelihood` plus that term (`shape`), the term, and `score` plus
        it. `shape.total` is in nats on all rows, though at most `RESIDUAL_ROWS` of them are sampled.
        """
        if self.dataset.imputed is not None:  # Gaussian draws, whose shape says nothing of the data's
            return Cues(self.likelihood)
        sampled_share = min(RESIDUAL_ROWS / self.dataset.rows, 1)
        if self.shape.total(dag) * sampled_share <= multiplicity_cost(len(dag)):
            return Cues(self.likelihood)
        return Cues(Sum(self.likelihood, self.shape), self.shape, Sum(self.score, self.shape))

    def noise(self, child: int, parents: Parents) -> Noise | None:
        return self._noises.fetch((child, parents), lambda: self._compute_noise(child, parents))

    def _compute_noise(self, child: int, parents: Parents) -> Noise | None:
        """Bounded functions of the standardised residuals e of `child` on `parents`, to test the fit with.

        They are ``tanh(e / 2)`` and its square. The rows are those of the dataset's subsample in which the
        child and its parents are observed, in domains where the child varies. Returns None if there are none.
        Otherwise returns the rows' positions in the subsample, their domains, the two functions (2, rows),
        their variances (2, 1) and e (rows,).
        """
        sample = sample_of(self.dataset)
        residuals = Residuals(self.moments, self.score.terms(child, parents))
        # `used` and `noise` are (batch, sampled rows), and [0] is this batch's only regression.
        rows = np.flatnonzero(residuals.used[0] & sample.observed([*parents, child]))
        if not len(rows):
            return None
        standardised = residuals.noise[0, rows]
        odd = np.tanh(standardised / 2)
        values = np.array([odd, odd**2])
        variances = values.var(axis=1, keepdims=True) + 1e-9
        return Noise(rows, sample.domain_of_row[rows], values, variances, standardised)

    def weak_parents(self, child: int, parents: Parents, candidates: np.ndarray) -> Parents:
        """Significant further parents of `child`, such as those that the option `min_strength` has hidden.

        Forward selection adds up to `MOST_WEAK_PARENTS` of the `candidates` to the regression on `parents`.
        That mask (variables,) must leave out the child and its parents. Variable i's linear term is feature
        i. Each one added has no imputed cell, and gains more than `cost` by a score test, so it may be strong
        too. `cost` is an edge's penalty in nats without the part that `min_strength` adds. Returns the
        variables in the order of selection, or () if `min_strength` adds nothing to that penalty.
        """
        cost = edge_cost(self.moments.rows, self.dataset.size, replace(self.options, min_strength=0))
        if cost >= self.score.edge_cost:  # `min_strength` has hidden no parent
            return ()
        if self.dataset.imputed is not None:  # a parent with gaps would cost the mechanism its rows
            # `imputed` is a mask (variables, rows).
            candidates = candidates & ~self.dataset.imputed.any(axis=1)
        # `features` (1, columns) indexes one regression's columns. The last, the child, is dropped.
        terms = self.score.terms(child, parents).features[0, :-1].tolist()
        weak: list[int] = []
        while len(weak) < MOST_WEAK_PARENTS:
            # (1, variables), in nats. The gains of splines are not used.
            line_gains, _ = addition_gains(self.moments, np.array([[*terms, *weak, child]]))
            gains = np.where(candidates, line_gains[0], 0)
            gains[weak] = 0
            if gains.max() <= cost:
                break
            weak.append(int(gains.argmax()))
        return tuple(weak)

    def suspected_edges(self, dag: np.ndarray) -> np.ndarray:
        return self._cached_suspicion(dag).edges_in_doubt(dag)

    def notes(self, dag: np.ndarray) -> list[str]:
        """Warnings of intercepts that shift jointly, and of signs of hidden causes in `dag`."""
        users = slice(self.moments.present)  # the user's variables come before added lags, trends and factors
        edge_count = dag[users, users].sum()
        return [
            *notes.on_joint_shifts(self.dataset, self.jointly_shifted),
            *notes.on_hidden_causes(self.dataset, self._cached_suspicion(dag), edge_count),
        ]

    def _cached_suspicion(self, dag: np.ndarray) -> Suspicion:
        return self._suspicions.fetch(np.packbits(dag).tobytes(), lambda: self._find_suspicion(dag))

    def _find_suspicion(self, dag: np.ndarray) -> Suspicion:
        """Look in `dag` [parent, child] for signs of hidden causes among the user's variables.

        Returns a mask of the edges that one common factor explains, and a list of edges (x, y) at which the
        direct and indirect effects of x's parents on y cancel. The list is sought only if the mask is empty,
        and both x and y must be linear in their parents. Both are empty under the option `hidden`, since the
        search then models hidden causes itself.
        """
        # The first `moments.present` variables are the user's. Added lags, trends and factors follow.
        present = dag[: self.moments.present, : self.moments.present]
        if self.options.hidden:
            return Suspicion(np.zeros_like(present), [])
        factor_edges = explained_by_one_factor(self.moments, present)
        if factor_edges.any():
            return Suspicion(factor_edges, [])
        pairs = [
            (x, y)
            for x, y in np.argwhere(present).tolist()
            if paths_cancel(self.moments, present, x, y)
            and self._is_linear(dag, x)
            and self._is_linear(dag, y)
        ]
        return Suspicion(factor_edges, pairs)

    def _is_linear(self, dag: np.ndarray, child: int) -> bool:
        """Whether none of `child`'s parents in `dag` acts through a curve. Nominal ones count as linear."""
        return set(fit_family(self, child, parents_of(dag, child)).forms) <= set(STRAIGHT_FORMS)


class LinearModel(RegressionModel):
    """Every parent acts through a straight line."""

    curves = None


class AdditiveModel(RegressionModel):
    """Every parent acts through a spline."""

    curves = Curves(always=True)


class AutoModel(RegressionModel):
    """The default: a line or a spline for each edge, whichever scores higher."""

    curves = Curves(always=False)
    prepares_data = True
    may_curve = True
