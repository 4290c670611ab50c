"""The paper's Multiple-Domain Scores of a whole graph, as printed. Lower is better."""

from collections.abc import Sequence
from typing import Any

import numpy as np

from ..constants import LAMBDA3
from ..data.graphs import as_graph
from ..errors import refuse_unknown
from ..graphs import cyclicity, is_acyclic
from ..options import Options
from ..scores.criteria.covariance import CovarianceScore
from ..scores.criteria.hsic import HsicScore
from ..scores.fits import changing_variables
from ..scores.gaussian.moments import Moments
from ..scores.kernel.features import KernelFeatures
from ..scores.model import Model
from .preparation import prepare
from .study import Study

#: More than Eq. 3 or Eq. 4 can gain from one cell, since `JITTER` and `NOISE_FLOOR` bound every variance.
MOST_GAIN_PER_CELL = 1000.0


def mds_linear(
    data: Any,
    domains: Any,
    graph: Any,
    *,
    changing: Sequence[str] | None = None,
    lambda1: float | None = None,
    lambda2: float = 1.0,
    lambda3: float = LAMBDA3,
) -> float:
    """The paper's linear score of a graph (Eq. 3), on columns standardised within domains. Lower is better.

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
        By default `lambda1` is more than any fit can gain, so that a cyclic graph never beats a DAG.

    Examples
    --------
    >>> toy = mdss.simulate.toy()
    >>> true, empty = (mdss.mds_linear(toy.data, toy.domains, dag) for dag in (toy.dag, 0 * toy.dag))
    >>> bool(true < empty)
    True
    """
    model, edges, marked = _prepare(
        data, domains, graph, changing, Options(model="linear", direction="covariance")
    )
    score = CovarianceScore(Moments(model.dataset, splines=False), marked, lambda3)
    mean_bic = -score.total(edges)  # summed over the variables, and averaged over the domains
    dependence = score.coupling(edges)  # of the changing mechanisms, times lambda3
    return _cycle_penalty(edges, model, lambda1, lambda2) + mean_bic + dependence


def mds_nonlinear(
    data: Any,
    domains: Any,
    graph: Any,
    *,
    changing: Sequence[str] | None = None,
    lambda1: float | None = None,
    lambda2: float = 1.0,
    lambda3: float = LAMBDA3,
    seed: int = 0,
) -> float:
    """The paper's kernel score of a graph (Eq. 4). As `mds_linear`; `seed` draws the folds and landmarks.

    Examples
    --------
    >>> toy = mdss.simulate.toy()
    >>> true, empty = (mdss.mds_nonlinear(toy.data, toy.domains, dag) for dag in (toy.dag, 0 * toy.dag))
    >>> bool(true < empty)
    True
    """
    model, edges, marked = _prepare(
        data, domains, graph, changing, Options(model="kernel", direction="hsic", seed=seed)
    )
    score = HsicScore(KernelFeatures(model.dataset, seed), marked, lambda3)
    # The total is the held-out log likelihood, less lambda3 times the dependence between mechanisms.
    return _cycle_penalty(edges, model, lambda1, lambda2) - score.total(edges)


def _prepare(
    data: Any, domains: Any, graph: Any, changing: Sequence[str] | None, options: Options
) -> tuple[Model, np.ndarray, np.ndarray]:
    """Read the user's data and graph, and return (model, adjacency matrix, mask of changing variables).

    The matrix is (variables, variables), with [i, j] for i -> j, over the model's variables: these leave out
    constant columns, and may be in another order than the user's. The mask (variables,) marks those named in
    `changing` or, if that is None, those whose fit given their parents differs between domains. An unknown
    name in `changing` is refused.
    """
    dataset = prepare(data, domains, options)[0].dataset  # the first item returned holds the prepared data
    model = Study.of(dataset, options).model
    edges = dataset.searched(as_graph(graph, dataset.names, "graph"))
    if changing is None:
        return model, edges, changing_variables(model, edges)
    names = [str(name) for name in changing]
    refuse_unknown(names, dataset.names, "changing")
    # `dataset.columns` (variables,) has each variable's position among the user's `names`.
    return model, edges, np.array([dataset.names[column] in names for column in dataset.columns], bool)


def _cycle_penalty(graph: np.ndarray, model: Model, lambda1: float | None, lambda2: float) -> float:
    """0 for a DAG, or else ``lambda1 + lambda2 cyclicity``. The default `lambda1` exceeds any fit's gain."""
    fixed = MOST_GAIN_PER_CELL * model.dataset.values.size if lambda1 is None else lambda1
    return 0.0 if is_acyclic(graph) else fixed + lambda2 * float(cyclicity(graph))
