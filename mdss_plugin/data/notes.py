"""What a user should be told about a data set before trusting a search on it."""

import numpy as np

from ..constants import RESIDUAL_ROWS, TINY
from ..errors import listed
from ..groups import centred
from ..options import Options
from . import shares
from .dataset import Dataset
from .gaps import never_together

PLAIN_AUTOCORRELATION = 0.4
FEW_ROWS_PER_VARIABLE = 3
ROWS_INSPECTED, MOST_COMPARED = 50_000, 30  # rows and columns
#: With this share of repeats, chance gains about a third more than it should.
MANY_REPEATS = 0.15
#: Where chance leaves fewer distinct rows than this, strong edges alone would make many repeats.
ALL_BUT_UNIQUE = 0.95


def _lag_one_autocorrelation(dataset: Dataset) -> float:
    """The mean over variables, within domains, from the first rows of the data."""
    lagged, squares = np.zeros(dataset.size), np.full(dataset.size, 1e-12)
    for block in dataset.blocks:
        if block.start < ROWS_INSPECTED:
            part = dataset.values[:, block][:, :ROWS_INSPECTED]
            part = part - part.mean(axis=1, keepdims=True)
            lagged += (part[:, 1:] * part[:, :-1]).sum(axis=1)
            squares += (part**2).sum(axis=1)
    return float((lagged / squares).sum() / max(dataset.size, 1))


def _twins_within_domains(dataset: Dataset) -> list[str]:
    """The columns with a correlation of 1 or -1 within domains, on rows taken evenly from all."""
    rows = slice(None, None, dataset.rows // RESIDUAL_ROWS + 1)
    within = centred(dataset.values[:, rows], dataset.domain_of_row[rows])
    within /= np.linalg.norm(within, axis=1, keepdims=True) + TINY
    correlations = within @ within.T
    pairs = np.argwhere(np.triu(abs(abs(correlations) - 1) < 1e-9, 1))
    return [dataset.names[i] for i in np.unique(dataset.columns[pairs])]


def _repeated_share(dataset: Dataset) -> float:
    """The share of rows that equal another, beyond what columns shuffled one by one would give by chance."""
    if dataset.discrete.all() or dataset.sampling.clusters is not None or dataset.time_order:
        return 0.0
    values, rng = dataset.values[:MOST_COMPARED, :ROWS_INSPECTED], np.random.default_rng(0)
    mixing = rng.normal(size=(len(values), 1))
    real, by_chance = (
        len(np.unique((mixing * each).sum(axis=0))) for each in (values, rng.permuted(values, axis=1))
    )
    return (by_chance - real) / values.shape[1] if by_chance > ALL_BUT_UNIQUE * values.shape[1] else 0.0


def notes_on(dataset: Dataset, options: Options) -> list[str]:
    notes = []
    own = [place for place, name in enumerate(dataset.names) if name not in dataset.copies]
    left_out = np.setdiff1d(own, dataset.columns)
    if constant := [dataset.names[i] for i in np.setdiff1d(left_out, dataset.domain_level)]:
        notes.append(f"Column {listed(constant)} is constant, and stays as an isolated node.")
    if domain_level := [dataset.names[i] for i in dataset.domain_level]:
        notes.append(
            f"Column {listed(domain_level)} is constant within each domain, so its effects cannot be told "
            "from the domain's. It stays as an isolated, changing node."
        )
    if twins := _twins_within_domains(dataset):
        notes.append(
            f"Columns {listed(twins)} are exact functions of each other within every domain, like two "
            "row counters, so their effects are hard to tell apart. Consider leaving one out."
        )
    if parts := shares.shares_of_a_whole(dataset):
        notes.append(f"Columns {listed(parts)} are shares of a constant sum (closure). {shares.ADVICE}")
    if (share := _repeated_share(dataset)) > MANY_REPEATS:
        notes.append(
            f"{share:.0%} of the rows repeat another row, which makes chance look like evidence. Remove the "
            "repeats or, if they are real, give each set one label in clusters= (--clusters)."
        )
    if single := [dataset.labels[i] for i in np.flatnonzero(dataset.counts == 1)]:
        notes.append(f"Domain {listed(single)} has one row only. If that is a total or a slip, remove it.")
    if dataset.rows < FEW_ROWS_PER_VARIABLE * dataset.size:
        notes.append(f"{dataset.rows} rows are few for {dataset.size} variables: some edges may be chance.")
    if pairs := np.argwhere(np.triu(never_together(dataset))).tolist():
        shown = listed(" with ".join(dataset.names_of(np.array(pair))) for pair in pairs)
        notes.append(
            f"These pairs were never, or hardly ever, seen together, so no edge can join them: {shown}."
        )
    if len(dataset.counts) == 1 and options.time is None and dataset.labels != [""]:
        notes.append("There is one domain only, so this is a single-domain search and nothing can change.")
    if (
        options.time_order is None
        and not options.in_time
        and (lag_one := _lag_one_autocorrelation(dataset))
        > max(PLAIN_AUTOCORRELATION, 4 / np.sqrt(dataset.rows))
    ):
        notes.append(
            f"Neighbouring rows are alike (autocorrelation {lag_one:.2f}), which adds false edges if they "
            "are a time series. Then give their times as time= (--time), or set time_order=True "
            "(--time-order); if they are merely sorted, set time_order=False (--no-time-order)."
        )
    return notes
