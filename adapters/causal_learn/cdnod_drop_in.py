"""causal-learn's ``cdnod``, answered by MDSS."""

import inspect
from dataclasses import fields
from typing import Any

import numpy as np
import pandas as pd

from mdss_plugin import InputError, Knowledge, discover
from mdss_plugin.hosting import LEAST_MEAN_DOMAIN_ROWS, Options, listed, warn

from .graphs import augmented, general_graph
from .knowledge import convert

FOR_TESTS = ("alpha", "indep_test", "stable", "uc_rule", "uc_priority", "correction_name", "verbose")


def cdnod(
    data: Any,
    c_indx: Any,
    alpha: float = 0.05,
    indep_test: str = "fisherz",
    stable: bool = True,
    uc_rule: int = 0,
    uc_priority: int = 2,
    mvcdnod: bool = False,
    correction_name: str = "MV_Crtn_Fisher_Z",
    background_knowledge: Any = None,
    verbose: bool = False,
    show_progress: bool = True,
    **kwargs: Any,
) -> Any:
    """causal-learn's ``cdnod``. Its `G` has the index as last node, and its `mdss` is the `Result`.

    `c_indx` holds times if it has fewer than two rows per value, and domain labels otherwise. Further
    keywords may be options of `mdss_plugin.discover`.

    Examples
    --------
    >>> from mdss_adapters.causal_learn import cdnod
    >>> toy = mdss.simulate.toy()
    >>> cdnod(toy.data, toy.domains[:, None]).G.graph[-1].tolist()  # -1: the index points at that node
    [-1, -1, 0, -1, 0]
    """
    given = dict(locals())
    defaults = inspect.signature(cdnod).parameters
    options = {field.name: kwargs.pop(field.name) for field in fields(Options) if field.name in kwargs}
    unused = [name for name in FOR_TESTS if given[name] != defaults[name].default] + list(kwargs)
    if unused:
        warn(
            f"MDSS uses a score and no tests, so it ignores {listed(unused)}. For fewer edges, raise penalty."
        )
    if np.ndim(data) != 2 or np.shape(c_indx) not in ((len(data),), (len(data), 1)):
        raise InputError(
            f"data must be a table, and c_indx one value for each of its rows. They have the shapes "
            f"{np.shape(data)} and {np.shape(c_indx)}."
        )
    nodes = [f"X{i + 1}" for i in range(np.shape(data)[1] + 1)]
    if background_knowledge is not None:
        if "knowledge" in options:
            raise InputError("Give background_knowledge= or knowledge=, not both.")
        options["knowledge"] = _by_position(convert(background_knowledge, nodes), data, nodes)
    options.setdefault("missing", "use" if mvcdnod else "auto")
    options.setdefault("progress", None if show_progress else False)

    index = pd.DataFrame(c_indx).iloc[:, 0].to_numpy()
    if "time" not in options and len(index) < LEAST_MEAN_DOMAIN_ROWS * len(pd.unique(index)):
        result = discover(data, time=index, **options)
    else:
        result = discover(data, index, **options)
    from causallearn.graph.GraphClass import CausalGraph  # it loads scikit-learn, which takes seconds

    answer = CausalGraph(len(result.names) + 1)
    answer.G = general_graph(augmented(result), nodes[: len(result.names) + 1])
    answer.mdss = result
    return answer


def _by_position(known: Knowledge, data: Any, nodes: list[str]) -> Knowledge:
    """Rename the host's numbered `nodes` to the columns of `data`, and drop the rules on the index."""
    names = dict(zip(nodes[:-1], map(str, getattr(data, "columns", nodes)), strict=False))
    required = [(names[a], names[b]) for a, b in known.required if a in names and b in names]
    forbidden = [(names[a], names[b]) for a, b in known.forbidden if a in names and b in names]
    return Knowledge(required=required, forbidden=forbidden)
