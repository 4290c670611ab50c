"""What the context of a fitted mechanism says: its lagged causes, and how it moves with time."""

from dataclasses import replace
from typing import TYPE_CHECKING

import numpy as np

from ..constants import CHANGE_COST
from ..data.dataset import Dataset
from ..data.imputation import Gaps
from ..data.knowledge import Knowledge, ruled_out
from ..data.standardising import standardise
from ..errors import listed
from ..graphs import Parents, families_of
from ..groups import centred
from ..scores.mechanism import KINDS, Change, Lagged, Mechanism
from ..scores.observed import fit_family
from .panels import times_of
from .reading import spelt

if TYPE_CHECKING:
    from .model import TemporalModel


def lagged_causes(model: "TemporalModel", child: int, terms: Parents, whole: Mechanism) -> tuple[Lagged, ...]:
    """The past that pays an edge's price, less the echoes of the noise's memory."""
    selection, scales = model.selection, model.inner.dataset.scales
    weights, covariance = selection.regression(child, terms)
    places = {
        (term, 0) if term < selection.size else (selection.sources[term], selection.terms[term].lag): place
        for place, term in enumerate(terms)
        if term < selection.size or selection.terms[term].role == "past"
    }
    units = scales[child] / scales[list(terms)]
    found = []
    for (cause, lag), place in places.items():
        if lag and cause is not None and selection.required[terms[place], child]:
            found.append(Lagged(cause, int(lag), float(whole.strengths[place])))
            continue
        if not lag or cause is None or whole.strengths[place] < model.options.min_strength:
            continue
        if whole.gains[place] <= selection.wandering_cost(cause, child):
            continue
        pairs = [
            (places[child, own], places[cause, lag - own])
            for own in range(1, int(lag) + 1)
            if cause != child and (child, own) in places and (cause, lag - own) in places
        ]
        curved = whole.forms[place] == "additive"
        if not pairs or not (
            curved
            or _is_echo(weights * units, covariance * np.outer(units, units), place, pairs, selection.price)
        ):
            found.append(Lagged(cause, int(lag), float(whole.strengths[place])))
    return tuple(found)


def _is_echo(
    weights: np.ndarray, covariance: np.ndarray, place: int, pairs: list[tuple[int, int]], price: float
) -> bool:
    """Wald's test that the weight at `place` is merely what the noise's memory gives.

    Noise with ``n(t) = sum_j p_j n(t - j) + e`` gives a cause's lag k the weight ``-sum_j p_j b_(k - j)``.
    `pairs` has the places of each p_j and b_(k - j).
    """
    gradient = np.eye(len(weights))[place]
    for own, earlier in pairs:
        gradient[own], gradient[earlier] = weights[earlier], weights[own]
    excess = weights[place] + sum(weights[own] * weights[earlier] for own, earlier in pairs)
    return bool(excess**2 / (2 * gradient @ covariance @ gradient) < price)


def with_changes_over_time(
    mechanism: Mechanism, model: "TemporalModel", child: int, terms: Parents, whole: Mechanism
) -> Mechanism:
    """Where the user gave times, a cycle, a trend or an effect of the time is a change too."""
    if model.options.time is None:
        return mechanism
    selection, change = model.selection, mechanism.change
    roles = [selection.terms[term].role if term in selection.terms else "" for term in terms]
    timed = [role in ("cycle", "trend", "drift") for role in roles]
    evidence = whole.gains[timed].max(initial=-np.inf) - model.options.penalty * CHANGE_COST
    evidence -= selection.wandering_cost(child, child)
    rivals = [change, Change(float(evidence), ("mean",))]
    if model.dataset.times is not None:
        kept = tuple(term for term in terms if term < selection.size or selection.optional[term])
        mechanism = replace(mechanism, by_time=(by_time := _change_between_times(model, child, kept)))
        rivals.append(by_time)
    if not (shown := [rival for rival in rivals if rival.evidence > 0]):
        return mechanism
    kinds = tuple(kind for kind in KINDS if any(kind in rival.kinds for rival in shown))
    evidence = max(rival.evidence for rival in shown)
    return replace(
        mechanism,
        change=replace(shown[0] if change.evidence > 0 else Change(), evidence=evidence, kinds=kinds),
    )


