"""The one door for data: every entrance checks its input here."""

from collections.abc import Callable, Iterable
from dataclasses import dataclass

import numpy as np
import pandas as pd

from .. import limits
from ..constants import SUSPECT_KURTOSIS, WILD_KURTOSIS
from ..errors import InputError, listed, warn
from ..options import Options
from .dataset import Dataset, standardise
from .outliers import gross_outliers
from .tables import Table
from .time_series import lag_one_autocorrelation

LEAST_ROWS = 4
LEAST_MEAN_DOMAIN_ROWS = 2
COLLINEAR = 1e-13  # smallest eigenvalue of the correlation matrix
PLAIN_AUTOCORRELATION = 0.4
FEW_ROWS_PER_VARIABLE = 3
ROWS_PER_COPY = 1024


@dataclass(frozen=True)
class Checked:
    dataset: Dataset
    dropped_rows: int
    notes: list[str]  # the warnings that were issued


def check_data(
    table: Table, options: Options, size_checks: Iterable[Callable[[int, int], None]], robust: bool
) -> Checked:
    """Each of `size_checks` gets the counts of variables and domains. `robust` sets gross outliers aside."""
    rows, notes = _complete_rows(table, options.missing)
    codes, found = pd.factorize(table.labels.iloc[rows])
    labels, counts = [str(label) for label in found], np.bincount(codes)
    if len(alike := pd.Index(labels)[pd.Index(labels).duplicated()]):
        raise InputError(f"domains has the label {listed(alike)} in more than one type. Convert them to one.")
    _check_sizes(len(table.names), counts)
    for check in size_checks:
        check(len(table.names), len(counts))

    def standardised(kept: np.ndarray, counts: np.ndarray) -> Dataset:
        return standardise(table.names, labels, _gather(table.values, kept), counts, bool(options.time_order))

    grouped = rows[np.argsort(codes.astype(np.int16), kind="stable")]
    dataset = standardised(grouped, counts)
    gross = gross_outliers(dataset, table.values, grouped, SUSPECT_KURTOSIS if robust else WILD_KURTOSIS)
    if gross.any():
        culprits = listed(table.names[i] for i in np.sort(dataset.columns[gross.any(axis=1)]))
        usual = ~gross.any(axis=0)
        finding = f"{(~usual).sum()} of {len(rows)} rows with gross outliers in column {culprits}"
        if robust:
            notes.append(f"Set aside {finding}. Any model other than 'auto' keeps them.")
            dataset = standardised(grouped[usual], np.bincount(dataset.domain_of_row[usual]))
        else:
            notes.append(f"Kept {finding}, which can bend the graph. Model 'auto' sets them aside.")
    _refuse_collinear(dataset)
    notes += _notes_on(dataset, options)
    for note in notes:
        warn(note)
    return Checked(dataset, len(table.values) - len(rows), notes)


def _complete_rows(table: Table, missing: str) -> tuple[np.ndarray, list[str]]:
    unlabelled = table.labels.isna().to_numpy()
    if np.isfinite(table.values).all() and not unlabelled.any():
        return np.arange(len(unlabelled)), []
    names = np.array(table.names, dtype=object)
    if (infinite := np.isinf(table.values).any(axis=0)).any():
        raise InputError(f"Column {listed(names[infinite])} holds infinity. Correct it or mark it missing.")
    gaps = np.isnan(table.values)
    places = [f"column {listed(names[gaps.any(axis=0)])}"] if gaps.any() else []
    where = " and ".join(places + ["the domain labels"] * bool(unlabelled.any()))
    if missing == "raise":
        raise InputError(f"Values are missing in {where}. Fill them in, or set missing to 'drop'.")
    if (empty := gaps.all(axis=0)).any():
        raise InputError(f"Column {listed(names[empty])} has no values at all. Leave it out.")
    complete = ~(gaps.any(axis=1) | unlabelled)
    if complete.sum() < LEAST_ROWS:
        raise InputError(f"Only {complete.sum()} rows are complete: values are missing in {where}.")
    note = f"Dropped {(~complete).sum()} of {len(complete)} rows with missing values in {where}."
    labels = table.labels[~unlabelled]
    if lost := list(labels[~labels.isin(table.labels[complete])].unique()):
        note += f" No row is left of domain {listed(lost)}."
    return np.flatnonzero(complete), [note]


