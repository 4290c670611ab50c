"""Any model's fitted mechanisms: for a family or a whole graph, cached, and on the complete rows."""

from collections.abc import Collection, Iterator
from dataclasses import replace

import numpy as np

from ..constants import LEAST_ROWS_TOGETHER
from ..data.dataset import Dataset
from ..data.samples import subset
from ..graphs import Family, Parents, families_of, further_parents
from .mechanism import Change, Mechanism, Shift
from .model import Model


def fit_family(model: Model, child: int, parents: Parents) -> Mechanism:
    return fit_families(model, [(child, parents)])[0]


def fit_families(model: Model, families: list[Family]) -> list[Mechanism]:
    """Fit each (child, parents) pair, cached, and on its complete rows unless the model handles gaps."""
    cache = model.fitted_families
    cache.make_room()
    complete = []
    for family in [family for family in families if family not in cache]:
        if _has_gaps(model, *family):
            cache[family] = _fit_on_complete_rows(model, *family)
        else:
            complete.append(family)
    if complete:
        cache.update(zip(complete, model.fit(complete), strict=True))
    return [cache[family] for family in families]


def fit_graph(model: Model, dag: np.ndarray) -> list[Mechanism]:
    """Each variable's fit given its parents in `dag` [parent, child], as a list by variable; cached.

    A difference between domains is retested with the parents that are too weak to be in `dag` added, since a
    shift in such a parent would look like a change in the child.
    """
    # The key of the cache is the graph's bits.
    return model.fitted_graphs.fetch(
        np.packbits(dag).tobytes(), lambda: _allowing_for_weak_parents(model, dag)
    )


def changing_variables(model: Model, dag: np.ndarray) -> np.ndarray:
    """(variables,): those whose mechanism in `dag` differs between domains."""
    return np.array([mechanism.changes for mechanism in fit_graph(model, dag)], bool)


def minority_shifts(model: Model, dag: np.ndarray) -> Iterator[tuple[int, Shift]]:
    """Each (variable, shift) of the mechanisms in `dag` that change, but in at most half of the domains."""
    for child, mechanism in enumerate(fit_graph(model, dag)):
        shifts = mechanism.change.shifts  # one for each domain that deviates
        if mechanism.changes and 2 * len(shifts) <= len(model.dataset.counts):
            yield from ((child, shift) for shift in shifts)


def edges_with_forms(model: Model, dag: np.ndarray, forms: Collection[str]) -> np.ndarray:
    """Mark the edges of `dag` whose fitted functional form, such as "linear", is one of `forms`.

    `dag` and the result are boolean (variables, variables), with [parent, child].
    """
    marked = np.zeros_like(dag)
    for child, mechanism in enumerate(fit_graph(model, dag)):
        # A child's fit has one form for each parent, by rising index, which is also the mask's order.
        marked[dag[:, child], child] = [form in forms for form in mechanism.forms]
    return marked


def fit_last_column(model: Model, family: Dataset) -> Mechanism:
    """Fit the last column of the data set `family` on its other columns, with a model of `model`'s type.

    A data set has its own order of variables, and `family.columns` gives each one's column.
    """
    *parents, child = np.argsort(family.columns).tolist()
    return fit_family(model.on(family), child, tuple(sorted(parents)))


def _allowing_for_weak_parents(model: Model, dag: np.ndarray) -> list[Mechanism]:
    """Fit each variable of `dag`, and retest each change between domains with its `weak_parents` added.

    A shift in a parent too weak to report still reaches the child. The retest replaces the first result if
    its log odds of a change are at most 0, or if it finds a strict subset of the kinds of change.
    """
    families = families_of(dag)
    mechanisms = fit_families(model, families)
    larger = []
    for child, parents in families:
        if not mechanisms[child].changes:
            continue
        if weak := model.weak_parents(child, parents, further_parents(dag, child)):
            larger.append((child, tuple(sorted(parents + weak))))
    for (child, _), change in zip(larger, _changes_of(model, larger), strict=True):
        if change.evidence <= 0 or set(change.kinds) < set(mechanisms[child].change.kinds):
            mechanisms[child] = replace(mechanisms[child], change=change)
    return mechanisms


def _changes_of(model: Model, families: list[Family]) -> list[Change]:
    """How each (child, parents) fit differs between domains.

    `model.changes` is quicker than a full fit, but may answer None, and does not keep to the complete rows.
    """
    complete = not any(_has_gaps(model, *family) for family in families)
    changes = model.changes(families) if families and complete else None
    return changes or [mechanism.change for mechanism in fit_families(model, families)]


def _has_gaps(model: Model, child: int, parents: Parents) -> bool:
    """Whether the child or a parent has imputed cells that the model would take as measured."""
    imputed = model.dataset.imputed
    return not model.handles_gaps and imputed is not None and bool(imputed[[*parents, child]].any())


def _fit_on_complete_rows(model: Model, child: int, parents: Parents) -> Mechanism:
    """Fit the child on its parents, using the rows in which none of these variables was imputed.

    The data must have imputed cells. With under `LEAST_ROWS_TOGETHER` complete rows per variable, or a
    variable constant in them, all rows are used and no change between domains is claimed. Returns each
    parent's functional form, partial correlation and gain in score, in the order of `parents`, and the
    change. That lists the domains that differ, numbered as in the full data, only if its log odds are
    positive (`changes`).
    """
    dataset, family = model.dataset, [*parents, child]
    assert dataset.imputed is not None
    rows = np.flatnonzero(~dataset.imputed[family].any(axis=0))  # `imputed` is a mask (variables, rows)
    part = subset(dataset, rows, family) if len(rows) >= LEAST_ROWS_TOGETHER * len(family) else None
    if part is None or part.size < len(family):  # `subset` drops constant variables
        return replace(model.fit([(child, parents)])[0], change=Change())
    fitted = fit_last_column(model, part)

    # `part` has its own order of variables, and may lack some domains.
    # `part.columns` has each of its variables' place in `family`. So this is each parent's index in `part`;
    # the child, which is last in `family`, is cut off.
    variables = np.argsort(part.columns)[:-1]
    ranks = np.argsort(np.argsort(variables))  # each parent's place in `fitted`, which lists them by index
    domains = [dataset.labels.index(label) for label in part.labels] if fitted.changes else []
    shifts = tuple(replace(shift, domain=domains[shift.domain]) for shift in fitted.change.shifts if domains)
    forms = tuple(fitted.forms[rank] for rank in ranks)
    return Mechanism(
        forms, fitted.strengths[ranks], fitted.gains[ranks], replace(fitted.change, shifts=shifts)
    )
