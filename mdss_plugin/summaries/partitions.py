"""A weighted sample of a large Dask DataFrame, and the moments of all its rows, taken where they lie."""

from collections import Counter
from dataclasses import dataclass, replace
from functools import partial
from typing import Any, NamedTuple

import numpy as np
import pandas as pd

from .. import limits
from ..constants import RESIDUAL_ROWS
from ..data.columns import DISCRETE_KINDS, FEW_VALUES, discrete_column
from ..data.levels import by_size
from ..data.sampling import Sampling
from ..data.tables import Table, as_frame, assemble, concatenated
from ..options import Options
from .census import DOMAIN, Census, cells_by_column, census_of, counts_by_text
from .summary import Summary, merged, summary_of

#: A smaller frame is pulled into memory, where it takes 160 MB.
LEAST_CELLS = 20_000_000
#: The sample has half as many, since weighted rows take twice the memory to work on.
SAMPLE_CELLS = 10_000_000
#: It has at most so many rows, which give a correlation to 0.003. More would cost minutes for each logit.
SAMPLE_ROWS = 500_000
#: A domain or a rare value keeps up to so many rows, which give a mean to 3% of a standard deviation.
MOST_STRATUM_ROWS = 1_000
#: Where there are very many such strata they keep fewer, but enough that none is missed by chance.
LEAST_STRATUM_ROWS = 20
MERGED_AT_ONCE = 16  # summaries of partitions; it bounds a worker's memory, and changes no answer


class Strata(NamedTuple):
    """The rows in the strata of one column."""

    by_value: Counter  # for each value that is a stratum of its own
    others: int  # all other values together

    @property
    def sizes(self) -> list[int]:
        return [rows for rows in (*self.by_value.values(), self.others) if rows]


@dataclass(frozen=True)
class SamplingPlan:
    """A row is drawn with the chance ``max(usual, quota / size of its smallest stratum)``, up to 1."""

    usual: float
    quota: float
    strata: dict[str | None, Strata]  # by column, of those in which some stratum raises the chance
    certain: np.ndarray  # the positions of the rows that are always drawn
    seed: int


def is_large(frame: Any) -> bool:
    return bool(len(frame) * len(frame.columns) >= LEAST_CELLS)


def sampled_rows(frame: Any, domains: list[str], options: Options) -> tuple[Table, Census]:
    """A Poisson sample of a Dask frame's rows, in which small domains and rare values have higher chances.

    The weights are the inverse chances, scaled to a maximum of 1, or absent if all are equal. `domains` names
    the columns of domain labels; over `limits.DOMAINS` labels raise an `InputError`. Also returns the whole
    frame's counts.
    """
    import dask

    census = census_of(frame, domains, {})  # {}: no number stands for a missing value
    limits.refuse_above(limits.DOMAINS, len(census.tallies[DOMAIN]), "domains", "Merge domains.")
    draw = dask.delayed(partial(_draw, domains, _stratified_plan(census, options)))
    # For each partition, given its first row's position: the rows drawn, and their inverse chances.
    parts = dask.compute(*map(draw, census.starts, frame.to_delayed()))
    rows = concatenated([rows for rows, _ in parts])
    weights = np.concatenate([weights for _, weights in parts])

    labels = domains[0] if len(domains) == 1 else domains or None  # one name, several, or None
    table = _with_levels_by_census(assemble(rows, labels, options), census)
    sampling = Sampling(weights / weights.max()) if np.ptp(weights) else Sampling()
    return replace(table, sampling=sampling), census


def summary_of_numbers(frame: Any, domains: list[str], names: list[str]) -> Summary:
    """The summary of all complete rows, with the columns `names` as numeric and the labels of a `Census`."""
    import dask

    summaries = [dask.delayed(_summary_of_partition)(part, domains, names) for part in frame.to_delayed()]
    while len(summaries) > 1:
        starts = range(0, len(summaries), MERGED_AT_ONCE)
        summaries = [dask.delayed(merged)(summaries[start : start + MERGED_AT_ONCE]) for start in starts]
    return summaries[0].compute()


def _with_levels_by_census(table: Table, census: Census) -> Table:
    """Recode each nominal column so that its levels have the order that the counts of all rows give."""
    reordered = {}
    for column in table.columns:
        if column.kind == "nominal":
            counts = counts_by_text(census.tallies[column.name], column.levels)
            levels = discrete_column(column.name, counts, False, by_size(counts)).levels
            reordered[column.name] = replace(column, levels=levels)
    return table.coded_as(reordered)


