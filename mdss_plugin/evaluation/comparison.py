"""MDSS beside the hosts' own algorithms, on the same data."""

import random
import time
import warnings
from collections.abc import Callable, Sequence
from contextlib import redirect_stderr, redirect_stdout
from dataclasses import dataclass, replace
from importlib import import_module
from importlib.util import find_spec
from io import StringIO
from typing import Any

import numpy as np
import pandas as pd

from .. import plugins
from ..data.checks import Checked
from ..data.dataset import Dataset
from ..data.graphs import as_graph
from ..discovery import solve
from ..errors import InputError, listed
from ..method.preparation import prepare
from ..options import Options
from ..progress import progress_bar
from . import metrics
from .worker import Worker

MDSS = "mdss"
MEASURES = {"TPR": metrics.tpr, "TNR": metrics.tnr, "SHD": metrics.shd}


@dataclass(frozen=True)
class Baseline:
    """`run` takes the rows and their domain numbers, and returns a matrix laid out like `Result.pdag`."""

    run: Callable[[np.ndarray, np.ndarray], np.ndarray]
    uses_domains: bool = False
    needs: str | None = None  # a package that no extra of ours brings


@dataclass(frozen=True)
class _Run:
    data: str  # which rows the method was given
    status: str
    graph: np.ndarray | None = None
    seconds: float = np.nan


def compare(
    data: Any,
    domains: Any,
    truth: Any,
    *,
    methods: Sequence[str] | None = None,
    timeout: float = 60.0,
    **options: Any,
) -> pd.DataFrame:
    """Run MDSS and other causal discovery algorithms (baselines), and measure each against the true graph.

    TPR is the share of true edges found with the right direction, TNR the share of truly unconnected pairs
    left unconnected, and SHD the number of edges to add, delete or reverse. They come from `mdss.metrics`,
    where a true arrow left undirected counts 1/2 in TPR and SHD. They are NaN for a failed run.

    Parameters
    ----------
    data, domains
        As in `discover`. Every method gets the rows and columns that MDSS keeps, in the data's own units.
        A baseline gets a discrete column as its levels' codes, and missing cells as MDSS imputed them.
    truth : array of shape (variables, variables), or a DataFrame with columns cause and effect
        Or the path of a graph in Tetrad's text form.
    methods : sequence of str, optional
        Of "mdss", "pc", "ges", "boss", "lingam", "notears", "rl", "cdnod-fisherz" and "cdnod-kci", and
        of "multigroup-lingam", "permscore" and "flop", which need other packages. By default all installed.
    timeout : float
        Seconds for each run of a baseline.
    **options
        Options of `discover`, for MDSS. `seed` also seeds the baselines and picks their single domain.

    Returns
    -------
    DataFrame
        Columns method, data, TPR, TNR, SHD, seconds and status. A baseline that knows nothing of domains
        has two rows: "pooled" and "one domain". One that fails or runs out of time says so in status.

    Examples
    --------
    >>> toy = mdss.simulate.toy()
    >>> mdss.compare(toy.data, toy.domains, toy.dag, methods=["mdss"])["SHD"].tolist()
    [0.0]
    """
    chosen = _methods(methods)
    if not timeout > 0:
        raise InputError(f"timeout must be a number of seconds above 0, not {timeout!r}.")
    checked, settings = prepare(data, domains, Options.named(**options))
    true = as_graph(truth, checked.dataset.names, "truth")

    rows = []
    with Worker() as worker:
        for name in progress_bar(settings.progress, "Comparing", "methods", chosen):
            if name == MDSS:
                runs = [_run_mdss(checked, settings)]
            else:
                runs = _run_baseline(
                    name, checked.dataset, worker, timeout, settings, optional=methods is None
                )
            for run in runs:
                scores = [
                    np.nan if run.graph is None else rate(run.graph, true) for rate in MEASURES.values()
                ]
                rows.append([name, run.data, *scores, run.seconds, run.status])
    return pd.DataFrame(rows, columns=["method", "data", *MEASURES, "seconds", "status"])


def _methods(methods: Sequence[str] | None) -> list[str]:
    known = [MDSS, *sorted(plugins.installed("baselines"))]
    if methods is None:
        return known
    chosen = [methods] if isinstance(methods, str) else list(methods)
    unknown = [name for name in chosen if name not in known]
    if unknown:
        raise InputError(f"Unknown method {listed(unknown)}. The methods are: {', '.join(known)}.")
    return chosen


