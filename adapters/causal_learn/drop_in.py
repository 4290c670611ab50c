"""Functions with the signatures of the host's. Any score that is not ours goes to the host untouched."""

import math
from collections.abc import Mapping, Sequence
from dataclasses import replace
from numbers import Real
from typing import Any

import numpy as np
from causallearn.graph.GeneralGraph import GeneralGraph

from mdss_plugin import InputError, Result
from mdss_plugin.hosting import BicOptions, Checked, Dataset, Options, from_matrices, listed, solve, warn

from ..entrance import prepare_for_host
from .covariance import summary_with
from .graphs import augmented, general_graph, host_graph, matrix_of
from .host import stock
from .searchers import Boss, Exact, Ges, Grasp

BOTH_STAGES = "local_score_MDS"
STAGE_ONE = "local_score_augmented"
SCORES = (BOTH_STAGES, STAGE_ONE)
#: Settings of the host's BDeu, generalized and deterministic scores, which a switched call may still hold.
OTHER_SCORES_PARAMETERS = ("kfold", "lambda", "sample_prior", "structure_prior", "r_i_map", "det_epsilon")


def ges(
    X: Any = None,
    score_func: Any = "local_score_BIC",
    maxP: float | None = None,
    parameters: dict[str, Any] | None = None,
    node_names: list[str] | None = None,
    cov: np.ndarray | None = None,
    n: int | None = None,
    lambda_value: float | None = None,
) -> dict[str, Any]:
    """causal-learn's ``ges``. With our scores the record also has "G_augmented" and "mdss", a `Result`.

    `parameters` may hold "domains" and any option of `mdss_plugin.discover`. Without labels, `X` is one
    domain.

    Examples
    --------
    >>> from mdss_adapters.causal_learn import ges
    >>> toy = mdss.simulate.toy()
    >>> ges(toy.data, "local_score_MDS", parameters={"domains": toy.domains})["mdss"].changing
    ['V1', 'V2', 'V4']
    """
    if not _is_ours(score_func, parameters):
        return stock("ges")(X, score_func, maxP, parameters, node_names, cov, n, lambda_value)
    if cov is not None and n is not None and X is None and "domains" not in (parameters or {}):
        X = summary_with(cov, n, node_names)
        node_names = None  # the summary has them
    elif X is None or cov is not None or n is not None:
        raise InputError(
            f"{score_func} needs the rows in X. For one domain, cov and n together may take their place."
        )
    most = None if maxP is None or maxP == np.inf else int(maxP)
    checked, options = _prepare("ges", X, score_func, parameters, node_names, most, lambda_value)
    solution = solve(checked, options, Ges())
    result = solution.result
    steps = _in_users_columns(solution.trace, checked.dataset)
    return {**steps, "G": host_graph(result), "G_augmented": _augmented(result), "mdss": result}


def boss(
    X: Any,
    score_func: Any = "local_score_BIC_from_cov",
    parameters: dict[str, Any] | None = None,
    verbose: bool | None = True,
    node_names: list[str] | None = None,
) -> GeneralGraph:
    """causal-learn's ``boss``. With our scores the graph has the `Result` as its attribute ``mdss``.

    Examples
    --------
    >>> from mdss_adapters.causal_learn import boss
    >>> toy = mdss.simulate.toy()
    >>> boss(toy.data, "local_score_MDS", {"domains": toy.domains}).mdss.changing
    ['V1', 'V2', 'V4']
    """
    if not _is_ours(score_func, parameters):
        return stock("boss")(X, score_func, parameters, verbose, node_names)
    checked, options = _prepare("boss", X, score_func, parameters, node_names, verbose=verbose)
    return _graph_of(solve(checked, options, Boss()).result)


def grasp(
    X: Any,
    score_func: Any = "local_score_BIC_from_cov",
    depth: int | None = 3,
    parameters: dict[str, Any] | None = None,
    verbose: bool | None = True,
    node_names: list[str] | None = None,
) -> GeneralGraph:
    """causal-learn's ``grasp``. With our scores the graph has the `Result` as its attribute ``mdss``.

    Examples
    --------
    >>> from mdss_adapters.causal_learn import grasp
    >>> toy = mdss.simulate.toy()
    >>> grasp(toy.data, "local_score_MDS", parameters={"domains": toy.domains}).mdss.changing
    ['V1', 'V2', 'V4']
    """
    if not _is_ours(score_func, parameters):
        return stock("grasp")(X, score_func, depth, parameters, verbose, node_names)
    checked, options = _prepare("grasp", X, score_func, parameters, node_names, verbose=verbose)
    return _graph_of(solve(checked, options, Grasp(depth=depth)).result)


