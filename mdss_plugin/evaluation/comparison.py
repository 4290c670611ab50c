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
from ..data.dataset import Dataset
from ..data.graphs import as_graph
from ..discovery import solve
from ..errors import InputError, listed
from ..method.study import prepare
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


def compare(
    data: Any,
    domains: Any,
    truth: Any,
    *,
    methods: Sequence[str] | None = None,
    timeout: float = 60.0,
    **options: Any,
) -> pd.DataFrame:
    """Run MDSS and the hosts' algorithms, and measure each against the true graph.

    Parameters
    ----------
    data, domains
        As in `discover`. Every method gets the rows and columns that MDSS keeps, in the data's own units.
        A baseline gets a discrete column as its levels' codes, and missing cells as MDSS filled them.
    truth : array of shape (variables, variables), or a DataFrame with columns cause and effect
        Or the path of a graph in Tetrad's text form.
    methods : sequence of str, optional
        Of "mdss", "pc", "ges", "boss", "lingam", "notears", "rl", "cdnod-fisherz" and "cdnod-kci", and
        of the peers "multigroup-lingam", "permscore" and "flop". By default all, less peers not installed.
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
    known = [MDSS, *sorted(plugins.installed("baselines"))]
    chosen = known if methods is None else [methods] if isinstance(methods, str) else list(methods)
    if unknown := [name for name in chosen if name not in known]:
        raise InputError(f"Unknown method {listed(unknown)}. The methods are: {', '.join(known)}.")
    if not timeout > 0:
        raise InputError(f"timeout must be a number of seconds above 0, not {timeout!r}.")
    checked, settings = prepare(data, domains, Options.named(**options))
    true = as_graph(truth, checked.dataset.names, "truth")

    rows = []
    with Worker() as worker:
        for name in progress_bar(settings.progress, "Comparing", "methods", chosen):
            if name == MDSS:
                searcher, start = plugins.load("searchers", settings.search, "search")(), time.perf_counter()
                result = solve(checked, replace(settings, progress=False), searcher).result
                runs = [("all domains", result.dag, time.perf_counter() - start, "ok")]
            else:
                runs = _run_baseline(name, checked.dataset, worker, timeout, settings, methods is None)
            for seen, graph, seconds, status in runs:
                measured = [
                    np.nan if graph is None else measure(graph, true) for measure in MEASURES.values()
                ]
                rows.append([name, seen, *measured, seconds, status])
    return pd.DataFrame(rows, columns=["method", "data", *MEASURES, "seconds", "status"])


def _run_baseline(
    name: str, dataset: Dataset, worker: Worker, timeout: float, options: Options, optional: bool
) -> list[tuple]:
    try:
        uses_domains, absent = worker.call(None, _load, name)
    except Exception as error:
        return [("", None, np.nan, _failure(error))]
    if absent:
        return [] if optional else [("", None, np.nan, f"failed: not installed. Run: pip install {absent}")]
    in_users_order = np.argsort(dataset.columns)
    own_units = [dataset.column(v).in_own_units(dataset.unscaled(v)) for v in in_users_order]
    values = np.reshape(own_units, (dataset.size, dataset.rows)).T
    seed, domains = options.seed, dataset.domain_of_row
    if options.reference in dataset.labels:  # a peer that needs a control takes the first domain
        domains = (domains - dataset.labels.index(options.reference)) % len(dataset.labels)
    one = dataset.blocks[np.random.default_rng(seed).integers(len(dataset.blocks))]
    views = {"all domains": slice(None)} if uses_domains else {"pooled": slice(None), "one domain": one}
    limit = None if timeout == np.inf else timeout
    runs: list[tuple] = []
    for seen, rows in views.items():
        try:
            worker.call(None, _load, name)  # so that a new process's imports are not timed
            graph, seconds = worker.call(limit, _timed, name, values[rows], domains[rows], seed)
            position = np.argsort(in_users_order)
            runs.append((seen, dataset.restored(graph[np.ix_(position, position)]), seconds, "ok"))
        except TimeoutError:
            runs.append((seen, None, np.nan, f"timed out after {timeout:g} s"))
        except Exception as error:
            runs.append((seen, None, np.nan, _failure(error)))
    return runs


def _failure(error: Exception) -> str:
    return f"failed: {type(error).__name__}: {' '.join(str(error).split())}"


def _load(name: str) -> tuple[bool, str | None]:
    """Whether the baseline uses the domains, and the package that it lacks."""
    baseline = plugins.load("baselines", name, "method")
    if baseline.needs and not find_spec(baseline.needs):
        return baseline.uses_domains, baseline.needs
    if baseline.needs:
        import_module(baseline.needs)
    return baseline.uses_domains, None


def _timed(name: str, values: np.ndarray, domains: np.ndarray, seed: int) -> tuple[np.ndarray, float]:
    """Runs in the worker process, so the global generators that the hosts use are not the user's."""
    random.seed(seed)
    np.random.seed(seed % 2**32)  # noqa: NPY002
    baseline = plugins.load("baselines", name, "method")
    with redirect_stdout(StringIO()), redirect_stderr(StringIO()), warnings.catch_warnings():
        warnings.simplefilter("ignore")
        start = time.perf_counter()
        return baseline.run(values, domains), time.perf_counter() - start
