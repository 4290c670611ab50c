"""The paper's Multiple-Domain Scores of a whole graph, as printed. Lower is better."""

from collections.abc import Sequence
from typing import Any

import numpy as np

from .directions import LAMBDA3
from .errors import refuse_unknown
from .graphs import cyclicity, is_acyclic
from .inputs.checks import check_data
from .inputs.graphs import as_graph
from .options import Options
from .scores.covariance import CovarianceScore
from .scores.hsic import HsicScore
from .study import Study


def mds_linear(
    data: Any,
    domains: Any,
    graph: Any,
    *,
    changing: Sequence[str] | None = None,
    lambda1: float = 1.0,
    lambda2: float = 1.0,
    lambda3: float = LAMBDA3,
) -> float:
    """Eq. 3, on columns scaled to mean 0 and to variance 1 within domains.

    Parameters
    ----------
    data, domains
        As in `discover`.
    graph : array of shape (variables, variables), or a DataFrame with columns cause and effect
        ``[i, j] = 1`` for ``i -> j``. It may be cyclic.
    changing : sequence of names, optional
        The paper's V_C. By default, the variables whose mechanism changes under `graph`.
    lambda1, lambda2, lambda3 : float
        The weights of I(not a DAG), of h(A) and of the dependence between mechanisms.
    """
    study, edges, marked = _prepare(data, domains, graph, changing, Options(model="linear"))
    score = CovarianceScore(study.moments, marked, lambda3)
    return _acyclicity(edges, lambda1, lambda2) - score.total(edges) + score.coupling(edges)


def mds_nonlinear(
    data: Any,
    domains: Any,
    graph: Any,
    *,
    changing: Sequence[str] | None = None,
    lambda1: float = 1.0,
    lambda2: float = 1.0,
    lambda3: float = LAMBDA3,
    seed: int = 0,
) -> float:
    """Eq. 4. The arguments are those of `mds_linear`, and `seed` draws the folds and landmarks."""
    study, edges, marked = _prepare(data, domains, graph, changing, Options(model="kernel", seed=seed))
    score = HsicScore(study.kernel_features, marked, lambda3)
    return _acyclicity(edges, lambda1, lambda2) - score.total(edges)


def _prepare(
    data: Any, domains: Any, graph: Any, changing: Sequence[str] | None, options: Options
) -> tuple[Study, np.ndarray, np.ndarray]:
    dataset = check_data(data, domains, options).dataset
    study, edges = Study(dataset, options), dataset.searched(as_graph(graph, dataset.names, "graph"))
    if changing is None:
        return study, edges, study.evidence(edges) > 0
    names = [str(name) for name in changing]
    refuse_unknown(names, dataset.names, "changing")
    return study, edges, np.array([dataset.names[column] in names for column in dataset.columns], bool)


def _acyclicity(graph: np.ndarray, lambda1: float, lambda2: float) -> float:
    return 0.0 if is_acyclic(graph) else lambda1 + lambda2 * float(cyclicity(graph))