def bic_exact_search(
    X: Any,
    super_graph: np.ndarray | None = None,
    search_method: str = "astar",
    use_path_extension: bool = True,
    use_k_cycle_heuristic: bool = False,
    k: int = 3,
    verbose: bool = False,
    include_graph: np.ndarray | None = None,
    max_parents: int | None = None,
    *,
    score_func: str | None = None,
    parameters: dict[str, Any] | None = None,
) -> tuple[np.ndarray, dict[str, Any]]:
    """causal-learn's ``bic_exact_search``, which gains a score. The statistics then have "mdss".

    Examples
    --------
    >>> from mdss_adapters.causal_learn import bic_exact_search
    >>> toy = mdss.simulate.toy()
    >>> given = {"domains": toy.domains}
    >>> dag, _ = bic_exact_search(toy.data, score_func="local_score_MDS", parameters=given)
    >>> mdss.metrics.shd(dag, toy.dag)
    0.0
    """
    settings: dict[str, Any] = {
        "search_method": search_method,
        "use_path_extension": use_path_extension,
        "use_k_cycle_heuristic": use_k_cycle_heuristic,
        "k": k,
        "verbose": verbose,
    }
    if score_func is None and parameters is None:
        search = stock("bic_exact_search")
        return search(X, super_graph, include_graph=include_graph, max_parents=max_parents, **settings)
    if score_func not in SCORES:
        raise InputError(f"score_func must be {BOTH_STAGES!r} or {STAGE_ONE!r}, not {score_func!r}.")
    checked, options = _prepare("exact", X, score_func, parameters, None, max_parents)
    options = _within(options, checked.dataset.names, super_graph, include_graph)
    solution = solve(checked, options, Exact(**settings))
    return solution.result.dag.astype(float), {**solution.trace, "mdss": solution.result}


def _is_ours(score_func: Any, parameters: Any) -> bool:
    if score_func not in SCORES and isinstance(parameters, Mapping) and "domains" in parameters:
        warn(f"The score {score_func!r} ignores domains, and pools the rows. Use score_func={BOTH_STAGES!r}.")
    return score_func in SCORES


def _prepare(
    search: str,
    data: Any,
    score_func: str,
    parameters: dict[str, Any] | None,
    names: Sequence[str] | None,
    max_parents: int | None = None,
    lambda_value: float | None = None,
    verbose: bool | None = True,
) -> tuple[Checked, Options]:
    """Translate the host's arguments. As in the host, they win over the same thing in `parameters`."""
    given = dict(parameters or {})
    domains = given.pop("domains", None)
    unused = [name for name in OTHER_SCORES_PARAMETERS if name in given]
    if unused:
        warn(f"{score_func} ignores {listed(unused)}, which only causal-learn's own scores use.")
        given = {name: value for name, value in given.items() if name not in unused}
    in_parameters = given.pop("lambda_value", None)
    if lambda_value is None:
        lambda_value = in_parameters
    if lambda_value is not None:
        given = {**_bic_options(lambda_value), **given}
    if max_parents is not None:
        given["max_parents"] = max_parents
    if not verbose:
        given.setdefault("progress", False)
    kind = Options if lambda_value is None else BicOptions
    options = kind.for_host(search, score_func == STAGE_ONE, given)
    return prepare_for_host(data, domains, options, given, names)


def _bic_options(lambda_value: float) -> dict[str, float]:
    """The options under which an edge's whole penalty is ``lambda_value log(N)``, as in the host's BIC.

    The penalties of splines and changes, which the host lacks, are multiplied by ``lambda_value / 0.5``,
    where 0.5 is plain BIC. They are never lowered, or asking for more edges would bring false changes.
    """
    if not isinstance(lambda_value, Real) or not 0 <= float(lambda_value) < math.inf:
        raise InputError(f"lambda_value must be a number, 0 or more, not {lambda_value!r}.")
    return {"lambda_value": lambda_value, "penalty": max(2 * lambda_value, 1.0), "min_strength": 0.0}


def _within(options: Options, names: list[str], super_graph: Any, include_graph: Any) -> Options:
    """Add to the knowledge that edges outside `super_graph` are forbidden, and `include_graph`'s required."""
    shape = len(names), len(names)
    allowed = np.ones(shape) if super_graph is None else np.asarray(super_graph)
    required = np.zeros(shape) if include_graph is None else np.asarray(include_graph)
    if allowed.shape != shape or required.shape != shape:
        raise InputError(f"super_graph and include_graph must have the shape {shape}.")
    known = options.knowledge
    extra = from_matrices(required != 0, allowed == 0, names)
    rules = {
        "required": [*known.required, *extra.required],
        "forbidden": [*known.forbidden, *extra.forbidden],
    }
    return replace(options, knowledge=replace(known, **rules))


def _graph_of(result: Result) -> GeneralGraph:
    graph = host_graph(result)
    graph.mdss = result
    return graph


def _augmented(result: Result) -> GeneralGraph:
    pdag = augmented(result)
    numbered = result.names == [f"X{i + 1}" for i in range(len(result.names))]
    name = f"X{len(pdag)}" if numbered else "domain"  # cdnod numbers the index like any other node
    while name in result.names:
        name += "_"
    return general_graph(pdag, [*result.names, name])


def _in_users_columns(record: Mapping[str, Any], dataset: Dataset) -> dict[str, Any]:
    """The host's trace of stage 1, moved from the searched variables back to the user's columns."""
    column = dataset.columns.tolist()
    steps = {"score": record.get("score", 0.0)}
    for updates, graphs in (("update1", "G_step1"), ("update2", "G_step2")):
        moves = record.get(updates, [])
        steps[updates] = [[column[i], column[j], [column[k] for k in rest]] for i, j, rest in moves]
        steps[graphs] = [
            general_graph(dataset.restored(matrix_of(g)), dataset.names) for g in record.get(graphs, [])
        ]
    return steps
