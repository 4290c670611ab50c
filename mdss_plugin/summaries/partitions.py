"""A Dask DataFrame, summarised where its partitions lie. Dask's own scheduler does the work."""

from typing import Any

import numpy as np
import pandas as pd

from ..constants import RESIDUAL_ROWS
from ..data.tables import Table
from ..options import Options
from .summary import Summary, merged, summary_of, table_to_summarise

#: A smaller frame is pulled into memory, where it takes 160 MB, and gets curves, transforms and fillings.
LEAST_CELLS = 20_000_000
MERGED_AT_ONCE = 16


def is_partitioned(data: Any) -> bool:
    return hasattr(data, "to_delayed") and hasattr(data, "columns")


def is_large(frame: Any) -> bool:
    return bool(len(frame) * len(frame.columns) >= LEAST_CELLS)


def summarise_partitions(frame: Any, domains: list[str], options: Options) -> tuple[Summary, Table]:
    """And a sample of the rows. It is drawn first, so that all partitions take a column in the same way."""
    import dask

    parts, quota = frame.to_delayed(), RESIDUAL_ROWS / frame.npartitions
    drawn = dask.compute(*(dask.delayed(_sample)(part, domains, quota, options.seed) for part in parts))
    sample = table_to_summarise(pd.concat(drawn, ignore_index=True), domains, options.kinds)
    kinds = {column.name: "nominal" if column.is_discrete else "numeric" for column in sample.columns}
    summaries = [
        dask.delayed(_summary)(part, domains, kinds)
        for part, rows in zip(parts, drawn, strict=True)
        if len(rows)
    ]
    while len(summaries) > 1:
        starts = range(0, len(summaries), MERGED_AT_ONCE)
        summaries = [dask.delayed(merged)(summaries[start : start + MERGED_AT_ONCE]) for start in starts]
    return summaries[0].compute(), sample


def _sample(part: pd.DataFrame, domains: list[str], quota: float, seed: int) -> pd.DataFrame:
    """As many from each domain. Complete rows come first, so that none that has any is missed."""
    shuffled = np.random.default_rng(seed).permutation(len(part))
    shuffled = shuffled[np.argsort(part.isna().any(axis=1).to_numpy()[shuffled], kind="stable")]
    labels = part[domains].iloc[shuffled].groupby(domains, observed=True, dropna=False)
    return part.iloc[shuffled[labels.cumcount().to_numpy() < max(quota / max(labels.ngroups, 1), 2)]]


def _summary(part: pd.DataFrame, domains: list[str], kinds: dict[str, str]) -> Summary:
    return summary_of(table_to_summarise(part, domains, kinds))
