"""Measure the shifts that the search found on the rows, by the rules of `suspects`."""

from collections import defaultdict
from dataclasses import replace
from functools import lru_cache
from typing import NamedTuple, TypeVar

import numpy as np
import pandas as pd

from ..constants import DEPARTURE_COST, PLAIN_SHIFT
from ..data.rows import Rows
from ..data.sampling import subsample
from ..results.record import Record
from ..results.tables import COLUMNS, table_of
from ..time.periods import dated
from .incidents.comparison import Causes, Comparison, baseline_outside
from .suspects import causes_in, marked_rows, rounded, whole_unit

#: Beside the search's own shifts, so many pairs of a variable and a domain are looked at, the farthest first.
#: Each costs a regression.
MOST_FURTHER = 200

AnyRecord = TypeVar("AnyRecord", bound=Record)


class ShiftRow(NamedTuple):
    domain: str
    variable: str
    kind: str = "mean"
    size: float = 0.0
    evidence: float = -np.inf
    fell: bool = False  # only breaks ties


def with_measured_shifts(result: AnyRecord) -> AnyRecord:
    """`result` with the sizes in its table of shifts measured on the rows, or unchanged if it has no rows.

    A shift is a change of one variable's distribution, given its causes, in one domain. Its size is the move
    from a baseline that the causes leave unexplained, in the baseline's sds. The baseline is the user's
    reference domain, or else the first period of a single time series, or else the domains where that
    variable has no shift. Shifts within a reference are dropped, as are those left with an evidence of -inf.
    The others are sorted by falling size, then decreases first, then by name.
    """
    rows = result.rows
    if rows is None:
        return result
    shifts = [
        ShiftRow(*row) for row in zip(*(result.shifts[name] for name in COLUMNS["shifts"]), strict=True)
    ]
    causes = causes_in(result)
    reference = result.options.get("reference")
    # A mask (rows,), or None where each variable has a baseline of its own.
    baseline = None
    if reference is not None:
        baseline = marked_rows(rows, whole_unit(result, reference))
        in_baseline = {rows.labels[domain] for domain in np.unique(rows.domains[baseline]) if domain >= 0}
        listed = {(shift.domain, shift.variable) for shift in shifts}
        # Far moves that the search missed have `ShiftRow`'s default evidence, -inf, until they are measured.
        missed = [ShiftRow(*pair) for pair in _far_moves(rows, result.names, baseline) if pair not in listed]
        shifts = [shift for shift in shifts + missed if shift.domain not in in_baseline]
    elif result.periods["unit"].nunique() == 1:
        # The domains are the series' periods, in order of time.
        baseline = rows.domains == 0
        shifts = _restated_against_first_period(shifts, rows, causes)

    shifts = [shift for shift in _measured(shifts, rows, causes, baseline) if shift.evidence > -np.inf]
    shifts.sort(key=lambda shift: (-rounded(shift.size), not shift.fell, shift.variable))
    return _with_shifts_stored(result, dated(table_of("shifts", shifts), result.periods))


def _restated_against_first_period(shifts: list[ShiftRow], rows: Rows, causes: Causes) -> list[ShiftRow]:
    """Restate a series' shifts against its first period, in place of the state that most periods share.

    If a variable has a shift in the first period, each later period without one gets a copy of it. A later
    period with a shift keeps it, unless it is `_like_the_first`. The first period's shifts are dropped.
    """
    first, *later = rows.labels
    restated = {shift[:2]: shift for shift in shifts if shift.domain != first}
    for shift in shifts:
        sharing = [label for label in later if (label, shift.variable) not in restated]
        if shift.domain != first or not sharing:
            continue
        kind = "replaced" if shift.kind == "cut" else shift.kind  # it is the first that lacks the weights
        for domain, label in enumerate(later, 1):
            if label in sharing:
                restated[label, shift.variable] = shift._replace(domain=label, kind=kind)
            elif shift.variable in rows.columns and _like_the_first(rows, causes, shift.variable, domain):
                del restated[label, shift.variable]
    return list(restated.values())


def _like_the_first(rows: Rows, causes: Causes, name: str, domain: int) -> bool:
    """Whether column `name`, given its `causes`, does not differ significantly between domain 0 and `domain`.

    d is its move between the two that the causes leave unexplained, in sds. n are their numbers of rows,
    which must be above 0, and count unweighted and with any missing cells. With
    ``z^2 = d^2 / (1 / n_0 + 1 / n_domain)``, the test is that the log likelihood ratio ``z^2 / 2`` is under
    `DEPARTURE_COST`, the penalty for giving a domain a parameter of its own.
    """
    # The indices of each domain's rows. `rows.domains` (rows,) has each row's domain.
    before, after = np.flatnonzero(rows.domains == 0), np.flatnonzero(rows.domains == domain)
    size = Comparison(rows, causes, before, after).explanation(name).unexplained
    return size**2 / (1 / len(before) + 1 / len(after)) / 2 < DEPARTURE_COST


