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
from ..hidden.notes import notes_on_factors
from ..hidden.tables import confounded_pairs, factor_changes, loadings
from ..method.bootstrap import Frequencies
from ..method.notes import notes_on_arrows, notes_on_modifiers
from ..method.objections import objections_to
from ..method.pipeline import Finding
from ..scores.fits import fit_graph
from ..scores.mechanism import KINDS, Change, Mechanism, lagged_by_column
from ..summaries.fitted import fit_summary_tables
from ..time.periods import dated, periods_of
from .fitted import fit_tables
from .result import Result
from .tables import MainWeights, main_weights, table_of

PACKAGES = ("mdss-plugin", "causal-learn", "numpy", "scipy", "pandas")
RL_PACKAGES = ("gcastle", "torch")
_version = cache(version)  # each look-up reads the disk


def build_result(
    checked: Checked, finding: Finding, frequencies: Frequencies | None, stated: Knowledge
) -> Result:
    """The `Result` of a search, in the user's names, order of columns and units.

    `frequencies` come from the bootstrap, if any. `stated` is the knowledge as the user gave it.
    """
    dataset = checked.dataset
    model = finding.study.model
    graph = finding.graph
    mechanisms = fit_graph(model, graph.dag)
    periods = periods_of(checked)
    times = periods["domain"].tolist()[len(dataset.labels) :]  # of a panel; they follow the domains
    fitted = fit_summary_tables(finding, checked.summary) if checked.summary else fit_tables(finding, times)
    weights = main_weights(fitted.weights)
    changes = _changes(dataset, mechanisms, frequencies)
    changing_factors = factor_changes(finding)
    options = {**asdict(model.options), "knowledge": _knowledge(stated)}
    packages = PACKAGES + RL_PACKAGES if options["search"] == "rl" else PACKAGES
    result = Result(
        names=dataset.names,
        dag=dataset.restored(graph.dag).astype(int),
        pdag=dataset.restored(graph.pdag).astype(int),
        changing=list(compress(dataset.names, changes["evidence"] > 0)),
        edges=_edges(finding, mechanisms, frequencies, weights),
        changes=pd.DataFrame(changes, pd.Index(dataset.names, name="variable"), copy=False),
        estimates=dated(fitted.estimates, periods),
        bootstrap=_bootstrap(dataset, frequencies) if frequencies else None,
        domains=dict(zip(dataset.labels, checked.domains["rows"].tolist(), strict=True)),
        dropped_rows=checked.dropped_rows,
        notes=[
            *checked.notes,
            *model.notes(graph.dag),
            *notes_on_factors(changing_factors),
            *notes_on_modifiers(finding.modifiers, finding.study),
            *notes_on_arrows(graph, finding.study),
        ],
        shifts=dated(_shifts(dataset, mechanisms, times, changing_factors), periods),
        absent_edges=fitted.absent_edges,
        columns=_columns(dataset),
        lagged=_lagged(dataset, mechanisms, options["lags"], frequencies, weights),
        periods=periods,
        weights=fitted.weights,
        curves=fitted.curves,
        fitted_model=fitted.model,
        objections=table_of("objections", objections_to(graph, finding.study)),
        confounded=confounded_pairs(finding),
        factors=loadings(finding),
        model_fits=graph.evidence.diagnosis.fits if graph.evidence else None,
        options=options,
        source=dict(checked.source),
        rows=_rows(checked, options, periods),
        summary=checked.summary,
        versions={name: _version(name) for name in packages},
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
    imputed_cells = np.zeros(len(dataset.names), int)
    if dataset.imputed is not None:
        imputed_cells[dataset.columns] = dataset.imputed.sum(axis=1)
    rows = [
        (column.name, column.kind, column.label, ", ".join(column.levels), count)
        for column, count in zip(dataset.described, imputed_cells, strict=True)
    ]
    return table_of("columns", rows)


def _knowledge(knowledge: Knowledge) -> dict[str, Any] | None:
    """The knowledge as it is saved: lists in place of tuples, and None where there is none."""
    fields = json.loads(json.dumps(asdict(knowledge)))
    if not any(fields.values()):
        return None
    return {name: value for name, value in fields.items() if value or name not in ("roots", "targets")}


def _edges(
    finding: Finding, mechanisms: list[Mechanism], frequencies: Frequencies | None, weights: MainWeights
) -> pd.DataFrame:
    """`Result.edges`: one row for each edge of the DAG."""
    dataset = finding.study.dataset
    graph = finding.graph
    edges = _in_users_order(dataset, graph.dag)
    strengths, forms = _strengths_and_forms(finding, mechanisms)
    table = _ends(dataset, edges)
    table["strength"] = strengths[edges]
    table["direction_probability"] = graph.probability[edges]
    table["form"] = forms[edges]
    if frequencies:
        table["edge_frequency"] = frequencies.edge[edges]
        table["direction_frequency"] = frequencies.arrow[edges]
    table["settled"] = ~graph.open[edges]
    table["basis"] = graph.basis[edges]
    own = [weights[cause, effect, 0] for cause, effect in zip(table["cause"], table["effect"], strict=True)]
    table["weight"] = np.array([weight.estimate for weight in own], float)
    table["weight_lower"] = np.array([weight.lower for weight in own], float)
    table["weight_upper"] = np.array([weight.upper for weight in own], float)
    return pd.DataFrame(table, copy=False)


def _strengths_and_forms(finding: Finding, mechanisms: list[Mechanism]) -> tuple[np.ndarray, np.ndarray]:
    """Each edge's strength (absolute partial correlation) and functional form, as (causes, effects) arrays.

    Where a cause is in an interaction that is stronger than its main effect, the interaction is reported.
    """
    dag = finding.graph.dag
    strengths = np.zeros(dag.shape)
    forms = np.full(dag.shape, "", dtype=object)
    for child, mechanism in enumerate(mechanisms):
        strengths[dag[:, child], child] = mechanism.strengths
        forms[dag[:, child], child] = mechanism.forms
    for child, modified, modifier, strength in finding.modifiers:
        for cause in (modified, modifier):
            if strength > strengths[cause, child]:
                strengths[cause, child] = strength
                forms[cause, child] = "interaction"
    return strengths, forms


def _bootstrap(dataset: Dataset, frequencies: Frequencies) -> pd.DataFrame:
    """`Result.bootstrap`: one row for each ordered pair that some resample joined."""
    pairs = _in_users_order(dataset, frequencies.edge > 0)
    table = _ends(dataset, pairs)
    table["edge_frequency"] = frequencies.edge[pairs]
    table["direction_frequency"] = frequencies.arrow[pairs]
    return pd.DataFrame(table, copy=False)


def _in_users_order(dataset: Dataset, marked: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """The indices of the entries set in `marked` (causes, effects), sorted by the user's order of columns."""
    causes, effects = np.nonzero(marked)
    order = np.lexsort((dataset.columns[effects], dataset.columns[causes]))
    return causes[order], effects[order]


def _ends(dataset: Dataset, pairs: tuple[np.ndarray, np.ndarray]) -> dict[str, np.ndarray]:
    names = np.array(dataset.names, dtype=object)[dataset.columns]
    causes, effects = pairs
    return {"cause": names[causes], "effect": names[effects]}


def _changes(
    dataset: Dataset, mechanisms: list[Mechanism], frequencies: Frequencies | None
) -> dict[str, np.ndarray]:
    """For each of the user's columns: which parameters differ between domains, and the log odds of a change.

    A constant column has the log odds -inf, and one that varies between domains only +inf, for its mean.
    After a bootstrap, "frequency" is the share of resamples that found a change.
    """
    size = len(dataset.names)
    table: dict[str, np.ndarray] = {kind: np.zeros(size, bool) for kind in KINDS}
    table["evidence"] = np.full(size, -np.inf)
    table["evidence"][dataset.domain_level] = np.inf
    table["mean"][dataset.domain_level] = True
    for column, mechanism in zip(dataset.columns, mechanisms, strict=True):
        table["evidence"][column] = mechanism.change.evidence
        for kind in KINDS:
            table[kind][column] = mechanism.changes and kind in mechanism.change.kinds
    if frequencies:
        table["frequency"] = (table["evidence"] > 0).astype(float)
        table["frequency"][dataset.columns] = frequencies.changing
    return table


def _shifts(
    dataset: Dataset, mechanisms: list[Mechanism], times: list[str], factors: dict[str, Change]
) -> pd.DataFrame:
    """`Result.shifts`, largest first: between domains, between a panel's `times`, and of hidden `factors`."""
    found = []
    for child in np.argsort(dataset.columns):
        name = dataset.column(child).name
        mechanism = mechanisms[child]
        if mechanism.changes:
            # The shift of a domain with one row would disclose that row.
            shifts = [shift for shift in mechanism.change.shifts if dataset.counts[shift.domain] > 1]
            found += [(dataset.labels[shift.domain], name, shift) for shift in shifts]
        if mechanism.by_time.evidence > 0:
            found += [(times[shift.domain], name, shift) for shift in mechanism.by_time.shifts]
    for name, change in factors.items():
        found += [(dataset.labels[shift.domain], name, shift) for shift in change.shifts]
    found.sort(key=lambda entry: -entry[2].size)
    rows = [(label, name, shift.kind, shift.size, shift.evidence) for label, name, shift in found]
    return table_of("shifts", rows)


def _lagged(
    dataset: Dataset,
    mechanisms: list[Mechanism],
    lags: int,
    frequencies: Frequencies | None,
    weights: MainWeights,
) -> pd.DataFrame:
    """`Result.lagged`: one row for each cause that acts from up to `lags` steps back."""
    found = lagged_by_column(dataset, mechanisms, lags)
    keys = sorted(found)
    rows = []
    for cause, effect, lag in keys:
        edge = (dataset.names[cause], dataset.names[effect], lag)
        rows.append((*edge, found[cause, effect, lag].strength, weights[edge].estimate))
    table = table_of("lagged", rows)
    if frequencies:
        table["edge_frequency"] = np.array([frequencies.lagged.get(key, 0) for key in keys], float)
    return table