def _stratified_plan(census: Census, options: Options) -> SamplingPlan:
    """The sampling design: a `usual` chance for every row, and a `quota` of rows for each small stratum.

    The usual chance is expected to draw `size` rows: `SAMPLE_CELLS` over the number of variables, kept
    between `RESIDUAL_ROWS` and `SAMPLE_ROWS`. A stratum is a domain or a level. It is small if the usual
    chance would draw under `MOST_STRATUM_ROWS` of it. The quota is `size` over the number of small strata,
    kept between `LEAST_STRATUM_ROWS` and `MOST_STRATUM_ROWS`. Only columns with a stratum that would fall
    short of the quota are recorded. The census's `deciding_rows` are always drawn.
    """
    variables = len(census.present) - 1  # `present` has a key for each column, and one for the domain labels
    size = min(max(SAMPLE_CELLS // variables, RESIDUAL_ROWS), SAMPLE_ROWS)
    usual = min(size / max(census.rows, 1), 1)
    strata = {name: _stratum_sizes(census, name, usual, options) for name in census.present}
    small = sum(usual * rows < MOST_STRATUM_ROWS for column in strata.values() for rows in column.sizes)
    quota = float(np.clip(size / max(small, 1), LEAST_STRATUM_ROWS, MOST_STRATUM_ROWS))
    short = {name: each for name, each in strata.items() if any(usual * rows < quota for rows in each.sizes)}
    return SamplingPlan(usual, quota, short, census.deciding_rows, options.seed)


def _stratum_sizes(census: Census, name: str | None, usual: float, options: Options) -> Strata:
    """A column's stratum sizes: one per domain or level. Among many numbers, the rarer ones share one."""
    tally = census.tallies[name]
    is_declared = name is DOMAIN or (options.kinds or {}).get(name) in DISCRETE_KINDS
    is_text = any(isinstance(value, str) for value in tally) and len(tally) <= limits.LEVELS
    if not (is_declared or is_text or len(tally) <= FEW_VALUES):
        tally = Counter({value: rows for value, rows in tally.items() if usual * rows > MOST_STRATUM_ROWS})
    return Strata(tally, census.present[name] - tally.total())


def _draw(
    domains: list[str], plan: SamplingPlan, start: int, part: pd.DataFrame
) -> tuple[pd.DataFrame, np.ndarray]:
    """The rows drawn from a partition whose first row has the position `start`, and their inverse chances.

    A row's chance is ``max(usual, quota / size of its smallest stratum)``, up to 1. Its random number depends
    on its position alone, so the partitioning does not change the sample. Rows in `plan.certain` have a
    chance of 1.

    `plan.strata` has, by column, the whole frame's count of rows for each value that is a stratum, and the
    count of all other values, which form one more (0 for none). `plan.certain` are positions in the whole
    frame. `domains` names the columns of domain labels.
    """
    chances = np.full(len(part), plan.usual)
    columns = cells_by_column(part, domains) if plan.strata else {}
    for name in plan.strata.keys() & columns.keys():
        by_value, others = plan.strata[name]
        codes, values = pd.factorize(columns[name])
        sizes = [by_value.get(value, others or np.inf) for value in values.tolist()]
        sizes.append(np.inf)  # for the code -1 of a gap, which is in no stratum
        chances = np.clip(plan.quota / np.array(sizes)[codes], chances, 1)  # never lowers a chance
    rng = np.random.Generator(np.random.PCG64(plan.seed).advance(start))
    is_here = (start <= plan.certain) & (plan.certain < start + len(part))
    chances[plan.certain[is_here] - start] = 1
    drawn = rng.random(len(part)) < chances
    return as_frame(part[drawn], "data"), 1 / chances[drawn]


def _summary_of_partition(part: pd.DataFrame, domains: list[str], names: list[str]) -> Summary:
    if part.empty:
        return Summary(names, [], {}, 0)
    columns = cells_by_column(part, domains)
    labels = columns.pop(DOMAIN)
    numbers = pd.DataFrame(columns).reindex(columns=names)
    return summary_of(assemble(numbers, labels, Options(kinds=dict.fromkeys(names, "numeric"))))
