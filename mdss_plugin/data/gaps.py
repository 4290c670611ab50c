"""Missing values: which rows are kept, and the random draws that let the search use incomplete ones."""

from dataclasses import dataclass

import numpy as np

from ..constants import LEAST_ROWS_TOGETHER, MOST_DROPPED_SHARE
from ..errors import InputError, listed
from .columns import Column
from .dataset import Dataset
from .tables import Table

LEAST_ROWS = 4
#: Sweeps over the columns. The moments are averaged over the second half, which removes the draws' noise.
SWEEPS = 60


def rows_to_use(table: Table, gaps: np.ndarray, missing: str) -> tuple[np.ndarray, list[str]]:
    """Apply the rule `missing` to `gaps` (rows x columns). Returns the rows, and notes on what was done."""
    unlabelled = table.labels.isna().to_numpy()
    if not gaps.any() and not unlabelled.any():
        return np.arange(len(gaps)), []
    names = np.array(table.names, dtype=object)
    columns = [f"column {listed(names[gaps.any(axis=0)])}"] if gaps.any() else []
    keys = "the domain labels" if table.times is None else "the times or the domain labels"
    where = " and ".join(columns + [keys] * bool(unlabelled.any()))
    if missing == "raise":
        raise InputError(f"Values are missing in {where}. Fill them in, or set missing to 'auto'.")
    if unlabelled.all():
        key = "a domain label" if table.times is None else "a time and, if there are domains, a label"
        raise InputError(f"No row has {key}. Fill them in, or name another column.")
    if (empty := gaps[~unlabelled].all(axis=0)).any():
        raise InputError(f"Column {listed(names[empty])} has no values at all. Leave it out.")
    kept, labels = ~(gaps.any(axis=1) | unlabelled), table.labels[~unlabelled]
    lost = list(labels[~labels.isin(table.labels[kept])].unique())
    costly = bool(lost) or kept.sum() < (1 - MOST_DROPPED_SHARE) * len(labels)
    notes = []
    if gaps.any() and (missing == "use" or (missing == "auto" and costly)):
        kept = ~(gaps.all(axis=1) | unlabelled)
        lost = list(labels[~labels.isin(table.labels[kept])].unique())
        where = keys if unlabelled.any() else "every column"
        notes.append(
            f"Used {gaps[kept].any(axis=1).sum()} incomplete rows of {kept.sum()}: {gaps[kept].mean():.0%} "
            f"of the cells are missing, in {columns[0]}. Each edge and change is confirmed on the rows that "
            "have its variables."
        )
    if kept.sum() < LEAST_ROWS:
        raise InputError(f"Only {kept.sum()} rows are complete: values are missing in {where}.")
    if not kept.all():
        note = f"Dropped {(~kept).sum()} of {len(kept)} rows with missing values in {where}."
        note += f" No row is left of domain {listed(lost)}." * bool(lost)
        notes.append(
            note
            + " If a blank label marks the controls, fill it in to keep them."
            * bool(unlabelled.any() and table.times is None)
        )
    return np.flatnonzero(kept), notes


def complete_traits(values: np.ndarray, counts: np.ndarray) -> None:
    """Keep constant each column of `values` (columns x rows) that is so in every domain that has it.

    Random draws would make it vary. A domain that lacks it takes a value of another, which nothing reads.
    """
    starts = np.cumsum(counts) - counts
    low, high = np.fmin.reduceat(values, starts, axis=1), np.fmax.reduceat(values, starts, axis=1)
    for column in np.flatnonzero(~(high > low).any(axis=1)):
        values[column] = np.repeat(np.nan_to_num(low[column], nan=np.fmin.reduce(low[column])), counts)


def never_together(dataset: Dataset) -> np.ndarray:
    """Mark the pairs with too few shared rows to tell whether they are joined."""
    if dataset.filled is None:
        return np.zeros((dataset.size,) * 2, bool)
    seen = (~dataset.filled).astype(np.float32)
    too_few = seen @ seen.T < min(LEAST_ROWS_TOGETHER, dataset.rows) - 0.5
    return too_few & ~np.eye(dataset.size, dtype=bool)


@dataclass(frozen=True)
class _Variable:
    index: int
    features: slice  # its rows among all features
    levels: np.ndarray | None  # (levels, its features): the standardised indicators of each level
    centre: float
    scale: float