def _change_between_times(model: "TemporalModel", child: int, terms: Parents) -> Change:
    turned = with_times_as_domains(model.inner.dataset, [*terms, child])
    if turned.size <= len(terms):
        return Change()
    plain = replace(model.inner, options=replace(model.options, knowledge=None, reference=None))
    return fit_family(plain, turned).change


def with_times_as_domains(wide: Dataset, family: list[int]) -> Dataset:
    """These columns of a panel, once each unit's means are taken off."""
    assert wide.times is not None
    distinct, places = times_of(wide.times)
    values = np.array([wide.unscaled(variable) for variable in family])
    numeric = ~wide.discrete[family]
    values[numeric] = centred(values[numeric], wide.domain_of_row) + wide.centres[family][numeric, None]
    rows = np.argsort(places, kind="stable")
    values, columns = values[:, rows], [wide.column(variable) for variable in family]
    if gaps := wide.gaps and wide.gaps.of(family, rows):  # with the first imputation alone
        gaps = Gaps(gaps.missing, [row[None, gap] for row, gap in zip(values, gaps.missing, strict=True)])
    return standardise(columns, spelt(distinct), values, np.bincount(places), False, gaps)


def notes_on_time(model: "TemporalModel", dag: np.ndarray, graph: np.ndarray) -> list[str]:
    """`graph` is `dag` with its context."""
    selection = model.selection
    dataset, lags, notes = model.dataset, model.options.lags, []
    names = [dataset.column(variable).name for variable in range(dataset.size)]
    unlisted = {
        (cause.strength, f"{names[cause.cause]} on {names[child]}", cause.lag)
        for child, mechanism in enumerate(model.mechanisms(dag))
        for cause in mechanism.lagged
        if cause.cause != child and cause.lag > lags
    }
    if unlisted:
        shown = listed(dict.fromkeys(pair for _, pair, _ in sorted(unlisted, reverse=True)))
        deepest = max(lag for *_, lag in unlisted)
        notes.append(
            f"There are lagged effects{f' beyond lag {lags}' * bool(lags)}: {shown}. They are allowed "
            f"for, but not listed. Set lags={deepest} (--lags {deepest}) to list them."
        )
    if model.by_steps:
        notes.append(
            "The series are smooth and seem to be measured with noise. So the graph rests on their levels, "
            "and no past is fitted. Set lags= (--lags) to keep the past."
        )
    banned = dataset.searched(ruled_out(model.options.knowledge or Knowledge(), dataset.names))
    if broken := [
        (f"{names[cause.cause]}:{cause.lag}", names[child])
        for child, mechanism in enumerate(model.mechanisms(dag))
        for cause in mechanism.lagged
        if cause.cause != child and banned[cause.cause, child]
    ]:
        notes.append(
            f"The knowledge rules out edges within one step only, and {listed(map(' -> '.join, broken))} "
            f"acts at a lag. To rule that out too, forbid {broken[0]!r} (--forbid)."
        )
    cycles = [v for v, term in selection.terms.items() if term.role == "cycle" and graph[v].any()]
    if cycles:
        followers = listed(dataset.names_of(np.flatnonzero(graph[cycles].any(axis=0))))
        lengths = ", ".join(f"{length:.4g}" for length in sorted({selection.terms[v].lag for v in cycles}))
        notes.append(f"Column {followers} follows a cycle of {lengths} steps, which is allowed for.")
    drifting = [
        child
        for v, term in selection.terms.items()
        for child, terms in families_of(graph)
        if term.role == "trend" and v in terms and model.options.time is None
        if model.inner.score.gains(child, terms)[terms.index(v)] > selection.wandering_cost(child, child)
    ]
    if drifting:
        notes.append(
            f"Column {listed(dataset.names_of(np.array(drifting)))} drifts within domains. A straight trend "
            "is allowed for; to follow any other drift, give the times as time= (--time)."
        )
    return notes
