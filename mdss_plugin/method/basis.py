"""Say which kind of evidence, or cue, fixes the direction of each arrow."""

from collections.abc import Iterator

import numpy as np
from scipy.sparse.csgraph import connected_components

from ..constants import JITTER, PLAIN_SHIFT
from ..data.dataset import Dataset
from ..data.knowledge import targets_in
from ..data.samples import sample_of
from ..graphs import Parents, families_of, reversible_edges
from ..regression import ols_residuals
from ..scores.criteria.base import reversible_in_augmented_graph
from ..scores.fits import changing_variables, edges_with_forms, fit_graph, minority_shifts
from ..scores.mechanism import STRAIGHT_FORMS, Shift
from .study import Study

#: Nats of evidence from which a domain's change may count as an experiment. Chance and misfit give less.
PLAIN_CUT = 20.0
#: A curve or a noise shape must be worth so many nats per row. Trimming both tails of a sum gives as much.
FAINT_CUE = 0.02
#: The same for skewed noise: log(4 - 8 / pi) / 2, which keeping the upper half of a Gaussian sum gives.
FAINT_SKEWED_CUE = 0.187


def basis_of_arrows(dag: np.ndarray, study: Study, trusted: np.ndarray) -> np.ndarray:
    """``[i, j]``: the name of the first kind of evidence that fixes i -> j in `dag`, or "" if none does.

    The result is text (variables, variables). An arrow whose reverse the user forbids has "knowledge".
    `_cues` then yields each kind of evidence, with a mask of the pairs that it orients. An arrow gets the
    name of the kind at which it first follows, by Meek's rules, from all the evidence so far. Nonlinearity,
    non-Gaussian noise and time count only on the `trusted` pairs (variables, variables).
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
    """Yield each kind of evidence for a direction, weakest assumptions first, with the pairs it orients.

    Each is a name and a mask (variables, variables), whose ``[i, j]`` confirms the arrow ``i -> j`` if `dag`
    has it, and otherwise means nothing. A variable "changes" if its distribution given its parents in `dag`
    differs between domains. "curve", "noise shape" and "time" count only on the pairs of the mask `trusted`,
    and "noise shape" is skipped if there are none. ``touching(v)`` marks the pairs with an end in v.
    """
    model = study.model
    # Colliders mark no pair, since they follow from `dag` itself.
    yield "collider", np.zeros_like(dag)
    yield "knowledge", ~study.constraints.allowed.T  # the user forbids the reverse
    # Fixed once the domain is a parent of the changing variables.
    yield "invariance", ~reversible_in_augmented_graph(model, dag, study.constraints)
    yield "curve", dag & ~edges_with_forms(model, dag, STRAIGHT_FORMS) & trusted  # a nonlinear edge
    changes = changing_variables(model, dag)
    yield "independent change", changes & changes[:, None]  # both ends change
    if trusted.any():
        # An end has non-Gaussian or heteroscedastic noise.
        yield "noise shape", touching(model.cues(dag).shaped(dag)) & trusted
    # An end depends on the past, a trend or a cycle.
    remembers = np.array([fit.remembers for fit in fit_graph(model, dag)], bool)
    yield "time", touching(remembers) & trusted
    # An end is a known experiment's target in some domain, even if no change is seen there.
    targeted = targets_in(study.dataset, study.options.knowledge).any(axis=1)
    yield "invariance", touching(np.asarray(targeted))


def touching(variables: np.ndarray) -> np.ndarray:
    """Mark the pairs (variables, variables) with an end among the marked `variables`."""
    return variables | variables[:, None]


def experimental_pairs(dag: np.ndarray, study: Study) -> np.ndarray:
    """Mark the pairs (variables, variables) in which some experiment acted on one end and spared the other.

    One that acts on both ends does not show which follows which. The experiments are those that the user
    names, and the `_apparent_targets`.
    """
    known = targets_in(study.dataset, study.options.knowledge)
    targets = np.hstack([known, _apparent_targets(dag, study)]).astype(float)  # (variables, experiments)
    hits_and_spares = targets @ (1 - targets).T > 0  # [i, j]: some experiment acts on i and not on j
    return hits_and_spares | hits_and_spares.T


def _apparent_targets(dag: np.ndarray, study: Study) -> np.ndarray:
    """Mark (variables, experiments) the variables on which each domain that looks like an experiment acts.

    A target's regression on its parents in `dag` deviates in at most half of the domains, and in this one by
    what `_is_plain_experiment`. A domain with more than half of the variables as targets is left out: it is
    another setting altogether. Two domains make one experiment, since either may be named as the deviant.
    """
    domains = len(study.dataset.counts)
    targets = np.zeros((len(dag), domains), bool)
    for child, shift in minority_shifts(study.model, dag):
        targets[child, shift.domain] |= _is_plain_experiment(shift)
    if domains == 2:
        targets = targets[:, :1] | targets[:, 1:]
    return targets[:, 2 * targets.sum(axis=0) <= len(dag)]


def _is_plain_experiment(shift: Shift) -> bool:
    """Whether, at log odds over `PLAIN_CUT`, the parents stop acting or the shift is `PLAIN_SHIFT` sds."""
    return shift.evidence > PLAIN_CUT and (shift.kind == "cut" or shift.size >= PLAIN_SHIFT)


def rests_on_a_faint_cue(basis: np.ndarray, dag: np.ndarray, study: Study) -> np.ndarray:
    """Mark the arrows fixed by nonlinearity or non-Gaussian noise so slight that selection could cause it.

    Selection means that rows entered the sample according to their values. `basis` names the evidence for
    each arrow of `dag`; both, and the result, are (variables, variables) with ``[i, j]`` for ``i -> j``.

    A variable's gain per row is the log likelihood that curves of its parents add, within domains, plus that
    which non-Gaussian noise adds. One arrow orients the next, so a connected set of them is marked only if no
    gain in it exceeds `FAINT_CUE`, or `FAINT_SKEWED_CUE` where the linear residuals are skewed.
    """
    resting = np.isin(basis, ("curve", "noise shape"))
    if not resting.any():
        return resting
    sample = sample_of(study.dataset)  # unweighted
    non_gaussian_gain = study.model.cues(dag).shape  # nats over all rows, by (child, parents); or None
    clear = np.zeros(len(dag), bool)
    for child, parents in families_of(dag):
        if not (resting | resting.T)[child].any():
            continue
        straight, curved = _linear_and_curved_residuals(sample, child, parents)
        gain = np.log((straight.var() + JITTER) / (curved.var() + JITTER)) / 2
        if non_gaussian_gain:
            gain += non_gaussian_gain(child, parents) / study.dataset.rows
        clear[child] = gain > (FAINT_SKEWED_CUE if _is_skewed(straight) else FAINT_CUE)
    _, component = connected_components(resting, directed=False)  # (variables,): component labels
    # An arrow's ends share a component, so testing the head (the last axis) is enough.
    return resting & ~np.isin(component, component[clear])


def _linear_and_curved_residuals(
    sample: Dataset, child: int, parents: Parents
) -> tuple[np.ndarray, np.ndarray]:
    """The child's residuals (rows,) within domains: on its parents, and on powers 1 to 5 of tanh(x / 2) too.

    x is each parent, standardised. The tanh bounds the powers, so that no outlier has a term to itself.
    """
    lines = sample.values[list(parents)]  # (parents, rows)
    curves = np.vstack([lines, *(np.tanh(lines / 2) ** power for power in range(1, 6))])
    outcome = sample.within(sample.values[child])
    return ols_residuals(sample.within(lines).T, outcome), ols_residuals(sample.within(curves).T, outcome)


def _is_skewed(residuals: np.ndarray) -> bool:
    """Whether the third moment of the centred `residuals` (rows,) is over three standard errors from 0.

    The error comes from the moment's influence function, ``r^3 - 3 var(r) r``, which allows heavy tails.
    """
    influence = residuals**3 - 3 * residuals.var() * residuals
    return bool(abs(influence.sum()) > 3 * np.linalg.norm(influence))
