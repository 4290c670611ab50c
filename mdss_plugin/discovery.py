"""The main entrance: check the input, search, report."""

from collections.abc import Mapping
from copy import copy
from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from . import plugins
from .constants import LAMBDA3
from .data.checks import Checked
from .data.knowledge import check_knowledge, on_searched_columns
from .errors import InputError
from .method.bootstrap import bootstrap as resample
from .method.pipeline import multiple_domain_score_search
from .method.preparation import prepare
from .method.study import Study
from .options import NO_SEARCH, Options
from .results.building import build_result
from .results.result import Result
from .search.protocols import Problem, Searcher


def discover(
    data: Any,
    domains: Any = None,
    *,
    model: str = "auto",
    search: str = "auto",
    direction: str = "likelihood",
    penalty: float = 1.0,
    min_strength: float = 0.1,
    max_parents: int | None = None,
    missing: str = "auto",
    seed: int = 0,
    progress: bool | None = None,
    knowledge: Any = None,
    time_order: bool | None = None,
    bootstrap: int = 0,
    n_jobs: int | None = None,
    reference: Any = None,
    kinds: Mapping[str, str] | None = None,
    time: Any = None,
    lags: int = 0,
    lambda3: float = LAMBDA3,
    sample_weight: Any = None,
    clusters: Any = None,
    hidden: bool = False,
) -> Result:
    """Find the causal graph, and the mechanisms that change, in data from several domains.

    Parameters
    ----------
    data : array or DataFrame of shape (rows, variables), or a list or dict of them, one per domain
        Or a list of what `summarise` returns, or a Dask DataFrame, which is sampled if it is large.
    domains : labels of shape (rows,), or the name of the column that holds them, or a list of such names
        With several columns, each combination of their values is a domain.
        Leave it out when `data` has one table per domain, or is one domain.
    model : "auto", "linear", "additive" or "kernel"
        How a parent acts. "auto" picks a line or a spline per edge; "kernel" also sees interactions.
    search : "auto", "ges", "boss", "grasp", "exact", "rl" or "hill-climb"
        "auto" is exact search on few variables and BOSS with restarts above that.
    direction : "likelihood", "covariance", "hsic" or "none"
        What orients the skeleton: a model of independent changes, the paper's Eq. 3 or Eq. 4, or nothing.
    penalty : float
        Multiplies the cost of edges, curves and changes. Higher gives a sparser graph.
    min_strength : float
        Edges with a lower partial correlation are dropped. 0 keeps all that the score pays for.
    max_parents : int, optional
    missing : "auto", "use", "drop" or "raise"
        What to do with rows that have a missing value. "auto" drops them if that loses at most 5% of the
        rows and no domain, and uses them otherwise. Rows without a domain label are never used.
    seed : int
    progress : bool, optional
        By default long runs show a bar in a terminal or notebook.
    knowledge : Knowledge, optional
        Or causal-learn's BackgroundKnowledge, gCastle's PrioriKnowledge, pgmpy's ExpertKnowledge, or the
        path of a file in Tetrad's text form.
    time_order : bool, optional
        True says that each domain's rows are a time series, and allows for each variable's memory.
        False says that they are not. By default they are taken as independent, with a warning if they
        plainly are not.
    bootstrap : int
        The number of resamples with which to count how often each finding comes back.
    n_jobs : int, optional
        joblib workers for the bootstrap's resamples. It does not change the answer.
    reference : a domain's label, optional
        The domain with which `Result.shifts` compares the others. By default, what most domains share.
        It does not change the graph.
    kinds : mapping from column names to "numeric", "log", "binary", "ordinal", "nominal" or "count"
        Overrides what a column's type says. "numeric" takes the numbers as they are, with no transform.
    time : the name of a column, or one value per row, optional
        Numbers, dates or ISO text, in any order. Mechanisms may then drift or jump, and `domains` may be
        left out. Time is cut into periods where the data change, and each period is a domain of the result.
    lags : int
        List the causes up to this many steps back, in `Result.lagged`. Without `time`, each domain's rows
        must be in time order.
    lambda3 : float
        The weight of the dependence between mechanisms, under the directions "covariance" and "hsic".
    sample_weight : the name of a column, or one number per row, optional
        The inverse of each row's chance of being sampled. Their scale does not matter.
    clusters : the name of a column, or one label per row, optional
        Rows with one label, such as a household's, are not independent.
    hidden : bool
        Also look for causes that were not measured: `Result.confounded` and `Result.factors`. An arrow is
        then settled only if it is probably a real cause.

    Raises
    ------
    InputError
        A `ValueError` that names the column, domain or option at fault.

    Examples
    --------
    >>> toy = mdss.simulate.toy()
    >>> mdss.discover(toy.data, toy.domains).changing
    ['V1', 'V2', 'V4']
    """
    options = Options(**{name: value for name, value in locals().items() if name not in ("data", "domains")})
    searcher = plugins.load("searchers", search, "search")()
    return solve(*prepare(data, domains, options), searcher).result


def fit(data: Any, domains: Any = None, *, graph: Any, **options: Any) -> Result:
    """Fit a graph that you already have, with no search. `Result.objections` says where the data disagree.

    Parameters
    ----------
    data, domains
        As in `discover`.
    graph : a table with the columns cause and effect, or a list of such pairs
        Or a networkx graph, a host's graph, a matrix with ``[i, j] = 1`` for ``i -> j``, or the path of a
        graph in Tetrad's text form. It must be acyclic, with a direction for every edge.
    **options
        Those of `discover`, less `search`.

    Examples
    --------
    >>> toy = mdss.simulate.toy()
    >>> result = mdss.fit(toy.data, toy.domains, graph=[("V1", "V2"), ("V2", "V3")])
    >>> result.objections[["first", "second", "kind"]].values.tolist()
    [['V3', 'V4', 'missing edge']]
    """
    if "search" in options:
        raise InputError("fit does not search, so it takes no search=. To search, use discover.")
    if graph is None:
        raise InputError("fit needs a graph. To search for one, use discover.")
    checked, settings = prepare(data, domains, Options.named(**options, search=NO_SEARCH), graph=graph)
    return solve(checked, settings, _Given()).result


class _Given:
    def search(self, problem: Problem) -> np.ndarray:
        return problem.constraints.required


@dataclass(frozen=True)
class Solution:
    result: Result
    trace: Mapping[str, Any]  # the searcher's own account of stage 1


def solve(checked: Checked, options: Options, searcher: Searcher) -> Solution:
    """Check the knowledge against the data, run the search and any bootstrap, and build the result."""
    stated = options.knowledge
    options = replace(
        options, knowledge=on_searched_columns(stated, checked.dataset, options.search == NO_SEARCH)
    )
    check_knowledge(options.knowledge, checked.dataset, options.max_parents)
    found = multiple_domain_score_search(Study.of(checked.dataset, options), searcher)
    frequencies = resample(checked.dataset, options, copy(searcher)) if options.bootstrap else None
    return Solution(build_result(checked, found, frequencies, stated), found.trace)
