"""Say what settled each arrow."""

from collections.abc import Iterator
from itertools import product

import numpy as np

from ..criteria.base import reversible_in_augmented_graph
from ..graphs import families_of, reversible_edges
from ..models.mechanism import STRAIGHT_FORMS, Mechanism
from .directions import Oriented
from .study import Study


def basis_of_arrows(graph: Oriented, study: Study) -> np.ndarray:
    """The first cue that fixes each settled arrow, by itself or through Meek's rules. Open edges get ""."""
    dag = graph.dag
    basis = np.where(dag & ~study.constraints.allowed.T, "knowledge", "").astype(object)
    fixed = np.zeros_like(dag)
    for name, marked in _cues(graph, study):
        fixed = dag & ~reversible_edges(dag, fixed | marked)
        basis[fixed & (basis == "")] = name
    return np.where(graph.open, "", basis)


def _cues(graph: Oriented, study: Study) -> Iterator[tuple[str, np.ndarray]]:
    """From those that assume least to those that assume most."""
    dag, mechanisms = graph.dag, study.model.mechanisms(graph.dag)
    yield "collider", np.zeros_like(dag)
    yield "knowledge", ~study.constraints.allowed.T
    yield (
        "invariance",
        ~reversible_in_augmented_graph(study.model, dag, study.constraints) | _apart(mechanisms),
    )
    curved = np.zeros_like(dag)
    for child, mechanism in enumerate(mechanisms):
        curved[dag[:, child], child] = [form not in STRAIGHT_FORMS for form in mechanism.forms]
    yield "curve", curved
    changing = np.array([mechanism.changes for mechanism in mechanisms], bool)
    yield "independent change", changing & changing[:, None]
    if graph.cues and graph.cues.shape:
        shaped = np.array(graph.cues.shape.many(families_of(dag))) > 0
        yield "noise shape", shaped | shaped[:, None]
    remembering = np.array([study.model.has_context(*family) for family in families_of(dag)], bool)
    yield "time", remembering | remembering[:, None]
    # What is left was settled by a change too faint to report, in one of its ends.
    yield "invariance", dag


def _apart(mechanisms: list[Mechanism]) -> np.ndarray:
    """Mark the pairs of which one keeps its baseline in a domain where the other departs."""
    domains = [{shift.domain for shift in mechanism.change.shifts} for mechanism in mechanisms]
    sparse = np.flatnonzero([mechanism.changes and mechanism.change.sparse for mechanism in mechanisms])
    apart = np.zeros((len(mechanisms),) * 2, bool)
    for i, j in product(sparse, repeat=2):
        apart[i, j] = domains[i] != domains[j]
    return apart
