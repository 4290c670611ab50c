"""Stage 1's score as a pgmpy structure score."""

import inspect
from collections.abc import Hashable, Iterable, Mapping
from typing import Any

import numpy as np
from pgmpy.structure_score import BaseStructureScore

from mdss_plugin import InputError
from mdss_plugin.hosting import OneByOne, Options, Study, refuse_unknown

from ..entrance import prepare_for_host


class MDS(BaseStructureScore):
    """The score on the graph augmented with the domain index. The arguments are those of `discover`.

    The domain's column, and any other that is constant within domains, gets no edges. Without `domains` the
    table is one domain, and `min_strength` is then 0 by default.

    Examples
    --------
    >>> from pgmpy.causal_discovery import HillClimbSearch
    >>> from mdss_adapters.pgmpy import MDS
    >>> toy = mdss.simulate.toy()
    >>> table = toy.data.assign(site=toy.domains)
    >>> search = HillClimbSearch(MDS(table, "site"), return_type="dag", show_progress=False)
    >>> len(search.fit(table).causal_graph_.edges)
    3
    """

    def __init__(
        self,
        data: Any,
        domains: Any = None,
        model: str = "auto",
        penalty: float = 1.0,
        min_strength: float | None = None,
        missing: str = "auto",
        kinds: Mapping[str, str] | None = None,
        time_order: bool | None = None,
        seed: int = 0,
        sample_weight: Any = None,
        clusters: Any = None,
    ) -> None:
        given = {name: value for name, value in locals().items() if name not in ("self", "__class__")}
        # The host's own constructor would replace `data` and keep a cache that neither pickles nor clones.
        super(BaseStructureScore, self).__init__()
        self.__dict__.update(given)
        del given["data"], given["domains"]
        if min_strength is None:
            del given["min_strength"]
        checked, options = prepare_for_host(data, domains, Options(**given), given)
        dataset = checked.dataset
        problem = Study.of(dataset, options).problem()
        self._allowed = problem.constraints.allowed
        self._score = OneByOne(problem.score, self._allowed)
        columns = {name: column for column, name in enumerate(dataset.names)}
        if isinstance(data, np.ndarray):  # pgmpy calls its columns x0, x1, ...
            columns |= {f"x{column}": column for column in columns.values()}
        places = {column: place for place, column in enumerate(dataset.columns)}
        self._places = {name: places[column] for name, column in columns.items() if column in places}
        self.variables = list(dict.fromkeys([*columns, *map(str, getattr(data, "columns", ()))]))

    def local_score(self, variable: Hashable, parents: Iterable[Hashable]) -> float:
        """The score of `variable` given the `parents` it may have, less 1 for each that it may not have."""
        caller = inspect.currentframe()
        if caller and caller.f_back and caller.f_back.f_globals.get("__name__", "").endswith(".GES"):
            raise InputError(
                "pgmpy's GES needs a score that is equal across equivalent graphs, and can loop for ever on "
                "this one. Use HillClimbSearch."
            )
        names = [str(name) for name in (variable, *parents)]
        refuse_unknown(names, self.variables, "The search")
        child, *places = map(self._places.get, names)
        if child is None:  # it is constant within domains
            return -float(len(places))
        usable = [place for place in places if place is not None and self._allowed[place, child]]
        return self._score(child, usable) - (len(places) - len(usable))
