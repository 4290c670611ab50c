"""Put what the search found into the user's names, order and units."""

from dataclasses import asdict
from importlib.metadata import version

import numpy as np
import pandas as pd

from ..data.checks import Checked
from ..data.dataset import Dataset
from ..data.knowledge import Knowledge
from ..method.algorithm import Finding
from ..method.bootstrap import Frequencies
from ..method.directions import Oriented
from ..models.mechanism import KINDS, Mechanism
from .result import Result

PACKAGES = ("mdss-plugin", "causal-learn", "numpy", "scipy", "pandas")
RL_PACKAGES = ("gcastle", "torch")


def build_result(checked: Checked, finding: Finding, frequencies: Frequencies | None) -> Result:
    dataset, options, found = checked.dataset, finding.model.options, finding.graph
    mechanisms = finding.model.mechanisms(found.dag)
    changes = _changes(dataset, mechanisms, frequencies)
    return Result(
        names=dataset.names,
        dag=dataset.restored(found.dag).astype(int),
        pdag=dataset.restored(found.pdag).astype(int),
        changing=list(changes.index[changes["evidence"] > 0]),
        edges=_edges(dataset, found, mechanisms, frequencies),
        changes=changes,
        estimates=_estimates(dataset, mechanisms),
        bootstrap=_pairs(dataset, frequencies.edge > 0, _frequency_columns(frequencies))
        if frequencies
        else None,
        domains=dict(zip(dataset.labels, dataset.counts.tolist(), strict=True)),
        dropped_rows=checked.dropped_rows,
        notes=checked.notes,
        options={**asdict(options), "knowledge": _knowledge(options.knowledge)},
        versions={name: version(name) for name in PACKAGES + RL_PACKAGES * (options.search == "rl")},
    )


def _knowledge(knowledge: Knowledge) -> dict[str, list[list[str]]] | None:
    fields = asdict(knowledge)
    return (
        {name: list(map(list, groups)) for name, groups in fields.items()} if any(fields.values()) else None
    )


def _edges(
    dataset: Dataset, found: Oriented, mechanisms: list[Mechanism], frequencies: Frequencies | None
) -> pd.DataFrame:
    strengths, forms = np.zeros(found.dag.shape), np.full(found.dag.shape, "", dtype=object)
    for child, mechanism in enumerate(mechanisms):
        parents = found.dag[:, child]
        strengths[parents, child], forms[parents, child] = mechanism.strengths, mechanism.forms
    columns = {"strength": strengths, "direction_probability": found.probability, "form": forms}
    return _pairs(dataset, found.dag, columns | (_frequency_columns(frequencies) if frequencies else {}))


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
        evidence[column] = mechanism.evidence
        kinds[column] = [mechanism.changes and kind in mechanism.kinds for kind in KINDS]
    changes = pd.DataFrame(kinds, pd.Index(dataset.names, name="variable"), list(KINDS)).assign(
        evidence=evidence
    )
    if frequencies:
        shares = (evidence > 0).astype(float)
        shares[dataset.columns] = frequencies.changing
        changes["frequency"] = shares
    return changes


def _estimates(dataset: Dataset, mechanisms: list[Mechanism]) -> pd.DataFrame:
    keys, intervals = [], [np.empty((3, 0))]
    for child in np.argsort(dataset.columns):
        for parameter, interval in mechanisms[child].estimates.items() if mechanisms[child].changes else ():
            keys += [(dataset.names[dataset.columns[child]], parameter, label) for label in dataset.labels]
            intervals.append(interval)
    numbers = pd.DataFrame(np.hstack(intervals).T, columns=["estimate", "lower", "upper"])
    return pd.DataFrame(keys, columns=["variable", "parameter", "domain"]).join(numbers)
