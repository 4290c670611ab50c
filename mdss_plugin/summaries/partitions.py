"""A large Dask DataFrame: a census of its values and a sample of its rows, taken where the partitions lie."""

from collections import Counter, defaultdict
from collections.abc import Callable, Iterable
from dataclasses import dataclass, field, replace
from functools import partial
from typing import Any

import numpy as np
import pandas as pd

from .. import limits
from ..constants import RESIDUAL_ROWS
from ..data.columns import DISCRETE_KINDS, FEW_VALUES, as_numbers, discrete_column
from ..data.levels import as_text, by_size
from ..data.sampling import Sampling
from ..data.tables import ONE_DOMAIN, Table, as_frame, assemble, combinations_of, concatenated
from ..options import Options
from .summary import Summary, merged, summary_of

#: A smaller frame is pulled into memory, where it takes 160 MB.
LEAST_CELLS = 20_000_000
#: The sample has half as many, since weighted rows take twice the memory to work on. Of few columns it has
#: so many rows, which give a correlation to 0.003. More would cost minutes where a mechanism is a logit.
SAMPLE_CELLS, SAMPLE_ROWS = 10_000_000, 500_000
#: A domain or a rare value keeps up to so many rows, which give a mean to 3% of a standard deviation. Where
#: there are very many such strata they keep fewer, but enough that none is missed by chance.
MOST_STRATUM_ROWS, LEAST_STRATUM_ROWS = 1_000, 20
MERGED_AT_ONCE = 16
DOMAIN = None  # the key of the labels among the names of the columns


@dataclass
class Census:
    """Of consecutive rows. A value is a number or, in any other column, its text."""

    rows: int = 0
    starts: list[int] = field(default_factory=list)  # the position of each partition's first row
    complete: Counter[str] = field(default_factory=Counter)  # the rows without a gap, by domain
    present: Counter[str | None] = field(default_factory=Counter)  # the cells with a value, by column
    #: By column, the rows of each value. Of many values it has only the commonest, or none.
    tallies: dict[str | None, Counter] = field(default_factory=lambda: defaultdict(Counter))
    #: The first row of each domain, and the first of each column with a gap, a word or infinity.
    firsts: dict[tuple[str | None, str], int] = field(default_factory=dict)

    def extend(self, later: "Census") -> None:
        self.firsts = {key: self.rows + row for key, row in later.firsts.items()} | self.firsts
        self.starts.append(self.rows)
        self.rows += later.rows
        self.complete.update(later.complete)
        self.present.update(later.present)
        for name, tally in later.tallies.items():
            self.tallies[name].update(tally)


def is_large(frame: Any) -> bool:
    return bool(len(frame) * len(frame.columns) >= LEAST_CELLS)


def census_of(frame: Any, domains: list[str], codes: dict[str, set[float]]) -> Census:
    """`codes` has, by column, the numbers that stand for a gap."""
    census = Census()
    for part in _each(frame, _census, lambda _: (domains, codes)):
        census.extend(part)
    return census