def _run_mdss(checked: Checked, options: Options) -> _Run:
    searcher = plugins.load("searchers", options.search, "search")()
    start = time.perf_counter()
    result = solve(checked, replace(options, progress=False), searcher).result
    return _Run("all domains", "ok", result.dag, time.perf_counter() - start)


def _run_baseline(
    name: str, dataset: Dataset, worker: Worker, timeout: float, options: Options, optional: bool
) -> list[_Run]:
    """Run the competing method `name` in the process `worker`, for up to `timeout` seconds a run.

    A method that uses domain labels has one run, on all rows. Any other has two: on the pooled rows, and on
    one random domain. A run records which rows it had, its status and, if it succeeded, its seconds and its
    graph over all the user's columns, with no edges at those that `dataset` left out.

    A method that cannot be loaded has one failed run, or none if it is `optional` and not installed.
    """
    # `worker.call` takes a time limit (None: no limit), a function and its arguments. A run that never
    # started has "" for its rows.
    try:
        uses_domains, missing_package = worker.call(None, _import_baseline, name)
    except Exception as error:
        return [_Run("", _failure(error))]
    if missing_package:
        return [] if optional else [_Run("", f"failed: not installed. Run: pip install {missing_package}")]
    values = _values_in_users_order_and_units(dataset)  # (rows, variables)
    domains = dataset.domain_of_row  # (rows,): codes from 0
    if options.reference in dataset.labels:  # a method that needs a control takes the first domain
        domains = (domains - dataset.labels.index(options.reference)) % len(dataset.labels)
    # The slice of one random domain's rows.
    one = dataset.blocks[np.random.default_rng(options.seed).integers(len(dataset.blocks))]
    subsets = {"all domains": slice(None)} if uses_domains else {"pooled": slice(None), "one domain": one}
    limit = None if timeout == np.inf else timeout
    searched = np.sort(dataset.columns)  # the variables' positions among the user's columns
    runs = []
    for subset, rows in subsets.items():
        try:
            worker.call(None, _import_baseline, name)  # so that a new process's imports are not timed
            found, seconds = worker.call(
                limit, _graph_and_seconds, name, values[rows], domains[rows], options.seed
            )
            graph = np.zeros((len(dataset.names), len(dataset.names)), found.dtype)
            graph[np.ix_(searched, searched)] = found  # `found` is (variables, variables)
            runs.append(_Run(subset, "ok", graph, seconds))
        except TimeoutError:
            runs.append(_Run(subset, f"timed out after {timeout:g} s"))
        except Exception as error:
            runs.append(_Run(subset, _failure(error)))
    return runs


def _values_in_users_order_and_units(dataset: Dataset) -> np.ndarray:
    """The values (rows, variables) for a baseline, whose answer may depend on their order and units."""
    variables = np.argsort(dataset.columns)  # `columns` has each one's position among the user's columns
    columns = [dataset.column(variable).in_own_units(dataset.unscaled(variable)) for variable in variables]
    return np.reshape(columns, (dataset.size, dataset.rows)).T


def _failure(error: Exception) -> str:
    return f"failed: {type(error).__name__}: {' '.join(str(error).split())}"


def _import_baseline(name: str) -> tuple[bool, str | None]:
    """Import a baseline. Returns whether it uses the domains, and the package that it lacks, if any."""
    baseline = plugins.load("baselines", name, "method")
    if baseline.needs and not find_spec(baseline.needs):
        return baseline.uses_domains, baseline.needs
    if baseline.needs:
        import_module(baseline.needs)
    return baseline.uses_domains, None


def _graph_and_seconds(
    name: str, values: np.ndarray, domains: np.ndarray, seed: int
) -> tuple[np.ndarray, float]:
    """Run the method `name` silently, and return its adjacency matrix (variables, variables) and its seconds.

    `values` is (rows, variables), and `domains` (rows,) has integer codes. It sets the global random seeds,
    so it is called in a separate process, which leaves the user's as they are.
    """
    random.seed(seed)
    np.random.seed(seed % 2**32)  # noqa: NPY002
    baseline = plugins.load("baselines", name, "method")
    with redirect_stdout(StringIO()), redirect_stderr(StringIO()), warnings.catch_warnings():
        warnings.simplefilter("ignore")
        start = time.perf_counter()
        return baseline.run(values, domains), time.perf_counter() - start
