"""Say which cue fixes each arrow."""

from collections.abc import Iterator
from itertools import product

import numpy as np
from scipy.sparse.csgraph import connected_components

from ..constants import JITTER, PLAIN_SHIFT
from ..data.knowledge import targets_in
from ..data.samples import sample_of
from ..graphs import families_of, reversible_edges
from ..regression import ols_residuals
from ..scores.criteria.base import reversible_in_augmented_graph
from ..scores.fits import changing_variables, edges_with_forms, fit_graph
from ..scores.mechanism import STRAIGHT_FORMS, Mechanism, Shift
from .study import Study

#: A cut is taken for an experiment from so many nats. Chance and a wrong model give less.
PLAIN_CUT = 20.0
#: A curve or a noise shape must be worth so many nats per row. Trimming both tails of a sum gives as much.
FAINT_CUE = 0.02
#: The same where the noise is skewed: what keeping the upper half of a Gaussian sum leaves, log(4 - 8 / pi) /
#: 2.
FAINT_SKEWED_CUE = 0.187


def basis_of_arrows(dag: np.ndarray, study: Study, trusted: np.ndarray) -> np.ndarray:
    """``[i, j]``: the first cue that fixes i -> j, by itself or through Meek's rules, or "" if none does.

    `trusted` marks the pairs on which the model passed its check. Curves, shapes and time count only there.
    """
    basis = np.where(dag & ~study.constraints.allowed.T, "knowledge", "").astype(object)
    fixed = np.zeros_like(dag)
    for name, marked in _cues(dag, study, trusted):
        fixed = dag & ~reversible_edges(dag, fixed | marked)
        basis[fixed & (basis == "")] = name
        if np.array_equal(fixed, dag):
            break
    return basis


def _cues(dag: np.ndarray, study: Study, trusted: np.ndarray) -> Iterator[tuple[str, np.ndarray]]:
    """Each cue's name and the pairs that it orients, from the one that assumes least."""
    model = study.model
    yield "collider", np.zeros_like(dag)
    yield "knowledge", ~study.constraints.allowed.T
    fits = fit_graph(model, dag)
    invariant = ~reversible_in_augmented_graph(model, dag, study.constraints)
    yield "invariance", invariant | _depart_in_different_domains(fits)
    yield "curve", dag & ~edges_with_forms(model, dag, STRAIGHT_FORMS) & trusted
    changes = changing_variables(model, dag)
    yield "independent change", changes & changes[:, None]
    if trusted.any():
        yield "noise shape", touching(model.cues(dag).shaped(dag)) & trusted
    yield "time", touching(np.array([fit.remembers for fit in fits], bool)) & trusted
    yield "invariance", touching(changes | targets_in(study.dataset, study.options.knowledge).any(axis=1))


def touching(variables: np.ndarray) -> np.ndarray:
    """Mark the pairs (variables, variables) with an end among the marked `variables`."""
    return variables | variables[:, None]


def _depart_in_different_domains(fits: list[Mechanism]) -> np.ndarray:
    """Mark the pairs of sparsely changing mechanisms whose sets of departing domains differ."""
    domains = [{shift.domain for shift in fit.change.shifts} for fit in fits]
    sparse = np.flatnonzero([fit.changes and fit.change.sparse for fit in fits])
    differ = np.zeros((len(fits),) * 2, bool)
    for i, j in product(sparse, repeat=2):
        differ[i, j] = domains[i] != domains[j]
    return differ


def experimental_pairs(dag: np.ndarray, study: Study) -> np.ndarray:
    """Mark the pairs with an end on which an experiment acted.

    That is a known target, or a number that is constant in some domain. Or at least half of the domains share
    the variable's mechanism, and in another it is plainly cut from its causes or moved far.
    """
    dataset = study.dataset
    held_constant = dataset.knocked_out & dataset.continuous[:, None]
    acted_on = (targets_in(dataset, study.options.knowledge) | held_constant).any(axis=1)
    for child, fit in enumerate(fit_graph(study.model, dag)):
        shifts = fit.change.shifts
        if fit.changes and 2 * len(shifts) <= len(dataset.counts) and any(map(_is_plain_experiment, shifts)):
            acted_on[child] = True
    return touching(acted_on)


def _is_plain_experiment(shift: Shift) -> bool:
    return shift.evidence > PLAIN_CUT and (shift.kind == "cut" or shift.size >= PLAIN_SHIFT)


def rests_on_a_faint_cue(basis: np.ndarray, dag: np.ndarray, study: Study) -> np.ndarray:
    """Mark the arrows that a curve or the noise's shape fixes, where selected rows could fake that cue.

    One arrow hands its direction on. So a connected set of such arrows is marked only if no variable in it
    gains more log likelihood per row from curves and shape than selection can give.
    """
    resting = np.isin(basis, ("curve", "noise shape"))
    if not resting.any():
        return resting
    sample, shape = sample_of(study.dataset), study.model.cues(dag).shape
    clear = np.zeros(len(dag), bool)
    for child, parents in families_of(dag):
        if not (resting | resting.T)[child].any():
            continue
        lines = sample.values[list(parents)]
        curves = np.vstack([lines, *(np.tanh(lines / 2) ** power for power in range(1, 6))])
        outcome = sample.within(sample.values[child])
        straight = ols_residuals(sample.within(lines).T, outcome)
        curved = ols_residuals(sample.within(curves).T, outcome)
        gain = np.log((straight.var() + JITTER) / (curved.var() + JITTER)) / 2
        if shape:
            gain += shape(child, parents) / study.dataset.rows
        clear[child] = gain > (FAINT_SKEWED_CUE if _is_skewed(straight) else FAINT_CUE)
    _, component = connected_components(resting, directed=False)
    return resting & ~np.isin(component, component[clear])


def _is_skewed(residuals: np.ndarray) -> bool:
    """Whether the third moment of `residuals` (rows,), which have mean 0, is three standard errors from 0.

    The error comes from the moment's influence function, ``r^3 - 3 var(r) r``, which allows heavy tails.
    """
    influence = residuals**3 - 3 * residuals.var() * residuals
    return bool(abs(influence.sum()) > 3 * np.linalg.norm(influence))
