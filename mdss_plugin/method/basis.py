"""Say which cue fixes each arrow."""

from collections.abc import Iterator
from itertools import product

import numpy as np

from ..criteria.base import reversible_in_augmented_graph
from ..data.knowledge import targets_in
from ..graphs import reversible_edges
from ..models.mechanism import STRAIGHT_FORMS, Mechanism
from .study import Study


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
