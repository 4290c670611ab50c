"""How often each edge, arrow and change comes back when the rows are resampled within domains.

Each resample is half of every domain, drawn without replacement. That varies about the data as much as the
classical bootstrap does, but repeats no row: repeats make stable mechanisms look as if they changed, and
leak across the kernel score's folds.
"""

import math
from collections import Counter
from dataclasses import dataclass, replace

import numpy as np
import pandas as pd
from joblib import Parallel, delayed
from joblib.parallel import get_active_backend

from ..data.dataset import Dataset
from ..data.samples import shuffled, shuffled_within_domains, subset
from ..options import Options
from ..progress import progress_bar
from ..scores.fits import fit_graph
from ..scores.mechanism import lagged_by_column
from ..search.protocols import Searcher
from .pipeline import multiple_domain_score_search
from .study import Study

#: The bootstrap draws runs this many correlation times long; e^-3 of the dependence is then cut.
BLOCK_CORRELATION_TIMES = 3
#: Half of a smaller domain would have no spread.
LEAST_HALVED_ROWS = 4


@dataclass(frozen=True)
class Frequencies:
    """Shares of the resamples, over the searched variables."""

    edge: np.ndarray  # joined, either way
    arrow: np.ndarray  # joined, and settled as i -> j
    changing: np.ndarray
    lagged: dict[tuple[int, int, int], float]  # keyed as by `lagged_by_column`


def bootstrap(dataset: Dataset, options: Options, searcher: Searcher) -> Frequencies:
    """The share of ``options.bootstrap`` half-samples in which the search finds each edge, arrow and change.

    That number must be positive. `edge` and `arrow` are (variables, variables): i and j are adjacent, and i
    -> j is directed. `changing` (variables,) is for a distribution given the parents that differs between
    domains. `lagged` is keyed by (cause, effect, lag). A time series is sampled in runs whose length in rows
    is `BLOCK_CORRELATION_TIMES` times the design effect of its mean, which estimates the correlation time.
    """
    block = math.ceil(BLOCK_CORRELATION_TIMES * dataset.inflation.mean)
    quiet = replace(options, progress=False, n_jobs=1)
    resamples = options.bootstrap
    seeds = np.random.SeedSequence(options.seed).spawn(resamples)
    # `get_active_backend` returns (backend, number of jobs).
    streams = get_active_backend()[0].supports_return_generator  # which the progress bar needs
    runs = Parallel(options.n_jobs, return_as="generator" if streams else "list")(
        delayed(_graph_changes_and_lags_of_half)(dataset, quiet, searcher, seed, block) for seed in seeds
    )
    edges, arrows = np.zeros((2, dataset.size, dataset.size))
    changes = np.zeros(dataset.size)
    lagged = Counter[tuple[int, int, int]]()
    # `pdag` has [i, j] for i -> j, and both entries for an undirected edge.
    for pdag, changed, causes in progress_bar(options.progress, "Bootstrap", "resamples", runs, resamples):
        edges += pdag | pdag.T
        arrows += pdag & ~pdag.T
        changes += changed
        lagged.update(causes)
    lagged_shares = {key: count / resamples for key, count in lagged.items()}
    return Frequencies(edges / resamples, arrows / resamples, changes / resamples, lagged_shares)


def half_of(count: int, block: int, rng: np.random.Generator) -> np.ndarray:
    """A random half of ``range(count)``, rounded up and sorted, made of runs of `block` that wrap round.

    The runs are shortened to a quarter of `count` if they are longer, and the last one drawn may be cut off.
    """
    block = max(min(block, count // 4), 1)
    run_of_row = (np.arange(count) + rng.integers(count)) % count // block  # (count,): from a random offset
    turn_of_row = rng.permutation(run_of_row.max() + 1)[run_of_row]  # when each row's run is drawn
    return np.sort(np.argsort(turn_of_row, kind="stable")[: (count + 1) // 2])


def _resample(dataset: Dataset, block: int, rng: np.random.Generator) -> Dataset:
    """A random half of the clusters or, without clusters, of each domain's rows, drawn without replacement.

    Without clusters, a time series is drawn in runs of up to `block` rows, and domains with under
    `LEAST_HALVED_ROWS` rows are not halved: every second one of them, in a random order, is kept whole, and
    the rest are dropped.
    """
    seed = int(rng.integers(2**63))
    clusters = dataset.sampling.clusters  # (rows,) codes, or None
    if clusters is not None:
        return subset(dataset, _rows_of_half_the_clusters(clusters, shuffled(dataset, seed), first=seed % 2))
    if dataset.time_order:  # `blocks` has each domain's slice of rows; `rows` gets one array per domain
        rows = [part.start + half_of(part.stop - part.start, block, rng) for part in dataset.blocks]
    else:
        order = shuffled_within_domains(dataset, seed)
        rows = [order[part][::2] for part in dataset.blocks]  # every second row of each shuffled domain
    # Half of a tiny domain shows no spread, so half of those domains are taken whole.
    tiny = dataset.counts < LEAST_HALVED_ROWS  # (domains,)
    if tiny.any():
        drawn = pd.unique(dataset.domain_of_row[shuffled(dataset, seed)])
        for turn, domain in enumerate(drawn[tiny[drawn]]):
            rows_kept = 0 if turn % 2 else dataset.counts[domain]
            rows[domain] = dataset.starts[domain] + np.arange(rows_kept)
    return subset(dataset, np.sort(np.concatenate(rows)))


def _rows_of_half_the_clusters(clusters: np.ndarray, row_order: np.ndarray, first: int) -> np.ndarray:
    """The rows of every second cluster met along the permutation `row_order`, from the `first` (0 or 1) on.

    `clusters` (rows,) are codes. Large clusters tend to be met early, so taking turns splits them evenly.
    """
    met = pd.unique(clusters[row_order])  # in the order of first appearance
    return np.flatnonzero(np.isin(clusters, met[first::2]))


def _graph_changes_and_lags_of_half(
    dataset: Dataset, options: Options, searcher: Searcher, seed: np.random.SeedSequence, block: int
) -> tuple[np.ndarray, np.ndarray, list[tuple[int, int, int]]]:
    """Run the whole search on one random half of `dataset`, drawn in runs of `block` rows if it is a series.

    Returns the graph (variables, variables), with ``[i, j]`` for ``i -> j`` and both entries if undirected; a
    mask (variables,) of those whose distribution given their parents differs between domains; and the lagged
    (cause, effect, lag) triples. The first two are over the variables of `dataset`, and the triples use the
    positions of the user's columns.
    """
    study = Study.of(_resample(dataset, block, np.random.default_rng(seed)), options)
    found = multiple_domain_score_search(study, searcher)
    half = study.dataset
    fits = fit_graph(found.study.model, found.graph.dag)
    # `columns` has each variable's position in the user's table. `domain_level` has the positions of the
    # columns that, in this half, vary only between domains.
    changing_columns = [*half.columns[[fit.changes for fit in fits]], *half.domain_level]
    # From the half's variables to the user's columns, and on to the variables of `dataset`.
    pdag = dataset.searched(half.restored(found.graph.pdag))
    return pdag, np.isin(dataset.columns, changing_columns), list(lagged_by_column(half, fits, options.lags))
