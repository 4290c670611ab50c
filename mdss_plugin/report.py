"""Put what the search found into the user's names, order and units."""

from dataclasses import asdict
from importlib.metadata import version

import numpy as np
import pandas as pd

from .bootstrap import Frequencies
from .directions import Oriented
from .graphs import families_of
from .inputs.checks import Checked
from .result import Result
from .scores import estimates
from .scores.mechanism import KINDS
from .study import Study

PACKAGES = ("mdss-plugin", "causal-learn", "numpy", "scipy", "pandas")
RL_PACKAGES = ("gcastle", "torch")


def report(checked: Checked, study: Study, found: Oriented, frequencies: Frequencies | None) -> Result:
    dataset, options = study.dataset, study.options
    changes = _changes(study, found, frequencies)
    return Result(
        names=dataset.names,
        dag=dataset.restored(found.dag).astype(int),
        pdag=dataset.restored(found.pdag).astype(int),
        changing=list(changes.index[changes["evidence"] > 0]),
        edges=_edges(study, found, frequencies),
        changes=changes,
        estimates=_estimates(study, found),
        bootstrap=_pairs(study, frequencies.edge > 0, _frequency_columns(frequencies))
        if frequencies
        else None,
        domains=dict(zip(dataset.labels, dataset.counts.tolist(), strict=True)),
        dropped_rows=checked.dropped_rows,
        notes=checked.notes,
        options={**asdict(options), "knowledge": _knowledge(study)},
        versions={name: version(name) for name in PACKAGES + RL_PACKAGES * (options.search == "rl")},
    )


def _knowledge(study: Study) -> dict[str, list[list[str]]] | None:
    fields = asdict(study.options.knowledge)
    return (
        {name: list(map(list, groups)) for name, groups in fields.items()} if any(fields.values()) else None
    )


def _edges(study: Study, found: Oriented, frequencies: Frequencies | None) -> pd.DataFrame:
    strengths, forms = np.zeros(found.dag.shape), np.full(found.dag.shape, "kernel", dtype=object)
    for child, parents in families_of(found.dag):
        strengths[list(parents), child] = study.strengths(child, parents)
        if not study.kernel:
            forms[list(parents), child] = np.where(
                study.mechanism(child, parents).curved, "additive", "linear"
            )
    columns = {"strength": strengths, "direction_probability": found.probability, "form": forms}
    return _pairs(study, found.dag, columns | (_frequency_columns(frequencies) if frequencies else {}))


def _frequency_columns(frequencies: Frequencies) -> dict[str, np.ndarray]:
    return {"edge_frequency": frequencies.edge, "direction_frequency": frequencies.arrow}


def _pairs(study: Study, marked: np.ndarray, columns: dict[str, np.ndarray]) -> pd.DataFrame:
    dataset = study.dataset
    causes, effects = np.nonzero(dataset.restored(marked))
    names = np.array(dataset.names, dtype=object)
    values = {name: dataset.restored(matrix)[causes, effects] for name, matrix in columns.items()}
    return pd.DataFrame({"cause": names[causes], "effect": names[effects], **values})


def _changes(study: Study, found: Oriented, frequencies: Frequencies | None) -> pd.DataFrame:
    dataset = study.dataset
    kinds, evidence = np.zeros((len(dataset.names), len(KINDS)), bool), np.full(len(dataset.names), -np.inf)
    evidence[dataset.columns], evidence[dataset.domain_level] = study.evidence(found.dag), np.inf
    kinds[dataset.domain_level, KINDS.index("mean")] = True
    for column, family in zip(dataset.columns, families_of(found.dag), strict=True):
        if evidence[column] > 0:
            kinds[column] = list(study.mechanism(*family).likeliest_kinds.values())
    changes = pd.DataFrame(kinds, pd.Index(dataset.names, name="variable"), list(KINDS)).assign(
        evidence=evidence
    )
    if frequencies:
        shares = (evidence > 0).astype(float)
        shares[dataset.columns] = frequencies.changing
        changes["frequency"] = shares
    return changes


def _estimates(study: Study, found: Oriented) -> pd.DataFrame:
    families, changing = families_of(found.dag), study.evidence(found.dag) > 0
    in_order = [families[child] for child in np.argsort(study.dataset.columns) if changing[child]]
    return estimates.table([study.mechanism(*family) for family in in_order])
