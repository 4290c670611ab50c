"""What every host's entrance does to its input, so that a call with only the score switched runs."""

from collections.abc import Container, Sequence
from dataclasses import replace
from typing import Any

import numpy as np

from mdss_plugin import Summary
from mdss_plugin.hosting import Checked, Options, assemble, prepare

from .codes import kinds_of_codes


def prepare_for_host(
    data: Any, domains: Any, options: Options, given: Container[str], names: Sequence[Any] | None = None
) -> tuple[Checked, Options]:
    """`prepare`, where a table without labels is one domain. `given` names the options that the user set.

    One domain is what the hosts' own scores are for, so it gets their defaults: a table of integer codes is
    discrete, as under BDeu, and `min_strength` is 0, since no host drops an edge that raises its score.
    """
    if options.in_time:
        return prepare(data, domains, options, names)
    if _has_rows_in_memory(data):
        if domains is None and len(getattr(data, "shape", ())) == 2:
            domains = np.zeros(len(data), int)
        table = assemble(data, domains, options, names)
        if table.labels.nunique() == 1:
            kinds = {**kinds_of_codes(table), **(options.kinds or {})}
            options = replace(options, kinds=kinds or None)
    checked, options = prepare(data, domains, options, names)
    if len(checked.dataset.counts) == 1 and "min_strength" not in given:
        options = replace(options, min_strength=0.0)
    return checked, options


def _has_rows_in_memory(data: Any) -> bool:
    """Summaries have no rows, and a Dask frame is too costly to read twice."""
    parts = data if isinstance(data, list | tuple) else [data]
    return not any(isinstance(part, Summary) or hasattr(part, "to_delayed") for part in parts)