def sampled_rows(frame: Any, domains: list[str], options: Options) -> tuple[Table, Census]:
    """A Poisson sample in which small domains and rare values have higher chances, and so lower weights.

    It has every level, and the first of every fault, so its columns are taken as the whole frame's would be.
    A row's lot depends on its position alone, not on the partitions.
    """
    census = census_of(frame, domains, {})
    limits.refuse_above(limits.DOMAINS, len(census.tallies[DOMAIN]), "domains", "Merge domains.")
    size = min(max(SAMPLE_CELLS // (len(census.present) - 1), RESIDUAL_ROWS), SAMPLE_ROWS)
    chances, firsts = _chances(census, size, options), np.array(list(census.firsts.values()), int)
    drawn = _each(frame, _draw, lambda place: (domains, chances, firsts, census.starts[place], options.seed))
    rows, weights = concatenated([rows for rows, _ in drawn]), np.concatenate([each for _, each in drawn])
    table = assemble(rows, (domains if len(domains) > 1 else domains[0]) if domains else None, options)
    nominal = {}
    for column in (column for column in table.columns if column.kind == "nominal"):
        counts = counts_by_text(census.tallies[column.name], column.levels)
        levels = discrete_column(column.name, counts, False, by_size(counts)).levels
        nominal[column.name] = replace(column, levels=levels)
    sampling = Sampling(weights / weights.max() if np.ptp(weights) else None)
    return replace(table.coded_as(nominal), sampling=sampling), census


def summary_of_numbers(frame: Any, domains: list[str], names: list[str]) -> Summary:
    """Of all complete rows. The labels are spelt as in a `Census`."""
    import dask

    summaries = [dask.delayed(_summary)(part, domains, names) for part in frame.to_delayed()]
    while len(summaries) > 1:
        starts = range(0, len(summaries), MERGED_AT_ONCE)
        summaries = [dask.delayed(merged)(summaries[start : start + MERGED_AT_ONCE]) for start in starts]
    return summaries[0].compute()


def counts_by_text(tally: Counter, texts: Iterable[str]) -> dict[str, int]:
    """For each of these levels or labels."""
    counts = pd.Series(list(tally.values())).groupby(as_text(pd.Series(list(tally))), observed=True).sum()
    texts = list(texts)
    return {text: int(counts.get(key, 0)) for text, key in zip(texts, as_text(pd.Series(texts)), strict=True)}


def _each(frame: Any, task: Callable[..., Any], arguments: Callable[[int], tuple]) -> tuple[Any, ...]:
    """`task` on each partition, with the `arguments` for its place. Dask's own scheduler does the work."""
    import dask

    calls = [partial(task, *arguments(place)) for place in range(frame.npartitions)]
    return dask.compute(
        *(dask.delayed(call)(part) for call, part in zip(calls, frame.to_delayed(), strict=True))
    )


def _values(part: pd.DataFrame, domains: list[str]) -> dict[str | None, pd.Series]:
    part = as_frame(part, "data").reset_index(drop=True)
    labels = combinations_of(part[domains]) if domains else pd.Series(ONE_DOMAIN, part.index)
    columns = part.drop(columns=domains).items()
    return {DOMAIN: as_text(labels)} | {n: c if c.dtype.kind in "iufmM" else as_text(c) for n, c in columns}


def _census(domains: list[str], codes: dict[str, set[float]], part: pd.DataFrame) -> Census:
    census, values = Census(len(part)), _values(part, domains)
    complete = np.ones(len(part), bool)
    for name, cells in values.items():
        seen = cells.notna().to_numpy()
        complete &= seen
        if name is not DOMAIN and codes.get(name):
            complete &= ~as_numbers(cells).isin(codes[name]).to_numpy()
        census.present[name] = int(seen.sum())
        faults = {"gap": ~seen}
        if cells.dtype.kind not in "mM":
            numbers = as_numbers(cells).to_numpy(float, na_value=np.nan)
            faults |= {"word": seen & np.isnan(numbers), "infinity": np.isinf(numbers)}
        census.firsts |= {(name, fault): int(rows.argmax()) for fault, rows in faults.items() if rows.any()}
        # The start is enough to show that a column holds measurements.
        if name is DOMAIN or cells.iloc[: 2 * limits.LEVELS].nunique() <= limits.LEVELS:
            counts = cells.value_counts().head((limits.DOMAINS if name is DOMAIN else limits.LEVELS) + 1)
            census.tallies[name].update(counts[counts > 0].to_dict())
    labels = values[DOMAIN]
    census.complete.update(labels[complete].value_counts().head(limits.DOMAINS).to_dict())
    for row, label in labels.dropna().drop_duplicates().head(limits.DOMAINS).items():
        census.firsts[DOMAIN, f"label {label}"] = row
    return census


def _chances(
    census: Census, size: int, options: Options
) -> tuple[float, dict[str | None, tuple[dict, float]]]:
    """The usual chance of a row. Then, by column, those of some values and that of all the others.

    Each level is a stratum. Among many numbers, the uncommon ones form one.
    """
    usual, strata = min(size / max(census.rows, 1), 1), {}
    for name, present in census.present.items():
        tally = census.tallies[name]
        declared = name is DOMAIN or (options.kinds or {}).get(name) in DISCRETE_KINDS
        is_text = any(isinstance(value, str) for value in tally) and len(tally) <= limits.LEVELS
        if not (declared or is_text or len(tally) <= FEW_VALUES):
            tally = Counter(
                {value: rows for value, rows in tally.items() if usual * rows > MOST_STRATUM_ROWS}
            )
        strata[name] = tally, present - tally.total()
    sizes = np.array(
        [rows for tally, others in strata.values() for rows in (*tally.values(), others) if rows]
    )
    quota = np.clip(
        size / max((usual * sizes < MOST_STRATUM_ROWS).sum(), 1), LEAST_STRATUM_ROWS, MOST_STRATUM_ROWS
    )
    return usual, {
        name: ({value: quota / rows for value, rows in tally.items()}, quota / others if others else 0.0)
        for name, (tally, others) in strata.items()
        if any(0 < usual * rows < quota for rows in (*tally.values(), others))
    }


def _draw(
    domains: list[str],
    chances: tuple[float, dict],
    firsts: np.ndarray,
    start: int,
    seed: int,
    part: pd.DataFrame,
) -> tuple[pd.DataFrame, np.ndarray]:
    """The rows that are drawn, and the inverse of their chances. `start` is the position of the first row."""
    usual, raised = chances
    values = _values(part, domains) if raised else {}
    chance = np.full(len(part), usual)
    for name in raised.keys() & values.keys():
        by_value, others = raised[name]
        codes, found = pd.factorize(values[name])
        own = np.append([by_value.get(value, others) for value in found.tolist()], 0.0)
        chance = np.clip(own[codes], chance, 1)
    drawn = np.random.Generator(np.random.PCG64(seed).advance(start)).random(len(part)) < chance
    drawn[firsts[(start <= firsts) & (firsts < start + len(part))] - start] = True
    return as_frame(part[drawn], "data"), 1 / chance[drawn]


def _summary(part: pd.DataFrame, domains: list[str], names: list[str]) -> Summary:
    if part.empty:
        return Summary(names, [], {}, 0)
    values = _values(part, domains)
    labels = values.pop(DOMAIN)
    numbers = pd.DataFrame(values).reindex(columns=names)
    return summary_of(assemble(numbers, labels, Options(kinds=dict.fromkeys(names, "numeric"))))