def fill_gaps(values: np.ndarray, columns: list[Column], counts: np.ndarray, seed: int) -> None:
    """Replace each NaN in `values` (columns x rows, grouped by domain) with a draw given the rest of its row.

    This is stochastic EM on each domain's means and covariance, shrunk to the pooled ones. A discrete column
    enters as indicators, and its level is drawn as in linear discriminant analysis.
    """
    gaps = np.isnan(values)
    domains = np.repeat(np.arange(len(counts)), counts)
    rng = np.random.default_rng(seed)
    starts = np.cumsum(counts) - counts
    for row, gap in zip(values, gaps, strict=True):
        row[gap] = rng.choice(row[~gap], gap.sum())
    variables, features = _features(values, columns)
    sizes = [variable.features.stop - variable.features.start for variable in variables]
    seen = np.repeat(np.add.reduceat(~gaps, starts, axis=1, dtype=int), sizes, axis=0)
    means, covariances = _moments(features, counts, seen)
    for sweep in range(SWEEPS):
        precisions = np.linalg.inv(covariances)
        for variable in (variable for variable in variables if gaps[variable.index].any()):
            rows, own = np.flatnonzero(gaps[variable.index]), variable.features
            at = domains[rows]
            offsets = features[:, rows].T - means[at]
            offsets[:, own] = 0
            pull = np.einsum("rij,rj->ri", precisions[:, own][at], offsets)
            stiffness = precisions[:, own, own]
            if variable.levels is None:
                drawn = (
                    means[at, own]
                    - (pull - rng.normal(size=pull.shape) * np.sqrt(stiffness[at, 0])) / stiffness[at, 0]
                )
                features[own, rows] = drawn.T
                values[variable.index, rows] = variable.centre + variable.scale * drawn[:, 0]
                continue
            away = variable.levels - means[:, None, own]  # (domains, levels, features)
            others = stiffness - np.linalg.inv(covariances[:, own, own])
            tally = np.zeros(away.shape[:2])
            np.add.at(tally, (domains, values[variable.index].astype(int)), 1)
            prior = (
                np.log(tally + tally.sum(axis=0) / len(domains) + 1e-300)
                - np.einsum("kli,kij,klj->kl", away, others, away) / 2
            )
            logits = prior[at] - np.einsum("rli,ri->rl", away[at], pull)
            codes = (logits + rng.gumbel(size=logits.shape)).argmax(axis=1)
            features[own, rows], values[variable.index, rows] = variable.levels[codes].T, codes
        rate = 1 / max(sweep + 2 - SWEEPS // 2, 1)
        new_means, new_covariances = _moments(features, counts, seen)
        means = means + rate * (new_means - means)
        covariances = covariances + rate * (new_covariances - covariances)


def _features(values: np.ndarray, columns: list[Column]) -> tuple[list[_Variable], np.ndarray]:
    variables: list[_Variable] = []
    blocks = []
    for index, (row, column) in enumerate(zip(values, columns, strict=True)):
        start = variables[-1].features.stop if variables else 0
        levels = None
        centre = row.mean()
        scale = np.ptp(row) or 1.0
        scale *= ((row - centre) / scale).std() or 1.0
        if column.is_discrete:
            indicators = np.eye(max(len(column.levels), 2))[:, 1:]
            levels = indicators / np.maximum(indicators[row.astype(int)].std(axis=0), 0.05)
        blocks.append((row[None] - centre) / scale if levels is None else levels[row.astype(int)].T)
        variables.append(_Variable(index, slice(start, start + len(blocks[-1])), levels, centre, scale))
    return variables, np.vstack(blocks)


def _moments(features: np.ndarray, counts: np.ndarray, seen: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Means (domains, features) and covariances (domains, features, features). `seen` counts real cells."""
    starts, size = np.cumsum(counts) - counts, len(features)
    means = np.add.reduceat(features, starts, axis=1) / counts
    centred = np.split(features - np.repeat(means, counts, axis=1), starts[1:], axis=1)
    # Where a domain never measured a variable, nothing in it tells that variable's mean.
    usual = (means * seen).sum(axis=1, keepdims=True) / seen.sum(axis=1, keepdims=True)
    scatter = np.array([part @ part.T for part in centred])
    pooled = scatter.sum(axis=0) / max(counts.sum() - len(counts), 1)
    pooled += np.diag(size / counts.sum() * pooled.diagonal() / 10 + 1e-9)
    # Such a domain's own covariance would mostly echo the earlier draws, so it takes the pooled one.
    own = (counts - 1) / (counts - 1 + 5 * size) * (seen.min(axis=0) / counts) ** 2
    covariances = pooled + own[:, None, None] * (scatter / np.maximum(counts - 1, 1)[:, None, None] - pooled)
    return np.where(seen > 0, means, usual).T, covariances