def _measured(
    shifts: list[ShiftRow], rows: Rows, causes: Causes, baseline: np.ndarray | None
) -> list[ShiftRow]:
    """Measure each shift, a change of one variable in one domain, against baseline rows. Sort by domain.

    The baseline is the mask `baseline` (rows,) or, if None, the `baseline_outside` the domains where that
    variable has a shift; a large domain is then subsampled too. Rows of no domain count as shifted if the
    variable has a shift in a domain that `rows` lacks. A shift whose domain or variable is not in `rows`
    stays as it is.
    """
    place_of = {label: place for place, label in enumerate(rows.labels)}
    # By variable, the indices of the domains in which it has a shift. Empty if `baseline` is given.
    departing: dict[str, frozenset[int]] = defaultdict(frozenset)
    if baseline is None:
        for shift in shifts:
            departing[shift.variable] |= {place_of.get(shift.domain, -1)}

    sample = subsample(np.arange(len(rows)))

    @lru_cache(maxsize=1)
    def rows_of(domain: int) -> tuple[np.ndarray, int]:  # the positions to compare, and the domain's size
        places = np.flatnonzero(rows.domains == domain)
        return subsample(places) if baseline is None else places, len(places)

    @lru_cache
    def baseline_rows(left_out: frozenset[int]) -> np.ndarray:
        return baseline_outside(rows, sample, left_out) if baseline is None else np.flatnonzero(baseline)

    @lru_cache(maxsize=1)  # the variables of one domain often share a baseline, and with it their scores
    def compared(domain: int, left_out: frozenset[int]) -> Comparison:
        return Comparison(rows, causes, baseline_rows(left_out), rows_of(domain)[0])

    measured = []
    for shift in sorted(shifts, key=lambda shift: place_of.get(shift.domain, -1)):
        if shift.domain in place_of and shift.variable in rows.columns:
            domain = place_of[shift.domain]
            measured.append(_resized(shift, compared(domain, departing[shift.variable]), rows_of(domain)[1]))
        else:
            measured.append(shift)
    return measured


def _resized(shift: ShiftRow, comparison: Comparison, rows: int) -> ShiftRow:
    """Set the size of a `shift`, one variable's change in one domain, from a `comparison` with a baseline.

    The size is the move that the variable's causes leave unexplained, in the baseline's sds. `fell` says
    whether it went down. If either side never measured the variable, the shift is returned unchanged.

    From a size of `PLAIN_SHIFT` on, the evidence is raised to ``rows log(1 + size^2) - DEPARTURE_COST`` if
    that is positive, where `rows` counts the domain's rows. It is their gain in log likelihood when a Cauchy
    distribution's centre moves by `size` onto them, less the penalty for a parameter. A shift that came with
    an evidence of -inf gets the kind "noise" (a change of spread) if the domain's mean, of every level's
    dummy if nominal, is within 1 sd of the baseline's, and otherwise "mean".
    """
    if not comparison.has(shift.variable):
        return shift
    size = comparison.explanation(shift.variable).unexplained
    evidence = shift.evidence
    plain = rows * np.log1p(size**2) - DEPARTURE_COST
    if size >= PLAIN_SHIFT and plain > 0:
        evidence = max(evidence, plain)
    if shift.evidence == -np.inf:  # the search did not find it, so it has no kind yet
        # (the domain's rows, 1 or levels): z-scores against the baseline, of the value or of each dummy.
        after = comparison.scores(shift.variable).after
        only_spread = abs(np.nanmean(after, axis=0)).max() < 1
        shift = shift._replace(kind="noise" if only_spread else "mean")
    return shift._replace(size=size, evidence=evidence, fell=comparison.fell(shift.variable))


def _far_moves(rows: Rows, names: list[str], baseline: np.ndarray) -> list[tuple[str, str]]:
    """Up to `MOST_FURTHER` pairs (domain's label, column in `names`) far from a baseline, farthest first.

    `baseline` (rows,) marks the baseline's rows. Far is a root mean square z-score against them of
    `PLAIN_SHIFT` or more, over at least two measured rows. A nominal column counts, in each row, with the
    largest squared z-score of its levels' dummies.
    """
    # `rows.domains` (rows,) has each row's domain, or -1 for none.
    others = np.flatnonzero(~baseline & (rows.domains >= 0))
    if not len(others):
        return []
    # The {} gives no variable any causes, so nothing is adjusted for.
    comparison = Comparison(rows, {}, np.flatnonzero(baseline), others, weighted=False)
    domains = rows.domains[others]
    far = []
    for name in names:
        # `after` is (other rows, 1 or levels), with NaN for missing cells.
        squares = (comparison.scores(name).after ** 2).max(axis=1)
        seen = ~np.isnan(squares)
        counts = np.bincount(domains[seen])
        moves = np.sqrt(np.bincount(domains[seen], squares[seen]) / np.maximum(counts, 1))
        # The size of one row's move would give that row away.
        for domain in np.flatnonzero((moves >= PLAIN_SHIFT) & (counts > 1)):
            far.append((-moves[domain], rows.labels[domain], name))
    return [(label, name) for _, label, name in sorted(far)[:MOST_FURTHER]]


def _with_shifts_stored(result: AnyRecord, shifts: pd.DataFrame) -> AnyRecord:
    """Store `shifts`, and mark a stable variable as changing if a shift of it has evidence > 0."""
    changes = result.changes.copy()
    stable = set(changes.index[changes["evidence"].to_numpy() <= 0])
    for name, kind, evidence in zip(shifts["variable"], shifts["kind"], shifts["evidence"], strict=True):
        if name in stable and evidence > max(changes.at[name, "evidence"], 0):
            changes.at[name, "noise" if kind == "noise" else "mean"] = True
            changes.at[name, "evidence"] = evidence
    changing = list(changes.index[changes["evidence"].to_numpy() > 0])
    return replace(result, shifts=shifts, changes=changes, changing=changing)
