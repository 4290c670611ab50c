"""Everything that is fixed before a search starts."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Any

from .. import limits, plugins
from ..data.checks import Checked, check_data
from ..data.dataset import Dataset
from ..data.graphs import as_dag
from ..data.knowledge import (
    Constraints,
    Knowledge,
    by_name,
    check_lagged,
    constraints_on,
    from_matrices,
    idle_tier,
    in_periods,
)
from ..data.tables import assemble, key_columns, name_of
from ..errors import InputError, require_choice, warn
from ..options import NO_SEARCH, Options
from ..scores import MODELS, build_model
from ..scores.criteria import CRITERIA
from ..scores.criteria.base import Criterion
from ..scores.criteria.likelihood import Likelihood
from ..scores.local import LocalScore
from ..scores.model import Model
from ..search.protocols import Problem
from ..summaries.entrance import check_frame, check_summary, columns_to_sample_by, refuse_options, summary_in
from ..summaries.model import model_of_summary


@dataclass(frozen=True)
class Study:
    model: Model
    criterion: Criterion
    constraints: Constraints

    @classmethod
    def of(cls, dataset: Dataset, options: Options) -> "Study":
        constraints = constraints_on(dataset, options.knowledge or Knowledge(), options.max_parents)
        if options.search == NO_SEARCH:
            constraints = replace(constraints, allowed=constraints.required)
        build = model_of_summary if dataset.only_moments else build_model
        return cls(build(dataset, options), CRITERIA[options.direction], constraints)

    @property
    def dataset(self) -> Dataset:
        return self.model.dataset

    @property
    def options(self) -> Options:
        return self.model.options

    @property
    def unaided(self) -> "Study":
        """Without the knowledge of edges and directions."""
        return replace(self, constraints=constraints_on(self.dataset, Knowledge(), self.options.max_parents))

    def problem(self, score: LocalScore | None = None) -> Problem:
        """Stage 1, under the model's own score or another."""
        return Problem(score or self.model.score, self.constraints, self.options)


def prepare(
    data: Any, domains: Any, options: Options, names: Sequence[Any] | None = None, graph: Any = None
) -> tuple[Checked, Options]:
    """Check the options and the data. The options come back with the knowledge as our own type.

    The edges of a `graph` join the required ones.
    """
    require_choice("model", options.model, MODELS)
    require_choice("direction", options.direction, CRITERIA)
    summary, sampled_by = summary_in(data), columns_to_sample_by(data, domains, options)
    if summary:
        refuse_options(domains, options)
        options = replace(options, model="linear")
    model, criterion = MODELS[options.model], CRITERIA[options.direction]
    if options.hidden and not (model.batches_well and isinstance(criterion, Likelihood)):
        raise InputError("hidden needs direction 'likelihood', and a model other than 'kernel'.")
    unlimited = options.search in (NO_SEARCH, Options.search)  # so a score alone loads no host
    searcher = None if unlimited else plugins.load("searchers", options.search, "search")

    def check_size(columns: int, searched: int, domains: int) -> None:
        model.check_size(columns, domains)
        criterion.check_size(columns, domains)
        if options.hidden:  # each variable's noise is a further column
            model.check_size(2 * columns, domains)
            limits.refuse_above(
                limits.HIDDEN_VARIABLES, searched, "variables with hidden", "Choose fewer columns."
            )
        if check := getattr(searcher, "check_size", None):
            check(searched, model.batches_well)

    def knowledge_of(columns: list[str]) -> Knowledge:
        keys = key_columns(domains, options, columns)
        known = by_name(options.knowledge, columns, keys)
        if graph is None:
            return known
        dag = as_dag(graph, columns, ignored=keys)
        edges = [*known.required, *from_matrices(dag, 0 * dag, columns).required]
        return replace(known, required=list(dict.fromkeys(edges)))

    knowledge = None
    if summary:
        checked = check_summary(summary, options, check_size)
    elif sampled_by is not None and names is None:
        checked = check_frame(data, sampled_by, options, check_size, model.prepares_data)
    else:
        table = assemble(data, domains, options, names)
        knowledge = knowledge_of(table.names)  # it decides which of a total and its parts is derived
        checked = check_data(table, replace(options, knowledge=knowledge), check_size, model.prepares_data)
    knowledge = knowledge or knowledge_of(checked.dataset.names)
    check_lagged(knowledge, checked.dataset.names, options)
    criterion.check_data(checked.dataset)
    model.check_data(checked.dataset)
    knowledge, reference = in_periods(knowledge, options.reference, checked.domains, checked.dataset.names)
    for note in (notes := idle_tier(knowledge)):
        warn(note)
    keys: dict[str, Any] = {
        what: name_of(getattr(options, what), what) for what in ("time", "sample_weight", "clusters")
    }
    options = replace(options, knowledge=knowledge, reference=reference, **keys)
    return replace(checked, notes=checked.notes + notes), options
