"""Put what the search found into the user's names, order and units."""

import json
from dataclasses import asdict, replace
from functools import cache
from importlib.metadata import version
from itertools import compress
from typing import Any

import numpy as np
import pandas as pd

from ..answers.shifts import with_measured_shifts
from ..data.checks import Checked
from ..data.dataset import Dataset
from ..data.knowledge import Knowledge
from ..data.rows import Rows, kept_rows
from ..hidden.tables import confounded_pairs, factor_changes, loadings, notes_on_factors
from ..method.algorithm import Finding
from ..method.bootstrap import Frequencies
from ..method.notes import notes_on_arrows, notes_on_modifiers
from ..method.objections import objections_to
from ..scores.mechanism import KINDS, Change, Mechanism, lagged_by_column
from ..summaries.fitted import fit_summary_tables
from ..time.periods import dated, periods_of
from .fitted import fit_tables
from .result import Result
from .tables import leading, table_of

PACKAGES = ("mdss-plugin", "causal-learn", "numpy", "scipy", "pandas")
RL_PACKAGES = ("gcastle", "torch")
_version = cache(version)


def build_result(
    checked: Checked, finding: Finding, frequencies: Frequencies | None, stated: Knowledge
) -> Result:
    dataset, options, found = checked.dataset, finding.study.model.options, finding.graph
    mechanisms = finding.study.model.mechanisms(found.dag)
    changes = _changes(dataset, mechanisms, frequencies)
    changing = list(compress(dataset.names, changes["evidence"].to_numpy() > 0))
    periods = periods_of(checked)
    times = list(periods["domain"][len(dataset.labels) :])
    fitted = fit_summary_tables(finding, checked.summary) if checked.summary else fit_tables(finding, times)
    moved = factor_changes(finding)
    settings = {**asdict(options), "knowledge": _knowledge(stated)}
    result = Result(
        names=dataset.names,
        dag=dataset.restored(found.dag).astype(int),
        pdag=dataset.restored(found.pdag).astype(int),
        changing=changing,
        edges=_edges(finding, mechanisms, frequencies, fitted.weights),
        changes=changes,
        estimates=dated(fitted.estimates, periods),
        bootstrap=_pairs(dataset, frequencies.edge > 0, _frequency_columns(frequencies))
        if frequencies
        else None,
        domains=dict(zip(dataset.labels, checked.domains["rows"].tolist(), strict=True)),
        dropped_rows=checked.dropped_rows,
        notes=[
            *checked.notes,
            *finding.study.model.notes(found.dag),
            *notes_on_factors(moved),
            *notes_on_modifiers(finding.modifiers, finding.study),
            *notes_on_arrows(found, finding.study),
        ],
        shifts=dated(_shifts(dataset, mechanisms, times, moved), periods),
        absent_edges=fitted.absent_edges,
        columns=_columns(dataset),
        lagged=_lagged(dataset, mechanisms, options.lags, frequencies, fitted.weights),
        periods=periods,
        weights=fitted.weights,
        curves=fitted.curves,
        fitted_model=fitted.model,
        objections=table_of("objections", objections_to(found, finding.study)),
        confounded=confounded_pairs(finding),
        factors=loadings(finding),
        model_fits=found.evidence.diagnosis.fits if found.evidence else None,
        options=settings,
        source=dict(checked.source),
        rows=_rows(checked, settings, periods),
        summary=checked.summary,
        versions={name: _version(name) for name in PACKAGES + RL_PACKAGES * (options.search == "rl")},
    )
    return with_measured_shifts(result)


def _rows(checked: Checked, options: dict[str, Any], periods: pd.DataFrame) -> Rows | None:
    if checked.table is None:
        return None
    # Copies, since the user may go on to change the table.
    table = replace(
        checked.table,
        columns=checked.dataset.described,
        values=checked.table.values.copy("K"),
        labels=checked.table.labels.copy(),
    )
    return kept_rows(table, options, checked.dataset.labels, periods)


def _columns(dataset: Dataset) -> pd.DataFrame:
    filled = np.zeros(len(dataset.names), int)
    filled[dataset.columns] = 0 if dataset.imputed is None else dataset.imputed.sum(axis=1)
    described = zip(dataset.described, filled, strict=True)
    return table_of(
        "columns", [(c.name, c.kind, c.label, ", ".join(c.levels), count) for c, count in described]
    )


def _knowledge(knowledge: Knowledge) -> dict[str, Any] | None:
    fields = json.loads(json.dumps(asdict(knowledge)))  # with lists for tuples, as a loaded result has
    fields = {name: value for name, value in fields.items() if value or name not in ("roots", "targets")}
    return fields if any(fields.values()) else None