def _check_sizes(variables: int, counts: np.ndarray) -> None:
    rows, domains = int(counts.sum()), len(counts)
    if rows < LEAST_ROWS:
        raise InputError(f"The data have {rows} rows; at least {LEAST_ROWS} are needed.")
    if rows < LEAST_MEAN_DOMAIN_ROWS * domains:
        raise InputError(
            f"domains has {domains} different labels for {rows} rows, like a time index or an ID. A domain "
            "needs several rows: cut a series into windows with mdss_plugin.windows(rows, size) or, on the "
            "command line, --window."
        )
    merge = "Merge domains, or choose fewer columns."
    limits.refuse_above(limits.DOMAINS, domains, "domains", merge)
    limits.refuse_above(limits.STATISTICS, domains * variables**2, "for domains x variables^2", merge)


def _gather(table: np.ndarray, rows: np.ndarray) -> np.ndarray:
    """``table[rows].T`` as a new array, in pieces that stay in the processor's cache."""
    if table.flags.f_contiguous:  # as a DataFrame's are
        return table.T.take(rows, axis=1)
    table, values = np.ascontiguousarray(table), np.empty((table.shape[1], len(rows)))
    for start in range(0, len(rows), ROWS_PER_COPY):
        piece = slice(start, start + ROWS_PER_COPY)
        values[:, piece] = table.take(rows[piece], axis=0).T
    return values


def _refuse_collinear(dataset: Dataset) -> None:
    if dataset.size < 2:
        return
    products = dataset.products
    correlations = products / np.sqrt(np.outer(products.diagonal(), products.diagonal()))
    pairs = np.argwhere(np.triu(1 - abs(correlations) < COLLINEAR, 1))
    involved = pairs[0] if len(pairs) else []
    # With fewer rows than that, some combination of columns vanishes whatever they hold.
    if not len(pairs) and dataset.rows > dataset.size + 2:
        eigenvalues, vectors = np.linalg.eigh(correlations)
        if eigenvalues[0] < COLLINEAR:
            involved = np.flatnonzero(abs(vectors[:, 0]) > 1e-5)
    if len(involved):
        names = listed(dataset.names[i] for i in np.sort(dataset.columns[involved]))
        raise InputError(f"Columns {names} are exact linear functions of each other. Leave one out.")


def _twins_within_domains(dataset: Dataset) -> list[str]:
    sums = np.add.reduceat(dataset.values, dataset.starts, axis=1)
    correlations = (dataset.products - sums / dataset.counts @ sums.T) / dataset.rows
    pairs = np.argwhere(np.triu(abs(abs(correlations) - 1) < 1e-9, 1))
    return [dataset.names[i] for i in np.unique(dataset.columns[pairs])]


def _notes_on(dataset: Dataset, options: Options) -> list[str]:
    notes = []
    left_out = np.setdiff1d(np.arange(len(dataset.names)), dataset.columns)
    if constant := [dataset.names[i] for i in np.setdiff1d(left_out, dataset.domain_level)]:
        notes.append(f"Column {listed(constant)} is constant, and stays as an isolated node.")
    if domain_level := [dataset.names[i] for i in dataset.domain_level]:
        notes.append(
            f"Column {listed(domain_level)} is constant within each domain, so its effects cannot be told "
            "from the domain's. It stays as an isolated, changing node."
        )
    if twins := _twins_within_domains(dataset):
        notes.append(
            f"Columns {listed(twins)} are exact linear functions of each other within every domain, like two "
            "row counters, so their effects are hard to tell apart. Consider leaving one out."
        )
    if single := [dataset.labels[i] for i in np.flatnonzero(dataset.counts == 1)]:
        notes.append(f"Domain {listed(single)} has one row only. If that is a total or a slip, remove it.")
    if dataset.rows < FEW_ROWS_PER_VARIABLE * dataset.size:
        notes.append(f"{dataset.rows} rows are few for {dataset.size} variables: some edges may be chance.")
    if len(dataset.counts) == 1:
        notes.append("There is one domain only, so this is a single-domain search and nothing can change.")
    if options.time_order is None and (lag_one := lag_one_autocorrelation(dataset)) > max(
        PLAIN_AUTOCORRELATION, 4 / np.sqrt(dataset.rows)
    ):
        notes.append(
            f"Neighbouring rows are alike (autocorrelation {lag_one:.2f}), which adds false edges if they "
            "are a time series. Then set time_order=True (--time-order); if they are merely sorted, set "
            "time_order=False (--no-time-order)."
        )
    return notes
