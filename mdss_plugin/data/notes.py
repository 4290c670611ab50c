"""The wording of what a user should be told about the data before trusting a search on them."""

from collections.abc import Mapping

import numpy as np

from ..errors import listed
from ..options import Options
from . import diagnostics
from .copies import Copy
from .dataset import Dataset
from .gaps import RowChoice, never_together
from .shares import shares_of_a_whole

#: With fewer rows for each variable, chance alone gives some strong partial correlations.
FEW_ROWS_PER_VARIABLE = 3
#: With this share of repeats, chance gains about a third more than it should.
MANY_REPEATS = 0.15

ONE_TIER = (
    "Only one tier (a group of columns in a known causal order) was given, which rules out no edge. Add the "
    "earlier or later tiers or, if no other column causes these columns, name them as roots (--root)."
)
ON_SHARES = (
    "When columns are parts of a fixed total, such as percentages, one cannot rise unless another falls. "
    "That puts false edges between them in the graph, even if one of them is left out. Convert them to "
    "absolute amounts, by multiplying each by its row's total. If the totals are unknown, use the logs of "
    "their ratios to one of them, and allow for unmeasured common causes with hidden=True (--hidden)."
)


def on_code(code: float, columns: list[str], is_gap: bool) -> str:
    finding = (
        f"The value {code:.10g} recurs in column {listed(columns)} and lies far from all other values there, "
        "so it may be a code for a missing value."
    )
    if is_gap:
        return (
            f"{finding} It is read as missing. If it is a real value, declare the column 'numeric' in kinds= "
            "(--numeric)."
        )
    return f"{finding} It is kept as a number. If it stands for a missing value, make it NaN (--na-values)."


def on_zero_weights(rows: int, kept: int) -> list[str]:
    return [f"Dropped {rows - kept} of {rows} rows with a weight of 0."] if kept < rows else []


def on_missing_values(choice: RowChoice) -> list[str]:
    notes = []
    used = len(choice.rows)
    if choice.imputes:
        notes.append(
            f"Used {choice.incomplete_rows} incomplete rows of {used}: {choice.missing_share:.0%} of the "
            f"cells are missing, in column {listed(choice.columns)}. The missing cells are imputed, and each "
            "edge and each difference between domains that is found is checked again on the rows in which "
            "its variables were really measured."
        )
    if choice.dropped_rows:
        total = used + choice.dropped_rows
        note = f"Dropped {choice.dropped_rows} of {total} rows with missing values in {choice.where}."
        if choice.lost_domains:
            note += f" No row is left of domain {listed(choice.lost_domains)}."
        if choice.lacks_keys and not choice.has_times:
            note += " If a blank label marks the control group, give those rows a label to keep them."
        notes.append(note)
    return notes


def on_copies(copies: Mapping[str, Copy]) -> list[str]:
    if not copies:
        return []
    pairs = listed(f"{name} of {' and '.join(copy.sources)}" for name, copy in copies.items())
    note = (
        f"Some columns are exact copies, multiples or sums of others: {pairs}. The data cannot tell a copy "
        "from its source, so the graph has only the sources. You can still ask for effects of or on a copy."
    )
    if any(copy.is_constant_sum for copy in copies.values()):
        note += (
            " Some columns add up to a constant (closure), which alone creates edges between them. If they "
            "are dummies of one variable, merge them into one column of text. They may instead be shares of "
            f"a whole. {ON_SHARES}"
        )
    return [note]


def on_outliers(rows: np.ndarray, columns: list[str], too_many: bool, set_aside: bool) -> list[str]:
    """A note on the gross outliers in these `columns`, if any. `rows` marks the rows that hold one."""
    if not columns:
        return []
    finding = f"{rows.sum()} of {len(rows)} rows with gross outliers in column {listed(columns)}"
    if set_aside:
        return [
            f"Set aside {finding} for the graph and its weights. Those rows still count in effect(), "
            "suspects() and attribute(), so check that their values are real."
        ]
    if too_many:
        return [
            f"Kept {finding}: too many to set aside, and enough to add false edges to the graph or hide true "
            "ones. Check those rows for errors or codes for missing values, and correct them."
        ]
    return [
        f"Kept {finding}, which can add false edges to the graph or hide true ones. Check those rows for "
        "errors, or use model='auto', which leaves such rows out of the search for the graph."
    ]


def on_dataset(dataset: Dataset, options: Options) -> list[str]:
    return _on_columns(dataset) + _on_rows(dataset, options)


def _on_columns(dataset: Dataset) -> list[str]:
    notes = []
    varying = {*dataset.columns, *dataset.domain_level}
    constant = [
        n for place, n in enumerate(dataset.names) if place not in varying and n not in dataset.copies
    ]
    if constant:
        notes.append(f"Column {listed(constant)} is constant, so it has no edges in the graph.")
    domain_level = [dataset.names[place] for place in dataset.domain_level]
    if domain_level:
        notes.append(
            f"Column {listed(domain_level)} is constant within each domain, so its effects cannot be told "
            "from the domain's. It gets no edges, and is listed as changing between domains."
        )
    collinear = diagnostics.collinear_within_domains(dataset)
    if collinear:
        notes.append(
            f"Columns {listed(collinear)} are exact functions of each other within every domain, like two "
            "row counters, so their effects are hard to tell apart. Consider leaving one out."
        )
    shares = shares_of_a_whole(dataset)
    if shares:
        notes.append(
            f"Columns {listed(shares)} are shares of a whole: in every row they add up to a fixed total, or "
            f"to at most 1 (closure). {ON_SHARES}"
        )
    return notes


def _on_rows(dataset: Dataset, options: Options) -> list[str]:
    notes = []
    repeated = diagnostics.repeated_share(dataset)
    if repeated > MANY_REPEATS:
        notes.append(
            f"{repeated:.0%} of the rows repeat another row, which makes chance look like evidence. Remove "
            "the repeats or, if they are real, give equal rows the same label in clusters= (--clusters)."
        )
    single = [dataset.labels[domain] for domain in np.flatnonzero(dataset.counts == 1)]
    if single:
        notes.append(
            f"Domain {listed(single)} has one row only, too few to compare with the other domains. If that "
            "row is a line of totals, remove it; if its domain label is a typo, correct the label."
        )
    if dataset.rows < FEW_ROWS_PER_VARIABLE * dataset.size:
        notes.append(f"{dataset.rows} rows are few for {dataset.size} variables: some edges may be chance.")
    apart = [" with ".join(dataset.names_of(pair)) for pair in np.argwhere(np.triu(never_together(dataset)))]
    if apart:
        notes.append(
            "These pairs of columns were never, or hardly ever, measured in the same row, so the graph has "
            f"no edge between them even if one causes the other: {listed(apart)}."
        )
    if len(dataset.counts) == 1 and options.time is None and dataset.labels != [""]:
        notes.append(
            "There is one domain only: all rows have the same domain label. So no differences between "
            "domains can be found, or used to direct edges. If you expected several, check the labels."
        )
    if options.time_order is None and not options.in_time:
        autocorrelation = diagnostics.plain_autocorrelation(
            dataset.values[:, rows] for rows in dataset.blocks
        )
        if autocorrelation:
            notes.append(
                f"Neighbouring rows are alike (autocorrelation {autocorrelation:.2f}), which can add false "
                "edges. If the rows are a time series, give their times as time= (--time), or set "
                "time_order=True (--time-order). If they are merely sorted, set time_order=False "
                "(--no-time-order)."
            )
    return notes