def _edges(
    finding: Finding, mechanisms: list[Mechanism], frequencies: Frequencies | None, weights: pd.DataFrame
) -> pd.DataFrame:
    dataset, found = finding.study.dataset, finding.graph
    strengths, forms = np.zeros(found.dag.shape), np.full(found.dag.shape, "", dtype=object)
    for child, mechanism in enumerate(mechanisms):
        parents = found.dag[:, child]
        strengths[parents, child], forms[parents, child] = mechanism.strengths, mechanism.forms
    for child, modified, by, strength in finding.modifiers:
        for cause in (cause for cause in (modified, by) if strength > strengths[cause, child]):
            strengths[cause, child], forms[cause, child] = strength, "interaction"
    columns = {"strength": strengths, "direction_probability": found.probability, "form": forms}
    columns |= _frequency_columns(frequencies) if frequencies else {}
    columns |= {"settled": ~found.open, "basis": found.basis}
    first, intervals = leading(weights), np.zeros((3, *found.dag.shape))
    for cause, effect in np.argwhere(found.dag).tolist():
        intervals[:, cause, effect] = first[dataset.column(cause).name, dataset.column(effect).name, 0][:3]
    columns |= dict(zip(("weight", "weight_lower", "weight_upper"), intervals, strict=True))
    return _pairs(dataset, found.dag, columns)


def _frequency_columns(frequencies: Frequencies) -> dict[str, np.ndarray]:
    return {"edge_frequency": frequencies.edge, "direction_frequency": frequencies.arrow}


def _pairs(dataset: Dataset, marked: np.ndarray, columns: dict[str, np.ndarray]) -> pd.DataFrame:
    causes, effects = np.nonzero(dataset.restored(marked))
    names = np.array(dataset.names, dtype=object)
    values = {name: dataset.restored(matrix)[causes, effects] for name, matrix in columns.items()}
    return pd.DataFrame({"cause": names[causes], "effect": names[effects], **values})


def _changes(dataset: Dataset, mechanisms: list[Mechanism], frequencies: Frequencies | None) -> pd.DataFrame:
    kinds, evidence = np.zeros((len(dataset.names), len(KINDS)), bool), np.full(len(dataset.names), -np.inf)
    evidence[dataset.domain_level] = np.inf
    kinds[dataset.domain_level, KINDS.index("mean")] = True
    for column, mechanism in zip(dataset.columns, mechanisms, strict=True):
        evidence[column] = mechanism.change.evidence
        kinds[column] = [mechanism.changes and kind in mechanism.change.kinds for kind in KINDS]
    changes = {**dict(zip(KINDS, kinds.T, strict=True)), "evidence": evidence}
    if frequencies:
        shares = (evidence > 0).astype(float)
        shares[dataset.columns] = frequencies.changing
        changes["frequency"] = shares
    return pd.DataFrame(changes, pd.Index(dataset.names, name="variable"))


def _shifts(
    dataset: Dataset, mechanisms: list[Mechanism], times: list[str], factors: dict[str, Change]
) -> pd.DataFrame:
    """Between the domains and, in a panel, between the `times`."""
    rows = [
        (labels[shift.domain], dataset.column(child).name, shift.kind, shift.size, shift.evidence)
        for child in np.argsort(dataset.columns)
        for change, labels in ((mechanisms[child].change, dataset.labels), (mechanisms[child].by_time, times))
        for shift in change.shifts * (change.evidence > 0)
        if labels is times or dataset.counts[shift.domain] > 1  # the size would be that row's own
    ]
    rows += [
        (dataset.labels[s.domain], name, s.kind, s.size, s.evidence)
        for name, change in factors.items()
        for s in change.shifts
    ]
    return table_of("shifts", sorted(rows, key=lambda row: -row[3]))


def _lagged(
    dataset: Dataset,
    mechanisms: list[Mechanism],
    lags: int,
    frequencies: Frequencies | None,
    weights: pd.DataFrame,
) -> pd.DataFrame:
    found, names = sorted(lagged_by_column(dataset, mechanisms, lags).items()), dataset.names
    first, keys = leading(weights), [(names[i], names[j], lag) for (i, j, lag), _ in found]
    rows = [(*key, cause.strength, first[key][0]) for key, (_, cause) in zip(keys, found, strict=True)]
    table = table_of("lagged", rows)
    if not frequencies:
        return table
    return table.assign(edge_frequency=np.array([frequencies.lagged.get(key, 0) for key, _ in found], float))
