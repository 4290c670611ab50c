"""Check the options, the data and the knowledge, before any search. Every entrance starts here."""

from collections.abc import Sequence
from dataclasses import replace
from functools import partial
from typing import Any

from .. import limits, plugins
from ..data.checks import Checked, check_data
from ..data.graphs import as_dag
from ..data.knowledge import Knowledge, by_name, check_lagged, from_matrices, idle_tier, in_periods
from ..data.tables import assemble, key_columns, name_of
from ..errors import InputError, require_choice, warn
from ..options import NO_SEARCH, Options
from ..scores.criteria import CRITERIA
from ..scores.criteria.likelihood import Likelihood
from ..summaries.entrance import check_frame, check_summary, columns_to_sample_by, refuse_options, summary_in
from .registry import MODELS


def prepare(
    data: Any, domains: Any, options: Options, names: Sequence[Any] | None = None, graph: Any = None
) -> tuple[Checked, Options]:
    """Check the input, and return the checked data and the options, in which columns are now given by name.

    The knowledge is converted to a `Knowledge`, in which the edges of any `graph` are required too. `names`
    are those of an array's columns. Summary statistics always get the linear model.
    """
    require_choice("model", options.model, MODELS)
    require_choice("direction", options.direction, CRITERIA)
    summary = summary_in(data)
    sampled_by = columns_to_sample_by(data, domains, options)
    if summary:
        refuse_options(domains, options)
        options = replace(options, model="linear")
    model, criterion = MODELS[options.model], CRITERIA[options.direction]
    if options.hidden and not (model.batches_well and isinstance(criterion, Likelihood)):
        raise InputError(
            "The search for unmeasured causes, hidden=True, works only with direction='likelihood' and a "
            "model other than 'kernel'. Leave direction and model at their defaults, or leave out hidden."
        )
    # Only another searcher can limit the size, so a score alone loads no host.
    default_or_none = options.search in (NO_SEARCH, Options.search)
    searcher = None if default_or_none else plugins.load("searchers", options.search, "search")
    check_size = partial(_check_size, options, searcher)

    if summary:
        checked = check_summary(summary, options, check_size)
        knowledge = _knowledge(checked.dataset.names, domains, options, graph)
    elif sampled_by is not None and names is None:
        checked = check_frame(data, sampled_by, options, check_size, model.prepares_data)
        knowledge = _knowledge(checked.dataset.names, domains, options, graph)
    else:
        table = assemble(data, domains, options, names)
        # The knowledge comes first here, since it decides which of a total and its parts is derived.
        knowledge = _knowledge(table.names, domains, options, graph)
        checked = check_data(table, replace(options, knowledge=knowledge), check_size, model.prepares_data)
    check_lagged(knowledge, checked.dataset.names, options)
    criterion.check_data(checked.dataset)
    model.check_data(checked.dataset)

    knowledge, reference = in_periods(knowledge, options.reference, checked.domains, checked.dataset.names)
    notes = idle_tier(knowledge)
    for note in notes:
        warn(note)
    options = replace(
        options,
        knowledge=knowledge,
        reference=reference,
        time=name_of(options.time, "time"),
        sample_weight=name_of(options.sample_weight, "sample_weight"),
        clusters=name_of(options.clusters, "clusters"),
    )
    return replace(checked, notes=checked.notes + notes), options


def _check_size(options: Options, searcher: Any, columns: int, searched: int, domains: int) -> None:
    """Refuse a table that is too large. Of its `columns`, so many vary within domains and are `searched`."""
    model = MODELS[options.model]
    model.check_size(columns, domains)
    CRITERIA[options.direction].check_size(columns, domains)
    if options.hidden:  # each variable's noise is a further column
        model.check_size(2 * columns, domains)
        limits.refuse_above(
            limits.HIDDEN_VARIABLES, searched, "variables with hidden=True", "Choose fewer columns."
        )
    if hasattr(searcher, "check_size"):
        searcher.check_size(searched, model.batches_well)


def _knowledge(columns: list[str], domains: Any, options: Options, graph: Any) -> Knowledge:
    """The user's knowledge of these `columns`, in which the edges of any `graph` are required too."""
    keys = key_columns(domains, options, columns)  # those that label rows, and are no variables
    known = by_name(options.knowledge, columns, keys)
    if graph is None:
        return known
    dag = as_dag(graph, columns, ignored=keys)
    nothing_forbidden = 0 * dag
    edges = [*known.required, *from_matrices(dag, nothing_forbidden, columns).required]
    return replace(known, required=list(dict.fromkeys(edges)))  # each once
