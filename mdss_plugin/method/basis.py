"""Say which cue fixes each arrow."""

from collections.abc import Iterator
from itertools import product

import numpy as np
from scipy.sparse.csgraph import connected_components

from ..constants import JITTER, PLAIN_SHIFT
from ..data.knowledge import targets_in
from ..data.samples import sample_of
from ..graphs import families_of, reversible_edges
from ..scores.criteria.base import reversible_in_augmented_graph
from ..scores.mechanism import STRAIGHT_FORMS, Mechanism
from .study import Study

#: A cut is taken for an experiment from so many nats. Chance and a wrong model give less.
PLAIN_CUT = 20.0
#: A curve or a noise shape must be worth so many nats per row. Trimming both tails of a sum gives as much.
FAINT_CUE = 0.02
#: And so many if it is skewed: what keeping the upper half of a Gaussian sum leaves, log(4 - 8 / pi) / 2.
FAINT_SKEWED_CUE = 0.187


def basis_of_arrows(dag: np.ndarray, study: Study, trusted: np.ndarray) -> np.ndarray:
    """The first cue that fixes each edge, by itself or through Meek's rules, or "" if none does.

    `trusted` marks the pairs on which the model is seen to fit.
    """
    basis = np.where(dag & ~study.constraints.allowed.T, "knowledge", "").astype(object)
    fixed = np.zeros_like(dag)
    for name, marked in _cues(dag, study, trusted):
        fixed = dag & ~reversible_edges(dag, fixed | marked)
        basis[fixed & (basis == "")] = name
    return basis


def _cues(dag: np.ndarray, study: Study, trusted: np.ndarray) -> Iterator[tuple[str, np.ndarray]]:
    """From those that assume least to those that assume most."""
    model, mechanisms = study.model, study.model.mechanisms(dag)
    yield "collider", np.zeros_like(dag)
    yield "knowledge", ~study.constraints.allowed.T
    yield "invariance", ~reversible_in_augmented_graph(model, dag, study.constraints) | _apart(mechanisms)
    yield "curve", dag & ~model.edges_with(dag, STRAIGHT_FORMS) & trusted
    changing = model.changing(dag)
    yield "independent change", changing & changing[:, None]
    if trusted.any():
        yield "noise shape", _at(model.cues(dag).shaped(dag)) & trusted
    yield "time", _at(np.array([mechanism.remembers for mechanism in mechanisms], bool)) & trusted
    yield "invariance", _at(changing | targets_in(study.dataset, study.options.knowledge).any(axis=1))


def _at(variables: np.ndarray) -> np.ndarray:
    """Mark the pairs with an end among the marked variables."""
    return variables | variables[:, None]


def _apart(mechanisms: list[Mechanism]) -> np.ndarray:
    """Mark the pairs of which one keeps its baseline in a domain where the other departs."""
    domains = [{shift.domain for shift in mechanism.change.shifts} for mechanism in mechanisms]
    sparse = np.flatnonzero([mechanism.changes and mechanism.change.sparse for mechanism in mechanisms])
    apart = np.zeros((len(mechanisms),) * 2, bool)
    for i, j in product(sparse, repeat=2):
        apart[i, j] = domains[i] != domains[j]
    return apart


def experimental_pairs(dag: np.ndarray, study: Study) -> np.ndarray:
    """Mark the pairs with an end on which an experiment acted, by knowledge or plainly.

    Plainly, the variable is constant there. Or most domains share one mechanism, and in the others it is cut
    from its causes or moved far.
    """
    dataset = study.dataset
    acted_on = (
        targets_in(dataset, study.options.knowledge) | dataset.knocked_out & dataset.continuous[:, None]
    ).any(axis=1)
    for child, mechanism in enumerate(study.model.mechanisms(dag)):
        shifts = mechanism.change.shifts if mechanism.changes else ()
        plain = [s for s in shifts if s.evidence > PLAIN_CUT and (s.kind == "cut" or s.size >= PLAIN_SHIFT)]
        acted_on[child] |= bool(plain) and 2 * len(shifts) <= len(dataset.counts)
    return _at(acted_on)


def rests_on_a_faint_cue(basis: np.ndarray, dag: np.ndarray, study: Study) -> np.ndarray:
    """Mark the arrows that a curve or the noise's shape fixes, if selecting rows could fake all near them."""
    resting = np.isin(basis, ("curve", "noise shape"))
    if not resting.any():
        return resting
    dataset, shape = sample_of(study.dataset), study.model.cues(dag).shape
    gains = np.array(shape.many(families_of(dag))) / study.dataset.rows if shape else np.zeros(len(dag))
    least = np.zeros(len(dag))
    for child, parents in families_of(dag):
        lines = dataset.values[list(parents)]
        curves = np.vstack([lines, *(np.tanh(lines / 2) ** power for power in range(1, 6))])
        own = dataset.within(dataset.values[child])
        straight, curved = (
            own - np.linalg.lstsq(x.T, own, rcond=1e-9)[0] @ x for x in map(dataset.within, (lines, curves))
        )
        gains[child] += np.log((straight.var() + JITTER) / (curved.var() + JITTER)) / 2
        least[child] = FAINT_SKEWED_CUE if _is_skewed(straight) else FAINT_CUE
    _, parts = connected_components(resting, directed=False)  # one arrow hands its direction on
    return resting & (np.bincount(parts, gains > least)[parts] == 0)


def _is_skewed(residuals: np.ndarray) -> bool:
    """By three standard errors of the third moment, which allow for heavy tails."""
    influence = residuals**3 - 3 * residuals.var() * residuals
    return bool(abs(influence.sum()) > 3 * np.linalg.norm(influence))
