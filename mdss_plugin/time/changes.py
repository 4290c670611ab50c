"""How a fitted mechanism changes with time itself: by a trend, a cycle, or effects that a panel shares."""

from dataclasses import replace

import numpy as np

from ..constants import CHANGE_COST
from ..data.dataset import Dataset
from ..data.imputation import Gaps
from ..data.standardising import standardise
from ..graphs import Parents
from ..scores.fits import fit_last_column
from ..scores.mechanism import KINDS, Change, Mechanism
from ..scores.model import Model
from .panels import time_groups
from .reading import spelt
from .selection import Selection


def change_by_trend_or_cycle(
    selection: Selection, child: int, terms: Parents, fitted: Mechanism, penalty: float
) -> Change:
    """The log odds that a trend or a cycle among the regressors `terms` moves the child's mean.

    `fitted` is the child's regression, and `fitted.gains` (terms,) the nats that each term adds to its score.
    The evidence is the largest gain of a cycle, trend or drift term, less ``penalty CHANGE_COST`` for the
    prior odds, and less the child's `persistence_cost`, since a random walk seems to have a trend. Without
    such a term it is -inf.
    """
    is_clock = [selection.dataset.column(term).role in ("cycle", "trend", "drift") for term in terms]
    gain = fitted.gains[is_clock].max(initial=-np.inf)
    evidence = gain - penalty * CHANGE_COST - selection.persistence_cost(child, child)
    return Change(float(evidence), ("mean",))


def change_between_times(model: Model, selection: Selection, child: int, terms: Parents) -> Change:
    """How a panel's regression of `child` on `terms` differs between times: a fit with times as the domains.

    Terms that are means by time are left out. If another column is constant at each time, no change is found.
    """
    without_time_means = [term for term in terms if term < selection.size or selection.optional[term]]
    by_time = with_times_as_domains(model.dataset, [*without_time_means, child])
    if by_time.size <= len(without_time_means):  # some column varies between times only
        return Change()
    options = replace(model.options, knowledge=None, reference=None)  # these name the user's domains
    return fit_last_column(replace(model, options=options), by_time).change


def combined(between_domains: Change, over_time: list[Change]) -> Change:
    """`between_domains`, with the largest evidence and all kinds among the changes with positive evidence."""
    found = [change for change in (between_domains, *over_time) if change.evidence > 0]
    if not found:
        return between_domains
    kinds = tuple(kind for kind in KINDS if any(kind in change.kinds for change in found))
    base = between_domains if between_domains.evidence > 0 else Change()
    return replace(base, evidence=max(change.evidence for change in found), kinds=kinds)


def with_times_as_domains(panel: Dataset, family: list[int]) -> Dataset:
    """A data set of a panel's variables at the positions `family`, with a domain for each group of times.

    `time_groups` gives each time its own group, unless there are very many. In `panel` the domains are the
    units (subjects). Numeric variables are centred within units and get their overall mean (`centres`) back,
    which removes unit effects. The rows are sorted by group and standardised anew. Missing cells keep only
    their first imputation, which is the one that `unscaled` gives.
    """
    assert panel.times is not None
    starts, groups = time_groups(panel.times)  # each group's first time, and each row's group
    # (family, rows), in the data's units.
    values = np.array([panel.unscaled(variable) for variable in family])
    numeric = ~panel.discrete[family]
    values[numeric] = panel.within(values[numeric]) + panel.centres[family][numeric, None]
    order = np.argsort(groups, kind="stable")
    values = values[:, order]
    gaps = panel.gaps.of(family, order) if panel.gaps else None
    if gaps:  # only the first imputation has been centred
        # `missing` is (family, rows); each variable's draws are (1 imputation, its missing cells).
        gaps = Gaps(gaps.missing, [row[None, gap] for row, gap in zip(values, gaps.missing, strict=True)])
    columns = [panel.column(variable) for variable in family]
    # False: within a new domain the rows are not in time order.
    return standardise(columns, spelt(starts), values, np.bincount(groups), False, gaps)
